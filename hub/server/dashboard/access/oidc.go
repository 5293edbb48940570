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

// OIDCOptions say how an ID token becomes a user, as the API server's flags of the same names do.
type OIDCOptions struct {
	// Issuer is empty without OIDC.
	Issuer, ClientID, ClientSecret string
	CAFile                         string
	Scopes                         []string
	UsernameClaim, UsernamePrefix  string
	GroupsClaim, GroupsPrefix      string
}

// Validate names the flag that is wrong.
func (o Options) Validate() error {
	public, err := url.Parse(o.URL)
	switch issuer, issuerErr := url.Parse(o.OIDC.Issuer); {
	case o.SessionLifetime < time.Minute:
		return errors.New("--dashboard-session-lifetime must be at least 1m")
	case o.URL != "" && (err != nil || public.Host == "" || o.URL != "https://"+public.Host && o.URL != "http://"+public.Host):
		return errors.New("--dashboard-url must be https://host or https://host:port, with no path")
	case o.OIDC.Issuer == "":
		return nil
	case issuerErr != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !IsLoopback(issuer.Hostname())):
		return errors.New("--oidc-issuer-url must start with https://")
	case o.URL == "" || o.OIDC.ClientID == "":
		return errors.New("--oidc-issuer-url needs --oidc-client-id and --dashboard-url")
	default:
		return nil
	}
}

// IsLoopback reports whether a host is this machine, so that plain HTTP to it exposes nothing.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// oidcIssuer is the identity provider. It is discovered at the first login, so that its outage stops no hub.
type oidcIssuer struct {
	Options
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

func newIssuer(options Options) (*oidcIssuer, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if file := options.OIDC.CAFile; file != "" {
		text, err := os.ReadFile(file) //nolint:gosec // It is from a flag.
		if err != nil {
			return nil, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		if !pki.AddRoots(transport.TLSClientConfig.RootCAs, text) {
			return nil, fmt.Errorf("--oidc-ca-file: %s holds no PEM certificate", file)
		}
	}
	return &oidcIssuer{Options: options, client: &http.Client{Transport: transport, Timeout: issuerTimeout}}, nil
}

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

// pendingLogin is what ties the identity provider's answer to the browser that has asked.
type pendingLogin struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	Next     string `json:"next"`
}

// localPath matches what no browser takes for another site.
var localPath = regexp.MustCompile(`^/([a-z][\w./%-]*)?(\?[\w.%=&+*~-]*)?$`)

func (g *Authenticator) startLogin(w http.ResponseWriter, r *http.Request) {
	l := pendingLogin{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: r.URL.Query().Get("next")}
	if !localPath.MatchString(l.Next) {
		l.Next = "/"
	}
	config, err := g.issuer.config(r.Context())
	if err == nil {
		err = g.logins.write(w, r, l)
	}
	if err != nil {
		failLogin(w, r, err)
		return
	}
	http.Redirect(w, r, config.AuthCodeURL(l.State, oauth2.S256ChallengeOption(l.Verifier), oidc.Nonce(l.Nonce)), http.StatusFound)
}

func (g *Authenticator) finishLogin(w http.ResponseWriter, r *http.Request) {
	l, ok := g.logins.read(r)
	if !ok || l.State != r.URL.Query().Get("state") {
		http.Redirect(w, r, "/#login=expired", http.StatusFound)
		return
	}
	g.logins.set(w, r, "")
	s, err := g.issuer.redeem(r.Context(), l, r.URL.Query())
	if err == nil {
		err = g.sessions.write(w, r, s)
	}
	if err != nil {
		failLogin(w, r, err)
		return
	}
	http.Redirect(w, r, l.Next, http.StatusFound)
}

func failLogin(w http.ResponseWriter, r *http.Request, cause error) {
	log.FromContext(r.Context()).Info("A login has failed", "cause", phrase.Cause(cause))
	http.Redirect(w, r, "/#login=failed", http.StatusFound)
}

func (i *oidcIssuer) redeem(ctx context.Context, l pendingLogin, answer url.Values) (browserSession, error) {
	if answer.Has("error") {
		return browserSession{}, fmt.Errorf("the identity provider answers %s: %s", answer.Get("error"), answer.Get("error_description"))
	}
	config, err := i.config(ctx)
	if err != nil {
		return browserSession{}, err
	}
	ctx = oidc.ClientContext(ctx, i.client)
	tokens, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(l.Verifier))
	if err != nil {
		return browserSession{}, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := i.discovered.Load().Verifier(&oidc.Config{ClientID: i.OIDC.ClientID}).Verify(ctx, raw)
	if err != nil {
		return browserSession{}, fmt.Errorf("verify the ID token: %w", err)
	} else if token.Nonce != l.Nonce {
		return browserSession{}, errors.New("the ID token is from another login")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return browserSession{}, fmt.Errorf("read the ID token: %w", err)
	}
	return i.OIDC.sessionOf(claims)
}

// sessionOf never gives a name that Kubernetes keeps for itself, such as system:masters.
func (o OIDCOptions) sessionOf(claims map[string]json.RawMessage) (s browserSession, _ error) {
	if json.Unmarshal(claims[o.UsernameClaim], &s.User) != nil || s.User == "" {
		return s, fmt.Errorf("the ID token has no claim %q with a name: check --oidc-username-claim and --oidc-scopes", o.UsernameClaim)
	}
	if verified, ok := claims["email_verified"]; ok && o.UsernameClaim == "email" && strings.Trim(string(verified), `"`) != "true" {
		return s, errors.New("the identity provider has not verified the address")
	}
	s.User = o.UsernamePrefix + s.User
	if strings.HasPrefix(s.User, "system:") {
		return s, errors.New("a name that starts with system: cannot sign in")
	}
	var groups []string
	if json.Unmarshal(claims[o.GroupsClaim], &groups) != nil {
		groups = make([]string, 1)
		_ = json.Unmarshal(claims[o.GroupsClaim], &groups[0])
	}
	for _, group := range groups {
		if group != "" && !strings.HasPrefix(o.GroupsPrefix+group, "system:") {
			s.Groups = append(s.Groups, o.GroupsPrefix+group)
		}
	}
	return s, nil
}
