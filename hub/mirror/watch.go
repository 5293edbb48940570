package mirror

import (
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// typeWatch is a target's copy of the objects of one type, as the target's subscription has delivered them.
type typeWatch struct {
	// request never changes, and only target.apply uses subscription, so these two fields need no mutex.
	request      spoke.TypeRequest
	subscription *spoke.Subscription

	route policy.Route
	state spoke.StreamState
	// items has the latest state of the objects in the route's scope, selected or not.
	items itemsByNamespace
	// generated has, by namespace, the names of the objects that the subscription delivers as NameOnly. They have no items.
	generated map[string]sets.Set[string]
	// selected counts the items that a rule selects.
	selected int
	// cachedExamples is the result of examples. It is nil after the selected items have changed.
	cachedExamples []manifest.Identity

	// revision is the resourceVersion of the latest list.
	revision string
	// awaitedResync is the number of the resync request that will bring the latest list or conversion into Git.
	awaitedResync uint64

	// gapScope is the namespaces in which the watch may have missed events, and gapSince is when that began.
	// Both are kept until a resync has covered those namespaces. A snapshot commit names gapSince in a trailer.
	gapScope spoke.Scope
	gapSince time.Time
	// interruptedAt is when the watch's latest gap began, and resumedAt is when the watch last became live again.
	interruptedAt, resumedAt time.Time
	// wasInterrupted is true once the watch has stopped being live in any namespace.
	wasInterrupted bool
	// listedAt is the time of the watch's latest list.
	listedAt time.Time
	// deliveredUntil is the time of the latest list, or of the latest change that had a time of its own. No later event can be older.
	deliveredUntil time.Time
	// undated has the times given to recent changes without a time of their own. An object's next change cannot be older.
	undated map[manifest.Identity]time.Time
	// lateAt is when an event last arrived long after its write.
	lateAt time.Time
	// hadCredential is true once the watch has delivered an object with a credential.
	hadCredential bool
}

// itemsByNamespace holds items by namespace, and then by name.
type itemsByNamespace map[string]map[string]*folder.LiveObject

// newTypeWatch returns a watch that waits for its first list. gapSince is when the target lost its cluster, or zero.
func newTypeWatch(request spoke.TypeRequest, scope spoke.Scope, gapSince time.Time) *typeWatch {
	return &typeWatch{
		request:   request,
		state:     spoke.StreamState{Pending: true},
		items:     itemsByNamespace{},
		generated: map[string]sets.Set[string]{},
		gapScope:  scope,
		gapSince:  gapSince, interruptedAt: gapSince,
	}
}

// replace makes a list's objects the only items in scope. It returns how many of them are new or changed, and can be written.
func (w *typeWatch) replace(scope spoke.Scope, objects []*spoke.Object, revision string, now time.Time) (changed int) {
	before := w.removeNamespaces(scope.Has)
	for _, object := range objects {
		if !w.route.Has(object.Namespace) {
			continue
		}
		if object.NameOnly {
			w.putName(object)
			continue
		}
		item := before[object.Namespace][object.Name]
		if item == nil || !item.Object.SameContent(object) {
			item = w.newItem(item, object, now)
			item.Listed = true
			if item.HasManifest() && isSelected(item) {
				changed++
			}
		}
		w.put(item)
	}
	w.revision = revision
	w.listedAt, w.deliveredUntil = now, now
	return changed
}

// update applies a watch event to the items. It returns the object's earlier item, or nil, and the item for the event.
func (w *typeWatch) update(operation spoke.WatchOperation, object *spoke.Object, now time.Time) (previous, item *folder.LiveObject) {
	previous = w.take(object)
	wasGenerated := w.takeName(object)
	item = w.newItem(previous, object, now)
	switch {
	case wasGenerated:
		item.Seen, item.SeenAt = spoke.Update, now
	case previous == nil:
		item.Seen, item.SeenAt = spoke.Create, now
	}
	switch {
	case operation == spoke.Delete:
	case object.NameOnly:
		w.putName(object)
	default:
		w.put(item)
	}
	return previous, item
}

// setState records which part of the watch is live, and reports whether the watch has become live in any namespace.
// A watch that is no longer live may have missed the events since lastAnswer.
func (w *typeWatch) setState(state spoke.StreamState, lastAnswer, now time.Time) (gained bool) {
	wasInGap := w.inGap()
	if lost := w.state.Live.Intersection(w.route.Scope).Without(state.Live); !lost.Empty() {
		w.wasInterrupted = true
		w.gapScope = w.gapScope.Union(lost)
		w.gapSince = moment.Earlier(w.gapSince, lastAnswer)
	}
	gained = !state.Live.Without(w.state.Live).Empty()
	if gained {
		w.resumedAt = now
	}
	w.state = state
	if !wasInGap && w.inGap() {
		w.interruptedAt = lastAnswer
	}
	return gained
}

// missesGapScope reports whether a namespace of the gap is still not being watched.
func (w *typeWatch) missesGapScope() bool {
	gapIsLive := w.gapScope.Intersection(w.route.Scope).Without(w.state.Live).Empty()
	healthy := !w.state.Pending && len(w.state.Errors) == 0
	return !gapIsLive && !healthy
}

// inGap reports whether the watch is missing events that it used to get. What the hub may not read after a restart
// does not count: the status reports it as blocked, and it may never be allowed. deniedSince gives its gap once it is.
func (w *typeWatch) inGap() bool {
	if w.gapSince.IsZero() || !w.missesGapScope() {
		return false
	}
	for _, err := range w.state.Errors {
		if !apierrors.IsForbidden(err) {
			return true
		}
	}
	return w.state.Pending || w.wasInterrupted
}

// deniedSince returns since when the watch has missed events, if a new state ends a denial that inGap has not counted as a gap.
// Otherwise it returns zero.
func (w *typeWatch) deniedSince(next spoke.StreamState) time.Time {
	if w.wasInterrupted || next.Live.Without(w.state.Live).Empty() {
		return time.Time{}
	}
	for namespace, err := range w.state.Errors {
		if apierrors.IsForbidden(err) && next.Errors[namespace] == nil && (namespace == "" || w.gapScope.Has(namespace)) {
			return w.gapSince
		}
	}
	return time.Time{}
}

// closeGap is called after a resync. It forgets the gap, unless a namespace of the gap is still not being watched.
func (w *typeWatch) closeGap() {
	if !w.missesGapScope() {
		w.gapScope = spoke.Scope{}
		w.gapSince = time.Time{}
	}
}

// setRoute makes the items follow a new route, and reports whether any item was removed or is now selected differently.
func (w *typeWatch) setRoute(route policy.Route, now time.Time) (changed bool) {
	selectsAlike := w.route.SameFilters(route)
	w.route = route
	removed := w.removeNamespaces(func(namespace string) bool { return !route.Has(namespace) })
	changed = len(removed) > 0
	if selectsAlike {
		return changed
	}
	for _, byName := range w.items {
		for name, item := range byName {
			if route.Selects(item.Object) == item.Operations && route.SelectsOnlyForRecovery(item.Object) == item.ForRecovery {
				continue
			}
			// The worker may be planning on the old item, so the item is replaced and not changed.
			replacement := w.newItem(item, item.Object, now)
			replacement.Listed = true
			byName[name] = replacement
			w.count(item, -1)
			w.count(replacement, 1)
			changed = true
		}
	}
	return changed
}

// replaying reports whether a list is under way, or is not in Git yet. resyncDone is the number of the last pushed resync.
func (w *typeWatch) replaying(resyncDone uint64) bool {
	return w.state.Pending || w.awaitedResync > resyncDone
}

// forbidden reports whether the cluster has answered the cluster-wide list or watch with 403 Forbidden.
func (w *typeWatch) forbidden() bool { return apierrors.IsForbidden(w.state.Errors[""]) }

// examples returns the first few selected objects. The result is cached until the selected items change.
func (w *typeWatch) examples() []manifest.Identity {
	if w.cachedExamples == nil {
		w.cachedExamples = firstIdentities(func(yield func(manifest.Identity) bool) {
			for _, byName := range w.items {
				for _, item := range byName {
					if isSelected(item) && !yield(item.Identity()) {
						return
					}
				}
			}
		})
	}
	return w.cachedExamples
}

// newItem returns the item for a new state of an object. previous is the object's earlier item, or nil.
// If the manifest is unchanged, the new item keeps the record of how and when the object got into that state.
func (w *typeWatch) newItem(previous *folder.LiveObject, object *spoke.Object, now time.Time) *folder.LiveObject {
	item := folder.NewLiveObject(&w.request.Type, object, &w.route)
	w.hadCredential = w.hadCredential || len(object.Credentials) > 0 && isSelected(item)
	if previous == nil {
		return item
	}
	if previous.Object.YAML.Equal(object.YAML) {
		item.Seen = previous.Seen
		item.SeenAt = previous.SeenAt
		item.Listed = previous.Listed
	} else {
		item.Seen = spoke.Update
		item.SeenAt = now
	}
	return item
}

// put adds an item. The watch must not have an item for the same object.
func (w *typeWatch) put(item *folder.LiveObject) {
	byName, ok := w.items[item.Object.Namespace]
	if !ok {
		byName = map[string]*folder.LiveObject{}
		w.items[item.Object.Namespace] = byName
	}
	byName[item.Object.Name] = item
	w.count(item, 1)
}

// take removes and returns the item of an object, or returns nil.
func (w *typeWatch) take(object *spoke.Object) *folder.LiveObject {
	byName := w.items[object.Namespace]
	item, ok := byName[object.Name]
	if !ok {
		return nil
	}
	w.count(item, -1)
	delete(byName, object.Name)
	if len(byName) == 0 {
		delete(w.items, object.Namespace)
	}
	return item
}

func (w *typeWatch) putName(object *spoke.Object) {
	if w.generated[object.Namespace] == nil {
		w.generated[object.Namespace] = sets.New[string]()
	}
	w.generated[object.Namespace].Insert(object.Name)
}

// takeName removes an object's name from the generated ones, and reports whether it was there.
func (w *typeWatch) takeName(object *spoke.Object) bool {
	names := w.generated[object.Namespace]
	wasThere := names.Has(object.Name)
	names.Delete(object.Name)
	if len(names) == 0 {
		delete(w.generated, object.Namespace)
	}
	return wasThere
}

// removeNamespaces removes the objects of the namespaces that match, and returns their items.
func (w *typeWatch) removeNamespaces(match func(namespace string) bool) itemsByNamespace {
	maps.DeleteFunc(w.generated, func(namespace string, _ sets.Set[string]) bool { return match(namespace) })
	removed := itemsByNamespace{}
	for namespace, byName := range w.items {
		if !match(namespace) {
			continue
		}
		removed[namespace] = byName
		delete(w.items, namespace)
		for _, item := range byName {
			w.count(item, -1)
		}
	}
	return removed
}

// count keeps the number of selected items up to date. delta is 1 for an item that was added, and -1 for one that was removed.
func (w *typeWatch) count(item *folder.LiveObject, delta int) {
	if isSelected(item) {
		w.selected += delta
		w.cachedExamples = nil
	}
}
