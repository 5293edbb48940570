package git

import "errors"

// maxTries is how often one push attempt starts from the tip of the branch before the credential group backs off.
const maxTries = 5

var errNotLeader = errors.New("this replica has not renewed its lease, so it does not push")

// pushOutcome says how one try of a push attempt has ended.
type pushOutcome int

const (
	// pushFailed is the only outcome that comes with an error.
	pushFailed pushOutcome = iota
	// upToDate means that the branch has all the planned commits. There may have been none.
	upToDate
	// lostRace means that someone else has moved the branch since the writers began to plan.
	lostRace
	// awaitingPlans means that nothing was sent, and that a writer has yet to finish a plan.
	awaitingPlans
	// awaitingBudget means that nothing was sent, because the repository's push budget is used up.
	awaitingBudget
	// bisecting means that the host has refused the push, and that the next push will have fewer changes.
	bisecting
	// notLeader means that nothing was sent, because this replica has not renewed its lease.
	notLeader
)

// attemptStep is what a push attempt does after a try.
type attemptStep int

const (
	// finishAttempt ends the attempt as a success.
	finishAttempt attemptStep = iota
	// finishPoll ends the attempt as neither a success nor a failure. The attempt has read the branch, so no poll is due.
	finishPoll
	// tryAgain plans and pushes again at once, within the same attempt.
	tryAgain
	// requeueWriters ends the attempt, and leaves the writers' changes to the next one. It does not count as a failure.
	requeueWriters
	// backOff reports a failure to all writers of the group, and pauses the group.
	backOff
)

// tryResult is what a push attempt knows after a try.
type tryResult struct {
	outcome pushOutcome
	err     error
	// tries counts the tries of the attempt so far, including this one.
	tries int
	// cancelled is true if a writer has cancelled the attempt, or if the worker is stopping.
	cancelled bool
}

// nextStep decides how the attempt goes on.
func (r tryResult) nextStep() attemptStep {
	curedByFetching := r.outcome == lostRace || errors.Is(r.err, errCloneDamaged)
	switch {
	case r.outcome == upToDate:
		return finishAttempt
	case r.outcome == awaitingPlans:
		return finishPoll
	case curedByFetching && r.tries < maxTries:
		return tryAgain
	case r.outcome == awaitingBudget, r.outcome == bisecting, r.cancelled:
		return requeueWriters
	default:
		return backOff
	}
}

// failure returns what the writers are told when the attempt backs off.
func (r tryResult) failure() error {
	switch r.outcome {
	case lostRace:
		return errors.New("another writer keeps pushing to the branch first")
	case notLeader:
		return errNotLeader
	default:
		return r.err
	}
}

// needsPush reports whether anything has to be sent to a branch that is at tip, which is zero if the branch is missing.
// A missing branch is created only if the writer has added a commit, or if it requires the branch.
func (p *PendingPush) needsPush(tip ID) bool {
	return p.Head() != p.Base() || p.branchRequired && tip.IsZero() && !p.Base().IsZero()
}

// abortsTry reports whether an error from a writer's Plan concerns the branch, and therefore all writers.
// Any other error is that writer's own, and the commits of the other writers are still pushed.
func (p *PendingPush) abortsTry(planErr error) bool {
	if errors.Is(planErr, errCloneDamaged) {
		return true
	}
	return p.history.failure != nil && errors.Is(planErr, p.history.failure)
}
