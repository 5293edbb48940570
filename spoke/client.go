package spoke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	pageSize = 500
	// requestTimeout limits the wait for the next wanted item of a list, for a watch to open, and for any other request.
	requestTimeout = 90 * time.Second
	// watchTimeoutGrace is how long past its timeout the server may keep a watch open. After that, the client assumes
	// that the connection is dead and closes the watch itself.
	watchTimeoutGrace = 30 * time.Second
	// maxRetries lets client-go repeat a request that the server has answered with Retry-After. A server answers 429 for
	// a moment while it fills its cache of a new type. The number is low because a type whose conversion webhook is down
	// answers 429 for as long as the webhook stays down.
	maxRetries = 2
)

// resourceClient lists and watches one type in one namespace, or in all namespaces. It converts each item and each event
// to an Object on arrival, so that a large list is never in memory in any other form.
type resourceClient struct {
	cluster   *Cluster
	key       typeCacheKey
	namespace string
	// name narrows lists, but not watches, to one object. It is usually empty.
	name string
	// known holds the Objects of the previous poll. It is usually nil.
	known objectsByItem
	// forStream is true if the client fills a typeCache. Such clients are many, and share their checks of the cluster's ID.
	forStream bool
	// getsDefinition is true if the client does not rely on the cluster's definitionWatch, which it has found to be behind.
	getsDefinition bool
}

// completeList is the result of listing every page. It holds all the objects of the namespaces in scope.
type completeList struct {
	scope   Scope
	objects []*Object
	// size is what the objects count toward the size of their cluster.
	size int64
	// resourceVersion is empty if the server keeps none, and no watch can then continue from the list.
	resourceVersion string
	byItem          objectsByItem
	// schema holds the defaults that were left out of the objects.
	schema *manifest.Schema
	// schemaSize is what the schema counts toward the size of the cluster. It is 0 if the definitionWatch has counted the schema.
	schemaSize int64
}

// forResource sets the path of a request to the collection of a type, in one namespace or cluster-wide.
func forResource(request *rest.Request, t Type, namespace string) *rest.Request {
	prefix := "/apis"
	if t.Group == "" {
		prefix = "/api"
	}
	return request.AbsPath(prefix, t.Group, t.Version).NamespaceIfScoped(namespace, namespace != clusterWide).Resource(t.Resource)
}

// acceptMetadata returns the Accept header that asks for only the metadata, as a kind in a content type. It also accepts whole
// objects, from a server that cannot do that.
func acceptMetadata(contentType, kind string) string {
	return fmt.Sprintf("%s;as=%s;g=meta.k8s.io;v=v1,%s", contentType, kind, runtime.ContentTypeJSON)
}

// newRequest builds a GET request for the collection. metadataKind is what the server answers with if only metadata is wanted.
func (r resourceClient) newRequest(conn *connection, metadataKind string) *rest.Request {
	accept := runtime.ContentTypeJSON
	if r.key.metadataOnly {
		accept = acceptMetadata(runtime.ContentTypeJSON, metadataKind)
	}
	return forResource(conn.rest.Get(), r.key.Type, r.namespace).SetHeader("Accept", accept).MaxRetries(maxRetries)
}

// verifiedConnection returns the current connection, after checking that the client's cluster answers on it.
func (r resourceClient) verifiedConnection(ctx context.Context) (*connection, error) {
	if r.forStream && r.cluster.hasManyStreams() {
		return r.cluster.verifiedConnectionInBatch(ctx, r.key.clusterID)
	}
	return r.cluster.verifiedConnection(ctx, r.key.clusterID)
}

// list reads every page of the collection, and keeps the objects in scope. If any page fails, the whole list fails.
func (r resourceClient) list(ctx context.Context, scope Scope) (*completeList, error) {
	definition, isKnown := r.knownDefinition(ctx)
	conn, err := r.verifiedConnection(ctx)
	if err != nil {
		return nil, err
	}
	if r.forStream {
		release, err := r.cluster.listSlots.take(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	if !isKnown {
		definition, err = r.readDefinition(ctx, conn)
		if err != nil {
			return nil, err
		}
	}
	list := &completeList{scope: scope, schema: definition.schema, byItem: objectsByItem{}}
	if !isKnown {
		list.schemaSize = definition.schema.Size()
	}
	listed := &r.cluster.memory.listed
	defer func() { listed.used.Add(-list.size) }()

	items := &itemReader{client: r, conn: conn, definition: definition}
	add := func(item jsontext.Value) (kept bool, _ error) {
		object, err := items.readUnlessKnown(ctx, item, scope, list.byItem)
		if object == nil || err != nil {
			return false, err
		}
		size := object.size()
		if err := listed.check(size); err != nil {
			return false, err
		}
		listed.used.Add(size)
		list.size += size
		list.objects = append(list.objects, object)
		return true, nil
	}
	continueToken := ""
	for range maxListPages {
		page, err := r.readPage(ctx, conn, pageSize, continueToken, add)
		if err != nil {
			return nil, err
		}
		continueToken = page.Continue
		if continueToken == "" {
			list.resourceVersion = page.ResourceVersion
			return list, nil
		}
	}
	return nil, errListTooLong
}

// readPage calls add for each item of one page, and returns the page's metadata. An item that add keeps restarts the timeout,
// because add may have to make a request of its own.
func (r resourceClient) readPage(
	ctx context.Context, conn *connection, limit int, continueToken string, add func(jsontext.Value) (kept bool, _ error),
) (metav1.ListMeta, error) {
	ctx, release := mergeContexts(ctx, conn.ctx)
	defer release()
	timeout := time.AfterFunc(requestTimeout, release)
	defer timeout.Stop()
	request := r.newRequest(conn, "PartialObjectMetadataList").Param("limit", strconv.Itoa(limit))
	if continueToken != "" {
		request.Param("continue", continueToken)
	}
	if r.name != "" {
		request.Param("fieldSelector", metav1.ObjectNameField+"="+fields.EscapeValue(r.name))
	}
	meter := newObjectMeter()
	body, err := request.Stream(withMeter(ctx, meter))
	if r.name != "" && apierrors.IsBadRequest(err) {
		// An aggregated API server need not know field selectors.
		r.name = ""
		return r.readPage(ctx, conn, limit, continueToken, add)
	}
	var page listPage
	if err == nil {
		defer body.Close()
		r.cluster.listProgress.Add(1)
		page, err = decodePage(body, func(item jsontext.Value) error {
			meter.endObject()
			r.cluster.listProgress.Add(1)
			kept, err := add(item)
			if kept {
				timeout.Reset(requestTimeout)
			}
			return err
		})
		err = cmp.Or(meter.failure, withoutJSONDetails(err))
	}
	// Any JSON object decodes as a page without items. Taking it for an empty list would delete every object from Git.
	isList := page.metadata.ResourceVersion != "" || page.kind == r.key.Kind+"List" || page.kind == "PartialObjectMetadataList"
	switch {
	case errors.Is(err, context.Canceled) && !timeout.Stop():
		return page.metadata, context.DeadlineExceeded
	case err == nil && !isList:
		return page.metadata, errNotAList
	default:
		return page.metadata, err
	}
}

// keeps reports whether an object is passed on. The Secret in which Tideway's agent keeps its private key is discarded, because
// that key would let its holder pose as the cluster.
func (r resourceClient) keeps(item manifest.Fields) bool {
	// An aggregated API server may ignore a field selector.
	if r.name != "" && manifest.Get[string](item, "metadata", "name") != r.name {
		return false
	}
	isAgentKey := r.key.Kind == "Secret" && manifest.Get[string](item, "metadata", "labels", agentapi.OwnLabel) == "true"
	return !isAgentKey
}

// watchOptions say how to open a watch.
type watchOptions struct {
	resourceVersion string
	timeout         time.Duration
	definition      typeDefinition
	// metadataOnly asks for only the metadata of a type that judgesByMetadata.
	metadataOnly bool
}

// watch opens a watch on a connection that has just been verified. The caller must close the reader.
func (r resourceClient) watch(ctx context.Context, conn *connection, options watchOptions) (*eventReader, error) {
	ctx, release := mergeContexts(ctx, conn.watchContext())
	deadline := time.AfterFunc(requestTimeout, release)
	request := r.newRequest(conn, "PartialObjectMetadata").
		Throttle(nil).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", options.resourceVersion).
		Param("timeoutSeconds", strconv.Itoa(int(options.timeout/time.Second)))
	if options.metadataOnly {
		request.SetHeader("Accept", acceptMetadata(runtime.ContentTypeProtobuf, "PartialObjectMetadata"))
	}
	meter := newObjectMeter()
	body, err := request.Stream(withMeter(ctx, meter))
	if err != nil {
		if timedOut := !deadline.Stop(); timedOut {
			err = context.DeadlineExceeded
		}
		release()
		return nil, err
	}
	deadline.Reset(options.timeout + watchTimeoutGrace)
	items := itemReader{client: r, conn: conn, definition: options.definition, readsEvents: true}
	isMetadata := options.metadataOnly && strings.HasPrefix(meter.contentType, runtime.ContentTypeProtobuf)
	return newEventReader(body, isMetadata, meter, items, func() {
		deadline.Stop()
		release()
	}), nil
}

// currentVersion returns the resourceVersion that a list would have now. It fetches the metadata of at most one object.
func (r resourceClient) currentVersion(ctx context.Context, conn *connection) (string, error) {
	ctx, release := mergeContexts(ctx, conn.watchContext())
	defer release()
	r.key.metadataOnly = true
	page, err := r.readPage(ctx, conn, 1, "", func(jsontext.Value) (bool, error) { return false, nil })
	return page.ResourceVersion, err
}

// checkAccess returns nil if the credentials may list the collection, and may watch it unless it is polled.
// It makes the smallest request of each sort.
func (r resourceClient) checkAccess(ctx context.Context) error {
	conn, err := r.verifiedConnection(ctx)
	if err != nil {
		return err
	}
	resourceVersion, err := r.currentVersion(ctx, conn)
	if err != nil || r.key.Unwatchable || resourceVersion == "" {
		return err
	}
	events, err := r.watch(ctx, conn, watchOptions{resourceVersion: resourceVersion, timeout: time.Second})
	if apierrors.IsMethodNotSupported(err) {
		return nil
	}
	if err != nil {
		return err
	}
	events.close()
	return nil
}
