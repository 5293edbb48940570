package mirror

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// typeWatch is a target's subscription to one type, and its copy of what that has delivered.
type typeWatch struct {
	target  *target
	request spoke.Request
	// subscription is used by apply and stop alone.
	subscription *spoke.Subscription

	// The rest belongs to the target's mutex.
	route policy.Route
	state spoke.StreamState
	// items are by namespace and name.
	items map[string]map[string]*folder.Item
	// selected counts the items that a rule selects.
	selected int
	// first are the first few of those, or nil if that is not known.
	first    []manifest.Identity
	revision string
	// listed is the survey that covers the latest list.
	listed uint64
	// lost is what the watch has stopped seeing, since gap. Both last until a survey has seen it all again.
	lost spoke.Scope
	gap  time.Time
}

// Listed implements spoke.Handler.
func (w *typeWatch) Listed(scope spoke.Scope, objects []*spoke.Object, revision string) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	before := w.remove(scope.Has)
	for _, object := range objects {
		if !w.route.Has(object.Namespace) {
			continue
		}
		item := before[object.Namespace][object.Name]
		if item == nil || !item.Object.SameContent(object) {
			item = w.successor(item, object)
			if item.Writable() && item.Operations != 0 {
				t.unsurveyed++
				if t.unsurveyed == 1 {
					t.unsurveyedSince = time.Now()
				}
			}
			item.Listed = true
		}
		w.put(item)
	}
	// What is pending is older than the list, so it has to be committed before a survey.
	covered := func(c queuedChange) bool { return *c.Type == w.request.Type && scope.Has(c.Object.Namespace) }
	for _, open := range slices.Clone(t.queue.open) {
		if t.requestFor(open) == nil || slices.ContainsFunc(open.inOrder(), covered) {
			t.closeWindow(open)
		}
	}
	for i := range t.unattributed.all() {
		i.overtaken = i.overtaken || covered(i.queuedChange)
	}
	w.revision, w.listed = revision, t.surveys.wanted+1
	t.requestSurvey()
}

// Changed implements spoke.Handler.
func (w *typeWatch) Changed(operation spoke.Operation, object *spoke.Object) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if !w.route.Has(object.Namespace) {
		return
	}
	previous := w.take(object)
	item := w.successor(previous, object)
	if previous == nil {
		item.Seen, item.SeenAt = spoke.Create, time.Now()
	}
	if operation != spoke.Delete {
		w.put(item)
	}
	id, wasSelected := item.Identity(), previous != nil && previous.Operations != 0
	switch {
	case operation == spoke.Delete && t.ledger.retained.Has(id) && w.route.Tracks(object).Has(operation):
		t.observed(folder.Change{Item: item, Operation: operation}, previous)
	case item.Operations == 0 && !wasSelected:
		return
	case operation == spoke.Update && wasSelected && item.Operations == previous.Operations && bytes.Equal(object.YAML, previous.Object.YAML):
		// Only a tracking label has changed.
		return
	case item.Operations.Has(operation), operation == spoke.Update && !wasSelected && item.Operations.Has(spoke.Create):
		if item.Writable() || operation == spoke.Delete {
			t.observed(folder.Change{Item: item, Operation: operation}, previous)
		}
	case operation == spoke.Update && item.Operations != 0 && t.ledger.skipped.Has(id):
	default:
		// Git keeps what it has, and a survey counts the difference.
		t.closeWindowOf(id)
		for _, i := range t.unattributed.lines[id] {
			i.overtaken = true
		}
		t.requestSurveySoon()
	}
	t.changedSoon()
}

// StateChanged implements spoke.Handler.
func (w *typeWatch) StateChanged(state spoke.StreamState) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if lost := w.state.Live.Intersection(w.route.Scope).Without(state.Live); !lost.Empty() {
		w.lost = w.lost.Union(lost)
		if w.gap.IsZero() {
			w.gap = time.Now()
		}
	}
	// Deletes can be inferred only where the stream is live.
	gained := !state.Live.Without(w.state.Live).Empty()
	w.state = state
	if gained {
		t.requestSurvey()
	} else {
		t.scheduleSurvey()
	}
	t.changed()
}

func (w *typeWatch) newItem(object *spoke.Object) *folder.Item {
	return &folder.Item{Type: &w.request.Type, Object: object, Sensitive: w.route.Sensitive, Operations: w.route.Selects(object)}
}

// successor returns the item for a state of an object. previous is nil if none was known.
func (w *typeWatch) successor(previous *folder.Item, object *spoke.Object) *folder.Item {
	item := w.newItem(object)
	if previous != nil && bytes.Equal(previous.Object.YAML, object.YAML) {
		item.Seen, item.SeenAt, item.Listed = previous.Seen, previous.SeenAt, previous.Listed
	} else if previous != nil {
		item.Seen, item.SeenAt = spoke.Update, time.Now()
	}
	return item
}

// put adds an item that the watch does not have.
func (w *typeWatch) put(item *folder.Item) {
	names, ok := w.items[item.Object.Namespace]
	if !ok {
		names = map[string]*folder.Item{}
		w.items[item.Object.Namespace] = names
	}
	names[item.Object.Name] = item
	w.count(item, 1)
}

// take removes and returns the item of an object, if there is one.
func (w *typeWatch) take(object *spoke.Object) *folder.Item {
	names := w.items[object.Namespace]
	item, ok := names[object.Name]
	if ok {
		w.count(item, -1)
		delete(names, object.Name)
		if len(names) == 0 {
			delete(w.items, object.Namespace)
		}
	}
	return item
}

func (w *typeWatch) count(item *folder.Item, n int) {
	if item.Operations != 0 {
		w.selected, w.first = w.selected+n, nil
	}
}

// remove forgets the namespaces that match, and returns their items.
func (w *typeWatch) remove(match func(namespace string) bool) map[string]map[string]*folder.Item {
	removed := map[string]map[string]*folder.Item{}
	maps.DeleteFunc(w.items, func(namespace string, names map[string]*folder.Item) bool {
		if match(namespace) {
			removed[namespace] = names
			for _, item := range names {
				w.count(item, -1)
			}
		}
		return match(namespace)
	})
	return removed
}

// reroute makes the items follow a new route, and reports whether that has changed any.
func (w *typeWatch) reroute(route policy.Route) bool {
	alike := w.route.SelectsAlike(route)
	w.route = route
	changed := len(w.remove(func(namespace string) bool { return !route.Has(namespace) })) > 0
	if alike {
		return changed
	}
	for _, names := range w.items {
		for name, item := range names {
			if route.Selects(item.Object) != item.Operations {
				names[name], changed = w.successor(item, item.Object), true
				names[name].Listed = true
				w.count(item, -1)
				w.count(names[name], 1)
			}
		}
	}
	return changed
}
