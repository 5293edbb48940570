package mirror

import (
	"errors"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// branchWriter is a target's git.Writer. It turns a copy of what is due into commits, without holding the target's mutex.
// The branch's worker calls one method at a time, so the fields need no mutex of their own.
type branchWriter struct {
	target   *target
	path     string
	index    *folder.Index
	edits    gitEditTracker
	refusals hostRefusals
	// pushedTree is the folder's tree as the last push left it. A different tree means that someone else has changed the folder.
	pushedTree git.ID
	// unconfirmed is the latest plan, until the worker says that the plan was pushed.
	unconfirmed *pushPlan
	// superseded has the earlier plans that were never confirmed, newest first. A slow host may still accept one of them.
	superseded []*pushPlan
	// proposer is nil unless the latest plan has proposed its changes. No plan is unconfirmed then.
	proposer *proposer
}

func newBranchWriter(t *target, config Config) *branchWriter {
	return &branchWriter{target: t, path: config.Path, index: folder.NewIndex(config.Path), edits: gitEditTracker{last: config.LastComparison}}
}

// Plan implements git.Writer.
func (w *branchWriter) Plan(push *git.PendingPush) error {
	w.target.planning.Lock()
	defer w.target.planning.Unlock()

	cluster := w.target.config().Cluster
	err := cluster.CatchPanic("planning a commit", func() error { return w.plan(push) })
	if errors.Is(err, spoke.ErrPanicked) {
		// The panic may have left the writer's caches half updated, so the next plan starts without them.
		w.index = folder.NewIndex(w.path)
		w.edits = gitEditTracker{}
		w.unconfirmed = nil
		w.superseded = nil
		w.proposer = nil

		s := w.target.lock()
		defer w.target.unlock()
		s.timers.retry.start(retrySchedule.First)
	}
	return err
}

func (w *branchWriter) plan(push *git.PendingPush) error {
	dir, err := push.Dir(w.path)
	if err != nil {
		return err
	}
	w.confirmEarlierPlan(push, dir.ID())

	marker, err := folder.ReadMarker(dir)
	if err != nil {
		return err
	}
	config := w.target.config()
	handover, err := claimFolder(marker, &config)
	if err != nil {
		return err
	}
	if err := w.findGapBeforeTarget(push, marker, &config); err != nil {
		return err
	}
	repo, err := push.Dir(".")
	if err != nil {
		return err
	}
	defer w.index.DropCache()
	editedDocuments, kustomizeChanged, err := w.updateIndex(repo, marker)
	if err != nil {
		return err
	}
	changedByOthers := dir.ID() != w.pushedTree || kustomizeChanged

	p := commitPlanner{
		planInput:    w.copyDue(changedByOthers),
		push:         push,
		index:        w.index,
		live:         w.target.liveItems,
		edits:        &w.edits,
		marker:       marker,
		handover:     handover,
		keepsRecords: folder.KeepsRecords(marker, w.index),
	}
	if err := p.recordGitEdits(editedDocuments); err != nil {
		return err
	}
	w.index.Checkpoint()
	if p.config.Proposals != nil {
		w.propose(&p)
		push.NameInputs(w.path, w.index.OutsideInputs())
		return nil
	}
	w.proposer = nil
	w.refusals.resetOnRequest(p.config.RequestedAt)
	p.refusals = w.refusals.byChange
	w.unconfirmed, err = p.plan()
	push.NameInputs(w.path, w.index.OutsideInputs())
	return err
}

// findGapBeforeTarget records a gap if a new GitTarget continues a folder, as it does on a hub that replaces a lost hub.
// No status says since when the cluster has not been seen, so the gap starts at the folder's last commit.
func (w *branchWriter) findGapBeforeTarget(push *git.PendingPush, marker folder.Marker, config *Config) error {
	if config.Proposals != nil || !w.pushedTree.IsZero() || !marker.Exists() || config.HasPushed || len(config.Gaps.Gaps()) > 0 {
		return nil
	}
	// If the history at hand does not reach that commit, the gap starts at the oldest commit that it does reach.
	var from time.Time
	for commit, err := range push.History(marker.Target) {
		if err != nil {
			return err
		}
		from = moment.Earlier(from, commit.Committed)
		if _, trailers := commitmsg.Split(commit.Message); trailers.Target == marker.Target {
			from = commit.Committed
			break
		}
	}
	if !from.IsZero() {
		s := w.target.lock()
		defer w.target.unlock()
		config.Gaps.Open(from, v1alpha1.GapNotMirroring)
		s.trackGap(time.Now())
	}
	return nil
}

// copyDue returns the input for a plan. If someone else has changed the folder, it requests a resync first.
func (w *branchWriter) copyDue(changedByOthers bool) planInput {
	s := w.target.lock()
	defer w.target.unlock()
	if changedByOthers {
		s.requestResync()
	}
	return s.copyDue()
}

// confirmEarlierPlan looks for a push that the host has accepted although its reply was lost, and records that push.
// Planning the same windows again would repeat their commits, deletes included. tree is the folder's tree at the branch's tip.
func (w *branchWriter) confirmEarlierPlan(push *git.PendingPush, tree git.ID) {
	latest := w.unconfirmed
	plans := append([]*pushPlan{latest}, w.superseded...)
	plans = slices.DeleteFunc(plans, func(plan *pushPlan) bool { return plan == nil || len(plan.commits) == 0 })

	if landed := findLandedPlan(plans, push.Landed, tree, w.pushedTree); landed != nil {
		w.unconfirmed = landed
		w.Pushed(push.Unanswered())
		w.edits.indexWasAhead = landed != latest
	} else if latest != nil && len(latest.commits) > 0 && len(latest.windows) > 0 {
		latest.dropResync()
		// The worker remembers git.MaxUnanswered pushes. Two of those places go to latest and to the plan that follows.
		kept := w.superseded[:min(len(w.superseded), git.MaxUnanswered-2)]
		w.superseded = slices.Insert(kept, 0, latest)
	}
	w.unconfirmed = nil
}

// findLandedPlan returns the plan that has reached the branch, or nil. plans is sorted newest first.
// tree is the folder's tree at the branch's tip, and pushedTree is that tree after the last confirmed push.
func findLandedPlan(plans []*pushPlan, onBranch func(commit git.ID) bool, tree, pushedTree git.ID) *pushPlan {
	for _, plan := range plans {
		if onBranch(plan.head) {
			return plan
		}
	}
	// A push that lies behind very many commits of others is not found on the branch, but still shows in the folder.
	// Several plans can end in the same tree, and the oldest of them counts the fewest changes as pushed.
	for _, plan := range slices.Backward(plans) {
		if plan.folderTree == tree && tree != pushedTree {
			return plan
		}
	}
	// Someone may have rewound the branch into the middle of a push. A resync restores what the later commits had.
	// Several plans can start with the same commit, and the oldest of them counts the fewest changes as pushed.
	for _, plan := range slices.Backward(plans) {
		if onBranch(plan.commits[0].id) {
			return plan
		}
	}
	return nil
}

// Pushed implements git.Writer.
func (w *branchWriter) Pushed(ids git.CommitIDs) {
	result := w.unconfirmed
	if result == nil {
		return
	}
	result.useSentIDs(ids)
	w.pushedTree = result.folderTree
	w.edits.lastCommit = result.head
	w.edits.baselines.confirm()
	w.index.Checkpoint()
	w.refusals.forgetSettled(result)
	w.target.recordPush(result)
	w.unconfirmed = nil
	w.superseded = nil

	if retryAt := w.refusals.nextRetry(); !retryAt.IsZero() {
		s := w.target.lock()
		defer w.target.unlock()
		s.timers.retry.reset(max(time.Until(retryAt), resyncDelay))
	}
}

// Refused implements git.Writer.
func (w *branchWriter) Refused(change git.ChangeKey, message string, named bool) {
	w.refusals.add(change, message, named, time.Now())
}

// Failed implements git.Writer.
func (w *branchWriter) Failed(err error) {
	s := w.target.lock()
	defer w.target.unlock()
	hostErr := git.AsHostError(err)
	if hostErr.Rejected && w.unconfirmed != nil {
		// The plan's events have certainly not reached the remote, so a delete may cancel a create among them again.
		s.queue.planned = w.unconfirmed.plannedBefore
	}
	if hostErr.Protected {
		// The host rejects every push, so the changes that a search has singled out were not the cause.
		forgotten := w.refusals.forgetGuesses()
		if forgotten {
			s.requestResync()
		}
	}
	s.remote.recordFailure(pushProblem(err))
	s.notify()
}

// pushProblem returns the reason and the message that the status gives for a failure to read or write the branch.
func pushProblem(err error) *problem.Problem {
	switch {
	case git.AsHostError(err).Protected:
		return &problem.Problem{Reason: v1alpha1.BranchProtectedReason, Message: err.Error()}
	case folder.IsUnusable(err):
		return problem.New(v1alpha1.UnsupportedContentReason, "%v, or choose another path", err)
	case problem.From(err, "").Reason == v1alpha1.FolderOfAnotherClusterReason, errors.As(err, new(apiError)):
		return problem.From(err, "")
	default:
		return &problem.Problem{Reason: v1alpha1.PushFailedReason, Message: err.Error()}
	}
}
