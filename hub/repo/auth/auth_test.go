package auth

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

func secretOf(entries map[string]string) secretData {
	secret := secretData{source: "Secret shop/git", data: map[string][]byte{}}
	for key, value := range entries {
		secret.data[key] = []byte(value)
	}
	return secret
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err, "other").Reason
}

func TestHTTPCredentials(t *testing.T) {
	type entries = map[string]string
	for _, c := range []struct {
		name   string
		secret entries
		// want is nil if the Secret is malformed.
		want *git.Credentials
	}{
		{"a password", entries{"username": "bot", "password": "hunter2"}, &git.Credentials{Username: "bot", Password: "hunter2"}},
		{"what Windows adds is removed", entries{"password": "\ufeffhunter2\r\n"}, &git.Credentials{Password: "hunter2"}}, //nolint:gosec // A made-up password.
		{"spaces around a token are removed", entries{"bearerToken": " hunter2 "}, &git.Credentials{BearerToken: "hunter2"}},
		{"an unknown key is not taken for anonymous", entries{"pass": "hunter2"}, nil},
		{"two methods are ambiguous", entries{"password": "hunter2", "bearerToken": "hunter2"}, nil},
		{"a line break inside a value", entries{"password": "hunter2\nmore"}, nil},
		{"a CA that is no certificate", entries{"password": "hunter2", "ca.crt": "hunter2"}, nil},
		{"a client key without its certificate", entries{"tls.key": "hunter2"}, nil},
		{"a GitHub App without its installation", entries{"githubAppID": "1", "githubAppPrivateKey": "hunter2"}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, _, err := httpCredentials(secretOf(c.secret), git.URL{})
			if c.want == nil {
				require.Equal(t, v1alpha1.SecretMalformedReason, reasonOf(err))
				require.NotContains(t, err.Error(), "hunter2")
				return
			}
			require.NoError(t, err)
			require.Equal(t, *c.want, got)
		})
	}
}

func TestSSHCredentials(t *testing.T) {
	pair, err := generateSigningKey()
	require.NoError(t, err)
	key := secretOf(map[string]string{"identity": string(pair[signingKey])})
	hostKey := "git.invalid " + string(pair[signingPublicKey])
	hosts := func(text string) secretData { return secretOf(map[string]string{"known_hosts": text}) }
	for _, c := range []struct {
		name          string
		secret, hosts secretData
		reason        string
	}{
		{"a key and a host key", key, hosts(hostKey), ""},
		{"a bad line beside a good one is skipped", key, hosts("nonsense\n" + hostKey), ""},
		{"SSH is never anonymous", secretData{}, hosts(hostKey), v1alpha1.SecretNotFoundReason},
		{"a host is never trusted blindly", key, secretData{}, v1alpha1.SecretMalformedReason},
		{"known_hosts without a good line", key, hosts("nonsense"), v1alpha1.SecretMalformedReason},
		{
			"a public key in place of the private key", secretOf(map[string]string{"identity": string(pair[signingPublicKey])}), hosts(hostKey),
			v1alpha1.SecretMalformedReason,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := sshCredentials(c.secret, c.hosts, t.TempDir())
			require.Equal(t, c.reason, reasonOf(err))
		})
	}
}

func TestThePauseAfterManyFailedChecks(t *testing.T) {
	for _, c := range []struct {
		name   string
		loaded bool
		err    error
		want   time.Duration
	}{
		{"a host that is down gets the longest backoff", true, errors.New("down"), backoff.Max},
		{"a missing Secret is looked for more often", false, errors.New("missing"), maxSecretRetry},
		{"a host's request to wait outweighs both", false, &git.HostError{RetryAfter: time.Hour}, time.Hour},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, retryPause(100, c.loaded, c.err)) })
	}
}

// passwordSecret is an API server on which every Secret has the same password, or which fails with err.
type passwordSecret struct {
	client.Reader
	password string
	err      error
}

func (s *passwordSecret) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.Secret).Data = map[string][]byte{"password": []byte(s.password)}
	return s.err
}

// loadedRemote returns a remote that has cached the password "old".
func loadedRemote(t *testing.T) (*ProviderRemote, *passwordSecret) {
	t.Helper()
	server := &passwordSecret{password: "old"}
	provider := &v1alpha1.GitProvider{}
	provider.Spec.URL = "https://git.invalid/fleet.git"
	provider.Spec.SecretRef = &v1alpha1.SecretReference{Name: "git"}
	remote, err := Options{Secrets: secrets.Store{Reader: server}}.ReadOnlyRemote(provider)
	require.NoError(t, err)
	_, err = remote.Access(t.Context(), false)
	require.NoError(t, err)
	return remote, server
}

func TestAccessAfterTheSecretHasChanged(t *testing.T) {
	for _, c := range []struct {
		name             string
		fresh            bool
		readErr          error
		password, reason string
		checksAgain      bool
	}{
		{name: "a poll uses the cache", password: "old"},
		{name: "a push uses the new password", fresh: true, password: "new", checksAgain: true},
		{name: "an outage of the API server stops no push", fresh: true, readErr: errors.New("down"), password: "old"},
		{
			name: "a deleted Secret stops the pushes", fresh: true, readErr: apierrors.NewNotFound(corev1.Resource("secrets"), "git"),
			reason: v1alpha1.SecretNotFoundReason, checksAgain: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			remote, server := loadedRemote(t)
			server.password = "new"
			server.err = c.readErr
			access, err := remote.Access(t.Context(), c.fresh)
			require.Equal(t, c.reason, reasonOf(err))
			require.Equal(t, c.password, access.Credentials.Password)
			require.Equal(t, c.checksAgain, len(remote.checkNow) > 0)
		})
	}
}

func TestWhichReportsBringTheNextCheckForward(t *testing.T) {
	failure := problem.New(v1alpha1.ConnectionFailedReason, "down")
	for _, c := range []struct {
		name      string
		lastCheck *problem.Problem
		reported  error
		want      bool
	}{
		{"a success after a passed check", nil, nil, false},
		{"a failure after a failed check", failure, failure, false},
		{"a failure after a passed check", nil, failure, true},
		{"a success after a failed check", failure, nil, true},
		{"a refused push, which no check would notice", nil, &git.HostError{Rejected: true}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			remote, _ := loadedRemote(t)
			remote.status.Failure = c.lastCheck
			remote.Report(c.reported)
			require.Equal(t, c.want, len(remote.checkNow) > 0)
		})
	}
}

func TestAccessFailsForAsLongAsTheHostAsksForAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remote, _ := loadedRemote(t)
		remote.Report(&git.HostError{RetryAfter: time.Minute})
		time.Sleep(20 * time.Second)
		_, err := remote.Access(t.Context(), false)
		require.Equal(t, 40*time.Second, git.AsHostError(err).RetryAfter)
		time.Sleep(40 * time.Second)
		_, err = remote.Access(t.Context(), false)
		require.NoError(t, err)
	})
}
