package wavefront

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// wavefrontSelectors is a Wavefront with its label selectors parsed.
type wavefrontSelectors struct {
	*v1alpha1.Wavefront
	nodes labels.Selector
	// waves has the cluster selector of each wave.
	waves []labels.Selector
}

// parseSelectors returns a *problem.Problem if a selector does not parse.
func parseSelectors(w *v1alpha1.Wavefront) (wavefrontSelectors, error) {
	nodes, err := metav1.LabelSelectorAsSelector(&w.Spec.KustomizationSelector)
	if err != nil {
		return wavefrontSelectors{}, problem.New(v1alpha1.InvalidSelectorReason, "spec.kustomizationSelector: %s", phrase.Cause(err))
	}
	parsed := wavefrontSelectors{Wavefront: w, nodes: nodes}
	for _, wave := range w.Spec.Waves {
		clusters, err := metav1.LabelSelectorAsSelector(&wave.ClusterSelector)
		if err != nil {
			return wavefrontSelectors{}, problem.New(v1alpha1.InvalidSelectorReason,
				"the clusterSelector of wave %s: %s", wave.Name, phrase.Cause(err))
		}
		parsed.waves = append(parsed.waves, clusters)
	}
	return parsed, nil
}

// waveOf returns the index of the first wave that selects a cluster, or -1 if none does. If the spec lists no waves,
// every cluster is in the implicit wave 0.
func (s wavefrontSelectors) waveOf(c ObservedCluster) int {
	if len(s.waves) == 0 {
		return 0
	}
	return slices.IndexFunc(s.waves, func(wave labels.Selector) bool { return wave.Matches(labels.Set(c.Labels)) })
}

func (s wavefrontSelectors) selects(n *flux.Node) bool { return s.nodes.Matches(labels.Set(n.Labels)) }
