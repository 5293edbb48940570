package gittarget

import (
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// passingFailures are the reasons for a mirror's failure that may pass by themselves. The others, such as a protected
// branch or an unusable folder, need a person.
var passingFailures = []string{v1alpha1.PushFailedReason, v1alpha1.PullRequestFailedReason}

// setReady derives Ready from the first thing that keeps the target from mirroring.
func setReady(target *v1alpha1.GitTarget, seen observation) {
	mirrored := seen.mirrored
	streams := target.Status.Streams
	switch {
	case target.Spec.Suspend:
		status.Suspended(target)
	case seen.invalid != nil:
		// A provider that is missing may be about to be created, so only the other causes are Stalled.
		missing := seen.invalid.Reason == v1alpha1.ProviderNotFoundReason || seen.invalid.Reason == v1alpha1.ClusterProviderNotFoundReason
		status.SetReadyFrom(target, v1alpha1.ValidatedCondition, !missing)
	case providerFails(seen.Provider, v1alpha1.InvalidSelectorReason):
		status.SetReadyFrom(target, v1alpha1.ClusterProviderReadyCondition, conditions.IsStalled(seen.Provider))
	case providerFails(seen.gitProvider, v1alpha1.BranchNotAllowedReason):
		status.SetReadyFrom(target, v1alpha1.GitProviderReadyCondition, conditions.IsStalled(seen.gitProvider))
	case seen.declined != nil:
		status.Retrying(target, seen.declined)
	case seen.awaitsOlderTarget:
		status.Progressing(target, "waiting to learn whether an older target on an overlapping path may push")
	case mirrored.Failure != nil && !seen.paused(target):
		status.SetReadyFrom(target, v1alpha1.PushedCondition, !slices.Contains(passingFailures, mirrored.Failure.Reason))
	case streams == nil || !mirrored.Synced || !conditions.IsTrue(target, v1alpha1.PushedCondition):
		status.Progressing(target, "taking the first snapshot")
	case streams.Blocked > 0 && streams.Blocked == streams.Total && mirrored.Objects == 0:
		// Nothing at all can be read. With only some types blocked, the target is Ready but not Complete.
		status.SetReadyFrom(target, v1alpha1.StreamsRunningCondition, false)
	case streams.Total == 0 && len(seen.refusedRules) > 0:
		status.Ready(target, "nothing is selected, because "+phrase.List(seen.refusedRules, ", ")+" cannot be applied")
	case streams.Total == 0:
		status.Ready(target, "no rule selects anything yet")
	case target.Spec.PullRequests != nil:
		status.Ready(target, fmt.Sprintf("proposing the changes of cluster %s to %s in pull requests against branch %s",
			seen.Provider.Name, policy.Folder(target), target.Spec.Branch))
	default:
		status.Ready(target, fmt.Sprintf("mirroring cluster %s into %s on branch %s",
			seen.Provider.Name, policy.Folder(target), target.Spec.Branch))
	}
}

// providerFails reports whether a provider's Ready condition is False for a reason other than ignoredReason.
// That reason is for a bad entry in the provider's spec. Such an entry matches nothing, so it cannot be what a valid target relies on.
func providerFails(provider status.Conditioned, ignoredReason string) bool {
	return conditions.IsFalse(provider, meta.ReadyCondition) && conditions.GetReason(provider, meta.ReadyCondition) != ignoredReason
}

// setComplete says whether everything that the rules select could be restored from Git.
func setComplete(target *v1alpha1.GitTarget, seen observation) {
	if missing := whyIncomplete(target, seen); missing != nil {
		status.False(target, v1alpha1.CompleteCondition, missing)
	} else {
		status.True(target, v1alpha1.CompleteCondition, "everything selected is in Git")
	}
}

// whyIncomplete returns the first reason for which Git may differ from what the rules select, or nil if there is none.
// The target's other conditions have to be set already.
func whyIncomplete(target *v1alpha1.GitTarget, seen observation) *problem.Problem {
	var unresolved []string
	if seen.Catalog != nil {
		unresolved = seen.view.Unresolved(seen.Catalog)
	}
	unmerged := whyUnmerged(target, seen.mirrored.Proposals)
	switch mirrored := seen.mirrored; {
	case !conditions.IsReady(target):
		return status.Cause(target, meta.ReadyCondition)
	case conditions.Has(target, v1alpha1.PruneHeldCondition):
		return status.Cause(target, v1alpha1.PruneHeldCondition)
	case !conditions.IsTrue(target, v1alpha1.StreamsRunningCondition):
		return status.Cause(target, v1alpha1.StreamsRunningCondition)
	case seen.undecided:
		return problem.New(meta.ProgressingReason, "waiting for the labels of the cluster's namespaces")
	case len(seen.refusedRules) > 0:
		return problem.New(v1alpha1.RulesRefusedReason,
			"%s cannot be applied: see the Ready condition of each rule", phrase.List(seen.refusedRules, ", "))
	case len(unresolved) > 0:
		return problem.New(v1alpha1.UnresolvedResourcesReason, "%s", phrase.List(unresolved, "; "))
	case len(mirrored.Refused) > 0:
		return problem.New(v1alpha1.ObjectsRefusedReason,
			"%s cannot be written: see status.refused", phrase.Count(len(mirrored.Refused), "object"))
	case unmerged != nil:
		return unmerged
	case mirrored.Diverged > 0 && target.Spec.PullRequests != nil:
		return problem.New(v1alpha1.ObjectsDivergedReason,
			"Git differs from the cluster for %s, and no pull request proposes that: apply the folder, or make the same changes in Git",
			phrase.Count(mirrored.Diverged, "object"))
	case mirrored.Diverged > 0:
		return problem.New(v1alpha1.ObjectsDivergedReason,
			"Git keeps someone's edit to %s: apply the folder, or set spec.gitEdits to Revert", phrase.Count(mirrored.Diverged, "object"))
	case mirrored.Skipped > 0:
		return problem.New(v1alpha1.ObjectsSkippedReason,
			"skipping %s: set spec.encryption for sensitive objects, mirror into a folder that is not adopted for the generated "+
				"objects that a restore needs and for those that something else applies, and for the others add their last change to a rule's operations",
			phrase.Count(mirrored.Skipped, "object"))
	case mirrored.Withheld > 0:
		return problem.New(v1alpha1.CredentialsWithheldReason,
			"Git lacks the credentials of %s: set spec.encryption, or list the values that are no credentials in spec.plaintext",
			phrase.Count(mirrored.Withheld, "object"))
	case target.Status.Streams.Total == 0:
		return problem.New(v1alpha1.NothingSelectedReason, "no rule selects anything: create a WatchRule for this target")
	default:
		return nil
	}
}
