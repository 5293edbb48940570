package spoke

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"

	"tideway.dev/tideway/spoke/manifest"
)

// maxIdleBuffer is the size of the largest event whose buffer a watch keeps while it waits for the next event.
const maxIdleBuffer = 8 << 10

// demand is what the subscribers of a type want of its events.
type demand struct {
	scope Scope
	// digests is true if some subscriber uses Transition.Digest.
	digests bool
}

// watchEnd says why a watch that has not failed brings no more events.
type watchEnd int

const (
	notEnded watchEnd = iota
	// endedByServer means that the server has closed the watch properly, as it does at the timeout.
	endedByServer
	// brokenOff means that the connection has broken, or that the hub has cancelled the watch.
	brokenOff
	// needsContent means that a watch of metadata has come to an object whose content is wanted. That event is not consumed.
	needsContent
	// needsNoContent means that a watch of whole objects has long brought only objects whose metadata would have been enough.
	needsNoContent
)

// watchEvent is one event of a watch, or its end.
type watchEvent struct {
	end             watchEnd
	operation       WatchOperation
	resourceVersion string
	// object is nil for a bookmark, and for an object that is discarded.
	object *Object
}

var operationOfEvent = map[watch.EventType]WatchOperation{watch.Added: Create, watch.Modified: Update, watch.Deleted: Delete}

var errNotAnEvent = errors.New("the server sent something that is not a watch event")

// eventReader turns the body of a watch response into watchEvents.
type eventReader struct {
	body  io.ReadCloser
	meter *responseMeter
	items itemReader
	stop  func()

	// A watch of whole objects is in JSON, and is read from rest by jsonEvents. A watch of metadata is read by metadataEvents.
	rest           io.Reader
	jsonEvents     *jsontext.Decoder
	metadataEvents streaming.Decoder
}

// metadataDecoder decodes the metadata of an object, or a Status, from protobuf.
var metadataDecoder = metainternalscheme.Codecs.UniversalDeserializer()

func newEventReader(body io.ReadCloser, isMetadata bool, meter *responseMeter, items itemReader, stop func()) *eventReader {
	r := &eventReader{body: body, meter: meter, items: items, stop: stop, rest: body}
	if isMetadata {
		frames := protobuf.LengthDelimitedFramer.NewFrameReader(body)
		r.metadataEvents = streaming.NewDecoder(frames, protobuf.NewRawSerializer(metainternalscheme.Scheme, metainternalscheme.Scheme))
	} else {
		r.jsonEvents = manifest.NewJSONDecoder(body)
	}
	return r
}

func (r *eventReader) close() {
	r.stop()
	_ = r.body.Close()
}

// next waits for the next event, and then calls wanted to learn what to keep of it. It returns an error for an error event,
// and for an object that cannot be converted.
func (r *eventReader) next(ctx context.Context, wanted func() demand) (watchEvent, error) {
	if r.metadataEvents != nil {
		return r.nextMetadata(wanted)
	}
	text, err := r.jsonEvents.ReadValue()
	if err != nil {
		return endOf(err)
	}
	if buffer := r.meter.endObject(); buffer > maxIdleBuffer {
		unread := bytes.Clone(r.jsonEvents.UnreadBuffer())
		r.rest = io.MultiReader(bytes.NewReader(unread), r.rest)
		r.jsonEvents = manifest.NewJSONDecoder(r.rest)
		defer r.meter.release(int64(len(unread)))
	}
	return r.decodeEvent(ctx, text, wanted())
}

// endOf tells from an error of reading how a watch has ended. After a broken connection, the stream resumes the watch at the
// last whole event.
func endOf(err error) (watchEvent, error) {
	if limit, ok := errors.AsType[limitError](err); ok {
		return watchEvent{}, limit
	}
	if errors.Is(err, io.EOF) {
		return watchEvent{end: endedByServer}, nil
	}
	return watchEvent{end: brokenOff}, nil
}

func (r *eventReader) decodeEvent(ctx context.Context, text jsontext.Value, wanted demand) (watchEvent, error) {
	var sent struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.Unmarshal(text, &sent, manifest.JSONOptions); err != nil {
		return watchEvent{}, errNotAnEvent
	}
	if sent.Type == watch.Error {
		var status metav1.Status
		if len(sent.Object) > maxTypedSize || json.Unmarshal(sent.Object, &status, manifest.JSONOptions) != nil {
			return watchEvent{}, errNotAnEvent
		}
		return watchEvent{}, &apierrors.StatusError{ErrStatus: status}
	}
	metadata, err := decodeMetadata(sent.Object)
	if err != nil {
		return watchEvent{}, err
	}
	event := watchEvent{operation: operationOfEvent[sent.Type], resourceVersion: metadata.ResourceVersion}
	if event.operation != "" {
		event.object, err = r.items.readWithMetadata(ctx, sent.Object, metadata, wanted, event.operation)
	}
	return event, err
}

func (r *eventReader) nextMetadata(wanted func() demand) (watchEvent, error) {
	var sent metav1.WatchEvent
	if _, _, err := r.metadataEvents.Decode(nil, &sent); err != nil {
		return endOf(err)
	}
	if buffer := r.meter.endObject(); buffer > maxTypedSize {
		return watchEvent{end: needsContent}, nil
	}
	decoded, err := runtime.Decode(metadataDecoder, sent.Object.Raw)
	partial, isMetadata := decoded.(*metav1.PartialObjectMetadata)
	switch {
	case err == nil && sent.Type == string(watch.Error):
		return watchEvent{}, apierrors.FromObject(decoded)
	case !isMetadata:
		return watchEvent{end: needsContent}, nil
	}
	event := watchEvent{operation: operationOfEvent[watch.EventType(sent.Type)], resourceVersion: partial.ResourceVersion}
	if event.operation == "" || !wanted().scope.Has(partial.Namespace) {
		return event, nil
	}
	event.object = r.items.disposable(&partial.ObjectMeta)
	if event.object == nil {
		return watchEvent{end: needsContent}, nil
	}
	return event, nil
}
