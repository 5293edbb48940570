package attribution

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	kjson "sigs.k8s.io/json"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// maxText bounds each string of a fact. An event with a longer one counts for nothing.
const maxText = 512

// objectAddress is where an object is. The name is empty for a request that does not give one.
type objectAddress struct {
	schema.GroupResource
	namespace, name string
}

// AuditedWrite is what is kept of a request that has succeeded in writing.
type AuditedWrite struct {
	objectAddress
	operation spoke.Operation
	// uid is empty if the event had no body. The fact is then matched by its place and time.
	uid             types.UID
	resourceVersion string
	// effective is true if the request certainly changed the object. Others may have repeated the state that they found.
	effective bool
	// held is true for a delete that may take effect much later.
	held bool
	// selector is that of a deletecollection without a body, and narrowed says that it had a field selector too.
	selector string
	narrowed bool
	// began and ended are by the API server's clock.
	began, ended time.Time
	user         requestUser
}

// auditEvent is an audit event less its bodies.
type auditEvent struct {
	auditv1.Event
	RequestObject  auditBody `json:"requestObject"`
	ResponseObject auditBody `json:"responseObject"`
}

type bodyMetadata struct {
	Namespace                  string       `json:"namespace"`
	Name                       string       `json:"name"`
	UID                        types.UID    `json:"uid"`
	ResourceVersion            string       `json:"resourceVersion"`
	DeletionTimestamp          *metav1.Time `json:"deletionTimestamp"`
	DeletionGracePeriodSeconds int64        `json:"deletionGracePeriodSeconds"`
}

// auditBody is what matters of an object, a list, a Status or DeleteOptions.
type auditBody struct {
	metav1.TypeMeta
	Metadata bodyMetadata `json:"metadata"`
	Details  bodyMetadata `json:"details"`
	DryRun   []string     `json:"dryRun"`
	// Items are decoded only for a deletecollection.
	Items stdjson.RawMessage `json:"items"`
}

// UnmarshalJSON takes what fits: a patch may be a list, and a custom resource may have any field.
func (b *auditBody) UnmarshalJSON(data []byte) error {
	type fields auditBody
	_ = json.Unmarshal(data, (*fields)(b))
	return nil
}

// maxEvents bounds a batch. An API server sends up to 400 by default.
const maxEvents = 10_000

// ErrTooManyEvents is returned for a batch that is past that limit.
var ErrTooManyEvents = fmt.Errorf("the batch has more than %d events", maxEvents)

// eventList reduces each event to its facts as it is decoded.
type eventList struct {
	keys  []Keys
	facts []AuditedWrite
}

func (l *eventList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		return errMalformed
	}
	n := 0
	for e, err := range elements[auditEvent](data) {
		n++
		if n > maxEvents {
			return ErrTooManyEvents
		} else if err != nil {
			return err
		}
		// A route would not remember more.
		if len(l.facts) < maxWrites {
			l.facts = append(l.facts, slices.DeleteFunc(e.facts(l.keys), func(f AuditedWrite) bool { return !f.small() })...)
		}
	}
	return nil
}

// elements yields the items of a JSON list one by one, up to the first that has an error.
func elements[T any](list []byte) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		decoder := kjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(list))
		for _, err := decoder.Token(); err == nil && decoder.More(); {
			item := new(T)
			err = decoder.Decode(item)
			if !yield(item, err) {
				return
			}
		}
	}
}

// The decoder's own message might quote a body.
var errMalformed = errors.New("the body is not an EventList of audit.k8s.io/v1 in JSON")

// Decode returns the facts in a batch of audit events. Of user.extra, it keeps what the keys name.
func Decode(batch []byte, keys []Keys) ([]AuditedWrite, error) {
	list := struct {
		metav1.TypeMeta
		Items eventList `json:"items"`
	}{Items: eventList{keys: keys}}
	switch err := json.Unmarshal(batch, &list); {
	case errors.Is(err, ErrTooManyEvents):
		return nil, ErrTooManyEvents
	case err != nil || list.GroupVersionKind() != auditv1.SchemeGroupVersion.WithKind("EventList"):
		return nil, errMalformed
	}
	return list.Items.facts, nil
}

func (f AuditedWrite) small() bool {
	return !slices.ContainsFunc([]string{f.Group, f.Resource, f.namespace, f.name, string(f.uid), f.resourceVersion, f.selector, f.user.name, f.user.impersonator},
		func(text string) bool { return len(text) > maxText })
}

var operations = map[string]spoke.Operation{
	"create": spoke.Create, "update": spoke.Update, "patch": spoke.Update, "delete": spoke.Delete, "deletecollection": spoke.Delete,
}

func (e *auditEvent) facts(keys []Keys) []AuditedWrite {
	uri, err := url.ParseRequestURI(e.RequestURI)
	operation, ref := operations[e.Verb], e.ObjectRef
	if err != nil || operation == "" || ref == nil || e.Stage != auditv1.StageResponseComplete || e.ResponseStatus == nil || e.ResponseStatus.Code/100 != 2 ||
		ref.Subresource != "" && operation != spoke.Update || ref.Subresource == "status" ||
		uri.Query().Has("dryRun") || operation == spoke.Delete && len(e.RequestObject.DryRun) > 0 {
		return nil
	}
	fact := AuditedWrite{
		objectAddress: objectAddress{GroupResource: schema.GroupResource{Group: ref.APIGroup, Resource: ref.Resource}, namespace: ref.Namespace, name: ref.Name},
		operation:     operation, began: e.RequestReceivedTimestamp.Time, ended: e.StageTimestamp.Time, user: e.user(keys),
	}
	if fact.user.name == "" {
		return nil
	}
	// The API server takes a Namespace to be in itself.
	if fact.GroupResource == (schema.GroupResource{Resource: "namespaces"}) {
		fact.namespace = ""
	}
	if operation == spoke.Delete {
		return e.deletes(fact, uri.Query())
	}
	if e.ResponseStatus.Code == http.StatusCreated {
		fact.operation = spoke.Create
	}
	result, basis := e.ResponseObject.Metadata, ""
	if e.Verb == "update" {
		basis = e.RequestObject.Metadata.ResourceVersion
	}
	if basis != "" && basis == result.ResourceVersion {
		return nil
	}
	fact.name, fact.uid, fact.resourceVersion = cmp.Or(result.Name, fact.name), result.UID, result.ResourceVersion
	fact.effective = fact.operation == spoke.Create || basis != "" && basis != "0"
	return []AuditedWrite{fact}
}

func (e *auditEvent) deletes(fact AuditedWrite, query url.Values) (facts []AuditedWrite) {
	switch result := e.ResponseObject; {
	case result.APIVersion == "v1" && result.Kind == "Status" && result.Details.UID != "":
		fact.uid, fact.effective = result.Details.UID, true
	case e.Verb == "delete" && result.Metadata.UID != "":
		marked := result.Metadata.DeletionTimestamp
		fact.uid, fact.effective, fact.held = result.Metadata.UID, marked == nil, marked != nil
		if fact.held && marked.Add(-time.Duration(result.Metadata.DeletionGracePeriodSeconds)*time.Second).Before(fact.began.Truncate(time.Second)) {
			// Someone had asked before.
			return nil
		}
	case e.Verb == "deletecollection" && result.Kind != "" && result.Kind != "Status":
		// The items are as the request has found them.
		for item, err := range elements[auditBody](result.Items) {
			if err != nil || len(facts) == maxHeldDeletes {
				break
			}
			if found := item.Metadata; found.UID != "" && found.DeletionTimestamp == nil {
				fact.namespace, fact.name, fact.uid, fact.held = found.Namespace, found.Name, found.UID, true
				facts = append(facts, fact)
			}
		}
		return facts
	case e.Verb == "deletecollection":
		fact.name, fact.held, fact.selector, fact.narrowed = "", true, query.Get("labelSelector"), query.Has("fieldSelector")
	default:
		fact.held = true
	}
	return []AuditedWrite{fact}
}

func (f *AuditedWrite) selects(set labels.Set) bool {
	selector, err := labels.Parse(f.selector)
	return err == nil && selector.Matches(set)
}

func (e *auditEvent) user(keys []Keys) requestUser {
	u, info := requestUser{extra: map[string]string{}}, e.User
	if e.ImpersonatedUser != nil {
		u.impersonator, info = e.User.Username, *e.ImpersonatedUser
	}
	u.name = info.Username
	for _, k := range keys {
		for _, key := range []string{k.Name, k.Email} {
			if values := info.Extra[key]; key != "" && len(values) > 0 {
				u.extra[key] = phrase.Line(values[0])
			}
		}
	}
	return u
}
