package revision

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

// RequireBindings returns a *problem.Problem if a Blueprint's revision would send a credential to another host than the earlier
// revisions have. Those have to come from WithoutInputs.
func (r *Revision) RequireBindings(earlier []*Revision) error {
	var known []sourceref.Binding
	for _, other := range earlier {
		known = append(known, other.bindings...)
	}
	// The order decides which host the message names.
	slices.SortFunc(known, func(a, b sourceref.Binding) int { return strings.Compare(a.Host, b.Host) })
	for url, secret := range r.sourceSecrets() {
		if err := sourceref.RequireBinding(known, secret, url, digestInMemory); err != nil {
			return err
		}
	}
	return nil
}

// sourceSecrets yields each Secret with which a Blueprint's source signs in, together with the source's URL.
func (r *Revision) sourceSecrets() iter.Seq2[string, *corev1.Secret] {
	return func(yield func(string, *corev1.Secret) bool) {
		if r.Blueprint == nil {
			return
		}
		for _, source := range r.Blueprint.Sources {
			for _, ref := range []*v1alpha1.SecretReference{source.SecretRef, source.CertSecretRef} {
				if secret := r.Secrets.Secret("", ref); secret != nil && !yield(source.URL, secret) {
					return
				}
			}
		}
	}
}

// digestInMemory needs no key, because its result is never stored.
func digestInMemory(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }
