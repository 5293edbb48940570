package wavefront

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// wavefrontSelectors is a Wavefront with its selectors and its waves parsed.
type wavefrontSelectors struct {
	*v1alpha1.Wavefront
	nodes  labels.Selector
	layout rollout.Layout
}

// parseSelectors returns a *problem.Problem if a selector or a window does not parse.
func parseSelectors(w *v1alpha1.Wavefront) (wavefrontSelectors, error) {
	nodes, err := metav1.LabelSelectorAsSelector(&w.Spec.KustomizationSelector)
	if err != nil {
		return wavefrontSelectors{}, problem.New(v1alpha1.InvalidSelectorReason, "spec.kustomizationSelector: %s", phrase.Cause(err))
	}
	layout, err := rollout.ParseWaves(w.Spec.Waves)
	return wavefrontSelectors{Wavefront: w, nodes: nodes, layout: layout}, err
}

// selects goes by the labels of a node, except for a HelmRelease that a Kustomization applies. Such a HelmRelease
// belongs to a graph if its Kustomization does.
func (s wavefrontSelectors) selects(n *flux.Node) bool {
	return n.AppliedBy == "" && s.nodes.Matches(labels.Set(n.Labels))
}

// sourcesOf returns the names of the sources that the given nodes apply.
func sourcesOf(nodes []*graphNode) sets.Set[string] {
	names := sets.New[string]()
	for _, n := range nodes {
		names.Insert(n.Source)
	}
	return names
}
