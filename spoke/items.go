package spoke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/spoke/manifest"
)

// itemsToConfirm is how many items with content have to equal their objects before the other items are taken as they are.
const itemsToConfirm = 10

// itemReader converts the items of one list, or the events of one watch, to Objects.
//
// An aggregated API server may abridge its items, and give the whole object only for a get. Discovery does not say so. So for
// such a server, the reader compares the first items, and every empty one, with a get. After one difference it gets every object.
type itemReader struct {
	client     resourceClient
	conn       *connection
	definition typeDefinition
	// readsEvents is true for a watch, whose items stand even if their objects have changed since.
	readsEvents bool

	// abridged is true once an item has differed from its object, and confirmed counts the items that have not.
	abridged  bool
	confirmed int
}

// read returns the Object for an item of a list. It returns nil if the item is discarded, and if the item may be abridged and its
// object has been deleted since.
func (r *itemReader) read(ctx context.Context, item jsontext.Value, scope Scope) (*Object, error) {
	if scope.All && !r.client.key.judgesByMetadata() {
		return r.readContent(ctx, item, demand{scope: scope}, Create)
	}
	metadata, err := decodeMetadata(item)
	if err != nil {
		return nil, err
	}
	return r.readWithMetadata(ctx, item, metadata, demand{scope: scope}, Create)
}

// readWithMetadata is read for an item or an event whose metadata is decoded. It decodes the content only if that is wanted.
func (r *itemReader) readWithMetadata(
	ctx context.Context, item jsontext.Value, metadata *metav1.ObjectMeta, wanted demand, operation WatchOperation,
) (*Object, error) {
	if !wanted.scope.Has(metadata.Namespace) {
		return nil, nil
	}
	if object := r.disposable(metadata); object != nil {
		return object, nil
	}
	return r.readContent(ctx, item, wanted, operation)
}

// disposable returns a NameOnly Object if the metadata shows that the object's content is not needed, and otherwise nil.
func (r *itemReader) disposable(metadata *metav1.ObjectMeta) *Object {
	key := r.client.key
	if !key.judgesByMetadata() || !manifest.IsDisposable(key.GroupVersion().WithKind(key.Kind), metadata) {
		return nil
	}
	object := &Object{
		Namespace: metadata.Namespace, Name: metadata.Name, UID: metadata.UID, ResourceVersion: metadata.ResourceVersion,
		Origin: manifest.Origin{Generated: true}, NameOnly: true,
	}
	if !key.fits(object) {
		return nil
	}
	if r.readsEvents {
		object.Transition = &Transition{}
	}
	return object
}

func (r *itemReader) readContent(ctx context.Context, item jsontext.Value, wanted demand, operation WatchOperation) (*Object, error) {
	key := r.client.key
	defer r.client.cluster.memory.beginConverting(len(item), r.definition.server)()
	fields, err := decodeObject(item)
	if err != nil || !r.client.keeps(fields) {
		return nil, err
	}
	transition := &Transition{}
	// The digest is of the object as it is stored, so it has to be taken before the fields are sanitized.
	if operation == Update && wanted.digests && admissionapi.Receives(key.GroupResource()) {
		transition.Digest = admissionapi.DigestOf(fields)
	}
	if r.definition.server != kubernetesServer && operation != Delete {
		fields, err = r.complete(ctx, fields)
		if fields == nil {
			return nil, err
		}
	}
	object, err := newObject(key, r.definition.schema, fields)
	if err == nil && r.readsEvents {
		object.Transition = transition
	}
	return object, err
}

// complete returns the whole object for an item, or nil if that can no longer be had.
func (r *itemReader) complete(ctx context.Context, item manifest.Fields) (manifest.Fields, error) {
	suspect := r.abridged || !hasContent(item)
	if !suspect && r.confirmed >= itemsToConfirm {
		return item, nil
	}
	name := manifest.Get[string](item, "metadata", "name")
	whole, err := r.get(ctx, manifest.Get[string](item, "metadata", "namespace"), name)
	switch {
	case err == nil:
		return r.choose(item, whole, suspect), nil
	case isDeleted(err, name) && suspect:
		return nil, nil
	case isDeleted(err, name):
		return item, nil
	case isRefusal(err) && (!suspect || r.isCustomResource(item)):
		r.confirmed = itemsToConfirm
		return item, nil
	default:
		// The server's message would name the object, which some subscribers of the type may not see.
		return nil, fmt.Errorf("its list may leave out the content of objects, and a get of an object fails (%s)",
			cmp.Or(string(apierrors.ReasonForError(err)), "no answer"))
	}
}

// choose learns what it can from an item and the answer to a get, and returns the one that is to be used.
func (r *itemReader) choose(item, whole manifest.Fields, suspect bool) manifest.Fields {
	sameVersion := manifest.Get[string](item, "metadata", "resourceVersion") == manifest.Get[string](whole, "metadata", "resourceVersion")
	// A list may leave these two out of its items.
	item["apiVersion"], item["kind"] = whole["apiVersion"], whole["kind"]
	switch {
	case !sameVersion && r.readsEvents && !suspect:
		return item
	case sameVersion && !manifest.Equal(item, whole):
		r.abridged = true
	case sameVersion && !suspect:
		r.confirmed++
	}
	return whole
}

func (r *itemReader) get(ctx context.Context, namespace, name string) (manifest.Fields, error) {
	ctx, release := mergeContexts(ctx, r.conn.ctx)
	defer release()
	object, err := receiveJSON(ctx, forResource(r.conn.rest.Get(), r.client.key.Type, namespace).Name(name).MaxRetries(maxRetries))
	metadata := manifest.Get[manifest.Fields](object, "metadata")
	if err == nil && (metadata["name"] != name || manifest.Get[string](metadata, "namespace") != namespace) {
		return nil, errors.New("the server's answer is not the object")
	}
	return object, err
}

// isCustomResource reports whether an item looks like a custom resource whose definition the credentials may not read.
// Kubernetes gives every custom resource a generation, and never abridges one.
func (r *itemReader) isCustomResource(item manifest.Fields) bool {
	return r.definition.server == unknownServer && manifest.Get[int64](item, "metadata", "generation") > 0
}

// isDeleted reports whether the server has said that the named object does not exist. A path that the server does not
// serve gives a 404 too, but without that statement.
func isDeleted(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	return status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// isRefusal reports whether a request would fail in the same way if it were repeated.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err)
}

// hasContent reports whether an item has a value outside its type, its metadata and its status. Zero values do not count,
// because a server that leaves out a spec may still send the spec's empty fields.
func hasContent(item manifest.Fields) bool {
	for key, value := range item {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key) && isSet(value) {
			return true
		}
	}
	return false
}

func isSet(value manifest.Value) bool {
	switch value := value.(type) {
	case manifest.Fields:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isSet)
	case manifest.List:
		return slices.ContainsFunc(value, isSet)
	default:
		return value != nil && value != "" && value != false && value != int64(0)
	}
}
