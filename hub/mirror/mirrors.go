package mirror

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

// DrainTimeout bounds the last pushes of a hub that is stopping.
const DrainTimeout = 20 * time.Second

// Config is all that a target's mirror runs on.
type Config struct {
	Name types.NamespacedName
	UID  types.UID
	SourceConfig
	DestinationConfig
	// RequestedAt asks for a new comparison with the cluster whenever it changes.
	RequestedAt string
}

// SourceConfig is what a target mirrors.
type SourceConfig struct {
	ClusterName, ClusterID string
	// View is what policy admits. Pending changes outside it are dropped.
	View policy.View
	// Undecided is true while policy may yet admit more.
	Undecided bool
	// Routes are watched on Cluster. While the cluster is not connected, both are empty.
	Cluster *spoke.Cluster
	Routes  []policy.Route
	// Audit says who has made a change. It is nil without attribution.
	Audit      *attribution.AuditRoute
	AuthorKeys attribution.Keys
}

// DestinationConfig is where and how a target writes.
type DestinationConfig struct {
	Remote       git.Remote
	Branch, Path string
	// Paused keeps changes waiting, with no contact to the host.
	Paused bool
	// HostReady ends a backoff when it turns true.
	HostReady bool

	CommitWindow, MaxDelay time.Duration
	Committer              git.Person
	Messages               *commitmsg.Templates

	Style     *folder.Style
	Placement v1alpha1.Placement
	GitEdits  v1alpha1.GitEditsMode
	// HasPushed says that the target has written to the folder before.
	HasPushed bool

	Prune         v1alpha1.PruneMode
	ApprovedPrune string
	// PruneHeld says that deletes were held before the mirror started.
	PruneHeld bool
}

// Mirrors runs the mirrors of all targets.
type Mirrors struct {
	pool    *git.Pool
	changed func(types.NamespacedName)
	metrics *metrics

	mu      sync.Mutex
	targets map[types.NamespacedName]*target
}

// New returns Mirrors that push through pool. It calls changed, which must not block, when a Status has changed.
func New(pool *git.Pool, changed func(target types.NamespacedName)) *Mirrors {
	return &Mirrors{pool: pool, changed: changed, metrics: newMetrics(), targets: map[types.NamespacedName]*target{}}
}

// Apply starts a mirror or changes it. When it returns, nothing outside the view will be planned any more.
// Calls to Apply and Remove for one target must not overlap.
func (m *Mirrors) Apply(config Config) {
	t, ok := m.get(config.Name)
	if ok && !t.serves(config) {
		m.Remove(config.Name)
		ok = false
	}
	if !ok {
		t = newTarget(config, m.pool, m.metrics, func() { m.changed(config.Name) })
		m.mu.Lock()
		m.targets[config.Name] = t
		m.mu.Unlock()
	}
	t.apply(config)
}

// Remove stops a mirror and drops its pending changes. Its files stay.
func (m *Mirrors) Remove(name types.NamespacedName) {
	t, ok := m.get(name)
	if !ok {
		return
	}
	m.mu.Lock()
	delete(m.targets, name)
	m.mu.Unlock()
	t.stop()
	m.metrics.forget(name)
	m.changed(name)
}

// Status returns a mirror's state, if it is running.
func (m *Mirrors) Status(name types.NamespacedName) (Status, bool) {
	t, ok := m.get(name)
	if !ok {
		return Status{}, false
	}
	return t.status(), true
}

// Flush makes all that the mirrors of a cluster have due, and reports whether that is nothing.
func (m *Mirrors) Flush(cluster string) (empty bool) {
	empty = true
	for _, t := range m.all() {
		t.mu.Lock()
		if t.config.ClusterName == cluster && !t.config.Paused {
			t.closeWindows()
			empty = empty && t.queue.len()+t.unattributed.count == 0
		}
		t.mu.Unlock()
	}
	return empty
}

// Start waits for ctx to end, and then pushes what is pending.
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
