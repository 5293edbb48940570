package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

const maxRefusalLength = 350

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
	if object := r.resolved[id]; object != nil && hasImmutableChange(object, err) {
		cause = explainImmutable(object, cause)
	}
	return requestError{Problem: problem.New(reason, "cannot %s %s: %s", verb, id, cause), cause: err}
}

// explainImmutable adds to the server's refusal of an immutable field what can be done about it.
func explainImmutable(object *desiredObject, refusal string) string {
	// The server may quote a long diff, which would push the advice out of a message.
	refusal = phrase.Cut(refusal, maxRefusalLength)
	if holdsData(object.live) || deletesItsClaims(object.live) {
		return "an immutable field has changed, and if the object were replaced, its data would be lost: " +
			"undo the change, or copy the data to an object with a new name. The cluster says: " + refusal
	}
	advice := refusal + "; set the annotation " + forceAnnotation + " to enabled, to have it replaced"
	if isCustom(object.live) {
		advice += ", but any data that its operator deletes with it would be lost"
	}
	return advice
}

// hasImmutableChange reports whether an update was refused for a change that only replacing the object could make.
// It is false for a CRD, because deleting a CRD deletes all the objects of its kind.
func hasImmutableChange(object *desiredObject, err error) bool {
	if object.live == nil || object.isForced() || utils.IsCRD(object.desired) {
		return false
	}
	// Kubernetes has no cause type for an immutable field: it uses FieldValueInvalid or FieldValueForbidden, as for any
	// other mistake. Only the wording tells them apart.
	return apierrors.IsInvalid(err) && causeMentions(err, "immutable", "cannot change", "updates to", "can not be less than")
}

// mayNeedReplacing reports whether an object may be replaced, and an immutable field may be why its update was refused.
func mayNeedReplacing(object *desiredObject, updateErr error) bool {
	// Flux's test accepts every Invalid or Conflict status, and a webhook's message that speaks of an immutable field.
	// Here a conflict means that someone else has just changed the object, which is no reason to delete it.
	return object.live != nil && object.isForced() && !apierrors.IsConflict(updateErr) && ssaerrors.IsImmutableError(updateErr)
}

// acceptedOnceOldIsGone reports, from the result of creating an object as a dry run, whether the cluster will accept the
// object once the existing object of that name has been deleted.
func acceptedOnceOldIsGone(object *desiredObject, createErr error) bool {
	if createErr == nil || apierrors.IsAlreadyExists(createErr) {
		return true
	}
	// Deleting the old object frees its node port, its IP address and its share of a quota. Kubernetes has no reason or
	// cause type for these refusals: the first two are a plain FieldValueInvalid, and the last is a plain Forbidden.
	if causeMentions(createErr, "already allocated") {
		return allocationsOf(object.live).IsSuperset(allocationsOf(object.desired))
	}
	return causeMentions(createErr, "exceeded quota")
}

// allocationsOf returns the node ports and the IP addresses that a Service names. The server does not say which Service holds
// a port or an address that it refuses, and only the old Service's ports and addresses are sure to become free.
func allocationsOf(service *unstructured.Unstructured) sets.Set[string] {
	spec := manifest.Get[manifest.Fields](service.Object, "spec")
	values := slices.Concat(manifest.List{spec["clusterIP"], spec["healthCheckNodePort"]}, manifest.Get[manifest.List](spec, "clusterIPs"))
	for _, port := range manifest.Get[manifest.List](spec, "ports") {
		fields, _ := port.(manifest.Fields)
		values = append(values, fields["nodePort"])
	}
	allocations := sets.New[string]()
	for _, value := range values {
		if value != nil {
			allocations.Insert(fmt.Sprint(value))
		}
	}
	return allocations.Delete("", "0", corev1.ClusterIPNone)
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
