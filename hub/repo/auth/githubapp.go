package auth

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// githubAppUser is the user name that GitHub expects with an installation token.
	githubAppUser = "x-access-token"
	// tokenTimeout bounds one request for a token.
	tokenTimeout = 20 * time.Second
)

// githubApp requests and caches the short-lived tokens of one installation of a GitHub App.
type githubApp struct {
	id string
	// endpoint is the URL that issues the installation's tokens.
	endpoint string
	key      *rsa.PrivateKey
	client   *http.Client

	mu    sync.Mutex
	token installationToken
}

// installationToken is GitHub's answer to a request for a token.
type installationToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	// renewAt is when the hub asks for the next token.
	renewAt time.Time
}

// defaultGitHubAPI returns the API that issues an app's tokens for pushing, unless the app's Secret names another. It is on the
// repository's own host, so that the credentials of an app on GitHub Enterprise Server are never sent to github.com.
func defaultGitHubAPI(repository git.URL) string {
	return cmp.Or(githost.GitHubCloudAPI(repository), "https://"+repository.Host()+"/api/v3")
}

// parseGitHubApp returns the GitHub App that a Secret describes, or nil if the Secret describes none.
func parseGitHubApp(secret secretData, defaultBase string, transport http.RoundTripper) (*githubApp, error) {
	id := strings.TrimSpace(secret.get("githubAppID"))
	installation := strings.TrimSpace(secret.get("githubAppInstallationID"))
	pem := secret.get("githubAppPrivateKey")
	if id+installation+pem == "" {
		return nil, nil
	}
	if _, err := strconv.ParseUint(installation, 10, 64); err != nil || id == "" {
		return nil, secret.missing("githubAppID, and a number under githubAppInstallationID")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem))
	if err != nil {
		return nil, secret.missing("the app's RSA key in PEM format under githubAppPrivateKey")
	}
	base, err := url.Parse(cmp.Or(strings.TrimSpace(secret.get("githubAppBaseURL")), defaultBase))
	if err != nil || base.Host == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != "http") {
		return nil, secret.malformed("has no URL such as https://host/api/v3 under githubAppBaseURL")
	}
	endpoint := base.JoinPath("app/installations", installation, "access_tokens")
	client := &http.Client{Transport: transport, CheckRedirect: git.FollowWithinOrigin}
	return &githubApp{id: id, key: key, client: client, endpoint: endpoint.String()}, nil
}

// password returns an installation token, and renews the token halfway through its lifetime.
// While renewals fail, password returns the old token until that token expires.
func (a *githubApp) password(ctx context.Context) (string, error) {
	a.mu.Lock()
	token := a.token
	a.mu.Unlock()
	if time.Now().Before(token.renewAt) {
		return token.Token, nil
	}
	fresh, err := a.requestToken(ctx)
	switch {
	case err == nil:
		token = fresh
	case !time.Now().Before(token.ExpiresAt):
		return "", err
	}
	// Renew after half of the token's remaining lifetime. If GitHub has asked for a longer pause, wait for that,
	// but not beyond the token's expiry.
	left := time.Until(token.ExpiresAt)
	token.renewAt = time.Now().Add(min(max(left/2, git.AsHostError(err).RetryAfter), left))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = token
	return token.Token, nil
}

// dropToken discards the cached token after the host has denied it, so that the next call to password gets a new token.
func (a *githubApp) dropToken() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = installationToken{}
}

// requestToken exchanges a JWT that is signed with the app's key for an installation token.
func (a *githubApp) requestToken(ctx context.Context) (token installationToken, err error) {
	failure := &git.HostError{Message: "cannot get a token from " + a.endpoint + ": "}
	// GitHub accepts a JWT that expires at most ten minutes ahead. Leave a margin at both ends, as the clocks may differ.
	assertion, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.id,
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(5 * time.Minute)),
	}).SignedString(a.key)
	if err != nil {
		return token, fmt.Errorf("sign with githubAppPrivateKey: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.endpoint, nil)
	if err != nil {
		return token, err
	}
	request.Header.Set("Authorization", "Bearer "+assertion)
	request.Header.Set("Accept", "application/vnd.github+json")
	response, err := a.client.Do(request)
	if err != nil {
		failure.Message += phrase.Cause(err)
		return token, failure
	}
	defer response.Body.Close()

	if response.StatusCode == http.StatusCreated {
		err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&token)
		if err == nil && token.Token != "" {
			return token, nil
		}
	}
	failure.RetryAfter = git.RetryAfter(response)
	failure.Denied = failure.RetryAfter == 0 && (response.StatusCode == http.StatusUnauthorized ||
		response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusNotFound)
	failure.Message += fmt.Sprintf("it answers HTTP %d; check githubAppID, githubAppInstallationID and githubAppPrivateKey",
		response.StatusCode)
	return token, failure
}
