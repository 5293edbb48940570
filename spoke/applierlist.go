package spoke

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/spoke/manifest"
)

// Appliers returns the appliers on a cluster. It leaves out those that the hub may not read.
func (c *Cluster) Appliers(ctx context.Context, clusterID string, catalog *Catalog) ([]Applier, error) {
	ctx, release := mergeContexts(ctx, c.ctx)
	defer release()
	var objects []manifest.Fields
	for _, t := range catalog.ApplierTypes() {
		err := c.CatchPanic("reading "+t.String(), func() error {
			list, err := resourceClient{cluster: c, key: typeCacheKey{Type: t, clusterID: clusterID}}.list(ctx, Scope{All: true})
			if err != nil {
				return err
			}
			for _, object := range list.objects {
				fields, _ := manifest.Parse(object.YAML.Bytes())
				objects = append(objects, fields)
			}
			return nil
		})
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("list %s: %w", t, stableError(err))
		}
	}
	return AppliersIn(objects), nil
}
