package sourceref

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// defaultPorts has the port that a URL of each scheme may leave out.
var defaultPorts = map[string]string{"http": ":80", "https": ":443", "oci": ":443", "ssh": ":22"}

// Host returns the host of a source's URL in lower case, with its port unless that is the scheme's default.
func Host(url string) string {
	scheme, rest, _ := strings.Cut(strings.ToLower(url), "://")
	authority, _, _ := strings.Cut(rest, "/")
	host := authority[strings.LastIndex(authority, "@")+1:]
	return strings.TrimSuffix(host, defaultPorts[scheme])
}

// NamesHost reports whether a Secret's host annotation lists the host of url.
func NamesHost(secret *corev1.Secret, url string) bool {
	scheme, _, _ := strings.Cut(url, "://")
	for host := range strings.SplitSeq(secret.Annotations[v1alpha1.CredentialHostAnnotation], ",") {
		if Host(scheme+"://"+strings.TrimSpace(host)) == Host(url) {
			return true
		}
	}
	return false
}

// RequireHost returns a *problem.Problem if a Secret's annotation names hosts, and the host of url is none of them.
// secret may be nil.
func RequireHost(secret *corev1.Secret, url string) error {
	if secret == nil {
		return nil
	}
	hosts, annotated := secret.Annotations[v1alpha1.CredentialHostAnnotation]
	if !annotated || NamesHost(secret, url) {
		return nil
	}
	return problem.New(v1alpha1.CredentialRefusedReason,
		"Secret %s is for %q, and is not sent to %s: correct the source's URL, or the Secret's annotation %s",
		secret.Name, phrase.Line(hosts), Host(url), v1alpha1.CredentialHostAnnotation)
}
