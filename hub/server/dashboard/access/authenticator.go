package access

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/internal/secrets"
)

const (
	loginLifetime = 10 * time.Minute
	maxTokenBytes = 16 << 10
)

// Options configure signing in.
type Options struct {
	// URL is how browsers reach the dashboard. Only OIDC needs it.
	URL             string
	SessionLifetime time.Duration
	OIDC            OIDCOptions
}

// browserSession is either a token, which is reviewed as often as one in a header, or who an identity provider has vouched for.
type browserSession struct {
	Token  string   `json:"token,omitempty"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Authenticator signs people in and out.
type Authenticator struct {
	*Reviewer
	options  Options
	sessions encryptedCookie[browserSession]
	logins   encryptedCookie[pendingLogin]
	issuer   *oidcIssuer
}

// NewAuthenticator returns a Gate whose key is in the hub's namespace. It does not contact the identity provider.
func NewAuthenticator(ctx context.Context, options Options, store secrets.Store, namespace string) (*Authenticator, error) {
	issuer, err := newIssuer(options)
	if err != nil {
		return nil, err
	}
	key, err := loadKey(ctx, store, namespace)
	secure := strings.HasPrefix(options.URL, "https:")
	return &Authenticator{
		Reviewer: NewReviewer(store.Writer), options: options, issuer: issuer,
		sessions: encryptedCookie[browserSession]{name: "tideway-session", key: key, lifetime: options.SessionLifetime, sameSite: http.SameSiteStrictMode, secure: secure},
		// This one has to come back with the identity provider's redirect.
		logins: encryptedCookie[pendingLogin]{name: "tideway-login", key: key, lifetime: loginLifetime, sameSite: http.SameSiteLaxMode, secure: secure},
	}, err
}

// HasOIDC reports whether there is an identity provider.
func (g *Authenticator) HasOIDC() bool { return g.options.OIDC.Issuer != "" }

// Identify returns who a request is from, or ErrUnknown.
func (g *Authenticator) Identify(r *http.Request) (HubUser, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return g.UserForToken(r.Context(), strings.TrimSpace(token))
	}
	switch s, ok := g.sessions.read(r); {
	case ok && s.Token != "":
		return g.UserForToken(r.Context(), s.Token)
	case ok && g.HasOIDC():
		return newHubUser(authenticationv1.UserInfo{Username: s.User, Groups: append(s.Groups, "system:authenticated")}), nil
	default:
		return HubUser{}, ErrUnauthenticated
	}
}

// Register adds the routes under /auth.
func (g *Authenticator) Register(routes *http.ServeMux) {
	routes.Handle("POST /auth/token", http.MaxBytesHandler(http.HandlerFunc(g.signIn), maxTokenBytes))
	routes.HandleFunc("POST /auth/logout", func(w http.ResponseWriter, r *http.Request) {
		g.sessions.set(w, r, "")
		w.WriteHeader(http.StatusNoContent)
	})
	if g.HasOIDC() {
		routes.HandleFunc("GET /auth/login", g.startLogin)
		routes.HandleFunc("GET "+callbackPath, g.finishLogin)
	}
}

func (g *Authenticator) signIn(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		http.Error(w, "the token must come in a form of up to 16 KiB", http.StatusBadRequest)
		return
	}
	token := strings.TrimSpace(r.PostForm.Get("token"))
	_, err := g.UserForToken(r.Context(), token)
	if err == nil {
		err = g.sessions.write(w, r, browserSession{Token: token})
	}
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, ErrUnauthenticated):
		http.Error(w, "the hub's API server does not accept this token: it may have ended, or be of another cluster", http.StatusUnauthorized)
	case errors.Is(err, errTooLarge):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		log.FromContext(r.Context()).Error(err, "Cannot sign a person in")
		http.Error(w, "the hub cannot check tokens at present: see its log", http.StatusServiceUnavailable)
	}
}
