package spoke

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// reflectorItem carries an event's object, or a whole list, through the reflector, which only reads its resourceVersion.
type reflectorItem struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// object is nil in a bookmark, and for a namespace that nobody wants.
	object *Object
	list   *completeList
}

func (i *reflectorItem) DeepCopyObject() runtime.Object {
	clone := *i
	return &clone
}

func (s *stream) Add(obj any) error    { return s.observe(Create, obj.(*reflectorItem)) }
func (s *stream) Update(obj any) error { return s.observe(Update, obj.(*reflectorItem)) }
func (s *stream) Delete(obj any) error { return s.observe(Delete, obj.(*reflectorItem)) }
func (s *stream) Resync() error        { return nil }

func (s *stream) Replace(items []any, _ string) error {
	list := items[0].(*reflectorItem).list
	s.schema = list.schema
	s.doubt.listed(time.Now())
	s.feed.ifRunning(s, func() { s.feed.replace(s, list.scope, list.objects, list.revision) })
	return nil
}

func (s *stream) observe(operation Operation, event *reflectorItem) error {
	if event.object != nil {
		s.feed.ifRunning(s, func() { s.feed.observe(operation, event.object) })
	}
	return nil
}
