package dashboard

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

func listReleases(ctx context.Context, v *view, p *params) (none page[overview.Release], _ error) {
	cluster, namespace, paging := p.text("cluster"), p.text("namespace"), p.paging(1000, 5000)
	if err := p.done(); err != nil {
		return none, err
	}
	all, err := overview.ReadReleases(ctx, v.server.hub.Cache, client.UnsafeDisableDeepCopy, client.InNamespace(namespace))
	if err != nil {
		return none, err
	}
	all = slices.DeleteFunc(all, func(r overview.Delivered) bool { return cluster != "" && r.GetClusterName() != cluster })
	seen, err := permitted(ctx, v, all, func(r overview.Delivered, namespace, _ string) access.Right {
		return access.List(strings.ToLower(overview.KindOf(r))+"s", namespace)
	})
	found := pageOf(overview.Releases(seen), paging, overview.Release.Key)
	for i := range found.Items {
		// For a whole fleet, they would be most of the answer.
		if cluster == "" {
			found.Items[i].Layers = nil
		}
	}
	return found, err
}
