package access

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/internal/secrets"
)

const (
	// loginLifetime is how long a user has to finish signing in at the identity provider.
	loginLifetime = 10 * time.Minute
	maxTokenBytes = 16 << 10
)

// Options configure signing in.
type Options struct {
	// URL is the address under which browsers reach the dashboard. Only OIDC requires it.
	URL             string
	SessionLifetime time.Duration
	OIDC            OIDCOptions
}

// browserSession is the content of the session cookie. After a sign-in with a token, it holds Token, which is reviewed
// just like a token in a header. After an OIDC login, it holds the User and Groups from the ID token.
type browserSession struct {
	Token  string   `json:"token,omitempty"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Authenticator signs users in and out, and identifies the user of each request.
type Authenticator struct {
	*Reviewer
	options  Options
	sessions encryptedCookie[browserSession]
	logins   encryptedCookie[pendingLogin]
	issuer   *oidcIssuer
}

// NewAuthenticator returns an Authenticator. It reads the cookies' key from the hub's namespace, and creates the key if there is none.
// It does not contact the identity provider.
func NewAuthenticator(ctx context.Context, options Options, store secrets.Store, namespace string) (*Authenticator, error) {
	issuer, err := newIssuer(options)
	if err != nil {
		return nil, err
	}
	key, err := loadKey(ctx, store, namespace)
	if err != nil {
		return nil, err
	}
	secure := strings.HasPrefix(options.URL, "https:")
	return &Authenticator{
		Reviewer: NewReviewer(store.Writer),
		options:  options,
		issuer:   issuer,
		sessions: encryptedCookie[browserSession]{
			name: "tideway-session", key: key, lifetime: options.SessionLifetime, sameSite: http.SameSiteStrictMode, secure: secure,
		},
		// The login cookie is SameSite=Lax, because the browser has to send it when the identity provider redirects back.
		logins: encryptedCookie[pendingLogin]{
			name: "tideway-login", key: key, lifetime: loginLifetime, sameSite: http.SameSiteLaxMode, secure: secure,
		},
	}, nil
}

// DeriveKey returns a key for another purpose than cookies, which is the same on every replica and after a restart.
func (a *Authenticator) DeriveKey(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, a.sessions.key, nil, purpose, keySize)
}

// HasOIDC reports whether an identity provider is configured.
func (a *Authenticator) HasOIDC() bool { return a.options.OIDC.Issuer != "" }

// Identify returns the user of a request, from its bearer token or else its session cookie.
// It returns ErrUnauthenticated if that credential is missing or not valid.
func (a *Authenticator) Identify(r *http.Request) (HubUser, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return a.UserForToken(r.Context(), strings.TrimSpace(token))
	}
	session, ok := a.sessions.read(r)
	switch {
	case ok && session.Token != "":
		return a.UserForToken(r.Context(), session.Token)
	case ok && a.HasOIDC():
		// The API server puts every user that it authenticates in the group system:authenticated, so do the same.
		return newHubUser(authenticationv1.UserInfo{Username: session.User, Groups: append(session.Groups, "system:authenticated")}), nil
	default:
		return HubUser{}, ErrUnauthenticated
	}
}

// Register adds the routes under /auth.
func (a *Authenticator) Register(routes *http.ServeMux) {
	routes.Handle("POST /auth/token", http.MaxBytesHandler(http.HandlerFunc(a.signIn), maxTokenBytes))
	routes.HandleFunc("POST /auth/logout", func(w http.ResponseWriter, r *http.Request) {
		a.sessions.set(w, r, "")
		w.WriteHeader(http.StatusNoContent)
	})
	if a.HasOIDC() {
		routes.HandleFunc("GET /auth/login", a.startLogin)
		routes.HandleFunc("GET "+callbackPath, a.finishLogin)
	}
}

// signIn reviews the token in a form, and stores the token in the session cookie.
func (a *Authenticator) signIn(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, "the token must come in a form of up to 16 KiB", http.StatusBadRequest)
		return
	}
	token := strings.TrimSpace(r.PostForm.Get("token"))
	_, err := a.UserForToken(r.Context(), token)
	if err == nil {
		err = a.sessions.write(w, r, browserSession{Token: token})
	}
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, ErrUnauthenticated):
		http.Error(w, "the hub's API server does not accept this token: it may have expired, or belong to another cluster",
			http.StatusUnauthorized)
	case errors.Is(err, errTooLarge):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		log.FromContext(r.Context()).Error(err, "Cannot sign a user in")
		http.Error(w, "the hub cannot check tokens at present: see its log", http.StatusServiceUnavailable)
	}
}
