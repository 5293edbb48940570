package dashboard

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

func listReleases(ctx context.Context, v *userView, p *requestParams) (none resultPage[overview.Release], _ error) {
	cluster, namespace, paging := p.text("cluster"), p.text("namespace"), p.pageRequest(1000, 5000)
	if err := p.validate(); err != nil {
		return none, err
	}
	all, err := overview.ListReleases(ctx, v.server.hub.Cache, client.UnsafeDisableDeepCopy, client.InNamespace(namespace))
	if err != nil {
		return none, err
	}
	all = slices.DeleteFunc(all, func(r overview.ReleaseObject) bool { return cluster != "" && r.GetClusterName() != cluster })
	seen, err := filterAllowed(ctx, v, all, func(r overview.ReleaseObject, namespace, _ string) access.Permission {
		return access.ListPermission(strings.ToLower(overview.KindOf(r))+"s", namespace)
	})
	found := paginate(overview.SummarizeReleases(seen), paging, overview.Release.Key)
	for i := range found.Items {
		// For a whole fleet, they would be most of the answer.
		if cluster == "" {
			found.Items[i].Layers = nil
		}
	}
	return found, err
}
