package attribution

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// maxText limits the length of each string in an AuditedWrite. A write with a longer string is ignored.
const maxText = 512

// truncatedAnnotation is on an audit event whose bodies the API server has left out because of their size.
const truncatedAnnotation = "audit.k8s.io/truncated"

// objectAddress says which object a request or a change is about.
// The name is empty for a request that names no object: a create with generateName, or a deletecollection.
type objectAddress struct {
	schema.GroupResource
	namespace, name string
}

func (a objectAddress) withoutName() objectAddress {
	return objectAddress{GroupResource: a.GroupResource, namespace: a.namespace}
}

// AuditedWrite is what the hub keeps of the audit event for a successful create, update, patch or delete.
type AuditedWrite struct {
	objectAddress
	operation spoke.WatchOperation
	// uid and resourceVersion come from the response's body. If the event has no body, they are empty, and the write
	// can be matched only by its address and its time.
	uid             types.UID
	resourceVersion string
	// effective is true if the request has certainly changed the object. Any other request may have changed nothing.
	effective bool
	// mayBeDryRun is true for a delete whose audit event lacks the DeleteOptions, which can ask for a dry run.
	// Such a write is never named as the cause of a change, but may be the cause.
	mayBeDryRun bool
	// manager is the request's field manager.
	manager string
	// held is true for a delete that a finalizer or a grace period may hold back for a long time.
	held bool
	// labelSelector and hasFieldSelector describe a deletecollection whose event has no body.
	labelSelector    string
	hasFieldSelector bool
	// began and ended are the times of the request, by the API server's clock.
	began, ended time.Time
	user         requestUser
}

// tooLong reports whether any of the write's strings is longer than maxText.
func (w *AuditedWrite) tooLong() bool {
	texts := []string{
		w.Group, w.Resource, w.namespace, w.name, string(w.uid), w.resourceVersion, w.labelSelector, w.user.name, w.user.impersonator,
		w.manager,
	}
	return slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxText })
}

// selects reports whether the label selector of a deletecollection matches an object's labels.
func (w *AuditedWrite) selects(set labels.Set) bool {
	selector, err := labels.Parse(w.labelSelector)
	return err == nil && selector.Matches(set)
}

// operationOfVerb has the verbs of the requests that write.
var operationOfVerb = map[string]spoke.WatchOperation{
	"create": spoke.Create, "update": spoke.Update, "patch": spoke.Update, "delete": spoke.Delete, "deletecollection": spoke.Delete,
}

// writes returns the writes that an audit event reports: none, one, or one for each object of a deletecollection.
func (e *auditEvent) writes(keys []ExtraKeys) []AuditedWrite {
	uri, err := url.ParseRequestURI(e.RequestURI)
	operation := operationOfVerb[e.Verb]
	if err != nil || !e.isStoredWrite(operation, uri) {
		return nil
	}
	ref := e.ObjectRef
	write := AuditedWrite{
		objectAddress: objectAddress{
			GroupResource: schema.GroupResource{Group: ref.APIGroup, Resource: ref.Resource},
			namespace:     ref.Namespace,
			name:          ref.Name,
		},
		operation: operation,
		began:     e.RequestReceivedTimestamp.Time,
		ended:     e.StageTimestamp.Time,
		user:      e.user(keys),
	}
	if write.user.name == "" {
		return nil
	}
	// The audit event for a Namespace gives that Namespace as its own namespace, but a watch reports it as cluster-scoped.
	if write.GroupResource == (schema.GroupResource{Resource: "namespaces"}) {
		write.namespace = ""
	}
	if operation == spoke.Delete {
		write.mayBeDryRun = e.Level == auditv1.LevelMetadata || e.Annotations[truncatedAnnotation] != ""
		return e.deletes(write, uri.Query())
	}
	program, _, _ := strings.Cut(e.UserAgent, "/")
	write.manager = phrase.Cut(cmp.Or(uri.Query().Get("fieldManager"), program), maxText)

	// A server-side apply is a patch, also when it creates the object.
	if e.ResponseStatus.Code == http.StatusCreated {
		write.operation = spoke.Create
	}
	result := e.ResponseObject.Metadata
	sentVersion := ""
	if e.Verb == "update" {
		sentVersion = e.RequestObject.Metadata.ResourceVersion
	}
	if sentVersion != "" && sentVersion == result.ResourceVersion {
		// The update has changed nothing.
		return nil
	}
	write.name = cmp.Or(result.Name, write.name)
	write.uid = result.UID
	write.resourceVersion = result.ResourceVersion
	// An update that was sent for one version and has returned another has changed the object. Version "0" stands for any.
	write.effective = write.operation == spoke.Create || sentVersion != "" && sentVersion != "0"
	return []AuditedWrite{write}
}

// isStoredWrite reports whether the event is for a successful request that can have changed what is mirrored of an object.
func (e *auditEvent) isStoredWrite(operation spoke.WatchOperation, uri *url.URL) bool {
	if operation == "" || e.ObjectRef == nil {
		return false
	}
	succeeded := e.Stage == auditv1.StageResponseComplete && e.ResponseStatus != nil && e.ResponseStatus.Code/100 == 2
	// An update of a subresource such as scale counts as a write of the object, except for status, which is not mirrored.
	// A create of a subresource, such as an eviction, does not count.
	subresource := e.ObjectRef.Subresource
	onObject := subresource == "" || operation == spoke.Update && subresource != "status"
	if !succeeded || !onObject {
		return false
	}
	// A delete can also ask for a dry run in its DeleteOptions.
	dryRun := uri.Query().Has("dryRun") || operation == spoke.Delete && len(e.RequestObject.DryRun) > 0
	return !dryRun
}

// deletes completes the write for a delete or a deletecollection, from the response's body if the event has one.
func (e *auditEvent) deletes(write AuditedWrite, query url.Values) []AuditedWrite {
	switch result := e.ResponseObject; {
	case result.APIVersion == "v1" && result.Kind == "Status" && result.Details.UID != "":
		// The API server answers with a Status if it has removed the object at once.
		write.uid = result.Details.UID
		write.effective = true
	case e.Verb == "delete" && result.Metadata.UID != "":
		write.uid = result.Metadata.UID
		write.held = result.Metadata.DeletionTimestamp != nil
		write.effective = !write.held
		if write.held && result.Metadata.deleteAsked().Before(write.began.Truncate(time.Second)) {
			// An earlier request had asked for this delete already.
			return nil
		}
	case e.Verb == "deletecollection" && result.Kind != "" && result.Kind != "Status":
		return deletedItems(write, result.Items)
	case e.Verb == "deletecollection":
		write.name = ""
		write.held = true
		write.labelSelector = query.Get("labelSelector")
		write.hasFieldSelector = query.Has("fieldSelector")
	default:
		// Without a body, the event does not say whether the object is gone or the delete is held.
		write.held = true
	}
	return []AuditedWrite{write}
}

// deletedItems returns a write for each item in the response to a deletecollection. The items show the objects as they
// were before the request, so an item with a deletionTimestamp was deleted by an earlier request.
func deletedItems(write AuditedWrite, items []byte) (writes []AuditedWrite) {
	write.held = true
	for item, err := range decodeElements[auditBody](items) {
		if err != nil || len(writes) == maxHeldDeletes {
			break
		}
		if found := item.Metadata; found.UID != "" && found.DeletionTimestamp == nil {
			write.namespace = found.Namespace
			write.name = found.Name
			write.uid = found.UID
			writes = append(writes, write)
		}
	}
	return writes
}

// user returns the user as whom the request has acted, with the entries of user.extra that the keys name.
func (e *auditEvent) user(keys []ExtraKeys) requestUser {
	u := requestUser{extra: map[string]string{}}
	info := e.User
	if e.ImpersonatedUser != nil {
		u.impersonator = e.User.Username
		info = *e.ImpersonatedUser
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
