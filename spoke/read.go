package spoke

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
)

// ErrNotServed says that a cluster does not have a version of a type.
var ErrNotServed = errors.New("the cluster does not serve this version")

// Read returns one object in the version of a request, or nil if it does not exist.
// It needs no right that a subscription does not.
func (c *Cluster) Read(ctx context.Context, request Request, namespace, name string) (*Object, error) {
	if !wellFormed(request.Type) || strings.Contains(request.Type.Version, ".") {
		return nil, ErrNotServed
	}
	ctx, release := both(ctx, c.ctx)
	defer release()
	s := resourceClient{
		cluster: c, key: typeCacheKey{Type: request.Type, clusterID: request.ClusterID}, namespace: namespace,
		selector: fields.OneTermEqualSelector("metadata.name", name).String(),
	}
	var list *completeList
	err := c.Guard("reading "+request.Type.String(), func() (err error) { list, err = s.list(ctx, Only(namespace)); return err })
	switch {
	case apierrors.IsNotFound(err):
		return nil, ErrNotServed
	case err != nil:
		return nil, stable(err)
	case len(list.objects) == 0:
		return nil, nil
	default:
		return list.objects[0], nil
	}
}
