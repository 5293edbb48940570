package flux

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/latewatch"
)

// cache holds what the watches of one cluster have delivered, and a tracker for each node.
type cache struct {
	lifetime context.Context
	clients  clients
	changed  func()

	mu       sync.Mutex
	kinds    map[schema.GroupKind]*kindCache
	trackers map[objectKey]*tracker
	// dependents has the trackers whose nodes are judged by an object, whether or not the object exists.
	dependents map[objectKey][]*tracker
	applies    applyCount
	// dirty is true if the current update has changed what a Snapshot would show.
	dirty bool
	// alarm is the time at which all nodes are judged again, because a timeout ends then. It is zero if no timeout is running.
	alarm time.Time
	timer *time.Timer
}

// kindCache is the cache of one kind.
type kindCache struct {
	kind schema.GroupKind
	stop context.CancelFunc
	// retry cuts short the pause after a kind was found to be absent or forbidden.
	retry backoff.Nudge
	// users are the trackers that have the kind in their inventory.
	users sets.Set[*tracker]

	// answered is true once the first attempt to list the kind has ended.
	answered bool
	// err says why the kind is not being watched. It is nil while a watch is open, or is being resumed.
	err     error
	records map[objectKey]*record
	// watchedSince is the time since which no event has been missed.
	watchedSince time.Time
	catchUpState
}

// record is what is kept of an object. Which of the pointers are set depends on the kind.
type record struct {
	uid    types.UID
	health objectHealth
	node   *nodeStatus
	source *Source
	chart  *helmChart
}

func recordOf(kind schema.GroupKind, object *unstructured.Unstructured) (objectKey, *record) {
	// The kind that was asked for counts, whatever the object says.
	object.SetGroupVersionKind(kind.WithVersion(object.GroupVersionKind().Version))
	r := &record{uid: object.GetUID(), health: assess(object)}
	switch {
	case kind == kustomizationKind:
		r.node = parseKustomization(object)
	case kind == helmReleaseKind:
		r.node = parseHelmRelease(object)
	case slices.Contains(sourceKinds, kind):
		r.source = parseSource(object)
	}
	if kind == helmChartKind {
		r.chart = parseHelmChart(object)
	}
	return keyOf(object), r
}

// isEssential reports whether nothing is known of a cluster without a kind. Version 1 granted the right to read just these.
func isEssential(kind schema.GroupKind) bool {
	return kind == kustomizationKind || kind == gitRepositoryKind
}

// newCache starts to watch Flux's nodes and sources.
func newCache(lifetime context.Context, clients clients, changed func()) *cache {
	c := &cache{
		lifetime: lifetime, clients: clients, changed: changed,
		kinds: map[schema.GroupKind]*kindCache{}, trackers: map[objectKey]*tracker{}, dependents: map[objectKey][]*tracker{},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(time.Hour, c.ring)
	context.AfterFunc(lifetime, func() { c.timer.Stop() })
	for _, kind := range slices.Concat(nodeKinds, sourceKinds) {
		c.startKind(kind)
	}
	return c
}

// update makes a change under the mutex, and then reports it if a Snapshot would show it.
func (c *cache) update(change func()) {
	c.mu.Lock()
	change()
	dirty := c.dirty
	c.dirty = false
	c.mu.Unlock()
	if dirty {
		c.changed()
	}
}

// wakeAt has all nodes judged again at a time. The caller holds c.mu.
func (c *cache) wakeAt(at time.Time) {
	if c.lifetime.Err() == nil && (c.alarm.IsZero() || at.Before(c.alarm)) {
		c.alarm = at
		c.timer.Reset(time.Until(at))
	}
}

func (c *cache) ring() {
	c.update(func() {
		c.alarm, c.dirty = time.Time{}, true
		for _, t := range c.trackers {
			c.judge(t)
		}
	})
}

// beginList returns the last apply that a list covers if it begins now.
func (c *cache) beginList(k *kindCache) applyCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	k.unread.Clear()
	return c.applies
}

// replace stores the result of a list.
func (c *cache) replace(k *kindCache, records map[objectKey]*record, version string, asked applyCount) {
	c.update(func() {
		c.setRecords(k, records)
		k.answered, k.err, k.watchedSince = true, nil, time.Now()
		k.currentAt, k.version, k.awaited, k.awaitedVersion, k.readErr = asked, orderOf(version), 0, 0, nil
		c.dirty = true
		c.judgeUsers(k)
	})
}

// endWatch records why a kind cannot be listed, or is no longer watched.
func (c *cache) endWatch(k *kindCache, asked applyCount, err error) {
	c.update(func() {
		// Each attempt makes a new error value, so only the text shows whether the outcome has changed.
		repeated := k.err != nil && explain(k.err) == explain(err)
		notServed := errors.Is(err, latewatch.ErrNotServed)
		if notServed || apierrors.IsForbidden(err) || errors.Is(err, errTooManyObjects) {
			c.setRecords(k, nil)
		}
		k.answered, k.err = true, err
		caughtUp := notServed && asked > k.currentAt
		if caughtUp {
			k.currentAt = asked
		}
		if !repeated || caughtUp {
			c.dirty = c.dirty || !repeated
			c.judgeUsers(k)
		}
	})
}

// store applies one event of a watch.
func (c *cache) store(k *kindCache, key objectKey, r *record, deleted bool, version string) (err error) {
	c.update(func() {
		if !deleted && k.records[key] == nil && len(k.records) >= maxObjects {
			err = errTooManyObjects
			return
		}
		// The event of a deletion has the last state, which says how a Job has ended.
		changed := c.setRecord(k, key, r)
		if deleted {
			c.removeRecord(k, key)
		}
		switch {
		case k.reach(orderOf(version)):
			c.judgeUsers(k)
		case changed || deleted:
			c.judgeAffected(key)
		}
	})
	return err
}

// advance applies a bookmark of a watch.
func (c *cache) advance(k *kindCache, version string) {
	c.update(func() {
		if k.reach(orderOf(version)) {
			c.judgeUsers(k)
		}
	})
}

// The caller of each of the following methods holds c.mu.

func (c *cache) startKind(kind schema.GroupKind) {
	ctx, stop := context.WithCancel(c.lifetime)
	k := &kindCache{
		kind: kind, stop: stop, retry: backoff.NewNudge(), users: sets.New[*tracker](), records: map[objectKey]*record{},
		catchUpState: catchUpState{unread: sets.New[string](), wanted: backoff.NewNudge()},
	}
	c.kinds[kind] = k
	go c.follow(ctx, k)
}

// lookUp returns the record of an object, or nil.
func (c *cache) lookUp(key objectKey) *record {
	if k := c.kinds[key.kind]; k != nil {
		return k.records[key]
	}
	return nil
}

func (c *cache) setRecords(k *kindCache, records map[objectKey]*record) {
	for key := range k.records {
		if records[key] == nil {
			c.removeRecord(k, key)
		}
	}
	for key, r := range records {
		c.setRecord(k, key, r)
	}
}

// setRecord stores a record, and reports whether it differs from the one before.
func (c *cache) setRecord(k *kindCache, key objectKey, r *record) bool {
	previous := k.records[key]
	if previous != nil && previous.uid != r.uid {
		c.removeRecord(k, key)
		previous = nil
	}
	if previous == nil {
		previous = &record{}
	}
	r.health = r.health.after(previous.health, time.Now())
	if reflect.DeepEqual(previous, r) {
		return false
	}
	k.records[key] = r
	c.dirty = c.dirty || isShown(key, r) || isShown(key, previous)
	if r.node != nil {
		c.track(key, r.node)
	}
	return true
}

func (c *cache) removeRecord(k *kindCache, key objectKey) {
	r := k.records[key]
	delete(k.records, key)
	c.dirty = c.dirty || isShown(key, r) || r.node != nil
	if r.node != nil {
		c.untrack(key)
	}
	if key.kind == jobKind {
		for _, t := range c.dependents[key] {
			t.removedJobs[key] = r.health
		}
	}
}

// isShown reports whether a record is one of a Snapshot's sources. A HelmRepository or a HelmChart is only if it asks for a pin.
func isShown(key objectKey, r *record) bool {
	return r.source != nil && (r.source.OptedIn || key.kind != helmRepositoryKind && key.kind != helmChartKind)
}

// judgeAffected judges the nodes that a change of one object may concern.
func (c *cache) judgeAffected(key objectKey) {
	if t := c.trackers[key]; t != nil {
		c.judge(t)
	}
	for _, t := range c.dependents[key] {
		c.judge(t)
	}
}

// judgeUsers judges the nodes that a change in the state of a whole kind may concern.
func (c *cache) judgeUsers(k *kindCache) {
	if isAlwaysWatched(k.kind) {
		for _, t := range c.trackers {
			c.judge(t)
		}
		return
	}
	for t := range k.users {
		c.judge(t)
	}
}
