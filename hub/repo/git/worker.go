package git

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
)

// pollInterval is how often an idle branch is checked for other people's commits.
const pollInterval = 30 * time.Second

// leaseCheckInterval is how often a worker that has something to do checks whether its replica may push again.
const leaseCheckInterval = 500 * time.Millisecond

// worker runs the push attempts of one branch, one at a time, and takes the credential groups round-robin.
type worker struct {
	budget   *pushBudget
	pushes   *prometheus.CounterVec
	isLeader func() bool
	nudge    backoff.Nudge
	stop     context.CancelFunc
	// done is closed when the worker's goroutine has ended.
	done chan struct{}
	// clone is used by the worker's goroutine only.
	clone *clone

	mu sync.Mutex
	// groups is a queue: a group moves to the back when its push attempt starts.
	groups   []*credentialGroup
	draining bool
}

// credentialGroup is the writers of a branch that push with the credentials of one GitProvider.
// Each group backs off by itself, so a group whose credentials fail does not pause the others.
type credentialGroup struct {
	remote Remote

	// The worker's mutex guards the following fields.

	registered sets.Set[*Registration]
	// woken holds the registrations that wait for a call to Plan.
	woken sets.Set[*Registration]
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

	// Only the worker's goroutine uses the following fields.

	// syncedCommit is the tip of the branch at the end of the group's last successful attempt.
	// Any other tip is new to the group's writers.
	syncedCommit ID
	// unanswered holds the pushes since syncedCommit that the host has not answered.
	unanswered unansweredPushes
	bisection  bisection
}

// dueAt returns when the group needs its next push attempt.
func (g *credentialGroup) dueAt() time.Time {
	if len(g.woken) > 0 {
		return g.notBefore
	}
	return g.nextPoll
}

// isDue reports whether the group needs a push attempt now. A drain does not poll, and does not wait for notBefore.
func (g *credentialGroup) isDue(now time.Time, draining bool) bool {
	if draining {
		return len(g.woken) > 0 && !g.failedInDrain
	}
	return !g.dueAt().After(now)
}

func (p *WorkerPool) startWorker(ctx context.Context, branch string, budget *pushBudget) *worker {
	ctx, stop := context.WithCancel(ctx)
	w := &worker{budget: budget, pushes: p.pushes, isLeader: p.isLeader, nudge: backoff.NewNudge(), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.clone = newClone(p.dataDir, branch)
		// The clone replaces its store from time to time, so look the store up only at the end.
		defer func() { w.clone.store.close() }()
		w.run(ctx)
	}()
	return w
}

// run makes push attempts as the groups become due, until ctx ends or a drain is complete.
func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		group, pause, draining := w.nextGroup()
		switch {
		case group != nil && w.isLeader():
			w.attemptPush(ctx, group)
		case draining:
			return
		case group != nil:
			// Waiting for the lease is no failure of the host, so the writers keep their changes and are told nothing.
			backoff.Sleep(ctx, leaseCheckInterval, nil)
		default:
			backoff.Sleep(ctx, pause, w.nudge)
		}
	}
}

// nextGroup returns the first group that is due, and moves that group to the back of the queue.
// If no group is due, it returns nil and how long the worker may sleep.
func (w *worker) nextGroup() (_ *credentialGroup, pause time.Duration, draining bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	pause = pollInterval
	for i, group := range w.groups {
		if group.isDue(now, w.draining) {
			w.groups = append(slices.Delete(w.groups, i, i+1), group)
			return group, 0, w.draining
		}
		pause = min(pause, group.dueAt().Sub(now))
	}
	return nil, pause, w.draining
}

// register adds a writer to the credential group of its remote, and creates that group if there is none.
func (w *worker) register(remote Remote, writer Writer) *Registration {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.groups, func(group *credentialGroup) bool { return group.remote == remote })
	if i < 0 {
		i = len(w.groups)
		w.groups = append(w.groups, &credentialGroup{
			remote: remote, registered: sets.New[*Registration](), woken: sets.New[*Registration](), nextPoll: nextPoll(),
		})
	}
	registration := &Registration{worker: w, group: w.groups[i], writer: writer}
	registration.group.registered.Insert(registration)
	return registration
}

// unregister removes a writer, and reports whether it was the worker's last one.
func (w *worker) unregister(registration *Registration) (wasLast bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	group := registration.group
	group.woken.Delete(registration)
	group.registered.Delete(registration)
	if len(group.registered) == 0 {
		w.groups = slices.DeleteFunc(w.groups, func(other *credentialGroup) bool { return other == group })
		w.budget.forget(group)
	}
	return len(w.groups) == 0
}

// drain tells the worker to push what its woken writers have and then to stop. The channel is closed once it has stopped.
func (w *worker) drain() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draining = true
	w.nudge.Send()
	return w.done
}

// nextPoll returns the time of a group's next poll, with jitter so that the branches of a fleet do not poll together.
func nextPoll() time.Time { return time.Now().Add(wait.Jitter(pollInterval, 0.1)) }
