package git

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// pushAttempt brings the branch up to date with the changes of one credential group. It consists of up to maxTries
// tries, each of which fetches the tip, has the writers plan on it, and pushes. An attempt in which no writer has
// anything to commit is a poll for other people's commits.
type pushAttempt struct {
	worker *worker
	group  *credentialGroup
	cancel context.CancelFunc
	// writers holds the registrations that take part in the attempt. They are no longer in the group's woken set.
	writers sets.Set[*Registration]
	// budgeted is true once the budget has allowed the attempt to push. Further tries are then not charged.
	budgeted bool
}

// attemptPush runs one push attempt for a group, and schedules the group's next one.
func (w *worker) attemptPush(ctx context.Context, group *credentialGroup) {
	attemptCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempt := &pushAttempt{worker: w, group: group, cancel: cancel, writers: sets.New[*Registration]()}

	result := attempt.run(attemptCtx)
	switch result.nextStep() {
	case finishAttempt:
		attempt.finish()
	case requeueWriters:
		attempt.requeue()
	default:
		attempt.fail(ctx, result.failure())
	}
}

// run gets the credentials, and tries until a result calls for another step than tryAgain.
func (a *pushAttempt) run(ctx context.Context) tryResult {
	// Read the Secrets again before a likely push. A mere poll uses the cached credentials.
	a.worker.mu.Lock()
	fresh := len(a.group.woken) > 0
	a.worker.mu.Unlock()
	access, err := a.group.remote.Access(ctx, fresh)
	if err != nil {
		return tryResult{outcome: pushFailed, err: err, cancelled: ctx.Err() != nil}
	}

	for tries := 1; ; tries++ {
		outcome, err := a.try(ctx, access)
		if errors.Is(err, errCloneDamaged) {
			a.worker.clone.reset()
		}
		result := tryResult{outcome: outcome, err: err, tries: tries, cancelled: ctx.Err() != nil}
		if result.nextStep() != tryAgain {
			return result
		}
	}
}

// try has the writers plan on the current tip of the branch, and pushes their commits.
func (a *pushAttempt) try(ctx context.Context, access RepoAccess) (pushOutcome, error) {
	clone := a.worker.clone
	session, err := clone.openSession(ctx, access)
	if err != nil {
		return pushFailed, err
	}
	defer session.close()

	pending := newPendingPush(clone.store, clone.base)
	pending.signer = access.Signer
	pending.trial = a.group.bisection.trialKeys()
	pending.history.deepen = func(depth int) error { return clone.deepen(ctx, access, depth) }
	planned, err := a.plan(pending)
	if errors.Is(err, errBranchMoved) {
		return lostRace, nil
	}
	if err != nil {
		return pushFailed, err
	}

	if pending.needsPush(clone.tip) {
		outcome, err := a.push(ctx, session, pending)
		if hostErr := AsHostError(err); hostErr.Rejected {
			return a.bisect(ctx, access, pending, hostErr)
		}
		if outcome != upToDate {
			return outcome, err
		}
	}
	a.group.bisection.accepted(pending.changes)
	a.group.syncedCommit = pending.Head()
	a.group.unanswered = nil
	for _, registration := range planned {
		registration.writer.Pushed()
	}
	return upToDate, nil
}

// plan has the writers add their commits to a push, and returns the writers whose Plan has succeeded.
func (a *pushAttempt) plan(pending *PendingPush) (planned []*Registration, err error) {
	pending.landed, err = a.group.unanswered.landed(pending, a.group.syncedCommit)
	if err != nil {
		return nil, err
	}
	// If the branch has moved or is missing, even a writer without changes has to check that its files are there.
	branchChanged := pending.Base() != a.group.syncedCommit || a.worker.clone.tip.IsZero()
	a.collectWriters(branchChanged)
	for registration := range a.writers {
		err := pending.plan(registration)
		switch {
		case err == nil:
			planned = append(planned, registration)
		case pending.abortsTry(err):
			return nil, err
		default:
			registration.writer.Failed(err)
		}
	}
	return planned, nil
}

// push sends the planned commits, if this replica is the leader and the budget allows a push.
func (a *pushAttempt) push(ctx context.Context, session *pushSession, pending *PendingPush) (pushOutcome, error) {
	if !a.worker.isLeader() {
		return notLeader, nil
	}
	if !a.budgeted {
		a.budgeted = a.reservePush()
	}
	if !a.budgeted {
		return awaitingBudget, nil
	}

	outcome, err := session.push(ctx, pending)
	if session.unanswered {
		a.group.unanswered = a.group.unanswered.with(pending)
	}
	switch outcome {
	case upToDate:
		a.count("success")
		a.worker.clone.advance(pending)
		a.worker.budget.recordPush(a.group, a.group.remote.PushesPerMinute())
		log.FromContext(ctx).V(1).Info("Pushed", "commit", pending.Head().String())
	case lostRace:
		a.count("conflict")
	}
	return outcome, err
}

// bisect passes a refused push to the group's bisection. If that finds the refused change, the change's writer is told.
// If the branch seems to refuse every push, the try fails.
func (a *pushAttempt) bisect(ctx context.Context, access RepoAccess, pending *PendingPush, refusal HostError) (pushOutcome, error) {
	refusesEmptyPush := func() bool { return a.worker.clone.refusesEmptyPush(ctx, access) }
	result := a.group.bisection.refused(pending.changes, refusal.output, refusesEmptyPush)
	if result.protected {
		refusal.Protected = true
		refusal.Message += "; it takes no push to this branch: let these credentials push there, or mirror to another branch"
		return pushFailed, &refusal
	}
	a.count("failure")
	if change := result.culprit; change != nil {
		log.FromContext(ctx).Info("The host refuses a file, which is set aside", "path", change.key.Path)
		change.registration.writer.Refused(change.key, refusal.Message, result.named)
	}
	return bisecting, nil
}

// collectWriters moves the group's woken writers into the attempt, and adds the idle ones too if includeIdle is true.
// It drops the writers that have unregistered since an earlier try.
func (a *pushAttempt) collectWriters(includeIdle bool) {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	maps.Copy(a.writers, a.group.woken)
	clear(a.group.woken)
	if includeIdle {
		maps.Copy(a.writers, a.group.registered)
	}
	for registration := range a.writers {
		if a.group.registered.Has(registration) {
			registration.cancelAttempt = a.cancel
		} else {
			a.writers.Delete(registration)
		}
	}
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

// finish ends a successful attempt.
func (a *pushAttempt) finish() {
	a.group.remote.Report(nil)

	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.releaseWritersLocked()
	a.group.failures = 0
	a.group.nextPoll = nextPoll()
}

// requeue ends an attempt whose writers have to plan again although nothing has failed.
func (a *pushAttempt) requeue() {
	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.releaseWritersLocked()
	a.wakeWritersLocked()
}

// fail ends a failed attempt, and pauses the group for its backoff or for as long as the host asks, whichever is longer.
func (a *pushAttempt) fail(ctx context.Context, err error) {
	group := a.group
	a.count("failure")
	group.remote.Report(err)
	// The failure also concerns the writers that have nothing to push.
	a.collectWriters(true)
	for registration := range a.writers {
		registration.writer.Failed(err)
	}

	a.worker.mu.Lock()
	defer a.worker.mu.Unlock()
	a.releaseWritersLocked()
	a.wakeWritersLocked()
	group.failures++
	if group.failures == 1 {
		log.FromContext(ctx).Error(err, "Cannot update the branch", "provider", group.remote.Name().String())
	}
	group.notBefore = time.Now().Add(max(backoff.After(group.failures), AsHostError(err).RetryAfter))
	group.failedInDrain = a.worker.draining
}

// releaseWritersLocked detaches the writers from the attempt. The caller holds the worker's mutex.
func (a *pushAttempt) releaseWritersLocked() {
	for registration := range a.writers {
		registration.cancelAttempt = nil
	}
	// If the group's last writer unregistered during the attempt, the push may have put the group back into the budget.
	if len(a.group.registered) == 0 {
		a.worker.budget.forget(a.group)
	}
}

// wakeWritersLocked queues the attempt's writers for the group's next attempt. The caller holds the worker's mutex.
func (a *pushAttempt) wakeWritersLocked() {
	for registration := range a.writers {
		if a.group.registered.Has(registration) {
			a.group.woken.Insert(registration)
		}
	}
}

// count adds to the metric tideway_pushes_total.
func (a *pushAttempt) count(result string) {
	name := a.group.remote.Name()
	a.worker.pushes.WithLabelValues(name.Namespace, name.Name, result).Inc()
}
