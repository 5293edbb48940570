package module

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"cuelabs.dev/go/oci/ociregistry/ociauth"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/pki"
	"tideway.dev/tideway/internal/problem"
)

// hostLogins are the credentials for each host. No other host gets any.
type hostLogins map[string]ociauth.ConfigEntry

// EntryForRegistry implements ociauth.Config.
func (l hostLogins) EntryForRegistry(host string) (ociauth.ConfigEntry, error) { return l[host], nil }

// loginsOf reads a Secret. A bare password in it is for host alone.
func loginsOf(secret *corev1.Secret, host string) (hostLogins, error) {
	found := hostLogins{}
	if password := secret.Data["password"]; password != nil {
		found[host] = ociauth.ConfigEntry{Username: strings.TrimSpace(string(secret.Data["username"])), Password: strings.TrimSpace(string(password))}
	}
	var config struct {
		Auths map[string]struct{ Auth, Username, Password, IdentityToken, RegistryToken string }
	}
	if text, ok := secret.Data[corev1.DockerConfigJsonKey]; ok && json.Unmarshal(text, &config) != nil {
		return nil, problem.New(v1alpha1.SecretMalformedReason, "%s in Secret %s is not a Docker configuration", corev1.DockerConfigJsonKey, secret.Name)
	}
	for server, auth := range config.Auths {
		entry := ociauth.ConfigEntry{Username: auth.Username, Password: auth.Password, AccessToken: auth.RegistryToken}
		if pair, err := base64.StdEncoding.DecodeString(auth.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		if auth.IdentityToken != "" {
			entry = ociauth.ConfigEntry{RefreshToken: auth.IdentityToken}
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
		found[apiHost(name)] = entry
	}
	if secret.Name != "" && len(found) == 0 && secret.Data["ca.crt"] == nil {
		return nil, problem.New(v1alpha1.SecretMalformedReason,
			"Secret %s has no credentials for a registry: give it %s, or username and password", secret.Name, corev1.DockerConfigJsonKey)
	}
	return found, nil
}

// apiHost knows the one registry that does not answer under its own name.
func apiHost(name string) string {
	if name == "docker.io" || name == "index.docker.io" {
		return "registry-1.docker.io"
	}
	return name
}

func transportFor(secret *corev1.Secret) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	ca, ok := secret.Data["ca.crt"]
	if !ok {
		return transport, nil
	}
	roots := pki.SystemRoots()
	if !pki.AddRoots(roots, ca) {
		return nil, problem.New(v1alpha1.SecretMalformedReason, "ca.crt in Secret %s holds no certificate in PEM", secret.Name)
	}
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	return transport, nil
}
