package spoke

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// Visit is a command's connection to a cluster. It reads as a stream does, but once, and has no probe.
type Visit struct {
	cluster *Cluster
	// Server is the address of the API server, and ID what a hub would know the cluster by.
	Server, ID string
}

// Dial returns a Visit that lasts as long as ctx.
func Dial(ctx context.Context, config *rest.Config) (*Visit, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	engaged, err := cluster.New(config)
	if err != nil {
		return nil, err
	}
	c := newCluster(ctx, func() {})
	c.conn, err = newConnection(ctx, engaged)
	if err != nil {
		return nil, err
	}
	c.conn.guard = c.Guard
	v := &Visit{cluster: c, Server: config.Host}
	err = v.Discover()
	v.ID = c.State().ID
	return v, err
}

// Discover reads the cluster's types again.
func (v *Visit) Discover() error {
	if err := v.cluster.inspect(v.cluster.connection(), false); err != nil {
		return fmt.Errorf("cannot read the cluster at %s: %s", v.Server, phrase.Cause(err))
	}
	return nil
}

// Catalog returns the types as they were last discovered.
func (v *Visit) Catalog() *Catalog { return v.cluster.State().Catalog }

// List returns the objects of a type in a namespace or, with "", in all. Its errors are the API server's.
func (v *Visit) List(ctx context.Context, t Type, namespace string) ([]*Object, error) {
	list, err := resourceClient{cluster: v.cluster, key: typeCacheKey{Type: t, clusterID: v.ID}, namespace: namespace}.list(ctx, Scope{All: true})
	if err != nil {
		return nil, err
	}
	return list.objects, nil
}

// Read returns one object, or nil if it does not exist.
func (v *Visit) Read(ctx context.Context, t Type, namespace, name string) (*Object, error) {
	return v.cluster.Read(ctx, Request{ClusterID: v.ID, Type: t}, namespace, name)
}

// Create creates an object. A field that the cluster does not know is an error, and is not dropped.
func (v *Visit) Create(ctx context.Context, t Type, namespace string, object manifest.Fields) error {
	return write(ctx, at(v.cluster.connection().rest.Post(), t, namespace).SetHeader("Content-Type", runtime.ContentTypeJSON), object)
}

// Patch applies a JSON merge patch to an object.
func (v *Visit) Patch(ctx context.Context, t Type, namespace, name string, patch manifest.Fields) error {
	return write(ctx, at(v.cluster.connection().rest.Patch(types.MergePatchType), t, namespace).Name(name), patch)
}

// write sends JSON, which unlike the YAML of a server-side apply can hold every string.
func write(ctx context.Context, request *rest.Request, fields manifest.Fields) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return request.Param("fieldManager", manifest.RestoreManager).Param("fieldValidation", "Strict").Body(body).Do(ctx).Error()
}
