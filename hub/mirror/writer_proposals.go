package mirror

import (
	"errors"
	"reflect"
	"time"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
)

const (
	// outdatedRetry is the pause before a plan is made again that was overtaken by a push or by a new Config.
	outdatedRetry = 200 * time.Millisecond
	// maxRetryPause bounds the backoff after a failure, because the other pull requests have to be followed meanwhile.
	maxRetryPause = time.Minute
)

// propose makes the plan of a target that proposes its changes. Such a plan adds nothing to the worker's push, so it records its
// own result, and sets the timer for the next plan.
func (w *branchWriter) propose(p *commitPlanner) {
	if p.isHeldBack {
		// The config may be one that policy no longer allows. The worker is woken when the target may go on.
		return
	}
	if w.proposer == nil {
		w.proposer = newProposer()
	}
	result, err := w.proposer.propose(p)
	w.proposer.dropUnpushed()
	if err == nil {
		err = result.failure
		w.pushedTree = result.folderTree
		w.edits.baselines.confirm()
	} else if _, restoreErr := p.currentFolder(); restoreErr != nil {
		w.pushedTree = git.ID{}
	}
	// The documents that the index has seen on other branches are no edits of the base.
	w.index.Checkpoint()

	var pause time.Duration
	switch {
	case errors.Is(err, git.ErrPlanOutdated):
		pause = outdatedRetry
		w.proposer.polledAt = time.Time{}
	case err != nil:
		w.proposer.failures++
		pause = min(backoff.After(w.proposer.failures), maxRetryPause)
		if w.proposer.suspects.isSearching() && result != nil {
			pause = backoff.After(1)
		}
		pause = max(pause, git.AsHostError(err).RetryAfter)
	default:
		w.proposer.failures = 0
		if w.proposer.needsFollowing() {
			pause = max(time.Until(w.proposer.polledAt.Add(pollInterval)), outdatedRetry)
		}
	}
	w.target.recordProposals(result, w.proposer.report(), err, pause)
}

// recordProposals records a round of proposals. result is nil if the whole round has failed, and err says why it or a part of it
// has. pause is the time until the next round, or 0 if none is needed.
func (t *target) recordProposals(result *pushPlan, report proposalReport, err error, pause time.Duration) {
	s := t.lock()
	defer t.unlock()
	if s.config.Proposals == nil {
		return
	}
	if !reflect.DeepEqual(s.proposals, report) {
		s.proposals = report
		s.notify()
	}
	if result != nil {
		t.recordPushLocked(s, result)
	}
	if err != nil && !errors.Is(err, git.ErrPlanOutdated) {
		s.remote.recordFailure(pushProblem(err))
		s.notify()
	}
	s.timers.proposals.stop()
	if pause > 0 {
		s.timers.proposals.reset(pause)
	}
}
