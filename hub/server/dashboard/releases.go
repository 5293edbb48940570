package dashboard

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

// listReleases lists the releases whose kind the user may list in the release's namespace.
func listReleases(ctx context.Context, v *userView, p *requestParams) (none resultPage[overview.ReleaseSummary], _ error) {
	cluster := p.text("cluster")
	namespace := p.text("namespace")
	paging := p.pageRequest(1000, 5000)
	if err := p.validate(); err != nil {
		return none, err
	}
	all, err := overview.ListReleases(ctx, v.server.hub.Cache, client.UnsafeDisableDeepCopy, client.InNamespace(namespace))
	if err != nil {
		return none, err
	}
	all = slices.DeleteFunc(all, func(r overview.ReleaseObject) bool { return cluster != "" && r.GetClusterName() != cluster })
	allowed, err := filterAllowed(ctx, v, all, func(r overview.ReleaseObject, namespace, _ string) access.Permission {
		return access.ListPermission(strings.ToLower(overview.KindOf(r))+"s", namespace)
	})
	if err != nil {
		return none, err
	}
	page := paginate(overview.SummarizeReleases(allowed), paging, overview.ReleaseSummary.Key)
	if cluster == "" {
		// For a whole fleet, the layers of the Blueprints would make up most of the response.
		for i := range page.Items {
			page.Items[i].Layers = nil
		}
	}
	return page, nil
}
