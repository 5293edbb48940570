package git

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// gatherTime is how long a try waits for the writers' plans. A plan that takes longer goes into a later push.
const gatherTime = 500 * time.Millisecond

// pushAttempt brings the branch up to date with the changes of one credential group. It consists of up to maxTries
// tries, each of which fetches the tip, has the writers plan on it, and pushes the plans that are ready. An attempt in
// which no writer has anything to commit is a poll for other people's commits.
type pushAttempt struct {
	worker *worker
	group  *credentialGroup
	// groupCtx ends with the group. Plans use it, because they can outlast the attempt.
	groupCtx context.Context
	cancel   context.CancelFunc
	access   RepoAccess
	// tries counts the tries, including the present one.
	tries int
	// budgeted is true once the budget has allowed the attempt to push. Further tries are then not charged.
	budgeted bool
	// allowance is the allowance of the next turn.
	allowance time.Duration
	// plans holds the plans that the present try has taken from the group's queue, and has not settled yet.
	plans []*writerPlan
}

// attemptPush runs one push attempt, and schedules the group's next one.
func (g *credentialGroup) attemptPush(ctx context.Context) {
	attemptCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempt := &pushAttempt{worker: g.worker, group: g, groupCtx: ctx, cancel: cancel}

	result := attempt.run(attemptCtx)
	switch result.nextStep() {
	case finishAttempt:
		attempt.finish()
	case finishPoll:
		attempt.scheduleNextPoll()
	case backOff:
		attempt.fail(ctx, result.failure())
	default:
		// The writers are still woken or have their plans, so the group stays due.
	}

	g.worker.mu.Lock()
	defer g.worker.mu.Unlock()
	// If the group's last writer unregistered during the attempt, the push may have put the group back into the budget.
	if len(g.registered) == 0 {
		g.worker.budget.forget(g)
	}
}

// run gets the credentials, and tries until a result calls for another step than tryAgain.
func (a *pushAttempt) run(ctx context.Context) tryResult {
	// Read the Secrets again before a likely push. A mere poll uses the cached credentials.
	a.worker.mu.Lock()
	fresh := a.group.hasWork()
	a.worker.mu.Unlock()
	var err error
	a.access, err = a.group.remote.Access(ctx, fresh)
	if err != nil {
		return tryResult{outcome: pushFailed, err: err, cancelled: ctx.Err() != nil}
	}

	for a.tries = 1; ; a.tries++ {
		outcome, err := a.try(ctx)
		a.returnPlans(outcome == awaitingBudget)
		result := tryResult{outcome: outcome, err: err, tries: a.tries, cancelled: ctx.Err() != nil}
		if result.nextStep() != tryAgain {
			return result
		}
	}
}

// try has the writers plan on the current tip of the branch, and pushes their commits.
func (a *pushAttempt) try(ctx context.Context) (pushOutcome, error) {
	session, err := a.openSession(ctx)
	if err != nil {
		return pushFailed, err
	}
	defer session.close()

	a.gatherPlans(ctx, session.revision)
	err = a.dropFailedPlans()
	switch {
	case errors.Is(err, errBranchMoved):
		return lostRace, nil
	case err != nil:
		return pushFailed, err
	case slices.ContainsFunc(a.plans, func(plan *writerPlan) bool { return plan.pending.needsPush(session.revision.tip) }):
		return a.push(ctx, session)
	default:
		return a.confirmWithoutPush(), nil
	}
}

// confirmWithoutPush ends a try that has nothing to send. Such a try is a success only if no writer has a plan to come,
// because the host may go on refusing that writer's pushes.
func (a *pushAttempt) confirmWithoutPush() pushOutcome {
	a.confirmPlans(nil)
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	if a.group.plans.isBusy() || a.group.hasWork() {
		return awaitingPlans
	}
	return upToDate
}

// openSession opens a session for a push. If it has to fetch, it first waits for a turn: another group may be fetching
// the same commit, or may be about to learn that the commit is its own.
func (a *pushAttempt) openSession(ctx context.Context) (*pushSession, error) {
	session, err := a.worker.clone.openSession(ctx, a.access)
	if err != nil || session.revision.isAt(session.listedTip) {
		return session, err
	}
	var fetchTurn *turn
	if session.revision.base.commit.IsZero() {
		fetchTurn = a.worker.turns.takeInLine(ctx, a.group.patience)
	} else {
		fetchTurn = a.worker.turns.take(ctx, a.group.patience, 0)
	}
	err = session.catchUp(ctx, fetchTurn.noteProgress)
	fetchTurn.end()
	// A fetch that has failed leaves garbage too.
	a.worker.clone.compact()
	if err != nil {
		session.close()
		return nil, err
	}
	return session, nil
}

// gatherPlans has the woken writers plan on a revision, and takes the plans that are ready in time.
func (a *pushAttempt) gatherPlans(ctx context.Context, r *revision) {
	g := a.group
	base := newPlanBase(a.groupCtx, a.worker.clone, a.access, r, g.bisection.trialKeys())
	// If the branch has moved, even a writer without changes has to check that its files are there.
	branchChanged := r.position != g.shown
	g.shown = r.position

	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	g.plans.admit(base, branchChanged, g.bisection.trialWriters())
	for deadline := time.Now().Add(gatherTime); g.plans.isPlanningOn(base) && ctx.Err() == nil; {
		wait := time.Until(deadline)
		if len(base.trial) > 0 {
			// Only the trial's writers are planning. A bisection would take a missing plan to mean that the trial's
			// changes are no longer offered.
			wait = gatherTime
		}
		if wait <= 0 {
			break
		}
		a.worker.mu.Unlock()
		backoff.Sleep(ctx, wait, g.nudge)
		a.worker.mu.Lock()
	}
	for _, plan := range g.plans.take() {
		if plan.holdsFor(r, base.trial) {
			plan.registration.cancelAttempt = a.cancel
			a.plans = append(a.plans, plan)
		} else {
			g.plans.discard(plan)
		}
	}
}

// dropFailedPlans removes the plans that have ended in an error. A writer is told of an error of its own, and the first
// error that concerns all writers is returned.
func (a *pushAttempt) dropFailedPlans() (err error) {
	plans := a.plans
	a.plans = nil
	for _, plan := range plans {
		switch {
		case plan.err == nil:
			a.plans = append(a.plans, plan)
		case plan.pending.abortsTry(plan.err):
			if errors.Is(plan.err, errCloneDamaged) {
				a.worker.clone.discard(plan.base.store, plan.err)
			}
			err = cmp.Or(err, plan.err)
			a.settle(plan, true)
		default:
			plan.registration.writer.Failed(plan.err)
			a.settle(plan, false)
		}
	}
	return err
}

// confirmPlans tells the writers that their plans are on the branch. sent has the IDs of each plan's commits.
func (a *pushAttempt) confirmPlans(sent map[*writerPlan]CommitIDs) {
	// A try that has only waited for a slow plan says nothing about the changes that the host accepts.
	if len(a.plans) > 0 || len(a.group.bisection.trial) > 0 {
		a.group.bisection.accepted(a.changes())
	}
	for _, plan := range a.plans {
		plan.registration.writer.Pushed(sent[plan])
		a.worker.mu.Lock()
		plan.registration.unanswered = nil
		plan.registration.outdatedPlans = 0
		a.worker.mu.Unlock()
		a.settle(plan, false)
	}
	a.plans = nil
}

// discardPlans has the writers of the try plan again.
func (a *pushAttempt) discardPlans() {
	for _, plan := range a.plans {
		a.settle(plan, true)
	}
	a.plans = nil
}

// settle ends a plan, and wakes its writer if again is true. The caller removes the plan from a.plans.
func (a *pushAttempt) settle(plan *writerPlan, again bool) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	plan.registration.plan = nil
	plan.registration.cancelAttempt = nil
	if again {
		a.group.wakeLocked(plan.registration)
	}
}

// returnPlans puts the plans that the try has not settled back into the queue, for a later push. If refresh is true,
// it also wakes their writers, so that the quick ones plan again just before that push.
func (a *pushAttempt) returnPlans(refresh bool) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	for _, plan := range a.plans {
		plan.registration.cancelAttempt = nil
		a.group.plans.putBack(plan)
		if refresh && plan.registration.planTime <= quickPlan {
			a.group.wakeLocked(plan.registration)
		}
	}
	a.plans = nil
}

// changes returns what the writers have included in the plans of the try.
func (a *pushAttempt) changes() (changes []offeredChange) {
	for _, plan := range a.plans {
		changes = append(changes, plan.pending.changes...)
	}
	return changes
}

// finish ends a successful attempt.
func (a *pushAttempt) finish() {
	a.group.remote.Report(nil)
	a.scheduleNextPoll()

	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.group.failures = 0
}

func (a *pushAttempt) scheduleNextPoll() {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.group.nextPoll = nextPoll()
}

// fail ends a failed attempt, and pauses the group for its backoff or for as long as the host asks, whichever is longer.
func (a *pushAttempt) fail(ctx context.Context, err error) {
	group := a.group
	a.count("failure")
	group.remote.Report(err)

	// The failure also concerns the writers that have nothing to push. A writer that is planning cannot be told now.
	a.worker.mu.Lock()
	group.plans.clear()
	var idle []*Registration
	for registration := range group.registered {
		group.wakeLocked(registration)
		if registration.plan == nil {
			idle = append(idle, registration)
		}
	}
	a.worker.mu.Unlock()
	for _, registration := range idle {
		registration.writer.Failed(err)
	}

	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	group.failures++
	if group.failures == 1 {
		log.FromContext(ctx).Error(err, "Cannot update the branch", "provider", group.remote.Name().String())
	}
	group.notBefore = time.Now().Add(max(backoff.After(group.failures), AsHostError(err).RetryAfter))
	group.failedInDrain = a.worker.draining
}

// count adds to the metric tideway_pushes_total.
func (a *pushAttempt) count(result string) {
	name := a.group.remote.Name()
	a.worker.pushes.WithLabelValues(name.Namespace, name.Name, result).Inc()
}
