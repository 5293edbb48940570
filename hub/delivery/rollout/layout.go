package rollout

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// These name the waves of a spec that lists none. There are two such waves if the fleet has both kinds of cluster.
const (
	onlyWave          = "all"
	nonProductionWave = "non-production"
	productionWave    = "production"
)

// Layout is the waves of a spec, with their selectors and windows parsed.
type Layout struct {
	waves []parsedWave
}

type parsedWave struct {
	v1alpha1.Wave
	selects func(labels.Set) bool
	windows windows
}

// ParseWaves returns a *problem.Problem if a wave has a selector or a window that does not parse.
func ParseWaves(waves []v1alpha1.Wave) (Layout, error) {
	var layout Layout
	for _, wave := range waves {
		selector, err := metav1.LabelSelectorAsSelector(&wave.ClusterSelector)
		if err != nil {
			return Layout{}, problem.New(v1alpha1.InvalidSelectorReason, "the clusterSelector of wave %s: %s", wave.Name, phrase.Cause(err))
		}
		windows, err := parseWindows(wave.Windows)
		if err != nil {
			return Layout{}, problem.New(v1alpha1.InvalidWindowReason, "a window of wave %s: %s", wave.Name, phrase.Cause(err))
		}
		selects := func(set labels.Set) bool { return selector.Matches(set) }
		layout.waves = append(layout.waves, parsedWave{Wave: wave, selects: selects, windows: windows})
	}
	return layout, nil
}

// Declared reports whether the spec lists waves.
func (l Layout) Declared() bool { return len(l.waves) > 0 }

// Selects reports whether a cluster with these labels is in some wave. Without declared waves, every cluster is.
func (l Layout) Selects(clusterLabels map[string]string) bool {
	return !l.Declared() || slices.ContainsFunc(l.waves, func(w parsedWave) bool { return w.selects(clusterLabels) })
}

// WithRemainder returns the layout with a last wave for the clusters that no declared wave selects.
func (l Layout) WithRemainder() Layout {
	if !l.Declared() {
		return l
	}
	remainder := parsedWave{Wave: v1alpha1.Wave{Name: "(none)"}, selects: func(labels.Set) bool { return true }}
	return Layout{waves: append(slices.Clone(l.waves), remainder)}
}

// wavesFor returns the declared waves or, if there are none, the default waves for these clusters.
func (l Layout) wavesFor(clusters []*Cluster) []parsedWave {
	if l.Declared() {
		return l.waves
	}
	isOther := func(set labels.Set) bool { return !isProduction(set) }
	hasProduction := slices.ContainsFunc(clusters, func(c *Cluster) bool { return isProduction(c.Labels) })
	hasOthers := slices.ContainsFunc(clusters, func(c *Cluster) bool { return isOther(c.Labels) })
	if hasProduction && hasOthers {
		return []parsedWave{
			{Wave: v1alpha1.Wave{Name: nonProductionWave}, selects: isOther},
			{Wave: v1alpha1.Wave{Name: productionWave}, selects: isProduction},
		}
	}
	return []parsedWave{{Wave: v1alpha1.Wave{Name: onlyWave}, selects: func(labels.Set) bool { return true }}}
}

// hasOnlyProduction reports whether the default waves have come down to a single wave of production clusters.
func (r *Rollout) hasOnlyProduction() bool {
	clusters := r.Waves[0].Clusters
	return !r.Layout.Declared() && len(clusters) > 0 && isProduction(clusters[0].Labels)
}

func isProduction(set labels.Set) bool {
	return slices.ContainsFunc([]string{set["env"], set["environment"]}, func(value string) bool {
		return strings.EqualFold(value, "prod") || strings.EqualFold(value, "production")
	})
}
