package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
)

// apiError is an error whose HTTP status and message are meant for the user. It is also the JSON body of an error response.
type apiError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func newAPIError(status int, format string, args ...any) error {
	return &apiError{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (r *apiError) Error() string { return r.Message }

// toAPIError returns what to tell the user about an error. An unexpected error may reveal the hub's internals,
// so the user gets a plain 503, and the error is logged unless the request has been cancelled.
func toAPIError(ctx context.Context, err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	switch {
	case errors.Is(err, access.ErrUnauthenticated):
		return &apiError{Status: http.StatusUnauthorized, Message: err.Error()}
	case errors.Is(err, history.ErrBadContinue):
		return &apiError{Status: http.StatusBadRequest, Message: err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return &apiError{Status: http.StatusGatewayTimeout, Message: "this takes more than 30 seconds: ask for less, or use the CLI on a clone"}
	}
	if ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot answer the dashboard")
	}
	return &apiError{
		Status: http.StatusServiceUnavailable, Message: "the hub cannot answer at present: check its API server, and see its log",
	}
}

// apiHandler is an HTTP handler that returns its error. ServeHTTP sends the error as JSON.
type apiHandler func(http.ResponseWriter, *http.Request) error

func (h apiHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		failure := toAPIError(r.Context(), err)
		if failure.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		writeJSON(w, failure.Status, failure)
	}
}

// serve turns a panic into an error. The HTTP server's own error log is discarded, so the panic would otherwise go unnoticed.
func (h apiHandler) serve(w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return h(w, r)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// jsonRoute returns a handler that calls route with the user's view of the fleet, and sends the result as JSON.
func jsonRoute[T any](s *Server, route func(ctx context.Context, v *userView, p *requestParams) (T, error)) apiHandler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		v, err := s.viewFor(r.WithContext(ctx))
		if err != nil {
			return err
		}
		body, err := route(ctx, v, newParams(r))
		if errors.Is(err, git.ErrDamaged) {
			// The damage has been noted, so the second attempt fetches from scratch.
			body, err = route(ctx, v, newParams(r))
		}
		if err != nil {
			return err
		}
		writeJSON(w, http.StatusOK, body)
		return nil
	}
}

// sessionInfo tells the page who is signed in, and whether to offer single sign-on.
type sessionInfo struct {
	// User is empty for someone who is not signed in.
	User string `json:"user"`
	OIDC bool   `json:"oidc"`
}

func (s *Server) serveSession(w http.ResponseWriter, r *http.Request) error {
	user, err := s.authenticator.Identify(r)
	if err != nil && !errors.Is(err, access.ErrUnauthenticated) {
		return err
	}
	writeJSON(w, http.StatusOK, sessionInfo{User: user.Username, OIDC: s.authenticator.HasOIDC()})
	return nil
}
