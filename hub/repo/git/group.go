package git

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
)

// pollInterval is how often an idle branch is checked for other people's commits.
const pollInterval = 30 * time.Second

// leaseCheckInterval is how often a group that has something to do checks whether its replica may push again.
const leaseCheckInterval = 500 * time.Millisecond

// credentialGroup is the writers of a branch that push with the credentials of one GitProvider. Each group has a goroutine
// that makes one push attempt at a time, so a group whose provider fails or hangs does not pause the others.
type credentialGroup struct {
	worker *worker
	remote Remote
	nudge  backoff.Nudge
	stop   context.CancelFunc
	// done is closed when the group's goroutine has ended.
	done chan struct{}

	// The worker's mutex guards the following fields.

	registered sets.Set[*Registration]
	// woken holds the registrations that want a new plan. It has none whose Plan is running.
	woken sets.Set[*Registration]
	plans planQueue
	// notBefore is the earliest time for the next attempt: the end of a backoff, or the time of a reserved push.
	notBefore time.Time
	// nextPoll is when the group checks the branch if no writer wakes it earlier.
	nextPoll time.Time
	// failures counts the push attempts that have failed in a row.
	failures int
	// hasReservation is true if the group has reserved a push in the budget, and has not made that push yet.
	hasReservation bool
	// failedInDrain is true once an attempt has failed during a drain. The drain then gives up on the group.
	failedInDrain bool

	// Only the group's goroutine uses the following fields.

	// shown is the revision that all writers have been asked to plan on, moved on by the group's own pushes since.
	shown     position
	bisection bisection
	// patience is how long the group waits for a turn of another group that makes no progress.
	patience time.Duration
}

func (w *worker) startGroup(remote Remote) *credentialGroup {
	ctx, stop := context.WithCancel(w.ctx)
	g := &credentialGroup{
		worker: w, remote: remote, nudge: backoff.NewNudge(), stop: stop, done: make(chan struct{}),
		registered: sets.New[*Registration](), woken: sets.New[*Registration](), nextPoll: nextPoll(), patience: minPatience,
	}
	g.plans.group = g
	go func() {
		defer close(g.done)
		g.run(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		g.plans.clear()
	}()
	return g
}

// hasWork reports whether a writer wants a plan, or has a plan that waits to be pushed.
func (g *credentialGroup) hasWork() bool { return len(g.woken) > 0 || len(g.plans.finished) > 0 }

// dueAt returns when the group needs its next push attempt.
func (g *credentialGroup) dueAt() time.Time {
	if g.hasWork() {
		return g.notBefore
	}
	return g.nextPoll
}

// isDue reports whether the group needs a push attempt now. A drain does not poll, and does not wait for notBefore.
func (g *credentialGroup) isDue(now time.Time, draining bool) bool {
	if draining {
		return g.hasWork() && !g.failedInDrain
	}
	return !g.dueAt().After(now)
}

// run makes push attempts as they become due, until ctx ends or a drain is complete.
func (g *credentialGroup) run(ctx context.Context) {
	for ctx.Err() == nil {
		g.worker.mu.Lock()
		draining := g.worker.draining
		due, pause := g.isDue(time.Now(), draining), time.Until(g.dueAt())
		awaitsPlans := g.plans.isBusy() && !g.failedInDrain
		g.worker.mu.Unlock()
		switch {
		case due && g.worker.isLeader():
			g.attemptPush(ctx)
		case draining && !due && awaitsPlans:
			backoff.Sleep(ctx, pollInterval, g.nudge)
		case draining:
			return
		case due:
			// Waiting for the lease is no failure of the host, so the writers keep their changes and are told nothing.
			backoff.Sleep(ctx, leaseCheckInterval, nil)
		default:
			backoff.Sleep(ctx, pause, g.nudge)
		}
	}
}

// wakeLocked asks for a new plan of a writer, after the one that may be running. The caller holds the worker's mutex.
func (g *credentialGroup) wakeLocked(r *Registration) {
	switch {
	case !g.registered.Has(r):
	case r.plan != nil && r.plan.isRunning:
		r.plan.wokenAgain = true
	default:
		g.woken.Insert(r)
	}
}

// nextPoll returns the time of a group's next poll, with jitter so that the branches of a fleet do not poll together.
func nextPoll() time.Time { return time.Now().Add(wait.Jitter(pollInterval, 0.1)) }
