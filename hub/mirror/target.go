package mirror

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

// target is the mirror of one GitTarget, seen from outside its mutex. Its methods take the mutex themselves.
// Whatever must not run under the mutex is done here: changing subscriptions, and reading from the cluster.
type target struct {
	pool *git.WorkerPool
	// planning is held while a branchWriter plans. After a pause and a resume, the old writer may still be planning
	// when the new writer starts, and a folder.LiveObject must not be planned on by two goroutines at once.
	planning sync.Mutex

	applierSubscriptions applierSubscriptions
	variableSubscription variableSubscription

	mu sync.Mutex
	// guarded is reached only through lock.
	guarded *targetState
}

func newTarget(config Config, pool *git.WorkerPool, m *metrics, epoch func() Epoch, notify func()) *target {
	t := &target{pool: pool}
	t.guarded = newTargetState(config, m, epoch, notify, t.syncApplierSubscriptions, &t.mu)
	return t
}

// lock takes the mutex and returns the state, which the caller may use until it calls unlock.
func (t *target) lock() *targetState {
	t.mu.Lock()
	return t.guarded
}

func (t *target) unlock() { t.mu.Unlock() }

// config returns a copy of the current Config.
func (t *target) config() Config {
	s := t.lock()
	defer t.unlock()
	return s.currentConfig()
}

// matches reports whether config is for this mirror. A GitTarget or a GitProvider that was recreated needs a new mirror.
func (t *target) matches(config Config) bool {
	current := t.config()
	return current.UID == config.UID && current.Remote == config.Remote
}

// apply makes the mirror follow a new Config.
func (t *target) apply(config Config) {
	wanted, ended := t.reconfigure(config)
	// A subscription calls its handler, which takes the mutex, so subscriptions are changed without the mutex.
	for i, w := range wanted {
		if w.subscription == nil {
			w.subscription = config.Cluster.Subscribe(w.request, watchHandler{target: t, watch: w})
		}
		w.subscription.SetDigests(config.Audit != nil && config.Audit.TakesReviews())
		w.subscription.SetScope(config.Routes[i].Scope)
	}
	for _, w := range ended {
		w.subscription.Close()
	}
	t.syncApplierSubscriptions()
}

// reconfigure is the part of apply that runs under the mutex.
// It returns the watch of each of config.Routes, and the watches that are no longer needed.
func (t *target) reconfigure(config Config) (wanted, ended []*typeWatch) {
	s := t.lock()
	defer t.unlock()
	register := func() *git.Registration {
		return t.pool.Register(config.Remote, config.Branch, newBranchWriter(t, config))
	}
	return s.reconfigure(config, register, time.Now())
}

// stop ends the mirror's subscriptions, its registration and its timers, and drops its queued changes.
func (t *target) stop() {
	config := t.config()
	t.noteDroppedChanges()
	config.SourceConfig = SourceConfig{}
	config.Paused = true
	t.apply(config)

	s := t.lock()
	defer t.unlock()
	s.requests.clear()
	s.timers.stopAll()
}

// noteDroppedChanges makes the gap of a mirror that is stopping begin at the oldest change that the mirror will not push.
func (t *target) noteDroppedChanges() {
	s := t.lock()
	defer t.unlock()
	if oldest := s.oldestPending(); !oldest.IsZero() {
		s.config.Gaps.Open(oldest, v1alpha1.GapNotMirroring)
	}
}

// flush makes every change due now, without waiting for authors, for quiet periods or for lists.
func (t *target) flush() {
	s := t.lock()
	defer t.unlock()
	s.releaseAttributed(attributeAll, time.Now())
	s.closeAllWindows()
	s.releaseResync()
}

// liveItems implements folder.LiveLookup.
func (t *target) liveItems(kind schema.GroupKind, name string) []*folder.LiveObject {
	s := t.lock()
	defer t.unlock()
	return s.watches.selectedItems(kind, name)
}

// recordPush records that a plan is on the remote, and starts the reads from the cluster that the plan has asked for.
func (t *target) recordPush(result *pushPlan) {
	s := t.lock()
	defer t.unlock()
	t.recordPushLocked(s, result)
}

// recordPushLocked is recordPush for a caller that holds the mutex.
func (t *target) recordPushLocked(s *targetState, result *pushPlan) {
	// runConversions runs for exactly as long as any conversion is pending.
	wasRunning := s.conversions.len() > 0
	s.recordPush(result, time.Now())
	if !wasRunning && s.conversions.len() > 0 {
		go t.runConversions()
	}
	if unserved := result.findings.UnservedTypes; len(unserved) > 0 && !s.goneTypes.asking && s.config.Cluster != nil {
		s.goneTypes.asking = true
		go t.confirmGoneTypes(s.config, unserved)
	}
}

// runConversions reads objects from the cluster in the API versions of their documents, until no conversion is pending.
// It releases the mutex during each read.
func (t *target) runConversions() {
	s := t.lock()
	defer t.unlock()
	for s.conversions.len() > 0 {
		for _, c := range s.conversions.list() {
			// There is no watch for an item that a later state has replaced, and such an item needs no conversion.
			if w := s.watches.holding(c.LiveObject); w != nil {
				cluster := s.config.Cluster
				request := w.request
				request.Type.Version = schema.FromAPIVersionAndKind(c.APIVersion, "").Version

				t.unlock()
				object, err := cluster.Read(context.Background(), request, c.Object.Namespace, c.Object.Name)
				s = t.lock()
				s.recordConversion(c, object, err, time.Now())
			}
			s.conversions.remove(c.LiveObject)
		}
	}
	s.scheduleResync()
	s.notify()
}

// watchHandler is the spoke.StreamHandler of one typeWatch. It passes each call on under the target's mutex.
type watchHandler struct {
	target *target
	watch  *typeWatch
}

// Listed implements spoke.StreamHandler.
func (h watchHandler) Listed(scope spoke.Scope, objects []*spoke.Object, revision string) {
	s := h.target.lock()
	defer h.target.unlock()
	s.handleList(h.watch, scope, objects, revision, time.Now())
}

// Changed implements spoke.StreamHandler.
func (h watchHandler) Changed(operation spoke.WatchOperation, object *spoke.Object) {
	s := h.target.lock()
	defer h.target.unlock()
	s.handleEvent(h.watch, operation, object, time.Now())
}

// StateChanged implements spoke.StreamHandler.
func (h watchHandler) StateChanged(state spoke.StreamState) {
	s := h.target.lock()
	defer h.target.unlock()
	s.handleStreamState(h.watch, state, time.Now())
}
