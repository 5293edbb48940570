package blueprint

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

// SecretNames returns the names of all hub Secrets that a Blueprint reads, in order and each once.
func SecretNames(spec v1alpha1.BlueprintSpec) []string {
	var refs []*v1alpha1.SecretReference
	for _, source := range spec.Sources {
		refs = append(refs, source.SecretRef, source.CertSecretRef)
		if source.Verify != nil {
			refs = append(refs, source.Verify.SecretRef, source.Verify.TrustedRootSecretRef)
		}
	}
	for _, layer := range spec.Kustomizations {
		if layer.Decryption != nil {
			refs = append(refs, layer.Decryption.SecretRef)
		}
	}
	for _, placed := range spec.Secrets {
		refs = append(refs, cmp.Or(placed.SecretRef, &v1alpha1.SecretReference{Name: v1alpha1.ObjectName(placed.Name)}))
	}
	names := sets.New[string]()
	for _, ref := range refs {
		if ref != nil {
			names.Insert(string(ref.Name))
		}
	}
	return sets.List(names)
}

// NeedsResolving reports whether a fleet Blueprint has to find out what a source's ref stands for. It need not if the ref
// is a commit or a digest, or if a Wavefront moves the source.
func NeedsResolving(source v1alpha1.BlueprintSource) bool {
	return !sourceref.IsFixed(source.Ref) && source.Labels[v1alpha1.PinnedLabel] != "true"
}
