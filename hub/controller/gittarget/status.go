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
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// maxListed limits the objects in each list of the status.
const maxListed = 20

// setStatus derives a target's whole status. Ready and Complete come last, because they sum up the other conditions.
func setStatus(target *v1alpha1.GitTarget, seen observation, now time.Time) {
	setDependencies(target, seen)
	setEncryption(target, seen)
	setCounts(target, seen.mirrored, now)
	setPullRequests(target, seen.mirrored.Proposals)

	notMirroring := problem.New(v1alpha1.NotMirroringReason, "the target is not mirroring: its Ready condition says why")
	if seen.mirrorRunning && seen.Catalog != nil && !target.Spec.Suspend {
		target.Status.Streams = source.SetStreams(target, seen.Provider, seen.view, seen.Catalog, seen.mirrored)
	} else {
		target.Status.Streams = nil
		status.False(target, v1alpha1.StreamsRunningCondition, notMirroring)
	}
	if seen.mirrorRunning && !seen.paused(target) {
		setPushed(target, seen.mirrored)
	} else {
		status.False(target, v1alpha1.PushedCondition, notMirroring)
		conditions.Delete(target, v1alpha1.GitPathAcceptedCondition)
		conditions.Delete(target, v1alpha1.RenderMatchesLiveCondition)
	}
	// Without a mirror, PruneHeld stays as it is stored, because the next mirror learns from it that deletes were held.
	if seen.mirrorRunning {
		setPruneHeld(target, seen.mirrored)
	}
	setReady(target, seen)
	setComplete(target, seen)
}

// setNotObserved is for a reconcile that has failed before it could derive a status. The loop is going to set Ready to
// False, and a target that is not Ready must not claim to be Complete. The rest of the status stays as it was stored.
func setNotObserved(target *v1alpha1.GitTarget, err error) {
	status.False(target, v1alpha1.CompleteCondition, reconcile.Failure(err))
}

// setDependencies reports whether the target is valid, and copies the state of its two providers.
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
	// The status of a target that may not use a cluster reveals nothing about that cluster.
	if seen.Denied != nil {
		status.False(target, v1alpha1.ClusterProviderReadyCondition, seen.Denied)
		conditions.Delete(target, v1alpha1.SourceClusterReachableCondition)
		return
	}
	status.CopyCondition(target, v1alpha1.ClusterProviderReadyCondition, seen.Provider, "ClusterProvider", meta.ReadyCondition)
	status.CopyCondition(target, v1alpha1.SourceClusterReachableCondition, seen.Provider, "ClusterProvider", v1alpha1.ReachableCondition)
}

// setEncryption reports whether sensitive objects can be encrypted. The message also warns of a sensitive type that the
// cluster does not serve, because a misspelt type would leave the real type unprotected.
func setEncryption(target *v1alpha1.GitTarget, seen observation) {
	var warning string
	if seen.Catalog != nil {
		if unserved := seen.view.Sensitive.Unserved(seen.Catalog); len(unserved) > 0 {
			warning = "; this cluster serves no " + phrase.List(unserved, ", ") +
				": if it should, correct the hub's --additional-sensitive-resources"
		}
	}
	switch {
	case seen.keysProblem != nil:
		status.False(target, v1alpha1.EncryptionConfiguredCondition, seen.keysProblem)
	case seen.encrypter.Usable():
		recipients := strings.Split(seen.encrypter.Recipients(), ",")
		status.True(target, v1alpha1.EncryptionConfiguredCondition, "encrypting for "+phrase.List(recipients, ", ")+warning)
	default:
		status.Set(target, v1alpha1.EncryptionConfiguredCondition, metav1.ConditionTrue, v1alpha1.NotRequiredReason,
			"spec.encryption is not in use, so sensitive objects are skipped and credentials are withheld"+warning)
	}
}

// setCounts copies the mirror's counts and its last push into the status.
func setCounts(target *v1alpha1.GitTarget, mirrored mirror.Status, now time.Time) {
	s := &target.Status
	s.Objects = clamp.Int32(mirrored.Objects)
	s.Skipped = clamp.Int32(mirrored.Skipped)
	s.SkippedObjects = mirrored.SkippedObjects
	s.Withheld = clamp.Int32(mirrored.Withheld)
	s.WithheldObjects = mirrored.WithheldObjects
	s.NoisyObjects = mirrored.NoisyObjects
	s.Diverged = clamp.Int32(mirrored.Diverged)
	s.DivergedObjects = mirrored.DivergedObjects
	s.RefusedCount = clamp.Int32(len(mirrored.Refused))
	s.Refused = mirrored.Refused[:min(len(mirrored.Refused), maxListed)]

	s.Pending = clamp.Int32(mirrored.Pending)
	s.PendingSince = nil
	if !mirrored.PendingSince.IsZero() {
		// The API server stores whole seconds. A finer time would never equal the stored status, and be patched again and again.
		s.PendingSince = new(metav1.NewTime(mirrored.PendingSince.Truncate(time.Second)))
	}

	// After a restart the mirror knows no last commit, so the stored commit stays until the next push.
	if mirrored.LastCommit != "" && mirrored.LastCommit != s.LastCommit {
		s.LastCommit = mirrored.LastCommit
		s.LastPushTime = new(metav1.NewTime(mirrored.LastPush))
		s.LastDelay = &metav1.Duration{Duration: mirrored.LastDelay.Round(time.Millisecond)}
	}

	// The observed time moves only when the count or the mode does, so that an unchanged status causes no patch.
	mode := target.Spec.Prune.Mode
	retained := clamp.Int32(mirrored.Retained)
	if mirrored.Resynced && (s.Retention == nil || s.Retention.Mode != mode || s.Retention.RetainedDocuments != retained) {
		s.Retention = &v1alpha1.RetentionStatus{Mode: mode, RetainedDocuments: retained, ObservedTime: metav1.NewTime(now)}
	}
}

// addExposed adds objects to status.exposedObjects while there is room, and returns those that it has added.
// The list only grows, because a mirror finds each credential just once: when it takes the credential out of the clear.
func addExposed(target *v1alpha1.GitTarget, names []string) (added []string) {
	for _, name := range names {
		if s := &target.Status; len(s.ExposedObjects) < maxListed && !slices.Contains(s.ExposedObjects, name) {
			s.ExposedObjects = append(s.ExposedObjects, name)
			added = append(added, name)
		}
	}
	return added
}

// setPushed reports how the mirror's last exchange with the Git host went.
func setPushed(target *v1alpha1.GitTarget, mirrored mirror.Status) {
	switch {
	case !mirrored.Contacted:
		status.Unknown(target, v1alpha1.PushedCondition, "reading branch "+target.Spec.Branch)
	case mirrored.Failure == nil && target.Spec.PullRequests != nil:
		status.True(target, v1alpha1.PushedCondition, "the host has accepted every proposed commit")
		setFolderConditions(target, mirrored)
	case mirrored.Failure == nil:
		status.True(target, v1alpha1.PushedCondition, "the host has accepted every commit")
		setFolderConditions(target, mirrored)
	default:
		if reason := mirrored.Failure.Reason; reason == v1alpha1.UnsupportedContentReason || reason == v1alpha1.FolderOfAnotherClusterReason {
			status.False(target, v1alpha1.GitPathAcceptedCondition, mirrored.Failure)
		}
		status.False(target, v1alpha1.PushedCondition, mirrored.Failure)
	}
}

// setFolderConditions reports what keeps a part of the folder from being written.
// The other objects are still mirrored, so these conditions do not affect Ready.
func setFolderConditions(target *v1alpha1.GitTarget, mirrored mirror.Status) {
	pathProblem := cmp.Or(
		firstRefusal(mirrored, v1alpha1.IgnoreShadowsManagedPathReason),
		firstRefusal(mirrored, v1alpha1.WriteBoundaryRefusedReason),
		unusableFiles(mirrored),
		firstRefusal(mirrored, v1alpha1.UnsupportedContentReason),
	)
	if pathProblem != nil {
		status.False(target, v1alpha1.GitPathAcceptedCondition, pathProblem)
	} else {
		status.True(target, v1alpha1.GitPathAcceptedCondition, "path "+policy.Folder(target)+" can be written")
	}
	if mismatch := firstRefusal(mirrored, v1alpha1.RenderDoesNotMatchLiveReason); mismatch != nil {
		status.False(target, v1alpha1.RenderMatchesLiveCondition, mismatch)
	} else {
		status.True(target, v1alpha1.RenderMatchesLiveCondition, "every edit renders as the cluster has it")
	}
}

// firstRefusal describes the first object that was refused for a reason, or returns nil.
func firstRefusal(mirrored mirror.Status, reason string) *problem.Problem {
	for _, refused := range mirrored.Refused {
		if refused.Reason == reason {
			return problem.New(reason, "cannot write %s %s: %s", refused.Resource, path.Join(refused.Namespace, refused.Name), refused.Message)
		}
	}
	return nil
}

// unusableFiles describes the files and documents in the folder that cannot be used, or returns nil.
func unusableFiles(mirrored mirror.Status) *problem.Problem {
	if len(mirrored.Problems) == 0 {
		return nil
	}
	messages := make([]string, len(mirrored.Problems))
	for i, p := range mirrored.Problems {
		messages[i] = p.Error()
	}
	return problem.New(v1alpha1.UnsupportedContentReason, "%s", phrase.List(messages, "; "))
}

// setPruneHeld reports the inferred deletes that wait for a person's approval. If deletes were held and the mirror cannot
// tell at present whether they still are, as just after a restart, the condition stays as it is stored.
func setPruneHeld(target *v1alpha1.GitTarget, mirrored mirror.Status) {
	target.Status.HeldDeletes = nil
	pending := mirrored.PendingPrune
	if pending.Token == "" {
		if !mirrored.WasHeld {
			conditions.Delete(target, v1alpha1.PruneHeldCondition)
		}
		return
	}
	target.Status.HeldDeletes = &v1alpha1.HeldDeletes{
		Documents: clamp.Int32(pending.Documents), Objects: pending.Examples, Cause: pending.Cause, Approval: pending.Token,
	}
	approve := fmt.Sprintf("kubectl -n %s annotate --overwrite gittarget %s %s=%s",
		target.Namespace, target.Name, v1alpha1.ApprovePruneAnnotation, pending.Token)
	message := fmt.Sprintf("not removing %s without an object on the cluster, because %s; to remove them, run %s",
		phrase.Count(pending.Documents, "document"), pending.Cause, approve)
	status.Set(target, v1alpha1.PruneHeldCondition, metav1.ConditionTrue, v1alpha1.PruneHeldReason, message)
}
