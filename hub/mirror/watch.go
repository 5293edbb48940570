package mirror

import (
	"maps"
	"time"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

// watch is a target's subscription to one type, and its copy of what that has delivered.
type watch struct {
	target  *target
	request spoke.Request
	// subscription is used by apply and stop alone.
	subscription *spoke.Subscription

	// The rest belongs to the target's mutex.
	route policy.Route
	state spoke.StreamState
	// items are by namespace and name.
	items    map[string]map[string]*folder.Item
	count    int
	revision string
	// listed is the survey that covers the latest list.
	listed uint64
	// lost is what the watch has stopped seeing, since gap. Both last until a survey has seen it all again.
	lost spoke.Scope
	gap  time.Time
}

// Listed implements spoke.Handler.
func (w *watch) Listed(scope spoke.Scope, objects []*spoke.Object, revision string) {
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
			item = &folder.Item{Type: &w.request.Type, Object: object}
			if item.Writable() {
				t.unsurveyed++
			}
		}
		w.put(item)
	}
	// The open window is older than the list, so it has to be committed before the survey.
	t.closeWindow()
	w.revision, w.listed = revision, t.surveys.wanted+1
	t.requestSurvey()
}

// Changed implements spoke.Handler.
func (w *watch) Changed(operation spoke.Operation, object *spoke.Object) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if !w.route.Has(object.Namespace) {
		return
	}
	item := &folder.Item{Type: &w.request.Type, Object: object}
	if operation != spoke.Delete {
		w.put(item)
	} else if names := w.items[object.Namespace]; names[object.Name] != nil {
		w.count--
		if delete(names, object.Name); len(names) == 0 {
			delete(w.items, object.Namespace)
		}
	}
	if item.Writable() || operation == spoke.Delete {
		t.enqueue(folder.Change{Item: item, Operation: operation})
	}
	t.changedSoon()
}

// StateChanged implements spoke.Handler.
func (w *watch) StateChanged(state spoke.StreamState) {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if lost := w.state.Live.Intersection(w.route.Scope).Without(state.Live); !lost.Empty() {
		if w.lost = w.lost.Union(lost); w.gap.IsZero() {
			w.gap = time.Now()
		}
	}
	// Deletes can be inferred only where the stream is live.
	gained := !state.Live.Without(w.state.Live).Empty()
	if w.state = state; gained {
		t.requestSurvey()
	} else {
		t.scheduleSurvey()
	}
	t.changed()
}

func (w *watch) put(item *folder.Item) {
	names, ok := w.items[item.Object.Namespace]
	if !ok {
		names = map[string]*folder.Item{}
		w.items[item.Object.Namespace] = names
	}
	if names[item.Object.Name] == nil {
		w.count++
	}
	names[item.Object.Name] = item
}

// remove forgets the namespaces that match, and returns their items.
func (w *watch) remove(match func(namespace string) bool) map[string]map[string]*folder.Item {
	removed := map[string]map[string]*folder.Item{}
	maps.DeleteFunc(w.items, func(namespace string, names map[string]*folder.Item) bool {
		if match(namespace) {
			removed[namespace] = names
			w.count -= len(names)
		}
		return match(namespace)
	})
	return removed
}

// narrow forgets what a new route does not cover, and reports whether there was any.
func (w *watch) narrow(route policy.Route) bool {
	w.route = route
	return len(w.remove(func(namespace string) bool { return !route.Has(namespace) })) > 0
}
