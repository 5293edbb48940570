package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// busyInterval is the pause between two reviews while work starts or waits, and idleInterval the pause at other times.
	busyInterval = 25 * time.Millisecond
	idleInterval = time.Second
	// While there is no room, the pause between two forced garbage collections doubles from the minimum to the maximum.
	minCollectPause = 250 * time.Millisecond
	maxCollectPause = 30 * time.Second
	// collectPauseFactor keeps that pause so many times longer than a collection takes.
	collectPauseFactor = 5
)

// Verdict is a Gate's answer to a Request.
type Verdict int

const (
	// Waiting means that the Gate has yet to learn whether there is room.
	Waiting Verdict = iota
	// Admitted means that the work may run until it is released.
	Admitted
	// Declined means that there is no room. The work is admitted once there is.
	Declined
)

// Progress says how far admitted work has come.
type Progress int

const (
	// Queued means that the work waits for other work. It does not count as slow for that.
	Queued Progress = iota
	// Loading means that the work's memory is arriving.
	Loading
	// Loaded means that the work has the memory that it needs.
	Loaded
)

// Request asks to start some work for a cluster.
type Request struct {
	// Name identifies the work within its Gate.
	Name    string
	Cluster string
	// Created orders the requests that wait. The oldest goes first, so that a restart favours the work that ran before.
	Created time.Time
}

// Gate admits work while there is memory for it. Work takes its memory only some time after it has started, so the Gate sets
// memory aside until the work has loaded. No method waits for a garbage collection.
type Gate struct {
	policy  Policy
	heap    Heap
	changed func(cluster string)
	wake    backoff.Nudge

	mu   sync.Mutex
	work map[string]*work
	// queue has the work that is not admitted, with the oldest first. starting has the admitted work that has not loaded.
	queue, starting []*work
	// declined counts the declined work of each cluster.
	declined map[string]int
	// collectPause is the time from collectedAt until the next forced collection. collectTook is how long the last one took.
	collectedAt               time.Time
	collectPause, collectTook time.Duration
}

type work struct {
	Request
	verdict Verdict
	// loadingSince is when the work was admitted, or was last seen to be Queued.
	loadingSince time.Time
	// progress is nil until Started is called.
	progress func() Progress
}

// NewGate returns a Gate that calls changed with the cluster of each request whose verdict has changed. changed must
// neither block nor call the Gate.
func NewGate(policy Policy, heap Heap, changed func(cluster string)) *Gate {
	return &Gate{
		policy: policy, heap: heap, changed: changed, wake: backoff.NewNudge(),
		work: map[string]*work{}, declined: map[string]int{},
	}
}

// Admit returns the present verdict on a request, and remembers the request until Release.
func (g *Gate) Admit(request Request) Verdict {
	if g.policy.Threshold == 0 {
		return Admitted
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, ok := g.work[request.Name]; ok {
		if known.Cluster == request.Cluster {
			return known.verdict
		}
		g.remove(known)
	}
	w := &work{Request: request}
	g.work[w.Name] = w
	position, _ := slices.BinarySearchFunc(g.queue, w, func(queued, w *work) int {
		if queued.Created.After(w.Created) {
			return 1
		}
		return -1
	})
	g.queue = slices.Insert(g.queue, position, w)
	g.collectPause = 0
	g.admitQueued()
	g.wake.Send()
	return w.verdict
}

// Started tells the Gate that admitted work has begun. The Gate calls progress until that returns Loaded.
func (g *Gate) Started(name string, progress func() Progress) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w, ok := g.work[name]; ok && w.verdict == Admitted && w.progress == nil {
		w.progress = progress
	}
}

// Release forgets work that has ended, or is no longer wanted.
func (g *Gate) Release(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w, ok := g.work[name]; ok {
		g.remove(w)
	}
}

// Has reports whether the Gate knows a request with this name.
func (g *Gate) Has(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.work[name] != nil
}

// Declines reports whether any work for a cluster is declined.
func (g *Gate) Declines(cluster string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.declined[cluster] > 0
}

// Start implements manager.Runnable. It reviews the requests until ctx ends.
func (g *Gate) Start(ctx context.Context) error {
	for backoff.Sleep(ctx, busyInterval, nil) {
		g.noteLoaded()
		if g.review() {
			g.collectAndReview()
		}
		if !g.isBusy() {
			backoff.Sleep(ctx, idleInterval, g.wake)
		}
	}
	return nil
}

// noteLoaded stops setting memory aside for the work that has loaded. It asks the work without holding the mutex.
func (g *Gate) noteLoaded() {
	g.mu.Lock()
	checks := map[*work]func() Progress{}
	for _, w := range g.starting {
		if w.progress != nil {
			checks[w] = w.progress
		}
	}
	g.mu.Unlock()

	reported := map[*work]Progress{}
	for w, progress := range checks {
		reported[w] = progress()
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for w, progress := range reported {
		if progress == Queued {
			w.loadingSince = time.Now()
		}
	}
	before := len(g.starting)
	g.starting = slices.DeleteFunc(g.starting, func(w *work) bool { return reported[w] == Loaded })
	if len(g.starting) < before {
		g.collectPause = 0
	}
}

// review admits the work that fits even beside the garbage. It reports whether to collect the garbage for the other work.
func (g *Gate) review() (collect bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	pause := max(g.collectPause, minCollectPause, collectPauseFactor*g.collectTook)
	return g.admitQueued() == Declined && time.Since(g.collectedAt) >= pause
}

// collectAndReview collects the garbage, admits the work that fits then, and declines the rest if no room is left.
func (g *Gate) collectAndReview() {
	began := time.Now()
	g.heap.Collect()

	g.mu.Lock()
	defer g.mu.Unlock()
	g.collectedAt = time.Now()
	g.collectTook = g.collectedAt.Sub(began)
	g.collectPause = min(2*max(g.collectPause, minCollectPause), maxCollectPause)
	if g.admitQueued() == Declined {
		for _, w := range g.queue {
			g.setVerdict(w, Declined)
		}
	}
}

// isBusy reports whether some work is about to load, or about to get its first verdict.
func (g *Gate) isBusy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.loadAt(0)
	return l.starting > l.stuck || slices.ContainsFunc(g.queue, func(w *work) bool { return w.verdict == Waiting })
}

// admitQueued admits work from the front of the queue. It returns the policy's verdict on the first work that is left, or
// Admitted if none is left. The caller holds g.mu.
func (g *Gate) admitQueued() Verdict {
	if len(g.queue) == 0 {
		return Admitted
	}
	l := g.loadAt(g.heap.Used())
	for len(g.queue) > 0 {
		if verdict := g.policy.decide(l); verdict != Admitted {
			return verdict
		}
		w := g.queue[0]
		g.queue = g.queue[1:]
		w.loadingSince = time.Now()
		g.starting = append(g.starting, w)
		g.setVerdict(w, Admitted)
		l.starting++
	}
	return Admitted
}

// loadAt counts the admitted work. The slow work of one cluster counts once: it waits for the same lists, and one cluster with many
// targets would otherwise keep all the memory set aside. The caller holds g.mu.
func (g *Gate) loadAt(used int64) load {
	l := load{used: used, loaded: len(g.work) - len(g.queue) - len(g.starting)}
	slowClusters := map[string]time.Duration{}
	for _, w := range g.starting {
		if age := time.Since(w.loadingSince); age > slowAfter {
			slowClusters[w.Cluster] = max(slowClusters[w.Cluster], age)
		} else {
			l.starting++
		}
	}
	for _, age := range slowClusters {
		l.starting++
		l.slow++
		if age > stuckAfter {
			l.stuck++
		}
	}
	return l
}

// remove forgets work. The caller holds g.mu.
func (g *Gate) remove(w *work) {
	isRemoved := func(other *work) bool { return other == w }
	delete(g.work, w.Name)
	if w.verdict == Admitted {
		g.starting = slices.DeleteFunc(g.starting, isRemoved)
		g.collectPause = 0
		return
	}
	g.queue = slices.DeleteFunc(g.queue, isRemoved)
	g.setVerdict(w, Waiting)
}

// setVerdict records and announces a new verdict. The caller holds g.mu.
func (g *Gate) setVerdict(w *work, verdict Verdict) {
	switch {
	case w.verdict == verdict:
		return
	case verdict == Declined:
		g.declined[w.Cluster]++
	case w.verdict == Declined:
		g.declined[w.Cluster]--
		if g.declined[w.Cluster] == 0 {
			delete(g.declined, w.Cluster)
		}
	}
	w.verdict = verdict
	g.changed(w.Cluster)
}
