package spoke

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/internal/phrase"
)

// stableError returns an error that has only err's message, without the parts that differ from one attempt to the
// next, such as ports and times. A status that shows the message is then not rewritten at every retry.
func stableError(err error) error { return errors.New(phrase.Cause(err)) }

// blockedError says why a stream cannot read its objects. Its message is as stable as a stableError's. If the API
// server has refused the request, blockedError wraps the server's status, so that apierrors.IsForbidden and the like work.
type blockedError struct {
	message string
	// cause is the API server's status or a limitError. It is nil for any other failure.
	cause error
}

func newBlockedError(err error) error {
	blocked := &blockedError{message: phrase.Cause(err)}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		blocked.cause = status
	}
	if limit, ok := errors.AsType[limitError](err); ok {
		blocked.cause = limit
	}
	return blocked
}

func (e *blockedError) Error() string { return e.message }

func (e *blockedError) Unwrap() error { return e.cause }

// sameMessage reports whether two errors are both nil, or have the same text.
func sameMessage(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
