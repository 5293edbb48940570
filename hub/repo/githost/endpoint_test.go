package githost

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
)

func locate(t *testing.T, url string, settings Settings) (_ Endpoint, err error) {
	t.Helper()
	settings.URL, err = git.ParseURL(url)
	require.NoError(t, err)
	return Locate(settings)
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		url      string
		settings Settings
		want     string
	}{
		{"https://github.com/Acme/Fleet.git", Settings{}, "GitHub https://api.github.com Acme/Fleet"},
		{"git@github.com:acme/fleet.git", Settings{}, "GitHub https://api.github.com acme/fleet"},
		{"ssh://git@ssh.github.com:443/acme/fleet", Settings{APIURL: "https://api.github.com/"}, "GitHub https://api.github.com acme/fleet"},
		{"acme@acme.ghe.com:acme/fleet.git", Settings{}, "GitHub https://api.acme.ghe.com acme/fleet"},
		{"https://git.example:8443/acme/fleet/", Settings{Type: v1alpha1.GitHub}, "GitHub https://git.example:8443/api/v3 acme/fleet"},
		{"https://git.example/acme/fleet", Settings{GitHubApp: true}, "GitHub https://git.example/api/v3 acme/fleet"},
		{"https://git.example/acme/fleet", Settings{GitHubApp: true, SecretAPIURL: "https://proxy.example"}, "GitHub https://proxy.example acme/fleet"},
		{"git@gitlab.com:acme/platform/fleet.git", Settings{}, "GitLab https://gitlab.com/api/v4 acme/platform/fleet"},
		{"ssh://git@gitlab.example:2222/acme/fleet.git", Settings{}, "GitLab https://gitlab.example/api/v4 acme/fleet"},
		{"https://git.example/lab/a/b/c.git", Settings{APIURL: "https://git.example/lab/api/v4"}, "GitLab https://git.example/lab/api/v4 a/b/c"},
		{"git@git.example:lab/b/c.git", Settings{APIURL: "https://git.example/lab/api/v4"}, "GitLab https://git.example/lab/api/v4 lab/b/c"},
		{"https://codeberg.org/acme/fleet", Settings{}, "Gitea https://codeberg.org/api/v1 acme/fleet"},
		{"http://git.example:3000/tea/acme/fleet.git", Settings{Type: v1alpha1.Gitea}, "Gitea http://git.example:3000/tea/api/v1 acme/fleet"},
		{"git@ssh.git.example:acme/fleet", Settings{APIURL: "https://git.example/api/v1"}, "Gitea https://git.example/api/v1 acme/fleet"},
		{"git@tea-ssh.tea:acme/fleet", Settings{SecretAPIURL: "http://tea-http.tea:3000/api/v1"}, "Gitea http://tea-http.tea:3000/api/v1 acme/fleet"},
		{"ssh://git@localhost:2222/acme/fleet", Settings{APIURL: "http://127.0.0.1:3000/api/v1"}, "Gitea http://127.0.0.1:3000/api/v1 acme/fleet"},
	} {
		got, err := locate(t, c.url, c.settings)
		require.NoError(t, err, c.url)
		require.Equal(t, c.want, fmt.Sprint(got.Type, " ", got.APIURL, " ", got.Repository))
	}
}

func TestLocateRefuses(t *testing.T) {
	for _, c := range []struct {
		name, url string
		settings  Settings
		fix       string
	}{
		{"an unknown host", "https://git.example/acme/fleet", Settings{}, "spec.host.type"},
		{"a path without an owner", "https://github.com/fleet", Settings{}, "owner"},
		{"a path that leaves the API", "https://gitlab.com/acme/../../fleet", Settings{}, "owner"},
		{"an App on GitLab", "https://git.example/acme/fleet", Settings{Type: v1alpha1.GitLab, GitHubApp: true}, "spec.host.secretRef"},
		{"a password in the address", "https://github.com/acme/fleet", Settings{SecretAPIURL: "https://a:hunter2@api.github.com"}, "spec.host.apiURL"},
		{"another host", "https://github.com/acme/fleet", Settings{APIURL: "https://other.example/api/v3"}, "key apiURL"},
		{"a neighbour", "https://git.corp.example/acme/fleet", Settings{APIURL: "https://app.corp.example/api/v3"}, "key apiURL"},
		{"the hub's own machine", "https://github.com/acme/fleet", Settings{APIURL: "http://127.0.0.1:1/api/v3"}, "key apiURL"},
		{
			"another host than the Secret names", "https://github.com/acme/fleet",
			Settings{APIURL: "https://other.example", SecretAPIURL: "https://api.github.com"},
			"key apiURL",
		},
		{"plain HTTP beside HTTPS", "https://gitlab.com/acme/fleet", Settings{APIURL: "http://gitlab.com/api/v4"}, "not encrypted"},
		{"plain HTTP beside SSH", "git@gitlab.com:acme/fleet", Settings{APIURL: "http://gitlab.com/api/v4"}, "not encrypted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := locate(t, c.url, c.settings)
			require.ErrorContains(t, err, c.fix)
			require.Equal(t, v1alpha1.InvalidHostReason, problem.From(err, "other").Reason)
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}
