package access

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/pki"
)

const (
	callbackPath  = "/auth/callback"
	issuerTimeout = 10 * time.Second
)

// OIDCOptions configure single sign-on. The claims and prefixes map an ID token to a user,
// in the same way as the API server's --oidc-* flags of the same names.
type OIDCOptions struct {
	// Issuer is empty if single sign-on is off.
	Issuer, ClientID, ClientSecret string
	CAFile                         string
	Scopes                         []string
	UsernameClaim, UsernamePrefix  string
	GroupsClaim, GroupsPrefix      string
}

// Validate checks the options. Its error names the flag to correct.
func (o Options) Validate() error {
	issuer, issuerErr := url.Parse(o.OIDC.Issuer)
	switch {
	case o.SessionLifetime < time.Minute:
		return errors.New("--dashboard-session-lifetime must be at least 1m")
	case o.URL != "" && !isOrigin(o.URL):
		return errors.New("--dashboard-url must be https://host or https://host:port, with no path")
	case o.OIDC.Issuer == "":
		return nil
	case issuerErr != nil || !IsConfidential(issuer):
		return errors.New("--oidc-issuer-url must start with https://")
	case o.URL == "" || o.OIDC.ClientID == "":
		return errors.New("--oidc-issuer-url needs --oidc-client-id and --dashboard-url")
	default:
		return nil
	}
}

// isOrigin reports whether an address is an HTTP or HTTPS URL with nothing after its host and port.
func isOrigin(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (address == "https://"+parsed.Host || address == "http://"+parsed.Host)
}

// IsConfidential reports whether a credential may be sent to a URL: over HTTPS, or over plain HTTP to this machine.
func IsConfidential(address *url.URL) bool {
	host := address.Hostname()
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	return address.Scheme == "https" || address.Scheme == "http" && loopback
}

// oidcIssuer is the identity provider. Its endpoints are discovered at the first login, so that a hub can start while it is down.
type oidcIssuer struct {
	Options
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

func newIssuer(options Options) (*oidcIssuer, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if file := options.OIDC.CAFile; file != "" {
		text, err := os.ReadFile(file) //nolint:gosec // The path comes from a flag.
		if err != nil {
			return nil, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		added := pki.AddRoots(transport.TLSClientConfig.RootCAs, text)
		if !added {
			return nil, fmt.Errorf("--oidc-ca-file: %s holds no PEM certificate", file)
		}
	}
	return &oidcIssuer{Options: options, client: &http.Client{Transport: transport, Timeout: issuerTimeout}}, nil
}

// config returns the OAuth 2 configuration. It first discovers the identity provider's endpoints, unless that has succeeded before.
func (i *oidcIssuer) config(ctx context.Context) (*oauth2.Config, error) {
	if i.discovered.Load() == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.OIDC.Issuer)
		if err != nil {
			return nil, fmt.Errorf("discover the identity provider: %w", err)
		}
		i.discovered.Store(provider)
	}
	return &oauth2.Config{
		ClientID: i.OIDC.ClientID, ClientSecret: i.OIDC.ClientSecret, Endpoint: i.discovered.Load().Endpoint(),
		RedirectURL: i.URL + callbackPath, Scopes: append([]string{oidc.ScopeOpenID}, i.OIDC.Scopes...),
	}, nil
}

// pendingLogin is the content of the login cookie. It ties the identity provider's response to the browser that started the login.
type pendingLogin struct {
	State string `json:"state"`
	Nonce string `json:"nonce"`
	// Verifier is the PKCE code verifier.
	Verifier string `json:"verifier"`
	// Next is the page to show after the login.
	Next string `json:"next"`
}

// localPath matches only paths that no browser takes for another site, so that a login cannot be used as an open redirect.
var localPath = regexp.MustCompile(`^/([a-z][\w./%-]*)?(\?[\w.%=&+*~-]*)?$`)

// startLogin sets the login cookie, and redirects the browser to the identity provider.
func (a *Authenticator) startLogin(w http.ResponseWriter, r *http.Request) {
	login := pendingLogin{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: r.URL.Query().Get("next")}
	if !localPath.MatchString(login.Next) {
		login.Next = "/"
	}
	config, err := a.issuer.config(r.Context())
	if err == nil {
		err = a.logins.write(w, r, login)
	}
	if err != nil {
		failLogin(w, r, err)
		return
	}
	http.Redirect(w, r, config.AuthCodeURL(login.State, oauth2.S256ChallengeOption(login.Verifier), oidc.Nonce(login.Nonce)), http.StatusFound)
}

// finishLogin handles the redirect back from the identity provider. It replaces the login cookie with a session cookie.
func (a *Authenticator) finishLogin(w http.ResponseWriter, r *http.Request) {
	login, ok := a.logins.read(r)
	if !ok || login.State != r.URL.Query().Get("state") {
		http.Redirect(w, r, "/#login=expired", http.StatusFound)
		return
	}
	a.logins.set(w, r, "")
	session, err := a.issuer.redeem(r.Context(), login, r.URL.Query())
	if err == nil {
		err = a.sessions.write(w, r, session)
	}
	if err != nil {
		failLogin(w, r, err)
		return
	}
	http.Redirect(w, r, login.Next, http.StatusFound)
}

// failLogin logs the cause, and sends the browser to the sign-in page, which says only that the login has failed.
func failLogin(w http.ResponseWriter, r *http.Request, cause error) {
	log.FromContext(r.Context()).Info("A login has failed", "cause", phrase.Cause(cause))
	http.Redirect(w, r, "/#login=failed", http.StatusFound)
}

// redeem exchanges the authorization code in the callback's query for an ID token, verifies the token, and returns its user's session.
func (i *oidcIssuer) redeem(ctx context.Context, login pendingLogin, callback url.Values) (browserSession, error) {
	if callback.Has("error") {
		return browserSession{}, fmt.Errorf("the identity provider answers %s: %s", callback.Get("error"), callback.Get("error_description"))
	}
	config, err := i.config(ctx)
	if err != nil {
		return browserSession{}, err
	}
	ctx = oidc.ClientContext(ctx, i.client)
	tokens, err := config.Exchange(ctx, callback.Get("code"), oauth2.VerifierOption(login.Verifier))
	if err != nil {
		return browserSession{}, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := i.discovered.Load().Verifier(&oidc.Config{ClientID: i.OIDC.ClientID}).Verify(ctx, raw)
	if err != nil {
		return browserSession{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != login.Nonce {
		return browserSession{}, errors.New("the ID token is from another login")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return browserSession{}, fmt.Errorf("read the ID token: %w", err)
	}
	return i.OIDC.sessionOf(claims)
}

// sessionOf maps an ID token's claims to a user and groups. Names that start with "system:" are reserved by Kubernetes,
// and could grant anything, as system:masters does. Such a user name is an error, and such a group is dropped.
func (o OIDCOptions) sessionOf(claims map[string]json.RawMessage) (browserSession, error) {
	var name string
	if err := json.Unmarshal(claims[o.UsernameClaim], &name); err != nil || name == "" {
		return browserSession{}, fmt.Errorf("the ID token has no claim %q with a name: check --oidc-username-claim and --oidc-scopes",
			o.UsernameClaim)
	}
	// The claim email_verified may be a boolean or a string.
	if verified, ok := claims["email_verified"]; ok && o.UsernameClaim == "email" && strings.Trim(string(verified), `"`) != "true" {
		return browserSession{}, errors.New("the identity provider has not verified the address")
	}
	session := browserSession{User: o.UsernamePrefix + name}
	if strings.HasPrefix(session.User, "system:") {
		return browserSession{}, errors.New("a name that starts with system: cannot sign in")
	}
	var groups []string
	if err := json.Unmarshal(claims[o.GroupsClaim], &groups); err != nil {
		// The claim may also be a single string, or missing.
		var single string
		_ = json.Unmarshal(claims[o.GroupsClaim], &single)
		groups = []string{single}
	}
	for _, group := range groups {
		if group != "" && !strings.HasPrefix(o.GroupsPrefix+group, "system:") {
			session.Groups = append(session.Groups, o.GroupsPrefix+group)
		}
	}
	return session, nil
}
