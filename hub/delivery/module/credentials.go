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

// hostLogins has the credentials for each registry host. A host that is not listed is sent no credentials.
type hostLogins map[string]ociauth.ConfigEntry

// EntryForRegistry implements ociauth.Config.
func (l hostLogins) EntryForRegistry(host string) (ociauth.ConfigEntry, error) { return l[host], nil }

// loginsOf reads the credentials in a Secret. A .dockerconfigjson names its own hosts. The keys username and password name no
// host, so they are used only for the given host, which is the module's registry. A Secret without a name stands for no
// Secret.
func loginsOf(secret *corev1.Secret, host string) (hostLogins, error) {
	found := hostLogins{}
	if password := secret.Data["password"]; password != nil {
		found[host] = ociauth.ConfigEntry{
			Username: strings.TrimSpace(string(secret.Data["username"])),
			Password: strings.TrimSpace(string(password)),
		}
	}
	var config struct {
		Auths map[string]struct{ Auth, Username, Password, IdentityToken, RegistryToken string }
	}
	if text, ok := secret.Data[corev1.DockerConfigJsonKey]; ok {
		// The parser's error is dropped, because it may quote the Secret.
		if err := json.Unmarshal(text, &config); err != nil {
			return nil, problem.New(v1alpha1.SecretMalformedReason,
				"%s in Secret %s is not a Docker configuration", corev1.DockerConfigJsonKey, secret.Name)
		}
	}
	for server, auth := range config.Auths {
		entry := ociauth.ConfigEntry{Username: auth.Username, Password: auth.Password, AccessToken: auth.RegistryToken}
		if pair, err := base64.StdEncoding.DecodeString(auth.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		if auth.IdentityToken != "" {
			entry = ociauth.ConfigEntry{RefreshToken: auth.IdentityToken}
		}
		// Docker allows a URL, such as https://index.docker.io/v1/, in place of a host.
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
		found[apiHost(name)] = entry
	}
	if secret.Name != "" && len(found) == 0 && secret.Data["ca.crt"] == nil {
		return nil, problem.New(v1alpha1.SecretMalformedReason,
			"Secret %s has no credentials for a registry: give it %s, or username and password", secret.Name, corev1.DockerConfigJsonKey)
	}
	return found, nil
}

// apiHost returns the host that serves a registry's API. Only for Docker Hub does that differ from the registry's name.
func apiHost(name string) string {
	if name == "docker.io" || name == "index.docker.io" {
		return "registry-1.docker.io"
	}
	return name
}

// transportFor returns a transport with connections of its own, which trusts the Secret's ca.crt in addition to the system's
// CAs.
func transportFor(secret *corev1.Secret) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	ca, ok := secret.Data["ca.crt"]
	if !ok {
		return transport, nil
	}
	roots := pki.SystemRoots()
	added := pki.AddRoots(roots, ca)
	if !added {
		return nil, problem.New(v1alpha1.SecretMalformedReason, "ca.crt in Secret %s holds no certificate in PEM", secret.Name)
	}
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	return transport, nil
}
