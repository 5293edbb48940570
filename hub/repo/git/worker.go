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

// worker decides whose turn it is on one branch. Its goroutine alone touches the clone.
type worker struct {
	budget *pushBudget
	pushes *prometheus.CounterVec
	leads  func() bool
	nudge  backoff.Nudge
	stop   context.CancelFunc
	done   chan struct{}
	clone  *clone

	mu sync.Mutex
	// lanes are in the order of their next turns.
	lanes    []*credentialGroup
	draining bool
}

// credentialGroup is the writers that push with one provider's credentials. A lane that fails delays no other.
type credentialGroup struct {
	remote Remote

	// These belong to the worker's mutex.
	seats, woken sets.Set[*Seat]
	// notBefore is when a backoff ends or a reserved token is due.
	notBefore time.Time
	nextPoll  time.Time
	failures  int
	hasToken  bool
	// drained is true once the lane has failed during a drain.
	drained bool

	// The rest belongs to the goroutine.
	// seen is the last commit that all the lane's writers are known to agree with.
	seen ID
	// unanswered are the pushes since then that have had no answer, and so may have landed, or may yet.
	unanswered unansweredPushes
	search     bisection
}

// Seat is a writer's place at a branch.
type Seat struct {
	worker *worker
	lane   *credentialGroup
	writer Writer
	leave  func()
	// recall ends the turn that holds this writer's plan. It belongs to the worker's mutex.
	recall context.CancelCauseFunc
}

// Wake asks for a call to Plan. It never blocks.
func (s *Seat) Wake() {
	s.worker.mu.Lock()
	defer s.worker.mu.Unlock()
	if s.lane.seats.Has(s) {
		s.lane.woken.Insert(s)
		s.worker.nudge.Send()
	}
}

// Retry is Wake, without waiting for the end of a backoff.
func (s *Seat) Retry() {
	s.worker.mu.Lock()
	if s.lane.failures > 0 {
		s.lane.notBefore = time.Time{}
	}
	s.worker.mu.Unlock()
	s.Wake()
}

// Recall stops a push that holds the writer's plan, unless the host has it already.
func (s *Seat) Recall() {
	s.worker.mu.Lock()
	defer s.worker.mu.Unlock()
	if s.recall != nil {
		s.recall(errRecalled)
	}
}

// Leave gives up the seat, and recalls the writer's plan.
func (s *Seat) Leave() {
	s.leave()
	s.Recall()
}

func (p *Pool) startWorker(ctx context.Context, branch string, b *pushBudget) *worker {
	w := &worker{budget: b, pushes: p.pushes, leads: p.leads, nudge: backoff.NewNudge(), done: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	go func() {
		defer close(w.done)
		w.clone = newClone(p.dataDir, branch)
		defer func() { w.clone.store.close() }()
		w.run(ctx)
	}()
	return w
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		switch l, pause, draining := w.next(); {
		case l != nil:
			w.serve(ctx, l)
		case draining:
			return
		default:
			backoff.Sleep(ctx, pause, w.nudge)
		}
	}
}

// next returns the lane whose turn it is, or how long it will be until there is one.
func (w *worker) next() (_ *credentialGroup, pause time.Duration, draining bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pause = pollInterval
	for i, l := range w.lanes {
		due := l.nextPoll
		if len(l.woken) > 0 {
			due = l.notBefore
		}
		if w.draining && len(l.woken) > 0 && !l.drained || !w.draining && time.Until(due) <= 0 {
			w.lanes = append(slices.Delete(w.lanes, i, i+1), l)
			return l, 0, w.draining
		}
		pause = min(pause, time.Until(due))
	}
	return nil, pause, w.draining
}

func (w *worker) seat(remote Remote, writer Writer) *Seat {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.lanes, func(l *credentialGroup) bool { return l.remote == remote })
	if i < 0 {
		i = len(w.lanes)
		w.lanes = append(w.lanes, &credentialGroup{remote: remote, seats: sets.New[*Seat](), woken: sets.New[*Seat](), nextPoll: nextPoll()})
	}
	seat := &Seat{worker: w, lane: w.lanes[i], writer: writer}
	seat.lane.seats.Insert(seat)
	return seat
}

// unseat reports whether the worker has no writers left.
func (w *worker) unseat(seat *Seat) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := seat.lane
	l.woken.Delete(seat)
	if l.seats.Delete(seat).Len() == 0 {
		w.lanes = slices.DeleteFunc(w.lanes, func(other *credentialGroup) bool { return other == l })
		w.budget.forget(l)
	}
	return len(w.lanes) == 0
}

func (w *worker) drain() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draining = true
	w.nudge.Send()
	return w.done
}

func nextPoll() time.Time { return time.Now().Add(wait.Jitter(pollInterval, 0.1)) }
