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

// refusal is an error for the reader to see.
type refusal struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func refuse(status int, format string, args ...any) error {
	return &refusal{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.Message }

// refusalOf tells nothing of an error that was not meant for the reader.
func refusalOf(ctx context.Context, err error) *refusal {
	switch refused, ok := errors.AsType[*refusal](err); {
	case ok:
		return refused
	case errors.Is(err, access.ErrUnknown):
		return &refusal{Status: http.StatusUnauthorized, Message: err.Error()}
	case errors.Is(err, history.ErrBadContinue):
		return &refusal{Status: http.StatusBadRequest, Message: err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return &refusal{Status: http.StatusGatewayTimeout, Message: "this takes more than 30 seconds: ask for less, or use the CLI on a clone"}
	case ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot answer the dashboard")
	}
	return &refusal{Status: http.StatusServiceUnavailable, Message: "the hub cannot answer at present: check its API server, and see its log"}
}

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.serve(w, r); err != nil {
		refused := refusalOf(r.Context(), err)
		if refused.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		writeJSON(w, refused.Status, refused)
	}
}

// serve recovers, since the server's own log of a panic is turned off.
func (h handler) serve(w http.ResponseWriter, r *http.Request) (err error) {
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

// answer gives a route nothing but the reader's own view to answer from.
func answer[T any](s *Server, route func(ctx context.Context, v *view, p *params) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		v, err := s.viewOf(r.WithContext(ctx))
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

type session struct {
	// User is empty for someone who is not signed in.
	User string `json:"user"`
	OIDC bool   `json:"oidc"`
}

func (s *Server) session(w http.ResponseWriter, r *http.Request) error {
	person, err := s.gate.Identify(r)
	if err != nil && !errors.Is(err, access.ErrUnknown) {
		return err
	}
	writeJSON(w, http.StatusOK, session{User: person.Username, OIDC: s.gate.HasOIDC()})
	return nil
}
