package spoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	pageSize = 500
	// requestTimeout limits one page of a list, the request for a CustomResourceDefinition, and one write.
	requestTimeout = 90 * time.Second
	// watchTimeoutGrace is how long past its timeout the server may keep a watch open. After that, the client assumes
	// that the connection is dead and closes the watch itself.
	watchTimeoutGrace = 30 * time.Second
	// maxRetries lets client-go repeat a request that the server has answered with Retry-After. A server answers 429 for
	// a moment while it fills its cache of a new type. The number is low because a type whose conversion webhook is down
	// answers 429 for as long as the webhook stays down.
	maxRetries = 2
)

// resourceClient lists and watches one type in one namespace, or in all namespaces. It converts each page and each event
// to Objects on arrival, so that a large list is never in memory in decoded form.
type resourceClient struct {
	cluster   *Cluster
	key       typeCacheKey
	namespace string
	// name narrows lists, but not watches, to one object. It is usually empty.
	name string
	// known holds the Objects of the previous poll. It is usually nil.
	known objectsByItem
}

// completeList is the result of listing every page. It holds all the objects of the namespaces in scope.
type completeList struct {
	scope   Scope
	objects []*Object
	// resourceVersion is empty if the server keeps none, and no watch can then continue from the list.
	resourceVersion string
	byItem          objectsByItem
	// schema holds the defaults that were left out of the objects.
	schema *manifest.Schema
}

// listPage is the API server's answer to one list request.
type listPage struct {
	Kind     string            `json:"kind"`
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []manifest.Fields `json:"items"`
}

// forResource sets the path of a request to the collection of a type, in one namespace or cluster-wide.
func forResource(request *rest.Request, t Type, namespace string) *rest.Request {
	prefix := "/apis"
	if t.Group == "" {
		prefix = "/api"
	}
	return request.AbsPath(prefix, t.Group, t.Version).NamespaceIfScoped(namespace, namespace != clusterWide).Resource(t.Resource)
}

// newRequest builds a GET request for the collection. If only metadata is wanted, the request asks the server to answer
// with metadataKind, and accepts whole objects from a server that cannot do that.
func (r resourceClient) newRequest(conn *connection, metadataKind string) *rest.Request {
	accept := runtime.ContentTypeJSON
	if r.key.metadataOnly {
		accept = fmt.Sprintf("%s;as=%s;g=meta.k8s.io;v=v1,%[1]s", accept, metadataKind)
	}
	return forResource(conn.rest.Get(), r.key.Type, r.namespace).SetHeader("Accept", accept).MaxRetries(maxRetries)
}

// list reads every page of the collection, and keeps the objects in scope. If any page fails, the whole list fails.
func (r resourceClient) list(ctx context.Context, scope Scope) (*completeList, error) {
	conn, err := r.cluster.verifiedConnection(ctx, r.key.clusterID)
	if err != nil {
		return nil, err
	}
	definition, err := r.readDefinition(ctx, conn)
	if err != nil {
		return nil, err
	}
	list := &completeList{scope: scope, schema: definition.schema, byItem: objectsByItem{}}
	items := &itemReader{client: r, conn: conn, definition: definition}
	continueToken := ""
	for {
		page, err := r.readPage(ctx, conn, pageSize, continueToken)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if !r.keeps(item, scope) {
				continue
			}
			object, err := items.readUnlessKnown(ctx, item, r.known, list.byItem)
			if err != nil {
				return nil, err
			}
			if object != nil {
				list.objects = append(list.objects, object)
			}
		}
		continueToken = page.Metadata.Continue
		if continueToken == "" {
			list.resourceVersion = page.Metadata.ResourceVersion
			return list, nil
		}
	}
}

func (r resourceClient) readPage(ctx context.Context, conn *connection, limit int, continueToken string) (*listPage, error) {
	ctx, release := mergeContexts(ctx, conn.ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := r.newRequest(conn, "PartialObjectMetadataList").Param("limit", strconv.Itoa(limit))
	if continueToken != "" {
		request.Param("continue", continueToken)
	}
	if r.name != "" {
		request.Param("fieldSelector", metav1.ObjectNameField+"="+fields.EscapeValue(r.name))
	}
	result := request.Do(ctx)
	if r.name != "" && apierrors.IsBadRequest(result.Error()) {
		// An aggregated API server need not know field selectors.
		r.name = ""
		return r.readPage(ctx, conn, limit, continueToken)
	}
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var page listPage
	err := utiljson.Unmarshal(body, &page)
	// Any JSON object decodes as a page without items. Taking it for an empty list would delete every object from Git.
	isList := page.Metadata.ResourceVersion != "" || page.Kind == r.key.Kind+"List" || page.Kind == "PartialObjectMetadataList"
	if err != nil || !isList {
		return nil, errors.New("the server's answer is not a list of that type")
	}
	return &page, nil
}

// keeps reports whether an object is passed on. Objects outside scope are discarded. So is the Secret in which Tideway's
// agent keeps its private key, because that key would let its holder pose as the cluster.
func (r resourceClient) keeps(item manifest.Fields, scope Scope) bool {
	if !scope.Has(manifest.Get[string](item, "metadata", "namespace")) {
		return false
	}
	// An aggregated API server may ignore a field selector.
	if r.name != "" && manifest.Get[string](item, "metadata", "name") != r.name {
		return false
	}
	isAgentKey := r.key.Kind == "Secret" && manifest.Get[string](item, "metadata", "labels", agentapi.OwnLabel) == "true"
	return !isAgentKey
}

// watch opens a watch. The reader calls wanted at each event to learn what to keep, so that the demand can
// change while the watch is open.
func (r resourceClient) watch(ctx context.Context, options metav1.ListOptions, wanted func() demand) (*eventReader, error) {
	conn, err := r.cluster.verifiedConnection(ctx, r.key.clusterID)
	if err != nil {
		return nil, err
	}
	// The server ends the watches of a type when its CustomResourceDefinition changes. Reading the schema before each
	// watch is therefore enough to notice new defaults.
	definition, err := r.readDefinition(ctx, conn)
	if err != nil {
		return nil, err
	}
	ctx, release := mergeContexts(ctx, conn.watchContext())
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+watchTimeoutGrace)
	body, err := r.newRequest(conn, "PartialObjectMetadata").
		Throttle(nil).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", options.ResourceVersion).
		Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10)).
		Stream(ctx)
	if err != nil {
		cancel()
		release()
		return nil, err
	}
	closeWatch := func() {
		cancel()
		release()
		_ = body.Close()
	}
	items := &itemReader{client: r, conn: conn, definition: definition, readsEvents: true}
	return &eventReader{
		client: r, schema: definition.schema, wanted: wanted, decoder: json.NewDecoder(body), close: closeWatch,
		read: func(item manifest.Fields) (*Object, error) { return items.read(ctx, item) },
	}, nil
}

// currentVersion returns the resourceVersion that a list would have now. It fetches the metadata of at most one object.
func (r resourceClient) currentVersion(ctx context.Context) (string, error) {
	conn, err := r.cluster.verifiedConnection(ctx, r.key.clusterID)
	if err != nil {
		return "", err
	}
	ctx, release := mergeContexts(ctx, conn.watchContext())
	defer release()
	metadataClient := r
	metadataClient.key.metadataOnly = true
	page, err := metadataClient.readPage(ctx, conn, 1, "")
	if err != nil {
		return "", err
	}
	return page.Metadata.ResourceVersion, nil
}

// checkAccess returns nil if the credentials may list the collection, and may watch it unless it is polled.
// It makes the smallest request of each sort.
func (r resourceClient) checkAccess(ctx context.Context) error {
	resourceVersion, err := r.currentVersion(ctx)
	if err != nil || r.key.Unwatchable || resourceVersion == "" {
		return err
	}
	options := metav1.ListOptions{ResourceVersion: resourceVersion, TimeoutSeconds: new(int64(1))}
	events, err := r.watch(ctx, options, func() demand { return demand{} })
	if apierrors.IsMethodNotSupported(err) {
		return nil
	}
	if err != nil {
		return err
	}
	events.Close()
	return nil
}
