package sourceref

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"cuelabs.dev/go/oci/ociregistry/ociauth"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/pki"
	"tideway.dev/tideway/internal/problem"
)

// dockerHub is the host that serves Docker Hub's API.
const dockerHub = "registry-1.docker.io"

// hostLogins has the credentials for each registry host. A host that is not listed is sent no credentials.
type hostLogins map[string]ociauth.ConfigEntry

// EntryForRegistry implements ociauth.Config.
func (l hostLogins) EntryForRegistry(host string) (ociauth.ConfigEntry, error) { return l[host], nil }

// dockerLogin is an entry of a Docker configuration.
type dockerLogin struct{ Auth, Username, Password, IdentityToken, RegistryToken string }

// loginsOf returns the credentials that a Secret has for one repository. secret may be nil.
func loginsOf(secret *corev1.Secret, host, repository string) (hostLogins, error) {
	if secret == nil {
		return hostLogins{}, nil
	}
	text := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	var config struct{ Auths map[string]dockerLogin }
	switch {
	case text(corev1.DockerConfigJsonKey) != "":
		// The parser's error is dropped, because it may quote the Secret.
		if err := json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config); err != nil {
			return nil, problem.New(v1alpha1.SecretMalformedReason,
				"%s in Secret %s is not a Docker configuration: correct it", corev1.DockerConfigJsonKey, secret.Name)
		}
	case text("docker-password") != "":
		server := cmp.Or(text("docker-server"), dockerHub)
		config.Auths = map[string]dockerLogin{server: {Username: text("docker-username"), Password: text("docker-password")}}
	case text("password") != "":
		config.Auths = map[string]dockerLogin{host: {Username: text("username"), Password: text("password")}}
	default:
		return nil, problem.New(v1alpha1.SecretMalformedReason,
			"Secret %s has no credentials for a registry: give it %s", secret.Name, corev1.DockerConfigJsonKey)
	}
	// As for an image pull Secret, a server with a longer path comes first, and a wildcard last.
	for _, server := range slices.Backward(slices.Sorted(maps.Keys(config.Auths))) {
		if serves(server, host, repository) {
			return hostLogins{host: config.Auths[server].entry()}, nil
		}
	}
	return hostLogins{}, nil
}

// serves reports whether a server in a Docker configuration stands for a repository. The server may be a URL, may have a *
// for a label of the host name, and may have a path.
func serves(server, host, repository string) bool {
	pattern, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
	prefix = strings.Trim(prefix, "/")
	// With slashes for the dots, a * matches one label.
	matches, _ := path.Match(strings.ReplaceAll(apiHost(pattern), ".", "/"), strings.ReplaceAll(host, ".", "/"))
	wholeRegistry := prefix == "" || prefix == "v1" || prefix == "v2"
	return (matches || pattern == host) && (wholeRegistry || strings.HasPrefix(repository+"/", prefix+"/"))
}

func (l dockerLogin) entry() ociauth.ConfigEntry {
	if l.IdentityToken != "" {
		return ociauth.ConfigEntry{RefreshToken: l.IdentityToken}
	}
	entry := ociauth.ConfigEntry{Username: l.Username, Password: l.Password, AccessToken: l.RegistryToken}
	if pair, err := base64.StdEncoding.DecodeString(l.Auth); err == nil && len(pair) > 0 {
		entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
	}
	return entry
}

// apiHost returns the host that serves a registry's API. Only for Docker Hub does that differ from the registry's name.
func apiHost(name string) string {
	if name == "docker.io" || name == "index.docker.io" {
		return dockerHub
	}
	return name
}

// transportFor returns a transport with connections of its own, which uses the certificates in a Secret. secret may be nil.
func transportFor(secret *corev1.Secret) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if secret == nil {
		return transport, nil
	}
	text := func(key, olderKey string) []byte {
		return []byte(cmp.Or(string(secret.Data[key]), string(secret.Data[olderKey])))
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: pki.SystemRoots()}
	if authority := text("ca.crt", "caFile"); len(authority) > 0 {
		added := pki.AddRoots(config.RootCAs, authority)
		if !added {
			return nil, problem.New(v1alpha1.SecretMalformedReason, "ca.crt in Secret %s holds no certificate in PEM: correct it", secret.Name)
		}
	}
	if certificate, key := text("tls.crt", "certFile"), text("tls.key", "keyFile"); len(certificate)+len(key) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, problem.New(v1alpha1.SecretMalformedReason,
				"tls.crt and tls.key in Secret %s are no matching certificate and key in PEM: correct them", secret.Name)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	transport.TLSClientConfig = config
	return transport, nil
}
