package git

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// push sends the commits of the try's plans, if the budget allows a push and this replica is the leader.
func (a *pushAttempt) push(ctx context.Context, session *pushSession) (pushOutcome, error) {
	if !a.budgeted {
		a.budgeted = a.reservePush()
	}
	if !a.budgeted {
		return awaitingBudget, nil
	}
	var size pushSize
	for _, plan := range a.plans {
		size = size.plus(&plan.pending.objects)
	}
	turn := a.worker.turns.take(ctx, patienceFor(a.group.patience, size), a.allowance)
	defer turn.end()
	started := time.Now()

	// Other groups may have pushed while the writers planned, or while this group waited for its turn.
	plannedOn := session.revision.position
	if err := session.refresh(ctx, turn.noteProgress); err != nil {
		return pushFailed, err
	}
	if session.revision.lineage != plannedOn.lineage {
		return lostRace, nil
	}
	outgoing, sent, err := a.assemble(session.revision)
	switch {
	case err != nil:
		return pushFailed, err
	case ctx.Err() != nil:
		return pushFailed, ctx.Err()
	case outgoing.head.commit == session.revision.tip:
		// Another group has created the branch, or no plan with a commit fits.
		return a.confirmWithoutPush(), nil
	case !a.worker.isLeader():
		return notLeader, nil
	}

	outcome, err := session.push(ctx, outgoing)
	took := time.Since(started)
	if !session.unanswered {
		a.group.patience = nextPatience(a.group.patience, took)
	}
	switch {
	case outcome == upToDate:
		a.recordPush(ctx, outgoing)
		turn.end()
		a.confirmPlans(sent)
		a.worker.clone.compact()
	case session.unanswered:
		a.recordUnanswered(outgoing, sent)
	case outcome == lostRace:
		a.allowance = allowanceAfter(took, a.tries, size)
	}
	if outcome == lostRace {
		a.count("conflict")
	}
	if hostErr := AsHostError(err); hostErr.Rejected {
		return a.bisect(ctx, session, hostErr)
	}
	return outcome, err
}

// assemble puts the plans on top of a revision, and returns the IDs of each plan's commits. The writer of a plan that
// does not fit there has to plan again.
func (a *pushAttempt) assemble(onto *revision) (_ *outgoingPush, sent map[*writerPlan]CommitIDs, err error) {
	outgoing := newOutgoingPush(onto, a.access.Signer)
	sent = map[*writerPlan]CommitIDs{}
	plans := a.plans
	a.plans = nil
	for _, plan := range plans {
		if !outgoing.fits(plan.pending) {
			a.worker.mu.Lock()
			plan.countAsOutdated()
			a.worker.mu.Unlock()
			a.settle(plan, true)
			continue
		}
		a.plans = append(a.plans, plan)
		if err == nil {
			sent[plan], err = outgoing.add(plan.pending)
		}
	}
	return outgoing, sent, err
}

// recordPush notes a push that the host has accepted.
func (a *pushAttempt) recordPush(ctx context.Context, pushed *outgoingPush) {
	a.count("success")
	position := a.worker.clone.advance(pushed)
	if a.group.shown == pushed.onto.position {
		a.group.shown = position
	}
	a.worker.budget.recordPush(a.group, a.group.remote.PushesPerMinute())
	log.FromContext(ctx).V(1).Info("Pushed", "commit", pushed.head.commit.String())
}

// recordUnanswered notes a push that may have landed, or may land later. Its plans must not be sent again: the writers
// first have to find out what is on the branch.
func (a *pushAttempt) recordUnanswered(outgoing *outgoingPush, sent map[*writerPlan]CommitIDs) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	for plan, own := range sent {
		plan.isVoid = true
		r := plan.registration
		if len(own) > 0 {
			r.unanswered = r.unanswered.with(unansweredPush{onto: outgoing.onto.base.commit, commits: outgoing.commits, own: own})
		}
	}
}

// bisect passes a refused push to the group's bisection. If that finds the refused change, the change's writer is told.
// If the branch seems to refuse every push, the try fails.
func (a *pushAttempt) bisect(ctx context.Context, session *pushSession, refusal HostError) (pushOutcome, error) {
	defer a.discardPlans()
	result := a.group.bisection.refused(a.changes(), refusal.output, func() bool { return session.refusesEmptyPush(ctx) })
	if result.protected {
		refusal.Protected = true
		refusal.Message += "; it takes no push to this branch: set spec.pullRequests on the GitTarget to propose the changes, " +
			"let these credentials push there, or mirror to another branch"
		return pushFailed, &refusal
	}
	a.count("failure")
	if change := result.culprit; change != nil {
		log.FromContext(ctx).Info("The host refuses a file, which is set aside", "path", change.key.Path)
		change.registration.writer.Refused(change.key, refusal.Message, result.named)
	}
	return bisecting, nil
}

// reservePush reports whether the budget allows a push now. If it does not, the group keeps a reservation for a later
// time, and its next attempt pushes all the changes that have gathered by then.
func (a *pushAttempt) reservePush() bool {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	group := a.group
	if group.hasReservation || a.worker.draining {
		group.hasReservation = false
		return true
	}
	group.notBefore = a.worker.budget.reserve(group, group.remote.PushesPerMinute())
	if time.Until(group.notBefore) <= 0 {
		return true
	}
	group.hasReservation = true
	// notBefore no longer marks the end of a backoff, so Registration.Retry must not clear it.
	group.failures = 0
	return false
}
