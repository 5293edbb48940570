package release

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

var errSuspended = problem.New(meta.SuspendedReason, "suspended: set spec.suspend to false to resume")

// stalling are the reasons that only a person can remove. The release is tried again all the same.
var stalling = []string{
	v1alpha1.ClusterProviderNotFoundReason, v1alpha1.NamespaceNotAuthorizedReason, v1alpha1.ProviderIdentityNotAllowedReason, v1alpha1.DependencyCycleReason,
	v1alpha1.SecretMalformedReason, v1alpha1.DigestMismatchReason, v1alpha1.InvalidValuesReason, v1alpha1.InvalidModuleReason, v1alpha1.RenderFailedReason,
	v1alpha1.LimitExceededReason, v1alpha1.ContentsChangedReason, v1alpha1.InvalidDeclarationReason, v1alpha1.NameTakenReason,
	v1alpha1.OwnershipConflictReason, v1alpha1.DeletionSAMissingReason, v1alpha1.ApprovalRequiredReason, v1alpha1.MarkerUnreadableReason,
	v1alpha1.InvalidSelectorReason,
}

// SetProblem gives a deliverer the conditions that a reason calls for.
func SetProblem(object status.Object, p *problem.Problem) {
	switch {
	case p.Reason == meta.SuspendedReason:
		status.Suspended(object)
		status.False(object, meta.ReadyCondition, p)
	case slices.Contains(stalling, p.Reason):
		status.Stalled(object, p)
	default:
		status.Retrying(object, p)
	}
}

func setRecord(object release.Object, state release.State) {
	s := object.GetDeliveryStatus()
	common := s.CommonStatus
	state.Status.DeepCopyInto(s)
	s.CommonStatus = common
}

func setStatus(object release.Object, state release.State) {
	setRecord(object, state)
	switch drift := state.Drift; {
	case drift == nil:
	case len(drift.Objects) == 0:
		status.False(object, v1alpha1.DriftedCondition, problem.New(v1alpha1.NoDriftReason, "the objects match the release"))
	case drift.Corrected:
		status.False(object, v1alpha1.DriftedCondition, problem.New(v1alpha1.DriftCorrectedReason, "corrected %s", phrase.List(drift.Objects, ", ")))
	default:
		status.Set(object, v1alpha1.DriftedCondition, metav1.ConditionTrue, v1alpha1.DriftDetectedReason, fmt.Sprintf(
			"changed on the cluster: %s; see tideway plan, or set spec.driftPolicy to Correct", phrase.List(drift.Objects, ", ")))
	}
	switch s := state.Status; {
	case state.Progress != "":
		status.Progressing(object, state.Progress)
	case state.Problem != nil:
		SetProblem(object, state.Problem)
	default:
		status.Ready(object, fmt.Sprintf("applied %s, with %s", cmp.Or(s.LastAppliedVersion, s.LastAppliedDigest), phrase.Count(int(s.Inventory.Count), "object")))
	}
}
