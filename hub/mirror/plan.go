package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke/manifest"
)

// planInput is a copy of everything that is due for a commit. The worker plans from it without the target's mutex.
type planInput struct {
	config  Config
	windows []closedWindow
	// uncheckedRequests are the CommitRequests whose commits may be in the branch's history already.
	uncheckedRequests []*trackedRequest
	// retitles are the CommitRequests whose messages become the titles of open pull requests.
	retitles []*trackedRequest
	// isHeldBack is true if the target may not write at present. Nothing is due then.
	isHeldBack bool
	// lastEvent is the number of the last event in the windows.
	lastEvent uint64
	// plannedBefore is what commitQueue.planned was before this plan. The queue goes back to it if the host rejects the push.
	plannedBefore uint64
	// resync is nil unless a resync is due.
	resync *resyncInput
	// wasHeld and allFilesAccounted start as in remoteState. A resync in this plan sets allFilesAccounted anew.
	wasHeld, allFilesAccounted bool
	appliers                   folder.Appliers
	// gaps are the gaps that the plan's first commit names.
	gaps []commitmsg.Gap
}

// resyncInput is the copy of the cluster that a resync compares the folder with.
type resyncInput struct {
	folder.ClusterSnapshot
	// number and listedObjects are resyncTracker.requested and resyncTracker.listedObjects at the time of the copy.
	number        uint64
	listedObjects int
	lists         map[schema.GroupResource]listInfo
	// moreToCome is true if further lists are expected soon, which a migration has to wait for.
	moreToCome bool
}

// listInfo is what a snapshot commit says about the list of one type.
type listInfo struct {
	// revision is the list's resourceVersion.
	revision string
	// unobservedSince is when the watch stopped seeing events, or zero if no gap is known.
	unobservedSince time.Time
}

// pushPlan is the commits that a target has planned for one push, and what has come of each part of the input.
// It is recorded in the target's state once the remote has the commits.
type pushPlan struct {
	planInput
	plannedAt time.Time
	commits   []plannedCommit
	// head is the tip of the branch after the commits, and folderTree is the folder's tree at that tip.
	head, folderTree git.ID
	problems         []document.FileProblem

	// windowOutcomes has one entry for each of the windows, in the same order.
	windowOutcomes []folder.EditPlan
	// requestCommits has the commit of each CommitRequest for which a commit was made, or was found in the history.
	requestCommits map[*trackedRequest]git.ID
	// proposedIn has the pull request of such a commit, if there is one. It has only a branch until it has been opened.
	proposedIn map[*trackedRequest]githost.PullRequest

	// findings is the resync's comparison, and resyncOutcomes is what came of writing the differences, type by type.
	findings       folder.ResyncPlan
	resyncOutcomes []folder.EditPlan
	// diverged has the objects for which the resync has kept someone's edit in Git.
	diverged     []manifest.Identity
	pendingPrune folder.PendingPrune
	// needsResync is true if the plan has left out a change, which only a resync can write or count.
	needsResync bool
	// migrationWaits is true if the plan has left out a resync that was due, because that resync would migrate only a part of the folder.
	migrationWaits bool

	// unproposed are the changes that leave their objects different from the base, and that no pull request gets.
	unproposed []queuedChange
	// failure is why a pull request could not be brought up to date, or nil.
	failure error

	// postponed has the objects that were left for a later push, because of failure or while the worker searches for a change
	// that the host refuses. The value is the number of the first event of the object that stays in the queue.
	postponed map[manifest.Identity]uint64
	// plannedVersions has the last version that was planned for each document. The keys have no Version.
	// The map is filled only while the host refuses some change.
	plannedVersions map[git.ChangeKey]string
}

// plannedCommit is what the status and the metrics need to know of a commit.
type plannedCommit struct {
	id     git.ID
	origin commitmsg.Origin
	// changesSeen has the time at which each of the commit's changes was first seen.
	changesSeen []time.Time
}

// useSentIDs replaces the provisional IDs of the plan's commits with the IDs that they have on the remote.
func (r *pushPlan) useSentIDs(ids git.CommitIDs) {
	r.head = ids.Sent(r.head)
	for i := range r.commits {
		r.commits[i].id = ids.Sent(r.commits[i].id)
	}
	for request, commit := range r.requestCommits {
		r.requestCommits[request] = ids.Sent(commit)
	}
}

// includes reports whether the plan has dealt with a change, so that the change can leave the queue.
func (r *pushPlan) includes(c queuedChange) bool {
	firstPostponed, isPostponed := r.postponed[c.Identity()]
	return c.lastEvent <= r.lastEvent && (!isPostponed || c.lastEvent < firstPostponed)
}

// allResyncOutcomes returns the outcomes of writing the resync's differences, and then the outcome of the comparison itself.
func (r *pushPlan) allResyncOutcomes() []folder.EditPlan {
	return append(slices.Clone(r.resyncOutcomes), r.findings.EditPlan)
}

// dropResync frees the resync, which may be as large as the folder.
// If the plan turns out to have been pushed, a new resync takes the place of the dropped one.
func (r *pushPlan) dropResync() {
	r.resync = nil
	r.findings = folder.ResyncPlan{}
	r.resyncOutcomes = nil
	r.needsResync = true
}

// settleRequests moves on the CommitRequests that the pushed plan has answered, and reports whether there were any.
func (r *pushPlan) settleRequests() (changed bool) {
	for _, request := range r.uncheckedRequests {
		if _, found := r.requestCommits[request]; found {
			request.finish(r.committedOutcome(request))
			changed = true
		} else if request.stage == stageUnchecked {
			request.stage = stageWaiting
			changed = true
		}
	}
	for _, request := range r.retitles {
		if _, found := r.requestCommits[request]; found {
			request.finish(r.committedOutcome(request))
			changed = true
		} else if r.failure == nil {
			request.finish(noWindowOutcome)
			changed = true
		}
	}
	for i, window := range r.windows {
		if window.request == nil {
			continue
		}
		if outcome := r.requestOutcome(i); outcome.Finished() {
			window.request.finish(outcome)
			changed = true
		}
	}
	return changed
}

// requestOutcome returns the outcome for the CommitRequest of the window at an index.
// The outcome is not final if the window has led to no commit and some of its changes were postponed.
func (r *pushPlan) requestOutcome(index int) RequestOutcome {
	window := r.windows[index]
	planned := r.windowOutcomes[index]
	_, committed := r.requestCommits[window.request]
	switch {
	case committed:
		return r.committedOutcome(window.request)
	case slices.ContainsFunc(window.changes, func(c queuedChange) bool { return !r.includes(c) }):
		return RequestOutcome{}
	case len(planned.Refused) > 0:
		return RequestOutcome{Reason: v1alpha1.FinalizeFailedReason, Message: "the changes were refused: " + planned.Refused[0].Cause.Message}
	case len(planned.ConversionRequests) > 0:
		return RequestOutcome{
			Reason:  v1alpha1.FinalizeFailedReason,
			Message: "the documents in Git are in another API version, so the changes follow in a separate commit without this message",
		}
	default:
		return RequestOutcome{Reason: v1alpha1.AlreadyPresentReason, Message: "nothing was committed: the changes alter no file"}
	}
}

func (r *pushPlan) committedOutcome(request *trackedRequest) RequestOutcome {
	commit := r.requestCommits[request].String()
	message := "pushed commit " + commit
	pullRequest := r.proposedIn[request]
	if pullRequest.URL != "" {
		message = "proposed commit " + commit + " in " + pullRequest.URL
	}
	return RequestOutcome{Reason: v1alpha1.CommittedReason, Message: message, SHA: commit, Branch: pullRequest.Branch}
}
