package delivery

import (
	"errors"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// Blocker is the reason why an object's job must not run now. Exactly one of its fields is set.
//
// A Blocker is a result and not an error: a watch wakes the reconciler when the reason has gone, so nothing is retried.
type Blocker struct {
	// Problem is a cause that sets Ready to False, such as a denial by policy or a dependency that is not Ready.
	Problem *problem.Problem
	// Waiting describes what the hub has yet to find out, such as whether the cluster answers.
	Waiting string
}

// BlockedBy returns the Blocker for a problem.
func BlockedBy(p *problem.Problem) *Blocker { return &Blocker{Problem: p} }

// BlockedBySuspension returns the Blocker for an object that has spec.suspend set.
func BlockedBySuspension() *Blocker {
	return BlockedBy(problem.New(meta.SuspendedReason, "suspended: set spec.suspend to false to resume"))
}

// AsBlocker returns a Blocker if err holds a *problem.Problem. It returns any other error, and nil, unchanged.
func AsBlocker(err error) (*Blocker, error) {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return BlockedBy(p), nil
	}
	return nil, err
}

// Message returns the text of whichever field is set.
func (b *Blocker) Message() string {
	if b.Problem != nil {
		return b.Problem.Message
	}
	return b.Waiting
}

// SetStatus gives the blocked object its conditions, and returns the result of the reconcile.
func (b *Blocker) SetStatus(object status.Conditioned) reconcile.Result {
	if b.Problem == nil {
		return reconcile.Wait(object, b.Waiting)
	}
	SetProblem(object, b.Problem)
	return reconcile.StoreStatus
}

// WithOrphanHint returns a Blocker of a deletion whose message also says how to finish without the cluster.
func (b *Blocker) WithOrphanHint() *Blocker {
	if b.Problem == nil {
		return &Blocker{Waiting: b.Waiting + orphanHint}
	}
	return BlockedBy(WithOrphanHint(b.Problem))
}

const orphanHint = "; or set spec.deletionPolicy to Orphan, to leave the objects on the cluster"

// WithOrphanHint takes a problem that holds up a deletion, and adds to its message that the deletion policy Orphan
// would let the deletion finish.
func WithOrphanHint(p *problem.Problem) *problem.Problem {
	if p.Reason == v1alpha1.DeletionSAMissingReason {
		// The message about a missing ServiceAccount, from spoke/apply, already suggests Orphan.
		return p
	}
	return problem.New(p.Reason, "%s", p.Message+orphanHint)
}

// stallingReasons are the problems that only a person can solve. They set Stalled, though a job keeps retrying.
var stallingReasons = []string{
	v1alpha1.ApprovalRequiredReason,
	v1alpha1.ClusterProviderNotFoundReason,
	v1alpha1.ContentsChangedReason,
	v1alpha1.DeletionSAMissingReason,
	v1alpha1.DependencyCycleReason,
	v1alpha1.DigestMismatchReason,
	v1alpha1.InvalidDeclarationReason,
	v1alpha1.InvalidModuleReason,
	v1alpha1.InvalidSelectorReason,
	v1alpha1.InvalidValuesReason,
	v1alpha1.LimitExceededReason,
	v1alpha1.MarkerUnreadableReason,
	v1alpha1.NameTakenReason,
	v1alpha1.NamespaceNotAuthorizedReason,
	v1alpha1.OwnershipConflictReason,
	v1alpha1.ProviderIdentityNotAllowedReason,
	v1alpha1.RenderFailedReason,
	v1alpha1.SecretMalformedReason,
}

// SetProblem sets Ready to False. The problem's reason decides whether the object is also Stalled, Reconciling or,
// when it is suspended, neither.
func SetProblem(object status.Conditioned, p *problem.Problem) {
	switch {
	case p.Reason == meta.SuspendedReason:
		status.Suspended(object)
		// Keep the problem's own message, which may explain that a deletion is waiting.
		status.False(object, meta.ReadyCondition, p)
	case slices.Contains(stallingReasons, p.Reason):
		status.Stalled(object, p)
	default:
		status.Retrying(object, p)
	}
}
