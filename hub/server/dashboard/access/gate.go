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
	maxToken      = 16 << 10
)

// Options configure signing in.
type Options struct {
	// URL is how browsers reach the dashboard. Only OIDC needs it.
	URL             string
	SessionLifetime time.Duration
	OIDC            OIDCOptions
}

// session is either a token, which is reviewed as often as one in a header, or who an identity provider has vouched for.
type session struct {
	Token  string   `json:"token,omitempty"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Gate signs people in and out.
type Gate struct {
	*Reviewer
	options  Options
	sessions cookie[session]
	logins   cookie[login]
	issuer   *issuer
}

// NewGate returns a Gate whose key is in the hub's namespace. It does not contact the identity provider.
func NewGate(ctx context.Context, options Options, store secrets.Store, namespace string) (*Gate, error) {
	issuer, err := newIssuer(options)
	if err != nil {
		return nil, err
	}
	key, err := loadKey(ctx, store, namespace)
	secure := strings.HasPrefix(options.URL, "https:")
	return &Gate{
		Reviewer: NewReviewer(store.Writer), options: options, issuer: issuer,
		sessions: cookie[session]{name: "tideway-session", key: key, lifetime: options.SessionLifetime, sameSite: http.SameSiteStrictMode, secure: secure},
		// This one has to come back with the identity provider's redirect.
		logins: cookie[login]{name: "tideway-login", key: key, lifetime: loginLifetime, sameSite: http.SameSiteLaxMode, secure: secure},
	}, err
}

// HasOIDC reports whether there is an identity provider.
func (g *Gate) HasOIDC() bool { return g.options.OIDC.Issuer != "" }

// Identify returns who a request is from, or ErrUnknown.
func (g *Gate) Identify(r *http.Request) (Person, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return g.Bearer(r.Context(), strings.TrimSpace(token))
	}
	switch s, ok := g.sessions.read(r); {
	case ok && s.Token != "":
		return g.Bearer(r.Context(), s.Token)
	case ok && g.HasOIDC():
		return personOf(authenticationv1.UserInfo{Username: s.User, Groups: append(s.Groups, "system:authenticated")}), nil
	default:
		return Person{}, ErrUnknown
	}
}

// Register adds the routes under /auth.
func (g *Gate) Register(routes *http.ServeMux) {
	routes.Handle("POST /auth/token", http.MaxBytesHandler(http.HandlerFunc(g.signIn), maxToken))
	routes.HandleFunc("POST /auth/logout", func(w http.ResponseWriter, r *http.Request) {
		g.sessions.set(w, r, "")
		w.WriteHeader(http.StatusNoContent)
	})
	if g.HasOIDC() {
		routes.HandleFunc("GET /auth/login", g.startLogin)
		routes.HandleFunc("GET "+callbackPath, g.finishLogin)
	}
}

func (g *Gate) signIn(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		http.Error(w, "the token must come in a form of up to 16 KiB", http.StatusBadRequest)
		return
	}
	token := strings.TrimSpace(r.PostForm.Get("token"))
	_, err := g.Bearer(r.Context(), token)
	if err == nil {
		err = g.sessions.write(w, r, session{Token: token})
	}
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, ErrUnknown):
		http.Error(w, "the hub's API server does not accept this token: it may have ended, or be of another cluster", http.StatusUnauthorized)
	case errors.Is(err, errTooLarge):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		log.FromContext(r.Context()).Error(err, "Cannot sign a person in")
		http.Error(w, "the hub cannot check tokens at present: see its log", http.StatusServiceUnavailable)
	}
}
