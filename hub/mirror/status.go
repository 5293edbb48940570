package mirror

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/hold"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxExamples limits how many objects each list of a Status names.
const maxExamples = 20

// Status is a copy of a mirror's state, for the reconcilers to report.
type Status struct {
	// Contacted is true once an exchange with the Git host has ended. Failure is why the last exchange failed, or nil.
	Contacted bool
	Failure   *problem.Problem
	// Resynced is true once the whole folder has been compared with the cluster.
	Resynced bool
	// Synced is true once all of the first snapshot is on the remote.
	Synced bool

	// LastCommit is empty until this process has pushed a commit for the target.
	LastCommit string
	LastPush   time.Time
	// LastDelay is how long the oldest change of the last push had waited.
	LastDelay time.Duration

	// Objects counts the selected objects, except for those that were refused and those whose content is not read.
	Objects int
	// Pending counts the changes that are not on the remote yet. PendingSince is when the oldest was seen, or zero.
	Pending      int
	PendingSince time.Time
	// Retained counts the documents that stay in Git although their objects are gone, or are no longer selected.
	Retained int
	// Skipped counts the objects that stay out of Git, for any of the causes of folder.EditPlan.Skipped.
	Skipped int
	// Diverged counts the objects for which Git keeps someone's edit.
	Diverged int
	// Withheld counts the objects that are in Git without their credentials.
	Withheld int
	// These lists name up to maxExamples objects each. Exposed objects have credentials in the clear in earlier commits,
	// and noisy objects are sampled.
	SkippedObjects, DivergedObjects, WithheldObjects, ExposedObjects, NoisyObjects []string
	// Problems are the files and documents in the folder that cannot be used, sorted.
	Problems []document.FileProblem
	// Refused has the objects whose latest change could not be written, sorted.
	Refused []v1alpha1.RefusedObject

	// PendingPrune describes the inferred deletes that wait for a person's approval.
	PendingPrune folder.PendingPrune
	// WasHeld is true while deletes are held. It stays true while the mirror cannot tell whether they still have to be.
	WasHeld bool

	Streams map[schema.GroupResource]StreamStatus

	// Proposals is zero unless the target proposes its changes.
	Proposals ProposalStatus
}

// ProposalStatus describes a target's pull requests.
type ProposalStatus struct {
	// Found is true once the mirror has asked the host for its pull requests. Until then, PullRequests says nothing.
	Found bool
	// PullRequests has the open ones first.
	PullRequests []v1alpha1.PullRequestStatus
	// Warnings has a sentence for each label and reviewer that the host did not accept for the latest pull request,
	// and for the branches that it refuses to remove.
	Warnings []string
	Holds    hold.Wishes
}

// StreamStatus is the state of the watch on one type.
type StreamStatus struct {
	// Scope is the namespaces in which the type is watched.
	Scope spoke.Scope
	// Replaying is true until the type's latest list is in Git.
	Replaying bool
	// Blocked maps each namespace that cannot be read to the cause. The key "" stands for the whole cluster.
	Blocked map[string]error
	// Forbidden is true if the whole cluster is blocked because the hub's credentials may not list or watch the type.
	Forbidden bool
}

func (s *targetState) status() Status {
	remote := &s.remote
	// An open pull request accounts for its objects.
	diverged := remote.diverged
	if len(s.proposals.inOpenRequest) > 0 {
		diverged = diverged.Difference(s.proposals.inOpenRequest)
	}
	status := Status{
		Contacted:       remote.contacted,
		Failure:         remote.failure,
		Resynced:        s.resync.done > 0,
		Synced:          remote.synced || s.caughtUp(),
		Pending:         s.pendingChanges() + s.conversions.len(),
		PendingSince:    s.oldestPending(),
		Retained:        len(remote.retained),
		Skipped:         len(remote.skipped),
		Diverged:        len(diverged),
		DivergedObjects: printIdentities(firstIdentities(maps.Keys(diverged))),
		Withheld:        len(remote.withheld),
		WithheldObjects: printIdentities(firstIdentities(maps.Keys(remote.withheld))),
		ExposedObjects:  printIdentities(firstIdentities(maps.Keys(remote.exposed))),
		NoisyObjects:    printIdentities(firstIdentities(s.sampler.noisy())),
		Problems:        remote.problems,
		PendingPrune:    remote.pendingPrune,
		WasHeld:         remote.wasHeld,
		Proposals:       s.proposalStatus(),
		Streams:         make(map[schema.GroupResource]StreamStatus, len(s.watches.byRequest)),
	}
	if s.resync.listedObjects > 0 {
		status.PendingSince = moment.Earlier(status.PendingSince, s.resync.listedSince)
	}
	if !remote.lastCommit.IsZero() {
		status.LastCommit = remote.lastCommit.String()
		status.LastPush = remote.lastPush
		status.LastDelay = remote.lastDelay
	}

	skipped := firstIdentities(maps.Keys(remote.skipped))
	for _, w := range s.watches.byRequest {
		status.Streams[w.request.Type.GroupResource()] = StreamStatus{
			Scope:     w.route.Scope,
			Replaying: w.replaying(s.resync.done),
			Blocked:   w.state.Errors,
			Forbidden: w.forbidden(),
		}
		if w.request.MetadataOnly {
			status.Skipped += w.selected
			skipped = append(skipped, w.examples()...)
		} else {
			status.Objects += w.selected
		}
	}
	status.SkippedObjects = printIdentities(firstIdentities(slices.Values(skipped)))

	for _, refused := range remote.refused {
		status.Refused = append(status.Refused, refused.RefusedObject)
		// A deleted object is in no watch, so it was not counted above.
		if refused.deleted == nil {
			status.Objects--
		}
	}
	status.Objects = max(status.Objects, 0)
	slices.SortFunc(status.Refused, func(a, b v1alpha1.RefusedObject) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	return status
}

// oldestPending returns when the oldest event was seen that waits for its author or for a push, or zero if none waits.
func (s *targetState) oldestPending() time.Time {
	return moment.Earlier(s.queue.oldest(), s.unattributed.oldest())
}

// pendingChanges counts the changes that wait for their authors, for their window's push or for a resync.
func (s *targetState) pendingChanges() int {
	return s.unattributed.count + s.queue.len() + s.resync.listedObjects
}

// firstIdentities returns the first maxExamples identities in sorted order, without sorting all of them.
func firstIdentities(all iter.Seq[manifest.Identity]) (first []manifest.Identity) {
	for id := range all {
		if i, _ := slices.BinarySearchFunc(first, id, manifest.Identity.Compare); i < maxExamples {
			first = slices.Insert(first[:min(len(first), maxExamples-1)], i, id)
		}
	}
	return first
}

func printIdentities(ids []manifest.Identity) (names []string) {
	for _, id := range ids {
		names = append(names, phrase.Line(id.String()))
	}
	return names
}
