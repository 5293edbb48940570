package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// DirectClient is the command line's client for one cluster. It returns objects in the same form as the hub's streams do, so
// that an export equals a mirror. It runs no probe and no watch.
type DirectClient struct {
	cluster *Cluster
	// Server is the address of the API server.
	Server string
	// ID is the cluster ID that a hub with the same credentials would record.
	ID string
}

// Dial connects to a cluster, and reads its ID and its types. The client can be used until ctx ends.
func Dial(ctx context.Context, config *rest.Config) (*DirectClient, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	engaged, err := cluster.New(config)
	if err != nil {
		return nil, err
	}
	c := newCluster(ctx, Limits{ClusterSize: math.MaxInt64}, newStartQueue(), func() {})
	c.conn, err = c.newConnection(ctx, engaged)
	if err != nil {
		return nil, err
	}
	client := &DirectClient{cluster: c, Server: config.Host}
	err = client.Discover()
	client.ID = c.State().ID
	return client, err
}

// Discover reads the cluster's types again, for example after a CustomResourceDefinition has been created.
func (d *DirectClient) Discover() error {
	if err := d.cluster.inspect(d.cluster.connection(), false); err != nil {
		return fmt.Errorf("cannot read the cluster at %s: %s", d.Server, phrase.Cause(err))
	}
	return nil
}

// Catalog returns the types as they were last discovered.
func (d *DirectClient) Catalog() *Catalog { return d.cluster.State().Catalog }

// List returns the objects of a type in one namespace, or in all namespaces if namespace is empty.
// It returns the API server's errors unchanged, so that callers can test them with apierrors.
func (d *DirectClient) List(ctx context.Context, t Type, namespace string, keptStatus StatusPaths) ([]*Object, error) {
	client := resourceClient{cluster: d.cluster, key: typeCacheKey{Type: t, clusterID: d.ID, keptStatus: keptStatus}, namespace: namespace}
	list, err := client.list(ctx, Scope{All: true})
	if err != nil {
		return nil, err
	}
	return list.objects, nil
}

// Read returns one object, or nil if the object does not exist.
func (d *DirectClient) Read(ctx context.Context, t Type, namespace, name string) (*Object, error) {
	return d.cluster.Read(ctx, TypeRequest{ClusterID: d.ID, Type: t}, namespace, name)
}

// IsTypeGone is Cluster.IsTypeGone for the client's cluster.
func (d *DirectClient) IsTypeGone(ctx context.Context, t Type) (bool, error) {
	return d.cluster.IsTypeGone(ctx, d.ID, t)
}

// Get returns one object as the server has it, or nil if the object does not exist.
func (d *DirectClient) Get(ctx context.Context, t Type, namespace, name string) (manifest.Fields, error) {
	object, err := receiveJSON(ctx, forResource(d.cluster.connection().rest.Get(), t, namespace).Name(name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Create creates an object as a field manager, and returns the result. If the object has a field that the cluster does not
// know, Create fails instead of letting the server drop the field.
func (d *DirectClient) Create(ctx context.Context, t Type, namespace string, object manifest.Fields, manager string) (manifest.Fields, error) {
	request := forResource(d.cluster.connection().rest.Post(), t, namespace).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return sendJSON(ctx, request, object, manager)
}

// Patch applies a JSON merge patch to an object, or to one of its subresources, and returns the result.
func (d *DirectClient) Patch(ctx context.Context, t Type, namespace, name string, patch manifest.Fields, subresource ...string) (manifest.Fields, error) {
	request := forResource(d.cluster.connection().rest.Patch(types.MergePatchType), t, namespace).Name(name).SubResource(subresource...)
	return sendJSON(ctx, request, patch, manifest.RestoreManager)
}

// sendJSON sends a write. The writes are plain JSON and not server-side applies, because the server parses an apply as YAML,
// which cannot hold every string, and refuses an apply with two list items of the same name.
func sendJSON(ctx context.Context, request *rest.Request, fields manifest.Fields, manager string) (manifest.Fields, error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return receiveJSON(ctx, request.Param("fieldManager", manager).Param("fieldValidation", "Strict").Body(body))
}

func receiveJSON(ctx context.Context, request *rest.Request) (manifest.Fields, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(withMeter(ctx, newObjectMeter()))
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	return decodeObject(body)
}

// Collection returns the objects of a type that match the selectors in options, as the server has them.
// It is for short lists, and reads only the first page.
func (d *DirectClient) Collection(ctx context.Context, t Type, namespace string, options metav1.ListOptions) ([]manifest.Fields, error) {
	request := forResource(d.cluster.connection().rest.Get(), t, namespace).Param("limit", strconv.Itoa(pageSize)).
		Param("labelSelector", options.LabelSelector).Param("fieldSelector", options.FieldSelector)
	list, err := receiveJSON(ctx, request)
	return manifest.MapsAt(list, "items"), err
}
