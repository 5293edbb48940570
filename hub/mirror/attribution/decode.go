package attribution

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	kjson "sigs.k8s.io/json"
)

// maxEvents limits the audit events in one batch. By default an API server sends up to 400.
const maxEvents = 10_000

// ErrTooManyEvents is returned for a batch with more than maxEvents audit events.
var ErrTooManyEvents = fmt.Errorf("the batch has more than %d events", maxEvents)

// errMalformed replaces every error of the JSON decoder, whose own message might quote an object's content.
var errMalformed = errors.New("the body is not an EventList of audit.k8s.io/v1 in JSON")

// Decode returns the writes that a batch of audit events reports. It keeps only the entries of user.extra that the keys name.
func Decode(batch []byte, keys []ExtraKeys) ([]AuditedWrite, error) {
	list := struct {
		metav1.TypeMeta
		Items eventList `json:"items"`
	}{Items: eventList{keys: keys}}
	err := json.Unmarshal(batch, &list)
	if errors.Is(err, ErrTooManyEvents) {
		return nil, ErrTooManyEvents
	}
	if err != nil || list.GroupVersionKind() != auditv1.SchemeGroupVersion.WithKind("EventList") {
		return nil, errMalformed
	}
	return list.Items.writes, nil
}

// eventList decodes the items of an EventList. It reduces each event to its writes before it decodes the next event,
// so that only one decoded event is in memory at a time.
type eventList struct {
	keys   []ExtraKeys
	writes []AuditedWrite
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *eventList) UnmarshalJSON(data []byte) error {
	isListOrNull := data[0] == '[' || data[0] == 'n'
	if !isListOrNull {
		return errMalformed
	}
	events := 0
	for event, err := range decodeElements[auditEvent](data) {
		events++
		if events > maxEvents {
			return ErrTooManyEvents
		}
		if err != nil {
			return err
		}
		// An audit route would not keep more than maxWrites anyway.
		if len(l.writes) < maxWrites {
			writes := slices.DeleteFunc(event.writes(l.keys), func(w AuditedWrite) bool { return w.tooLong() })
			l.writes = append(l.writes, writes...)
		}
	}
	return nil
}

// auditEvent is an audit event of whose request and response bodies only a few fields are decoded.
type auditEvent struct {
	auditv1.Event
	RequestObject  auditBody `json:"requestObject"`
	ResponseObject auditBody `json:"responseObject"`
}

// auditBody has the fields that attribution needs of a body, which may be an object, a list, a Status or DeleteOptions.
type auditBody struct {
	metav1.TypeMeta
	Metadata bodyMetadata `json:"metadata"`
	// Details names the object that a Status is about.
	Details bodyMetadata `json:"details"`
	DryRun  []string     `json:"dryRun"`
	// Items are decoded only for a deletecollection.
	Items stdjson.RawMessage `json:"items"`
}

// UnmarshalJSON decodes the fields that fit, and never fails. The body of a JSON patch is a list, and a custom resource
// may have a field such as details with any type.
func (b *auditBody) UnmarshalJSON(data []byte) error {
	// The new type has no UnmarshalJSON method, so this call does not recurse.
	type plainBody auditBody
	_ = json.Unmarshal(data, (*plainBody)(b))
	return nil
}

// bodyMetadata has the fields that attribution needs of an object's metadata.
type bodyMetadata struct {
	Namespace                  string       `json:"namespace"`
	Name                       string       `json:"name"`
	UID                        types.UID    `json:"uid"`
	ResourceVersion            string       `json:"resourceVersion"`
	DeletionTimestamp          *metav1.Time `json:"deletionTimestamp"`
	DeletionGracePeriodSeconds int64        `json:"deletionGracePeriodSeconds"`
}

// deleteAsked returns when the delete of an object with a deletionTimestamp was asked for.
// The deletionTimestamp itself is the end of the grace period.
func (m bodyMetadata) deleteAsked() time.Time {
	return m.DeletionTimestamp.Add(-time.Duration(m.DeletionGracePeriodSeconds) * time.Second)
}

// decodeElements yields the elements of a JSON list one by one. It stops after the first element that has an error.
func decodeElements[T any](list []byte) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		decoder := kjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(list))
		// The first token is the opening bracket.
		if _, err := decoder.Token(); err != nil {
			return
		}
		for decoder.More() {
			element := new(T)
			err := decoder.Decode(element)
			if !yield(element, err) || err != nil {
				return
			}
		}
	}
}
