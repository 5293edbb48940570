package access

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestACookieIsGoodOnlyUnchangedForItsPurposeAndItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sessions := encryptedCookie[browserSession]{name: "session", key: make([]byte, keySize), lifetime: time.Hour}
		written := browserSession{User: "alice", Groups: slices.Repeat([]string{"a-group-with-a-long-name"}, 300)}
		answer := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		require.NoError(t, sessions.write(answer, request, written))
		for _, c := range answer.Result().Cookies() {
			require.Less(t, len(c.String()), 4096)
			request.AddCookie(c)
		}
		header := request.Header.Get("Cookie")
		accepts := func(c encryptedCookie[browserSession], header string) bool {
			request.Header.Set("Cookie", header)
			got, ok := c.read(request)
			return ok && slices.Equal(got.Groups, written.Groups)
		}
		require.True(t, accepts(sessions, header))
		require.False(t, accepts(sessions, header[:500]+strings.Repeat("A", 10)+header[510:]))
		require.False(t, accepts(encryptedCookie[browserSession]{name: "login", key: sessions.key}, strings.ReplaceAll(header, "session-", "login-")))
		require.False(t, accepts(encryptedCookie[browserSession]{name: "session", key: []byte(rand.Text() + "123456")}, header))
		time.Sleep(time.Hour + time.Second)
		require.False(t, accepts(sessions, header))

		require.ErrorIs(t, sessions.write(answer, request, browserSession{Token: strings.Repeat("x", 15<<10)}), errTooLarge)
	})
}

func TestClaimsNeverGiveANameThatKubernetesReserves(t *testing.T) {
	options := OIDCOptions{UsernameClaim: "email", GroupsClaim: "groups"}
	for text, want := range map[string]browserSession{
		`{"email": "a@example.com", "groups": ["dev", "system:masters"]}`:     {User: "a@example.com", Groups: []string{"dev"}},
		`{"email": "a@example.com", "email_verified": true, "groups": "dev"}`: {User: "a@example.com", Groups: []string{"dev"}},
		`{"email": "a@example.com", "email_verified": false}`:                 {},
		`{"email": "system:admin"}`:                                           {},
		`{"sub": "1"}`:                                                        {},
	} {
		var claims map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &claims))
		got, err := options.sessionOf(claims)
		if want.User == "" {
			require.Error(t, err, text)
		} else {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}

func TestALoginLeadsToNoOtherSite(t *testing.T) {
	for _, next := range []string{"//example.com", `/\example.com`, "https://example.com", "/\t/example.com", "/../..//example.com", ""} {
		require.False(t, localPath.MatchString(next), next)
	}
	require.True(t, localPath.MatchString("/targets/shop/a.b?q=env%3Dprod&since=1h"))
}

func TestValidate(t *testing.T) {
	const dashboard = "https://tideway.example"
	for name, c := range map[string]struct {
		url, issuer, clientID string
		valid                 bool
	}{
		"tokens need no options":                            {"", "", "", true},
		"single sign-on needs all three":                    {dashboard, "https://id.example", "tideway", true},
		"the redirect needs the dashboard's URL":            {"", "https://id.example", "tideway", false},
		"the client ID is missing":                          {dashboard, "https://id.example", "", false},
		"the dashboard cannot be below a path":              {dashboard + "/ui", "", "", false},
		"plain HTTP to another machine would expose tokens": {dashboard, "http://id.example", "tideway", false},
		"plain HTTP to this machine exposes nothing":        {dashboard, "http://127.0.0.1:5556", "tideway", true},
	} {
		t.Run(name, func(t *testing.T) {
			err := Options{URL: c.url, SessionLifetime: time.Hour, OIDC: OIDCOptions{Issuer: c.issuer, ClientID: c.clientID}}.Validate()
			require.Equal(t, c.valid, err == nil, err)
		})
	}
}
