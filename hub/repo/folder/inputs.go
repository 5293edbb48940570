package folder

import (
	"path"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
)

// OutsideInputs returns the paths outside the folder on which a plan for the folder depends: what its kustomizations use,
// what the overlays that include the folder use, and the places of a SOPS configuration above it.
// There need not be a file at such a path.
func (ix *Index) OutsideInputs() (paths []string) {
	for name := range ix.inputs.Union(sets.New(ix.overlayInputs...)) {
		if !isUnder(name, ix.path) {
			paths = append(paths, name)
		}
	}
	for _, ancestor := range policy.Ancestors(ix.path)[1:] {
		paths = append(paths, path.Join(ancestor, sopsConfigPath))
	}
	return paths
}
