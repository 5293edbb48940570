package release

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// observation is what one reconcile has found. At most one field is set. The zero value goes with an error, and changes
// nothing in the status.
type observation struct {
	// keepStatus is true if the finalizer has just been added, or is gone.
	keepStatus bool
	// blocker says why the job must not run.
	blocker *delivery.Blocker
	// starting describes a job that has not reported yet.
	starting string
	// delivered is the last report of the job that applies a module.
	delivered *release.DeliveryState
	// detected is the outcome for a Release whose job only detects the contents of its path.
	detected *detectedContents
	// uninstallProblem is the last failure of the job that deletes the objects. That job keeps retrying.
	uninstallProblem *problem.Problem
}

// detectedContents is what a Release's path holds, and what the reconciler has done about it.
// A field that is not set leaves its part of the status as it is.
type detectedContents struct {
	contents v1alpha1.Contents
	// record has the job's revision and history. It is left out as long as the children do not match that revision,
	// because a dependent Release reads the revision as "these declarations have been applied".
	record *v1alpha1.DeliveryStatus
	// children is set once every declared child has been applied.
	children *childSummary
	// problem takes precedence over the health of the children.
	problem *problem.Problem
}

// childSummary is the state of the children that a Release declares.
type childSummary struct {
	// names are sorted, and have the form Kind/name.
	names []string
	// health and cause come from the worst child.
	health delivery.Health
	cause  *problem.Problem
}

func blockedBy(p *problem.Problem) observation { return observation{blocker: delivery.BlockedBy(p)} }

// setStatus derives the status of a release from an observation. It changes nothing but the object in memory.
func setStatus(object release.Deliverable, seen observation) reconcile.Result {
	switch {
	case seen.keepStatus:
		return reconcile.KeepStatus
	case seen.blocker != nil:
		return seen.blocker.SetStatus(object)
	case seen.starting != "":
		return reconcile.Wait(object, seen.starting)
	case seen.delivered != nil:
		setDelivered(object, *seen.delivered)
	case seen.detected != nil:
		setDetected(object.(*v1alpha1.Release), *seen.detected)
	case seen.uninstallProblem != nil:
		delivery.SetProblem(object, delivery.WithOrphanHint(seen.uninstallProblem))
	}
	return reconcile.StoreStatus
}

func setDelivered(object release.Deliverable, state release.DeliveryState) {
	setRecord(object, state.Status)
	if child, ok := object.(*v1alpha1.ModuleRelease); ok && child.Spec.Revision != nil {
		child.Status.Health = state.Health.Record()
	}
	setDrift(object, state)
	switch {
	case state.Progress != "":
		status.Progressing(object, state.Progress)
	case state.Problem != nil:
		delivery.SetProblem(object, state.Problem)
	default:
		version := cmp.Or(state.Status.LastAppliedVersion, state.Status.LastAppliedDigest)
		status.Ready(object, fmt.Sprintf("applied %s, with %s", version, phrase.Count(int(state.Status.Inventory.Count), "object")))
	}
}

// setDrift sets the condition Drifted, once the job has compared the objects on the cluster with the release.
func setDrift(object release.Deliverable, state release.DeliveryState) {
	drift := state.Drift
	if drift == nil {
		return
	}
	objects := phrase.List(drift.Objects, ", ")
	switch {
	case len(drift.Objects) == 0:
		status.False(object, v1alpha1.DriftedCondition, problem.New(v1alpha1.NoDriftReason, "the objects match the release"))
	case drift.Corrected:
		status.False(object, v1alpha1.DriftedCondition, problem.New(v1alpha1.DriftCorrectedReason, "corrected %s", objects))
	default:
		status.Set(object, v1alpha1.DriftedCondition, metav1.ConditionTrue, v1alpha1.DriftDetectedReason,
			fmt.Sprintf("changed on the cluster: %s; see tideway plan, or set spec.driftPolicy to Correct", objects))
	}
}

func setDetected(parent *v1alpha1.Release, detected detectedContents) {
	if detected.contents != "" {
		parent.Status.Contents = detected.contents
	}
	if detected.record != nil {
		setRecord(parent, detected.record)
	}
	if detected.children != nil {
		parent.Status.Children = detected.children.names
	}
	switch {
	case detected.problem != nil:
		delivery.SetProblem(parent, detected.problem)
	case detected.contents == v1alpha1.ContentsModule:
		// Storing the contents starts the next reconcile, which delivers the module.
		status.Progressing(parent, "found a module")
	case detected.children != nil:
		delivery.SetParentHealth(parent, detected.children.health, detected.children.cause)
	}
}

// setRecord copies the part of the status that a job keeps, such as the versions, the inventory and the history.
// The conditions and the observed generation are not the job's, and stay as they are.
func setRecord(object release.Deliverable, record *v1alpha1.DeliveryStatus) {
	stored := object.GetDeliveryStatus()
	common := stored.CommonStatus
	record.DeepCopyInto(stored)
	stored.CommonStatus = common
}
