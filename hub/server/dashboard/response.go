package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
)

// apiError is an error for the reader to see.
type apiError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func newAPIError(status int, format string, args ...any) error {
	return &apiError{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (r *apiError) Error() string { return r.Message }

// toAPIError tells nothing of an error that was not meant for the reader.
func toAPIError(ctx context.Context, err error) *apiError {
	switch refused, ok := errors.AsType[*apiError](err); {
	case ok:
		return refused
	case errors.Is(err, access.ErrUnauthenticated):
		return &apiError{Status: http.StatusUnauthorized, Message: err.Error()}
	case errors.Is(err, history.ErrBadContinue):
		return &apiError{Status: http.StatusBadRequest, Message: err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return &apiError{Status: http.StatusGatewayTimeout, Message: "this takes more than 30 seconds: ask for less, or use the CLI on a clone"}
	case ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot answer the dashboard")
	}
	return &apiError{Status: http.StatusServiceUnavailable, Message: "the hub cannot answer at present: check its API server, and see its log"}
}

type apiHandler func(http.ResponseWriter, *http.Request) error

func (h apiHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		refused := toAPIError(r.Context(), err)
		if refused.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		writeJSON(w, refused.Status, refused)
	}
}

// serve recovers, since the server's own log of a panic is turned off.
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

// jsonRoute gives a route nothing but the reader's own view to answer from.
func jsonRoute[T any](s *Server, route func(ctx context.Context, v *userView, p *requestParams) (T, error)) apiHandler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		v, err := s.viewFor(r.WithContext(ctx))
		if err != nil {
			return err
		}
		body, err := route(ctx, v, newParams(r))
		if err == nil {
			writeJSON(w, http.StatusOK, body)
		}
		return err
	}
}

type sessionInfo struct {
	// User is empty for someone who is not signed in.
	User string `json:"user"`
	OIDC bool   `json:"oidc"`
}

func (s *Server) serveSession(w http.ResponseWriter, r *http.Request) error {
	person, err := s.authenticator.Identify(r)
	if err != nil && !errors.Is(err, access.ErrUnauthenticated) {
		return err
	}
	writeJSON(w, http.StatusOK, sessionInfo{User: person.Username, OIDC: s.authenticator.HasOIDC()})
	return nil
}
