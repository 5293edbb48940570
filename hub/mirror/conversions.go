package mirror

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// pendingConversion is a request for an object in the version that its document is written in. Only the cluster can convert,
// and the branch's worker must not wait for a cluster.
type pendingConversion struct {
	folder.Request
	// event is nil if a survey has asked.
	event *queuedChange
}

// askFor is called with the mutex held. It takes the events that have led to the requests, if any have.
func (t *target) askFor(requests []folder.Request, events []queuedChange) {
	if len(requests) == 0 {
		return
	}
	idle := len(t.conversions) == 0
	for _, request := range requests {
		t.conversions[request.Item] = pendingConversion{Request: request, event: t.conversions[request.Item].event}
	}
	for _, event := range events {
		if c, ok := t.conversions[event.Item]; ok {
			// Only the latest state can be converted, so it takes in the changes that it has overtaken.
			if earlier, ok := t.unconverted[event.Identity()]; ok && earlier != event.changeOrigin {
				event.changeOrigin = changeOrigin{author: attribution.Unresolved}
			}
			c.event, t.unconverted[event.Identity()] = &event, event.changeOrigin
			t.conversions[event.Item] = c
		}
	}
	if idle {
		go t.convert()
	}
}

// convert runs for as long as there are requests.
func (t *target) convert() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.conversions) > 0 {
		for item, c := range maps.Clone(t.conversions) {
			if cluster, w := t.config.Cluster, t.watchOf(item); w != nil {
				request := w.request
				request.Type.Version = schema.FromAPIVersionAndKind(c.APIVersion, "").Version
				t.mu.Unlock()
				object, err := cluster.Read(context.Background(), request, item.Object.Namespace, item.Object.Name)
				t.mu.Lock()
				t.converted(c, object, err)
			}
			delete(t.conversions, item)
		}
	}
	t.scheduleSurvey()
	t.changed()
}

func (t *target) converted(c pendingConversion, object *spoke.Object, err error) {
	w := t.watchOf(c.Item)
	switch {
	case w == nil || object == nil && err == nil:
		// A later event is on its way.
	case err != nil && !errors.Is(err, spoke.ErrNotServed):
		t.ledger.record(folder.Outcome{Refused: []folder.Refusal{{Change: c.Change, Cause: problem.New(v1alpha1.ObjectsRefusedReason,
			"its document is in %s, in which it cannot be read: %v", c.APIVersion, err)}}})
		t.retryTimer.start(firstRetry)
	case c.event != nil:
		c.Converted.Store(&folder.Conversion{APIVersion: c.APIVersion, Object: object})
		delete(t.unconverted, c.Identity())
		t.enqueue(*c.event)
	default:
		c.Converted.Store(&folder.Conversion{APIVersion: c.APIVersion, Object: object})
		t.surveys.wanted++
		w.listed = t.surveys.wanted
	}
}

// watchOf returns the watch for which an item is the latest state of its object, or nil.
func (t *target) watchOf(item *folder.Item) *typeWatch {
	if w := t.watchOfKind(item.Type.GroupKind()); w != nil && w.items[item.Object.Namespace][item.Object.Name] == item {
		return w
	}
	return nil
}
