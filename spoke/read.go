package spoke

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrNotServed is the error of Read for a type, or a version of a type, that the cluster does not have.
var ErrNotServed = errors.New("the cluster does not serve this version")

// Read returns one object in the version that the request names, or nil if the object does not exist.
// Read lists by name instead of getting the object, so that it needs no permission beyond those of a subscription.
func (c *Cluster) Read(ctx context.Context, request TypeRequest, namespace, name string) (*Object, error) {
	// The version can come from a document in Git, and becomes part of the URL.
	if !wellFormed(request.Type) || strings.Contains(request.Type.Version, ".") {
		return nil, ErrNotServed
	}
	ctx, release := mergeContexts(ctx, c.ctx)
	defer release()
	client := resourceClient{
		cluster:   c,
		key:       typeCacheKey{Type: request.Type, clusterID: request.ClusterID, keptStatus: request.KeptStatus},
		namespace: namespace,
		name:      name,
	}
	var list *completeList
	err := c.CatchPanic("reading "+request.Type.String(), func() (err error) {
		list, err = client.list(ctx, Only(namespace))
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, ErrNotServed
	case err != nil:
		return nil, stableError(err)
	case len(list.objects) == 0:
		return nil, nil
	default:
		return list.objects[0], nil
	}
}
