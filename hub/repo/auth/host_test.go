package auth

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/test/hostapi"
)

// namedSecrets is an API server with the entries of each Secret by its name.
type namedSecrets struct {
	client.Reader
	byName map[string]map[string]string
}

func (s namedSecrets) Get(_ context.Context, name client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	entries, ok := s.byName[name.Name]
	if !ok {
		return apierrors.NewNotFound(corev1.Resource("secrets"), name.Name)
	}
	object.(*corev1.Secret).Data = secretOf(entries).data
	return nil
}

// remoteWithHost returns a remote whose own Secret has the entries own. The Secret named "api" has the entries api, or is missing.
func remoteWithHost(t *testing.T, url string, host *v1alpha1.GitHost, own, api map[string]string) *ProviderRemote {
	t.Helper()
	provider := &v1alpha1.GitProvider{Spec: v1alpha1.GitProviderSpec{URL: url, Host: host}}
	server := namedSecrets{byName: map[string]map[string]string{"git": own}}
	if own != nil {
		provider.Spec.SecretRef = &v1alpha1.SecretReference{Name: "git"}
	}
	if api != nil {
		server.byName["api"] = api
	}
	remote, err := Options{Secrets: secrets.Store{Reader: server}, ScratchDir: t.TempDir()}.ReadOnlyRemote(provider)
	require.NoError(t, err)
	return remote
}

func hostOf(t *testing.T, remote *ProviderRemote) githost.Client {
	t.Helper()
	host, err := remote.Host(t.Context())
	require.NoError(t, err)
	return host
}

func requireSignedIn(t *testing.T, host githost.Client) {
	t.Helper()
	_, _, err := host.Find(t.Context(), "main", "a")
	require.NoError(t, err)
}

func TestABrokenHostSectionNamesTheFixAndStopsNoPush(t *testing.T) {
	type entries = map[string]string
	pair, err := generateSigningKey()
	require.NoError(t, err)
	key := entries{"identity": string(pair[signingKey]), "known_hosts": "gitlab.invalid " + string(pair[signingPublicKey])}
	token := entries{"password": "hunter2"}
	separate := &v1alpha1.GitHost{SecretRef: &v1alpha1.SecretReference{Name: "api"}}
	const url = "https://gitlab.invalid/acme/fleet"
	for _, c := range []struct {
		name, url string
		host      *v1alpha1.GitHost
		own, api  entries
		fix       string
	}{
		{"an SSH key alone", "git@gitlab.invalid:acme/fleet", nil, key, nil, "spec.host.secretRef"},
		{"no credentials", url, nil, nil, nil, "spec.host.secretRef"},
		{"an unknown host", "https://git.invalid/acme/fleet", nil, token, nil, "spec.host.type"},
		{"an API elsewhere", url, &v1alpha1.GitHost{APIURL: "https://other.invalid/api/v4"}, token, nil, "key apiURL"},
		{"a missing Secret", url, separate, token, nil, "create it"},
		{"a misspelt key", url, separate, token, entries{"tokn": "hunter2"}, "tokn"},
		{"a line break in the token", url, separate, token, entries{"token": "hunter2\nmore"}, "one line"},
		{"a bad CA", url, separate, token, entries{"token": "hunter2", "ca.crt": "hunter2"}, "ca.crt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			remote := remoteWithHost(t, c.url, c.host, c.own, c.api)
			_, err := remote.Host(t.Context())
			require.Equal(t, v1alpha1.InvalidHostReason, reasonOf(err))
			require.ErrorContains(t, err, c.fix)
			require.NotContains(t, err.Error(), "hunter2")
			_, err = remote.Access(t.Context(), true)
			require.NoError(t, err)
		})
	}
}

func TestTheHostsClientFollowsARotatedToken(t *testing.T) {
	for _, key := range []string{"token", "bearerToken", "password"} {
		server := hostapi.NewGitLab(t)
		secret := map[string]string{key: server.Token() + "\n"}
		spec := &v1alpha1.GitHost{APIURL: server.APIURL, SecretRef: &v1alpha1.SecretReference{Name: "api"}}
		remote := remoteWithHost(t, "git@127.0.0.1:acme/platform/fleet.git", spec, nil, secret)
		host := hostOf(t, remote)
		requireSignedIn(t, host)

		server.Configure(func(s *hostapi.Settings) { s.Token = "rotated" })
		secret[key] = "rotated"
		requireSignedIn(t, host)
		require.Same(t, host, hostOf(t, remote))
	}
}

func TestTheHostsClientRenewsARevokedAppToken(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	server := hostapi.NewGitHub(t)
	server.Configure(func(s *hostapi.Settings) { s.AppKey = &key.PublicKey })
	app := map[string]string{
		"githubAppID": "1", "githubAppInstallationID": "2",
		"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
	spec := &v1alpha1.GitHost{APIURL: server.APIURL, SecretRef: &v1alpha1.SecretReference{Name: "api"}}
	host := hostOf(t, remoteWithHost(t, server.URL, spec, nil, app))
	requireSignedIn(t, host)
	server.RevokeAppTokens()
	requireSignedIn(t, host)
}

func TestTheAPITrustsAPrivateCAFromEitherSecret(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("[]")) }))
	defer server.Close()
	without := map[string]string{"password": "hunter2"}
	with := map[string]string{"password": "hunter2", "ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	url := server.URL + "/acme/fleet"
	spec := &v1alpha1.GitHost{Type: v1alpha1.Gitea, SecretRef: &v1alpha1.SecretReference{Name: "api"}}
	requireSignedIn(t, hostOf(t, remoteWithHost(t, url, spec, with, without)))
	requireSignedIn(t, hostOf(t, remoteWithHost(t, url, spec, without, with)))
	require.ErrorContains(t, hostOf(t, remoteWithHost(t, url, spec, without, without)).Check(t.Context()), "certificate")
}

func TestAnEarlierClientObeysAChangedSpec(t *testing.T) {
	server, other := hostapi.NewGitLab(t), hostapi.NewGitLab(t)
	remote := remoteWithHost(t, server.URL, &v1alpha1.GitHost{Type: v1alpha1.GitLab}, map[string]string{"password": server.Token()}, nil)
	host := hostOf(t, remote)
	change := func(edit func(*v1alpha1.GitProviderSpec)) {
		provider := remote.currentProvider().DeepCopy()
		provider.Generation++
		edit(&provider.Spec)
		remote.update(provider)
	}

	change(func(spec *v1alpha1.GitProviderSpec) { spec.Suspend = true })
	require.Equal(t, meta.SuspendedReason, reasonOf(host.Check(t.Context())))
	change(func(spec *v1alpha1.GitProviderSpec) { spec.Suspend, spec.Host.APIURL = false, other.APIURL })
	require.Error(t, host.Check(t.Context()))
	require.Zero(t, server.Counted())
	require.NotSame(t, host, hostOf(t, remote))
}

func TestAnAppsTokensComeFromTheRepositorysOwnHost(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/acme/fleet":   "https://api.github.com",
		"https://acme.ghe.com/acme/fleet": "https://api.acme.ghe.com",
		"http://git.invalid/acme/fleet":   "https://git.invalid/api/v3",
	} {
		url, err := git.ParseURL(address)
		require.NoError(t, err)
		require.Equal(t, want, defaultGitHubAPI(url))
	}
}
