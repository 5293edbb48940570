package poll

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/repo/auth"
)

func TestTagsAndRangesAreListedAsDigestsAndAgainOnRequest(t *testing.T) {
	digests := map[string]string{"1.0.0": "sha256:" + strings.Repeat("a", 64), "1.1.0": "sha256:" + strings.Repeat("b", 64)}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := path.Base(r.URL.Path); {
		case name == "list":
			fmt.Fprint(w, `{"tags": ["1.0.0", "1.1.0"]}`)
		case digests[name] != "":
			w.Header().Set("Docker-Content-Digest", digests[name])
			w.Header().Set("Content-Length", "2")
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(registry.Close)
	url := "oci://" + registry.Listener.Addr().String() + "/apps"
	changes := make(chan bool, 1)
	poller := New(t.Context(), v1alpha1.Poll{Interval: "1h"}, auth.Options{}, "", func(_ string, _, changed bool) { changes <- changed })
	repository := wavefront.PolledRepository{OCI: url, Refs: []string{"tag:1.0.0", "semver:1.x", "tag:absent"}}

	poller.Follow(map[string]wavefront.PolledRepository{url: repository})
	<-changes
	require.Contains(t, poller.Listings()[url].Failure, "plain HTTP")

	repository.Insecure = true
	poller.Follow(map[string]wavefront.PolledRepository{url: repository})
	<-changes
	first := poller.Listings()[url]
	require.Equal(t, map[string]string{"tag:1.0.0": digests["1.0.0"], "semver:1.x": digests["1.1.0"]}, first.Refs, first.Failure)

	poller.Hurry()
	require.True(t, <-changes)
	require.GreaterOrEqual(t, poller.Listings()[url].Began.Sub(first.Began), minInterval)
}

func TestOnlyLoopbackGetsCredentialsOverPlainHTTP(t *testing.T) {
	for host, sent := range map[string]bool{
		"127.0.0.1:5000": true, "[::1]:5000": true, "localhost": true,
		"registry.example.com": false, "localhost.example.com": false, "127.0.0.1@registry.example.com": false,
	} {
		plain := overPlainHTTP(sourceref.OCIRepository{URL: "oci://" + host + "/apps", Credentials: &corev1.Secret{}})
		require.Equal(t, sent, plain.Credentials != nil, host)
	}
}

func TestARegistrysCredentialServesOnlyWhatIsUnderItsPrefix(t *testing.T) {
	poller := &RefPoller{}
	for secret, prefix := range map[v1alpha1.ObjectName]string{
		"host": "oci://example.com", "team": "oci://example.com/team/", "git": "https://git.example.com",
	} {
		credentials := v1alpha1.PollCredentials{URLPrefix: prefix, SecretRef: v1alpha1.SecretReference{Name: secret}}
		poller.spec.Credentials = append(poller.spec.Credentials, credentials)
	}
	for url, want := range map[string]v1alpha1.ObjectName{
		"oci://example.com/team/a": "team", "oci://example.com/teammate": "host",
		"oci://example.com.example.net/a": "", "oci://example.com:8443/a": "", "oci://git.example.com/a": "",
	} {
		require.Equal(t, want, poller.secretForOCI(url), url)
	}
}
