package dashboard

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

// wavefrontSummary is a Wavefront.
type wavefrontSummary struct {
	Name        string                   `json:"name"`
	Mode        v1alpha1.WavefrontMode   `json:"mode"`
	Health      overview.Health          `json:"health"`
	Finding     *overview.Finding        `json:"finding,omitempty"`
	SoakSeconds []float64                `json:"soakSeconds"`
	Status      v1alpha1.WavefrontStatus `json:"status"`
}

func listRollouts(ctx context.Context, v *userView, p *requestParams) (none resultPage[wavefrontSummary], _ error) {
	paging := p.pageRequest(20, 100)
	if err := p.validate(); err != nil {
		return none, err
	}
	var all v1alpha1.WavefrontList
	may, err := v.allowed(ctx, access.ListPermission("wavefronts", ""))
	if may {
		err = v.server.hub.Cache.List(ctx, &all, client.UnsafeDisableDeepCopy)
	}
	rollouts := []wavefrontSummary{}
	for _, w := range all.Items {
		r := wavefrontSummary{
			Name: w.Name, Mode: w.Spec.Mode, Health: overview.Healthy,
			Finding: overview.ReadyFinding("Wavefront "+w.Name, w.Status.Conditions), SoakSeconds: []float64{}, Status: w.Status,
		}
		r.Status.CommonStatus = (v1alpha1.CommonStatus{})
		if r.Finding != nil {
			r.Health = r.Finding.Health
		}
		for _, wave := range w.Spec.Waves {
			r.SoakSeconds = append(r.SoakSeconds, wave.Soak.Duration().Seconds())
		}
		rollouts = append(rollouts, r)
	}
	slices.SortFunc(rollouts, func(a, b wavefrontSummary) int { return strings.Compare(a.Name, b.Name) })
	return paginate(rollouts, paging, func(r wavefrontSummary) string { return r.Name }), err
}
