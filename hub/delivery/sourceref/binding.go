package sourceref

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// credentialKeys are the keys of a source's Secrets whose values sign in to a host. A .dockerconfigjson is not among them,
// because it names the host of each login itself.
var credentialKeys = []string{"password", "bearerToken", "identity", "githubAppPrivateKey", "tls.key", "keyFile"}

// Binding says that a credential has been given to a host. Bindings are stored as JSON, so the keys must not change.
type Binding struct {
	// Digest is a keyed digest of one password, token or private key.
	Digest string `json:"digest"`
	Host   string `json:"host"`
	// Secret is the name of the hub Secret that held the credential.
	Secret string `json:"secret"`
}

// BindingsOf returns the bindings that come about if a source with the given URL uses a Secret. Each credential has a
// binding of its own, so that a new user name or CA does not make an old password look new. digest has to be keyed if the
// bindings are stored.
func BindingsOf(secret *corev1.Secret, url string, digest func(value string) string) []Binding {
	keys := credentialKeys
	if len(secret.Data["password"]) == 0 {
		// Some hosts take a token in place of the user name.
		keys = append(slices.Clone(keys), "username")
	}
	var bindings []Binding
	for _, key := range keys {
		if value := strings.TrimSpace(string(secret.Data[key])); value != "" {
			bindings = append(bindings, Binding{Digest: digest(value), Host: Host(url), Secret: secret.Name})
		}
	}
	return bindings
}

// IsKnownIn reports whether the binding's credential has been given to the binding's host before, from whichever Secret.
func (b Binding) IsKnownIn(known []Binding) bool {
	return slices.ContainsFunc(known, func(other Binding) bool { return other.Digest == b.Digest && other.Host == b.Host })
}

// RequireBinding returns a *problem.Problem if a source with the given URL must not use a Secret. The Secret's host annotation
// decides, if it has one. Otherwise a credential is refused if the same Secret has given it only to other hosts.
func RequireBinding(known []Binding, secret *corev1.Secret, url string, digest func(value string) string) error {
	if _, annotated := secret.Annotations[v1alpha1.CredentialHostAnnotation]; annotated {
		return RequireHost(secret, url)
	}
	for _, wanted := range BindingsOf(secret, url, digest) {
		i := slices.IndexFunc(known, func(other Binding) bool { return other.Digest == wanted.Digest && other.Secret == wanted.Secret })
		if i >= 0 && !wanted.IsKnownIn(known) {
			return problem.New(v1alpha1.CredentialRefusedReason,
				"the credentials in Secret %s are for %s, and are not sent to %s: put that host's credentials into the Secret, "+
					"or list the hosts that they are meant for in the Secret's annotation %s",
				secret.Name, known[i].Host, wanted.Host, v1alpha1.CredentialHostAnnotation)
		}
	}
	return nil
}
