package spoke

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/spoke/manifest"
)

// ObjectRef names one object on a cluster.
type ObjectRef struct {
	schema.GroupVersionResource
	types.NamespacedName
}

// Metadata returns an object as the server has it, but with nothing except its metadata. It returns nil if the object does
// not exist, and ErrNotServed if its type does not exist in that version.
func (c *Cluster) Metadata(ctx context.Context, clusterID string, ref ObjectRef) (manifest.Fields, error) {
	return c.find(ctx, clusterID, ref, acceptMetadata(runtime.ContentTypeJSON, "PartialObjectMetadataList"))
}

// find lists by name instead of getting the object, so that it needs no permission beyond those of a subscription.
func (c *Cluster) find(ctx context.Context, clusterID string, ref ObjectRef, accept string) (manifest.Fields, error) {
	list, err := c.request(ctx, clusterID, ref, func(conn *connection, t Type) *rest.Request {
		return forResource(conn.rest.Get(), t, ref.Namespace).SetHeader("Accept", accept).
			Param("fieldSelector", metav1.ObjectNameField+"="+fields.EscapeValue(ref.Name))
	})
	if apierrors.IsNotFound(err) {
		return nil, ErrNotServed
	}
	// An aggregated API server may ignore a field selector.
	for _, item := range manifest.MapsAt(list, "items") {
		if manifest.Get[string](item, "metadata", "name") == ref.Name {
			return item, nil
		}
	}
	return nil, err
}

// Annotate changes annotations of the object that Metadata has returned as read. A nil value removes an annotation.
// The server answers with a conflict if the object has changed since, or has been replaced by another.
func (c *Cluster) Annotate(ctx context.Context, clusterID string, ref ObjectRef, read, annotations manifest.Fields, manager string) error {
	patch, err := json.Marshal(manifest.Fields{"metadata": manifest.Fields{
		"uid":             manifest.Get[string](read, "metadata", "uid"),
		"resourceVersion": manifest.Get[string](read, "metadata", "resourceVersion"),
		"annotations":     annotations,
	}})
	if err != nil {
		return err
	}
	_, err = c.request(ctx, clusterID, ref, func(conn *connection, t Type) *rest.Request {
		return forResource(conn.rest.Patch(types.MergePatchType), t, ref.Namespace).Name(ref.Name).Param("fieldManager", manager).
			SetHeader("Accept", acceptMetadata(runtime.ContentTypeJSON, "PartialObjectMetadata")).Body(patch)
	})
	return err
}

// request sends one request about an object to the cluster with this ID, and decodes the answer. The request skips the
// client's rate limiter, so that it does not queue behind lists.
func (c *Cluster) request(
	ctx context.Context, clusterID string, ref ObjectRef, build func(*connection, Type) *rest.Request,
) (answer manifest.Fields, _ error) {
	t := Type{GroupVersionResource: ref.GroupVersionResource}
	if !wellFormed(t) {
		return nil, ErrNotServed
	}
	ctx, release := mergeContexts(ctx, c.ctx)
	defer release()
	err := c.CatchPanic("asking for "+t.String(), func() error {
		conn, err := c.verifiedConnection(ctx, clusterID)
		if err != nil {
			return err
		}
		result := build(conn, t).Throttle(nil).MaxRetries(maxRetries).Do(withMeter(ctx, newObjectMeter()))
		if err := result.Error(); err != nil {
			return err
		}
		body, _ := result.Raw()
		answer, err = decodeObject(body)
		return err
	})
	return answer, err
}
