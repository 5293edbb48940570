package gittarget

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const maxRefusedListed = 20

func setStatus(target *v1alpha1.GitTarget, seen observation, running mirror.Status, isRunning bool) {
	setDependencies(target, seen)
	setEncryption(target, seen)
	setCounts(target, running)

	idle := problem.New(v1alpha1.NotMirroringReason, "the target is not mirroring: its Ready condition says why")
	if isRunning && seen.Catalog != nil && !target.Spec.Suspend {
		target.Status.Streams = source.SetStreams(target, seen.view, seen.Catalog, running)
	} else {
		target.Status.Streams = nil
		status.False(target, v1alpha1.StreamsRunningCondition, idle)
	}
	if isRunning && !seen.paused(target) {
		setPushed(target, running)
	} else {
		status.False(target, v1alpha1.PushedCondition, idle)
		conditions.Delete(target, v1alpha1.GitPathAcceptedCondition)
		conditions.Delete(target, v1alpha1.RenderMatchesLiveCondition)
	}
	if isRunning {
		setPruneHeld(target, running)
	}
	setReady(target, seen, running)
	setComplete(target, seen, running)
}

func setDependencies(target *v1alpha1.GitTarget, seen observation) {
	if seen.invalid != nil {
		status.False(target, v1alpha1.ValidatedCondition, seen.invalid)
	} else {
		status.Set(target, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.ValidatedReason,
			"the target may use its cluster, its branch and its path")
	}
	if seen.gitProvider != nil {
		status.CopyCondition(target, v1alpha1.GitProviderReadyCondition, seen.gitProvider, "GitProvider", meta.ReadyCondition)
	} else {
		status.False(target, v1alpha1.GitProviderReadyCondition, seen.invalid)
	}
	// A target that may not use a cluster learns nothing about it.
	if seen.Denied != nil {
		status.False(target, v1alpha1.ClusterProviderReadyCondition, seen.Denied)
		conditions.Delete(target, v1alpha1.SourceClusterReachableCondition)
		return
	}
	status.CopyCondition(target, v1alpha1.ClusterProviderReadyCondition, seen.Provider, "ClusterProvider", meta.ReadyCondition)
	status.CopyCondition(target, v1alpha1.SourceClusterReachableCondition, seen.Provider, "ClusterProvider", v1alpha1.ReachableCondition)
}

func setEncryption(target *v1alpha1.GitTarget, seen observation) {
	var warning string
	if seen.Catalog != nil {
		if unserved := seen.view.Sensitive.Unserved(seen.Catalog); len(unserved) > 0 {
			warning = "; this cluster serves no " + phrase.List(unserved, ", ") + ": if it should, correct the hub's --additional-sensitive-resources"
		}
	}
	switch {
	case seen.noKeys != nil:
		status.False(target, v1alpha1.EncryptionConfiguredCondition, seen.noKeys)
	case seen.sealer.Usable():
		status.True(target, v1alpha1.EncryptionConfiguredCondition, "encrypting for "+phrase.List(strings.Split(seen.sealer.Recipients(), ","), ", ")+warning)
	default:
		status.Set(target, v1alpha1.EncryptionConfiguredCondition, metav1.ConditionTrue, v1alpha1.NotRequiredReason,
			"spec.encryption is not in use, so sensitive objects are skipped"+warning)
	}
}

func setCounts(target *v1alpha1.GitTarget, running mirror.Status) {
	s := &target.Status
	s.Objects, s.Pending, s.Skipped = clamp.Int32(running.Objects), clamp.Int32(running.Pending), clamp.Int32(running.Skipped)
	s.Diverged, s.DivergedObjects, s.SkippedObjects = clamp.Int32(running.Diverged), running.DivergedObjects, running.SkippedObjects
	s.PendingSince = nil
	if !running.PendingSince.IsZero() {
		// The API server keeps seconds, and a status must equal its stored copy.
		s.PendingSince = new(metav1.NewTime(running.PendingSince.Truncate(time.Second)))
	}
	s.Refused, s.RefusedCount = running.Refused[:min(len(running.Refused), maxRefusedListed)], clamp.Int32(len(running.Refused))
	if running.LastCommit != "" && running.LastCommit != s.LastCommit {
		s.LastCommit, s.LastPushTime = running.LastCommit, new(metav1.NewTime(running.LastPush))
		s.LastDelay = &metav1.Duration{Duration: running.LastDelay.Round(time.Millisecond)}
	}
	mode, retained := target.Spec.Prune.Mode, clamp.Int32(running.Retained)
	if running.Resynced && (s.Retention == nil || s.Retention.Mode != mode || s.Retention.RetainedDocuments != retained) {
		s.Retention = &v1alpha1.RetentionStatus{Mode: mode, RetainedDocuments: retained, ObservedTime: metav1.Now()}
	}
}

func setPushed(target *v1alpha1.GitTarget, running mirror.Status) {
	switch {
	case !running.Contacted:
		status.Unknown(target, v1alpha1.PushedCondition, "reading branch "+target.Spec.Branch)
	case running.Failure == nil:
		status.True(target, v1alpha1.PushedCondition, "the host has accepted every commit")
		setFolder(target, running)
	case running.Failure.Reason == v1alpha1.UnsupportedContentReason:
		status.False(target, v1alpha1.GitPathAcceptedCondition, running.Failure)
		fallthrough
	default:
		status.False(target, v1alpha1.PushedCondition, running.Failure)
	}
}

// setFolder reports what holds up some of the folder. The rest of it flows, so the target stays Ready.
func setFolder(target *v1alpha1.GitTarget, running mirror.Status) {
	refusal := func(reasons ...string) *problem.Problem {
		for _, reason := range reasons {
			if i := slices.IndexFunc(running.Refused, func(r v1alpha1.RefusedObject) bool { return r.Reason == reason }); i >= 0 {
				r := running.Refused[i]
				return problem.New(reason, "cannot write %s %s: %s", r.Resource, path.Join(r.Namespace, r.Name), r.Message)
			}
		}
		return nil
	}
	unusable := refusal(v1alpha1.UnsupportedContentReason)
	if len(running.Problems) > 0 {
		problems := make([]string, len(running.Problems))
		for i, p := range running.Problems {
			problems[i] = p.Error()
		}
		unusable = problem.New(v1alpha1.UnsupportedContentReason, "%s", phrase.List(problems, "; "))
	}
	if cause := cmp.Or(refusal(v1alpha1.IgnoreShadowsManagedPathReason, v1alpha1.WriteBoundaryRefusedReason), unusable); cause != nil {
		status.False(target, v1alpha1.GitPathAcceptedCondition, cause)
	} else {
		status.True(target, v1alpha1.GitPathAcceptedCondition, "path "+policy.Folder(target)+" can be written")
	}
	if cause := refusal(v1alpha1.RenderDoesNotMatchLiveReason); cause != nil {
		status.False(target, v1alpha1.RenderMatchesLiveCondition, cause)
	} else {
		status.True(target, v1alpha1.RenderMatchesLiveCondition, "every edit renders as the cluster has it")
	}
}

func setPruneHeld(target *v1alpha1.GitTarget, running mirror.Status) {
	target.Status.HeldDeletes = nil
	if hold := running.Hold; hold.Token != "" {
		target.Status.HeldDeletes = &v1alpha1.HeldDeletes{Documents: clamp.Int32(hold.Documents), Objects: hold.Examples, Cause: hold.Cause, Approval: hold.Token}
		status.Set(target, v1alpha1.PruneHeldCondition, metav1.ConditionTrue, v1alpha1.PruneHeldReason, fmt.Sprintf(
			"not removing %s without an object on the cluster, because %s; to remove them, run kubectl -n %s annotate --overwrite gittarget %s %s=%s",
			phrase.Count(hold.Documents, "document"), hold.Cause, target.Namespace, target.Name, v1alpha1.ApprovePruneAnnotation, hold.Token))
	} else if !running.WasHeld {
		conditions.Delete(target, v1alpha1.PruneHeldCondition)
	}
}

func setReady(target *v1alpha1.GitTarget, seen observation, running mirror.Status) {
	streams := target.Status.Streams
	switch {
	case target.Spec.Suspend:
		status.Suspended(target)
	case seen.invalid != nil:
		missing := seen.invalid.Reason == v1alpha1.ProviderNotFoundReason || seen.invalid.Reason == v1alpha1.ClusterProviderNotFoundReason
		status.SetReadyFrom(target, v1alpha1.ValidatedCondition, !missing)
	case fails(seen.Provider, v1alpha1.InvalidSelectorReason):
		status.SetReadyFrom(target, v1alpha1.ClusterProviderReadyCondition, conditions.IsStalled(seen.Provider))
	case fails(seen.gitProvider, v1alpha1.BranchNotAllowedReason):
		status.SetReadyFrom(target, v1alpha1.GitProviderReadyCondition, conditions.IsStalled(seen.gitProvider))
	case seen.contested:
		status.Progressing(target, "waiting to learn whether an older target on an overlapping path may push")
	case running.Failure != nil && !seen.paused(target):
		status.SetReadyFrom(target, v1alpha1.PushedCondition, running.Failure.Reason != v1alpha1.PushFailedReason)
	case streams == nil || !running.Synced || !conditions.IsTrue(target, v1alpha1.PushedCondition):
		status.Progressing(target, "taking the first snapshot")
	case streams.Blocked > 0 && streams.Blocked == streams.Total && running.Objects == 0:
		status.SetReadyFrom(target, v1alpha1.StreamsRunningCondition, false)
	case streams.Total == 0:
		status.Ready(target, "no rule selects anything yet")
	default:
		status.Ready(target, fmt.Sprintf("mirroring cluster %s into %s on branch %s", seen.Provider.Name, policy.Folder(target), target.Spec.Branch))
	}
}

// fails reports whether a provider is failing, for another reason than a bad entry that concerns other targets.
func fails(provider status.Object, harmless string) bool {
	return conditions.IsFalse(provider, meta.ReadyCondition) && conditions.GetReason(provider, meta.ReadyCondition) != harmless
}

// setComplete answers "could I restore from this?".
func setComplete(target *v1alpha1.GitTarget, seen observation, running mirror.Status) {
	var unresolved []string
	if seen.Catalog != nil {
		unresolved = seen.view.Unresolved(seen.Catalog)
	}
	var gap *problem.Problem
	switch {
	case !conditions.IsReady(target):
		gap = status.Cause(target, meta.ReadyCondition)
	case conditions.Has(target, v1alpha1.PruneHeldCondition):
		gap = status.Cause(target, v1alpha1.PruneHeldCondition)
	case !conditions.IsTrue(target, v1alpha1.StreamsRunningCondition):
		gap = status.Cause(target, v1alpha1.StreamsRunningCondition)
	case seen.undecided:
		gap = problem.New(meta.ProgressingReason, "waiting for the labels of the cluster's namespaces")
	case len(seen.refusedRules) > 0:
		gap = problem.New(v1alpha1.RulesRefusedReason, "%s cannot be followed: see the status there", phrase.List(seen.refusedRules, ", "))
	case len(unresolved) > 0:
		gap = problem.New(v1alpha1.UnresolvedResourcesReason, "%s", phrase.List(unresolved, "; "))
	case len(running.Refused) > 0:
		gap = problem.New(v1alpha1.ObjectsRefusedReason, "%s cannot be written: see status.refused", phrase.Count(len(running.Refused), "object"))
	case running.Diverged > 0:
		gap = problem.New(v1alpha1.ObjectsDivergedReason,
			"Git keeps someone's edit to %s: apply the folder, or set spec.gitEdits to Revert", phrase.Count(running.Diverged, "object"))
	case running.Skipped > 0:
		gap = problem.New(v1alpha1.ObjectsSkippedReason,
			"skipping %s: sensitive ones need a key in spec.encryption, and others a rule whose operations cover their last change", phrase.Count(running.Skipped, "object"))
	case target.Status.Streams.Total == 0:
		gap = problem.New(v1alpha1.NothingSelectedReason, "no rule selects anything: create a WatchRule for this target")
	default:
		status.True(target, v1alpha1.CompleteCondition, "everything selected is in Git")
		return
	}
	status.False(target, v1alpha1.CompleteCondition, gap)
}
