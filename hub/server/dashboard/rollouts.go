package dashboard

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

// rolloutSummary is what the Rollouts page shows of a Wavefront, a BundleRelease or a fleet Blueprint.
type rolloutSummary struct {
	rolloutview.View
	Health  overview.HealthState `json:"health"`
	Finding *overview.Finding    `json:"finding,omitempty"`
	// SoakSeconds has one element for each wave of the spec.
	SoakSeconds []float64 `json:"soakSeconds"`

	// Mode and Status are set for a Wavefront.
	Mode   v1alpha1.WavefrontMode    `json:"mode,omitempty"`
	Status *v1alpha1.WavefrontStatus `json:"status,omitempty"`
}

// listRollouts lists the rollouts whose kind the user may list in the rollout's namespace.
func listRollouts(ctx context.Context, v *userView, p *requestParams) (none resultPage[rolloutSummary], _ error) {
	paging := p.pageRequest(20, 100)
	if err := p.validate(); err != nil {
		return none, err
	}
	views, err := overview.ListRollouts(ctx, v.server.hub.Cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return none, err
	}
	var objects []client.Object
	viewOf := map[client.Object]rolloutview.View{}
	for _, view := range views {
		objects = append(objects, view.Object)
		viewOf[view.Object] = view
	}
	allowed, err := filterAllowed(ctx, v, objects, func(object client.Object, namespace, _ string) access.Permission {
		return access.ListPermission(strings.ToLower(viewOf[object].Kind)+"s", namespace)
	})
	if err != nil {
		return none, err
	}
	var summaries []rolloutSummary
	for _, object := range allowed {
		summaries = append(summaries, summarizeRollout(viewOf[object]))
	}
	slices.SortFunc(summaries, func(a, b rolloutSummary) int { return strings.Compare(a.Key(), b.Key()) })
	return paginate(summaries, paging, rolloutSummary.Key), nil
}

func summarizeRollout(view rolloutview.View) rolloutSummary {
	summary := rolloutSummary{View: view, Health: overview.Healthy, SoakSeconds: view.SoakSeconds()}
	if findings := overview.ObjectFindings(view.String(), view.Conditions); len(findings) > 0 {
		summary.Finding = &findings[0]
		summary.Health = findings[0].Health
	}
	if w, ok := view.Object.(*v1alpha1.Wavefront); ok {
		status := w.Status
		// Health and Finding take the place of the conditions.
		status.CommonStatus = v1alpha1.CommonStatus{}
		summary.Mode, summary.Status = w.Spec.Mode, &status
	}
	return summary
}
