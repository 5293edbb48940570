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
	"tideway.dev/tideway/internal/phrase"
)

const (
	githubAppUser = "x-access-token"
	tokenTimeout  = 20 * time.Second
)

// githubApp gets installation tokens.
type githubApp struct {
	id, endpoint string
	key          *rsa.PrivateKey
	client       *http.Client

	mu    sync.Mutex
	token installationToken
}

type installationToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	renewAt   time.Time
}

// parseGitHubApp returns nil if the Secret describes no app.
func parseGitHubApp(secret secretData, repository git.URL, client *http.Client) (*githubApp, error) {
	id, installation := strings.TrimSpace(secret.get("githubAppID")), strings.TrimSpace(secret.get("githubAppInstallationID"))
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
	// Without a base URL, an enterprise server's app must not be shown to github.com.
	standard := "https://" + repository.Host() + "/api/v3"
	if strings.EqualFold(repository.Host(), "github.com") {
		standard = "https://api.github.com"
	}
	base, err := url.Parse(cmp.Or(strings.TrimSpace(secret.get("githubAppBaseURL")), standard))
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http" {
		return nil, secret.malformed("has no URL such as https://host/api/v3 under githubAppBaseURL")
	}
	return &githubApp{id: id, key: key, client: client, endpoint: base.JoinPath("app/installations", installation, "access_tokens").String()}, nil
}

// password returns a token, which it renews halfway through its life. While that fails, the old one serves.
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
	// A failed renewal is tried again halfway through what is left, or when GitHub says, but never after the end.
	left := time.Until(token.ExpiresAt)
	token.renewAt = time.Now().Add(min(max(left/2, git.AsHostError(err).RetryAfter), left))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = token
	return token.Token, nil
}

// dropToken drops a token that the host has turned down.
func (a *githubApp) dropToken() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = installationToken{}
}

func (a *githubApp) requestToken(ctx context.Context) (token installationToken, err error) {
	failure := &git.HostError{Message: "cannot get a token from " + a.endpoint + ": "}
	// GitHub allows ten minutes, and its clock may differ from ours.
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

	if response.StatusCode == http.StatusCreated && json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&token) == nil && token.Token != "" {
		return token, nil
	}
	failure.RetryAfter = git.RetryAfter(response)
	failure.Denied = failure.RetryAfter == 0 && (response.StatusCode == http.StatusUnauthorized ||
		response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusNotFound)
	failure.Message += fmt.Sprintf("it answers HTTP %d; check githubAppID, githubAppInstallationID and githubAppPrivateKey", response.StatusCode)
	return token, failure
}
