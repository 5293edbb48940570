package dashboard

import (
	"context"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

// wavefrontSummary is what the Rollouts page shows of a Wavefront. SoakSeconds has one element for each wave.
type wavefrontSummary struct {
	Name        string                   `json:"name"`
	Mode        v1alpha1.WavefrontMode   `json:"mode"`
	Health      overview.HealthState     `json:"health"`
	Finding     *overview.Finding        `json:"finding,omitempty"`
	SoakSeconds []float64                `json:"soakSeconds"`
	Status      v1alpha1.WavefrontStatus `json:"status"`
}

// listRollouts lists the Wavefronts. The list is empty for a user who may not list them.
func listRollouts(ctx context.Context, v *userView, p *requestParams) (none resultPage[wavefrontSummary], _ error) {
	paging := p.pageRequest(20, 100)
	if err := p.validate(); err != nil {
		return none, err
	}
	var wavefronts v1alpha1.WavefrontList
	if err := v.listIfAllowed(ctx, access.ListPermission("wavefronts", ""), &wavefronts, index.Everything); err != nil {
		return none, err
	}
	var summaries []wavefrontSummary
	for i := range wavefronts.Items {
		summaries = append(summaries, summarizeWavefront(&wavefronts.Items[i]))
	}
	slices.SortFunc(summaries, func(a, b wavefrontSummary) int { return strings.Compare(a.Name, b.Name) })
	return paginate(summaries, paging, func(s wavefrontSummary) string { return s.Name }), nil
}

func summarizeWavefront(w *v1alpha1.Wavefront) wavefrontSummary {
	summary := wavefrontSummary{
		Name: w.Name, Mode: w.Spec.Mode, Health: overview.Healthy,
		Finding: overview.ReadyFinding("Wavefront "+w.Name, w.Status.Conditions), SoakSeconds: []float64{}, Status: w.Status,
	}
	// Health and Finding take the place of the conditions.
	summary.Status.CommonStatus = v1alpha1.CommonStatus{}
	if summary.Finding != nil {
		summary.Health = summary.Finding.Health
	}
	for _, wave := range w.Spec.Waves {
		summary.SoakSeconds = append(summary.SoakSeconds, wave.Soak.Duration().Seconds())
	}
	return summary
}
