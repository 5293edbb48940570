package mirror

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// A survey waits this long for lists that are still under way, so that one push carries them all.
	surveyPatience = 2 * time.Second
	// Counts that change with every event are published at most this often.
	statusInterval = time.Second
)

// target is the mirror of one GitTarget.
type target struct {
	pool    *git.Pool
	metrics *metrics
	changed func()
	started time.Time
	// planning keeps the writer of a seat that was just left from planning beside its successor.
	planning sync.Mutex

	mu           sync.Mutex
	config       Config
	seat         *git.Seat
	watches      map[spoke.Request]*typeWatch
	queue        commitQueue
	unattributed attributionQueue
	requests     []*trackedRequest
	surveys      resyncTracker
	// unsurveyed counts the listed objects that have not been compared with the folder.
	unsurveyed      int
	unsurveyedSince time.Time
	// disconnected is when the target last lost its cluster, until it has one again.
	disconnected time.Time
	ledger       remoteState
	conversions  map[*folder.Item]pendingConversion
	// unconverted says whose changes of an object wait for a conversion.
	unconverted map[manifest.Identity]changeOrigin

	inquiryTimer, windowTimer, surveyTimer, retryTimer, statusTimer lockedTimer
}

// resyncTracker numbers the requests for a survey: the latest one made, released to the worker, and fulfilled.
type resyncTracker struct{ wanted, due, done uint64 }

func newTarget(config Config, pool *git.Pool, m *metrics, changed func()) *target {
	t := &target{pool: pool, metrics: m, changed: changed, started: time.Now(), config: config, watches: map[spoke.Request]*typeWatch{}, ledger: newLedger()}
	t.ledger.wasHeld, t.conversions, t.unconverted = config.PruneHeld, map[*folder.Item]pendingConversion{}, map[manifest.Identity]changeOrigin{}
	t.inquiryTimer = newTimer(&t.mu, func() { t.attribute(false) })
	t.windowTimer = newTimer(&t.mu, t.closeDueWindows)
	t.surveyTimer = newTimer(&t.mu, t.releaseSurvey)
	t.retryTimer = newTimer(&t.mu, t.requestSurvey)
	t.statusTimer = newTimer(&t.mu, changed)
	return t
}

// serves reports whether config describes this mirror, and not another one of the same name.
func (t *target) serves(config Config) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.config.UID == config.UID && t.config.Remote == config.Remote
}

func (t *target) apply(config Config) {
	// Subscriptions call back into the target, so they are changed outside its mutex.
	watches, ended := t.reconfigure(config)
	for i, w := range watches {
		if w.subscription == nil {
			w.subscription = config.Cluster.Subscribe(w.request, w)
		}
		w.subscription.SetScope(config.Routes[i].Scope)
	}
	for _, w := range ended {
		w.subscription.Close()
	}
}

// reconfigure returns a watch for each route, and the watches that are no longer needed.
func (t *target) reconfigure(config Config) (watches, ended []*typeWatch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.config
	if old.Style.Equal(config.Style) {
		// Items remember their versions by the style that they were made in.
		config.Style = old.Style
	}
	t.config = config

	rerouted := false
	current := make(map[spoke.Request]*typeWatch, len(config.Routes))
	for _, route := range config.Routes {
		request := spoke.Request{ClusterID: config.ClusterID, Type: route.Type, MetadataOnly: route.Sensitive && !config.Style.Sealer.Usable()}
		w, ok := t.watches[request]
		if !ok || old.Cluster != config.Cluster {
			w = &typeWatch{target: t, request: request, state: spoke.StreamState{Pending: true}, items: map[string]map[string]*folder.Item{}}
			w.gap, w.lost = t.disconnected, route.Scope
		}
		rerouted = w.reroute(route) || rerouted
		current[request], watches = w, append(watches, w)
	}
	for request, w := range t.watches {
		if current[request] != w {
			w.reroute(policy.Route{})
			ended, rerouted = append(ended, w), true
		}
	}
	t.watches = current
	if config.Cluster != nil {
		t.disconnected = time.Time{}
	} else if old.Cluster != nil {
		t.disconnected = time.Now()
	}

	if t.dropDenied() || rerouted || old.Prune != config.Prune || old.Style != config.Style ||
		old.GitEdits != config.GitEdits || !reflect.DeepEqual(old.Placement, config.Placement) {
		t.recall()
		t.requestSurvey()
	}
	if old.Cluster != config.Cluster || old.ApprovedPrune != config.ApprovedPrune || old.RequestedAt != config.RequestedAt || old.Undecided != config.Undecided {
		t.requestSurvey()
	}
	if old.Audit != config.Audit {
		t.attribute(true)
	}
	if old.CommitWindow != config.CommitWindow || old.MaxDelay != config.MaxDelay || old.RequestedAt != config.RequestedAt {
		t.closeWindows()
	}
	t.takeSeat(old)
	return watches, ended
}

// dropDenied drops the pending changes that policy no longer admits.
func (t *target) dropDenied() bool {
	routes := map[*spoke.Type]policy.Route{}
	denied := func(c queuedChange) bool {
		route, ok := routes[c.Type]
		if !ok {
			route = t.config.View.Route(*c.Type)
			routes[c.Type] = route
		}
		return route.Selects(c.Object) == 0 && (c.Operation != spoke.Delete || !route.Tracks(c.Object).Has(spoke.Delete))
	}
	waiting := t.unattributed.remove(func(i *pendingAttribution, _ bool) bool { return denied(i.queuedChange) })
	return t.queue.drop(denied) || len(waiting) > 0
}

func (t *target) takeSeat(old Config) {
	switch config := t.config; {
	case config.Paused && t.seat != nil:
		t.seat.Leave()
		t.seat = nil
	case config.Paused:
	case t.seat == nil:
		t.seat = t.pool.Attach(config.Remote, config.Branch, &branchWriter{target: t, path: config.Path, index: folder.NewIndex(config.Path)})
		t.requestSurvey()
		t.seat.Wake()
	case config.HostReady && !old.HostReady || config.RequestedAt != old.RequestedAt:
		t.seat.Retry()
	}
}

func (t *target) stop() {
	t.mu.Lock()
	config := t.config
	t.mu.Unlock()
	config.SourceConfig, config.Paused = SourceConfig{}, true
	t.apply(config)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = nil
	t.inquiryTimer.stop()
	t.windowTimer.stop()
	t.surveyTimer.stop()
	t.retryTimer.stop()
	t.statusTimer.stop()
}

// live implements folder.Live.
func (t *target) live(kind schema.GroupKind, name string) (items []*folder.Item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.watchOfKind(kind)
	if w == nil {
		return nil
	}
	for _, names := range w.items {
		if name == "" {
			items = slices.AppendSeq(items, maps.Values(names))
		} else if item, ok := names[name]; ok {
			items = append(items, item)
		}
	}
	return slices.DeleteFunc(items, func(item *folder.Item) bool { return item.Operations == 0 })
}

// flush makes everything due.
func (t *target) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attribute(true)
	t.closeWindows()
	t.releaseSurvey()
}

// The methods below are called with the mutex held.

func (t *target) watchOfKind(kind schema.GroupKind) *typeWatch {
	for request, w := range t.watches {
		if request.Type.GroupKind() == kind {
			return w
		}
	}
	return nil
}

func (t *target) requestSurvey() {
	t.surveys.wanted++
	t.scheduleSurvey()
}

// requestSurveySoon is for a survey that only updates counts.
func (t *target) requestSurveySoon() {
	t.surveys.wanted++
	t.surveyTimer.start(surveyPatience)
}

func (t *target) scheduleSurvey() {
	if t.surveys.due == t.surveys.wanted {
		return
	}
	listing := t.config.Undecided
	for _, w := range t.watches {
		// A blocked stream that has just been listed is about to recover.
		listing = listing || w.state.Pending || len(w.state.Blocked) > 0 && w.listed > t.surveys.done
	}
	if listing {
		t.surveyTimer.start(surveyPatience)
	} else {
		t.releaseSurvey()
	}
}

func (t *target) releaseSurvey() {
	t.surveyTimer.stop()
	if t.surveys.due != t.surveys.wanted {
		t.surveys.due = t.surveys.wanted
		t.wake()
	}
}

func (t *target) wake() {
	if t.seat != nil {
		t.seat.Wake()
	}
}

func (t *target) recall() {
	if t.seat != nil {
		t.seat.Recall()
	}
}

func (t *target) changedSoon() { t.statusTimer.start(statusInterval) }
