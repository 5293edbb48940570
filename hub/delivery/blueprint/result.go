package blueprint

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// stepResult says whether a step has finished or is still waiting. The zero value means that the step has finished.
// A step that returns an error returns the zero value with it.
type stepResult struct {
	// progress is the message for the status, such as "waiting for layer dns".
	progress string
	// untimed is true for a wait that no timeout of a layer bounds, such as the wait for a cluster's wave.
	untimed bool
}

// waitingFor returns the result of a step that cannot finish until the described thing has happened.
func waitingFor(format string, args ...any) stepResult {
	return stepResult{progress: "waiting for " + fmt.Sprintf(format, args...)}
}

func (r stepResult) waiting() bool { return r.progress != "" }

// reasonOf returns the reason of the *problem.Problem in err's chain, or "" if there is none.
func reasonOf(err error) string {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Reason
	}
	return ""
}

// isTransient reports whether an error may be gone at the next attempt: the server has not answered, is busy, or has
// reported a conflict. Any other error is transient only if it has no reason that would explain it to the user.
func isTransient(err error) bool {
	if err == nil {
		return false
	}
	if answer, answered := errors.AsType[*apierrors.StatusError](err); answered {
		code := answer.Status().Code
		return code == http.StatusConflict || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	_, unanswered := errors.AsType[*url.Error](err)
	_, connectionBroke := errors.AsType[*net.OpError](err)
	return unanswered || connectionBroke || errors.Is(err, io.ErrUnexpectedEOF) || reasonOf(err) == ""
}

// enforceDeadline passes on a step's result and error, but turns a wait into a failure once it has lasted longer than allowed.
// The first wait sets status.Deadline. Success or a lasting error clears the deadline, and so does an untimed wait.
// A transient error leaves the deadline running.
func enforceDeadline(status *v1alpha1.BlueprintStatus, allowed time.Duration, result stepResult, err error) (stepResult, error) {
	if isTransient(err) {
		return stepResult{}, err
	}
	if err != nil || !result.waiting() {
		status.Deadline = nil
		return stepResult{}, err
	}
	if result.untimed {
		status.Deadline = nil
		return result, nil
	}
	if status.Deadline == nil {
		status.Deadline = new(metav1.NewTime(time.Now().Add(allowed)).Rfc3339Copy())
		return result, nil
	}
	if time.Now().After(status.Deadline.Time) {
		return stepResult{}, problem.New(v1alpha1.DeadlineExceededReason,
			"still %s, after the %s that the layers' timeouts add up to", result.progress, allowed)
	}
	return result, nil
}
