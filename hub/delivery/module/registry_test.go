package module

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"cuelabs.dev/go/oci/ociregistry"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/internal/problem"
)

func TestChooseTag(t *testing.T) {
	served := serveTags(t, tagPages("1.2.0", "1.10.0_build.5", "1.11.0-rc.1", "2.0.0", "3", "latest", "app-v1.3.0", "app-v2.1.0"))
	cueRepository := registryRepository{isCUE: true, tagPrefix: "app-", major: "v1"}
	for why, c := range map[string]struct {
		repo         registryRepository
		wanted, want string
	}{
		"an exact version is not looked up":      {wanted: "9.0.0+a", want: "9.0.0_a"},
		"a plain tag is taken as it is":          {wanted: "latest", want: "latest"},
		"a range skips pre-releases":             {wanted: "1.x", want: "1.10.0_build.5"},
		"only full versions count":               {wanted: "*", want: "2.0.0"},
		"a range that nothing matches":           {wanted: ">=4"},
		"neither a range nor a tag":              {wanted: "what?"},
		"a CUE version starts with v":            {repo: cueRepository, wanted: "1.0.0", want: "v1.0.0"},
		"a CUE range keeps to prefix and major":  {repo: cueRepository, wanted: "*", want: "v1.3.0"},
		"a CUE version of another major version": {repo: cueRepository, wanted: "10.0.0"},
	} {
		c.repo.host, c.repo.name, c.repo.insecure, c.repo.transport = served.host, served.name, true, served.transport
		tag, err := c.repo.chooseTag(t.Context(), c.wanted)
		require.Equal(t, c.want, tag, why)
		if c.want == "" {
			require.Equal(t, "VersionNotFound", problem.From(err, "").Reason, why)
		}
	}
}

func TestAnErrorRepeatsNothingThatTheRegistrySaid(t *testing.T) {
	status := func(code int) error { return ociregistry.NewHTTPError(errors.New("wombat"), code, nil, nil) }
	lookupErr := &net.OpError{Op: "dial", Err: &net.DNSError{Name: "wombat", Err: "no such host"}}
	transport := func(text string) error { return &url.Error{Op: "Get", Err: errors.New(text)} }
	for why, c := range map[string]struct {
		err    error
		reason string
		shown  bool
	}{
		"access is denied":          {err: status(http.StatusUnauthorized), reason: "FetchFailed"},
		"the version is missing":    {err: status(http.StatusNotFound), reason: "VersionNotFound"},
		"the registry fails":        {err: status(http.StatusBadGateway), reason: "FetchFailed"},
		"the server speaks no HTTP": {err: transport(`malformed HTTP response "wombat"`), reason: "FetchFailed"},
		"the answer is no manifest": {err: errors.New("invalid character in wombat"), reason: "FetchFailed"},
		"our own network error":     {err: &url.Error{Op: "Get", Err: lookupErr}, reason: "FetchFailed", shown: true},
		"a header is malformed":     {err: transport(`malformed MIME header: missing colon: "wombat"`), reason: "FetchFailed"},
		"a header has a bad value":  {err: transport(`bad Content-Length "wombat"`), reason: "FetchFailed"},
	} {
		explained := problem.From(registryRepository{}.explain(c.err), "")
		require.Equal(t, c.reason, explained.Reason, why)
		require.Equal(t, c.shown, strings.Contains(explained.Message, "wombat"), why)
	}
}

func TestWhichHostsGetASecretsCredentials(t *testing.T) {
	for why, c := range map[string]struct {
		key, value string
		want       hostLogins
	}{
		"a bare password is for the module's host": {"password", "a\n", hostLogins{"own.example.com": {Password: "a"}}},
		"a Docker configuration names its hosts": {
			corev1.DockerConfigJsonKey, `{"auths": {"https://index.docker.io/v1/": {"auth": "YTpi"}}}`,
			hostLogins{"registry-1.docker.io": {Username: "a", Password: "b"}},
		},
		"a CA alone is enough":                 {"ca.crt", "a", hostLogins{}},
		"a malformed configuration is refused": {corev1.DockerConfigJsonKey, "{", nil},
		"a Secret for something else":          {"token", "a", nil},
	} {
		secret := &corev1.Secret{Data: map[string][]byte{c.key: []byte(c.value)}}
		secret.Name = "login"
		logins, err := loginsOf(secret, "own.example.com")
		require.Equal(t, c.want, logins, why)
		require.Equal(t, c.want == nil, err != nil, why)
	}
}
