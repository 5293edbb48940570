package spoke

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// reflectorItem wraps the Object of a watch event, or a whole list, as the runtime.Object that the reflector expects.
// The reflector reads only the item's resourceVersion, and then hands the item to the store methods in this file.
type reflectorItem struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// object is set for a watch event. It is nil for a bookmark, and for an object that the resourceClient has discarded.
	object *Object
	// list is set for the single item that stands for a list.
	list *completeList
}

// DeepCopyObject implements runtime.Object. The copy shares the object and the list, which never change.
func (i *reflectorItem) DeepCopyObject() runtime.Object {
	clone := *i
	return &clone
}

// Add implements cache.ReflectorStore.
func (s *stream) Add(item any) error {
	s.applyEvent(Create, item.(*reflectorItem))
	return nil
}

// Update implements cache.ReflectorStore.
func (s *stream) Update(item any) error {
	s.applyEvent(Update, item.(*reflectorItem))
	return nil
}

// Delete implements cache.ReflectorStore.
func (s *stream) Delete(item any) error {
	s.applyEvent(Delete, item.(*reflectorItem))
	return nil
}

// Resync implements cache.ReflectorStore. The reflector has no resync period, so it never calls Resync.
func (s *stream) Resync() error { return nil }

// Replace implements cache.ReflectorStore. items holds the one item that stream.list has returned.
func (s *stream) Replace(items []any, _ string) error {
	list := items[0].(*reflectorItem).list
	s.schema = list.schema
	s.relistTimer.recordList(time.Now())
	s.polls = s.polls || list.resourceVersion == ""
	if s.polls {
		s.client.known = list.byItem
		s.cache.ifRunning(s, func() { s.cache.applyPollLocked(s, list) })
	} else {
		s.cache.ifRunning(s, func() { s.cache.applyListLocked(s, list) })
	}
	return nil
}

func (s *stream) applyEvent(operation WatchOperation, event *reflectorItem) {
	if event.object != nil {
		s.cache.ifRunning(s, func() { s.cache.applyEventLocked(operation, event.object) })
	}
}
