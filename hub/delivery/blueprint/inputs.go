package blueprint

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

// SecretNames returns the names of all hub Secrets that a Blueprint reads, in order and each once.
func SecretNames(spec v1alpha1.BlueprintSpec) []string {
	names := sets.New[string]()
	for _, secret := range declaredSecrets(spec) {
		names.Insert(secret.original)
	}
	return sets.List(names)
}

// NeedsResolving reports whether a fleet Blueprint has to find out what a source's ref stands for. It need not if the ref
// is a commit or a digest, or if a Wavefront moves the source.
func NeedsResolving(source v1alpha1.BlueprintSource) bool {
	return !sourceref.IsFixed(source.Ref) && source.Labels[v1alpha1.PinnedLabel] != "true"
}
