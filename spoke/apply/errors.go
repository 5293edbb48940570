package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	"github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// requestError is a failed request to a cluster. Its text is the Problem's message, which is safe to show.
// errors.As also finds the request's own error in it, so that a caller can tell a conflict from a refusal.
type requestError struct {
	*problem.Problem
	cause error
}

func (e requestError) Unwrap() []error { return []error{e.Problem, e.cause} }

// explain turns the error of a request for an object into a requestError that reads "cannot <verb> <object>: <cause>",
// and that shows no secret value.
func (r *releaseRun) explain(reason, verb string, id ResourceID, err error) error {
	cause := phrase.Cause(errors.New(r.secrets.HideEchoes(err.Error())))
	if errors.Is(err, context.DeadlineExceeded) {
		cause = phrase.Cause(err)
	}
	if object := r.resolved[id]; object != nil && shouldSuggestForce(object, err) {
		cause += "; set the annotation " + forceAnnotation + " to enabled, to have it replaced"
	}
	return requestError{Problem: problem.New(reason, "cannot %s %s: %s", verb, id, cause), cause: err}
}

// shouldSuggestForce reports whether the message for a refused update should mention the force annotation.
// It never does for a CRD, because deleting a CRD deletes all the objects of its kind.
func shouldSuggestForce(object *desiredObject, err error) bool {
	if object.live == nil || object.isForced() || utils.IsCRD(object.desired) {
		return false
	}
	// Kubernetes has no cause type for an immutable field: it uses FieldValueInvalid or FieldValueForbidden, as for any
	// other mistake. Only the wording tells them apart.
	return apierrors.IsInvalid(err) && causeMentions(err, "immutable", "cannot change", "updates to")
}

// mayNeedReplacing reports whether an object may be replaced, and an immutable field may be why its update was refused.
func mayNeedReplacing(object *desiredObject, updateErr error) bool {
	// Flux's test accepts every Invalid or Conflict status, and a webhook's message that speaks of an immutable field.
	// Here a conflict means that someone else has just changed the object, which is no reason to delete it.
	return object.live != nil && object.isForced() && !apierrors.IsConflict(updateErr) && ssaerrors.IsImmutableError(updateErr)
}

// acceptedOnceOldIsGone reports, from the result of creating an object as a dry run, whether the cluster will accept the
// object once the existing object of that name has been deleted.
func acceptedOnceOldIsGone(createErr error) bool {
	if createErr == nil || apierrors.IsAlreadyExists(createErr) {
		return true
	}
	// Deleting the old object frees its node port, its IP address and its share of a quota. Kubernetes has no reason or
	// cause type for these refusals: the first two are a plain FieldValueInvalid, and the last is a plain Forbidden.
	return causeMentions(createErr, "already allocated", "exceeded quota")
}

// causeMentions reports whether err is an API server's status, and one of the status's causes contains one of the phrases.
// If the status lists no causes, as is usual for admission plugins and webhooks, its message is searched instead.
func causeMentions(err error, phrases ...string) bool {
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus {
		return false
	}
	var messages []string
	if details := refusal.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			messages = append(messages, cause.Message)
		}
	}
	if len(messages) == 0 {
		messages = append(messages, refusal.ErrStatus.Message)
	}
	text := strings.Join(messages, "\n")
	return slices.ContainsFunc(phrases, func(wanted string) bool { return strings.Contains(text, wanted) })
}
