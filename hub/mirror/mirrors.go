package mirror

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/repo/git"
)

// DrainTimeout is how long a hub that is stopping may take to push its queued changes.
const DrainTimeout = 20 * time.Second

// Mirrors runs the mirrors of all GitTargets of one shard.
type Mirrors struct {
	pool    *git.WorkerPool
	notify  func(types.NamespacedName)
	metrics *metrics
	// epoch holds the current Epoch.
	epoch atomic.Uint64

	mu      sync.Mutex
	targets map[types.NamespacedName]*target
}

// New returns Mirrors that push through pool.
// They call notify, which must not block, when a target's Status or the outcome of one of its requests has changed.
func New(pool *git.WorkerPool, notify func(target types.NamespacedName)) *Mirrors {
	return &Mirrors{pool: pool, notify: notify, metrics: newMetrics(), targets: map[types.NamespacedName]*target{}}
}

// Apply starts a target's mirror, or reconfigures the running mirror. Once Apply returns, no object outside config.View
// is planned any more. Calls to Apply and Remove for the same target must not overlap.
func (m *Mirrors) Apply(config Config) {
	t, running := m.get(config.Name)
	if running && !t.matches(config) {
		m.Remove(config.Name)
		running = false
	}
	if !running {
		t = newTarget(config, m.pool, m.metrics, m.Epoch, func() { m.notify(config.Name) })
		m.mu.Lock()
		m.targets[config.Name] = t
		m.mu.Unlock()
	}
	t.apply(config)
	if !running && config.Epoch != m.Epoch() {
		// ExpireConfigs may have run before this mirror existed.
		m.notify(config.Name)
	}
}

// Remove stops a target's mirror and drops its queued changes. The files in Git stay.
func (m *Mirrors) Remove(name types.NamespacedName) {
	t, running := m.get(name)
	if !running {
		return
	}
	m.mu.Lock()
	delete(m.targets, name)
	m.mu.Unlock()
	t.stop()
	m.metrics.forget(name)
	m.notify(name)
}

// Status returns the state of a target's mirror, and false if the mirror is not running.
func (m *Mirrors) Status(name types.NamespacedName) (Status, bool) {
	t, running := m.get(name)
	if !running {
		return Status{}, false
	}
	s := t.lock()
	defer t.unlock()
	return s.status(), true
}

// SetRequests gives a target's mirror all of the target's unfinished CommitRequests, oldest first, and returns the
// outcome of each so far. The mirror forgets any request that is not among them.
func (m *Mirrors) SetRequests(name types.NamespacedName, specs []RequestSpec) (outcomes map[types.UID]RequestOutcome, running bool) {
	t, running := m.get(name)
	if !running {
		return nil, false
	}
	s := t.lock()
	defer t.unlock()
	return s.setRequests(specs, time.Now()), true
}

// WithdrawRequest forgets a CommitRequest. A window that the request has already closed keeps the request's message.
func (m *Mirrors) WithdrawRequest(request types.NamespacedName) {
	// A deleted request no longer says which target it was for, so every target in its namespace is told.
	for name, t := range m.all() {
		if name.Namespace != request.Namespace {
			continue
		}
		s := t.lock()
		s.requests.remove(request.Name)
		s.closeDueWindows(time.Now())
		t.unlock()
	}
}

// Flush closes the commit windows of every mirror of a cluster, and reports whether those mirrors have no change left
// to push. Paused mirrors are left out, because they would never become empty.
func (m *Mirrors) Flush(cluster string) (empty bool) {
	empty = true
	for _, t := range m.all() {
		s := t.lock()
		if s.config.ClusterName == cluster && !s.config.Paused {
			s.closeAllWindows()
			empty = empty && s.pendingChanges() == 0
		}
		t.unlock()
	}
	return empty
}

// Start implements manager.Runnable. It waits for ctx to end, and then pushes what is queued, for up to DrainTimeout.
func (m *Mirrors) Start(ctx context.Context) error {
	<-ctx.Done()
	for _, t := range m.all() {
		t.flush()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), DrainTimeout)
	defer cancel()
	m.pool.Drain(ctx)
	return nil
}

func (m *Mirrors) get(name types.NamespacedName) (*target, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, ok := m.targets[name]
	return t, ok
}

func (m *Mirrors) all() map[types.NamespacedName]*target {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.targets)
}
