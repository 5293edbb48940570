package spoke

import (
	"encoding/json"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/spoke/manifest"
)

// demand is what the subscribers of a type want of its events.
type demand struct {
	scope Scope
	// digests is true if some subscriber uses Transition.Digest.
	digests bool
}

// eventReader is the watch.Decoder that turns the body of a watch response into reflectorItems.
type eventReader struct {
	client resourceClient
	// schema holds the type's defaults as they were when the watch was opened.
	schema  *manifest.Schema
	wanted  func() demand
	decoder *json.Decoder
	close   func()
	// read converts the object of an event other than a deletion.
	read func(manifest.Fields) (*Object, error)
}

// Close ends the watch.
func (r *eventReader) Close() { r.close() }

// Decode waits for the next event. An object that cannot be converted becomes an error event.
func (r *eventReader) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := r.decoder.Decode(&event); err != nil {
		// Report a broken connection as a normal end. The reflector then resumes the watch after the last whole event,
		// instead of listing again.
		return "", nil, io.EOF
	}
	object, err := r.decodeObject(event.Type, event.Object)
	if err != nil {
		return watch.Error, &apierrors.NewInternalError(err).ErrStatus, nil
	}
	return event.Type, object, nil
}

// decodeObject returns a Status for an error event, and a reflectorItem for any other. A bookmark and a discarded object
// give an item without an Object, which still advances the reflector's resourceVersion.
func (r *eventReader) decodeObject(eventType watch.EventType, data []byte) (runtime.Object, error) {
	if eventType == watch.Error {
		status := &metav1.Status{}
		err := json.Unmarshal(data, status)
		return status, err
	}
	fields, err := manifest.Decode(data)
	if err != nil {
		return nil, err
	}
	item := &reflectorItem{}
	item.ResourceVersion = manifest.Get[string](fields, "metadata", "resourceVersion")
	wanted := r.wanted()
	if eventType == watch.Bookmark || !r.client.keeps(fields, wanted.scope) {
		return item, nil
	}
	// The digest is of the object as it is stored, so it has to be taken before the fields are sanitized.
	transition := &Transition{}
	if eventType == watch.Modified && wanted.digests && admissionapi.Receives(r.client.key.GroupResource()) {
		transition.Digest = admissionapi.DigestOf(fields)
	}
	if eventType == watch.Deleted {
		item.object, err = newObject(r.client.key, r.schema, fields)
	} else {
		item.object, err = r.read(fields)
	}
	if item.object != nil {
		item.object.Transition = transition
	}
	return item, err
}
