package spoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	pageSize    = 500
	pageTimeout = 90 * time.Second
	// A watch that the server has not ended this long after its timeout is dead.
	watchGrace = 30 * time.Second
	// A server answers 429 for a moment while it fills its cache of a new type.
	maxRetries = 2
)

// resourceClient lists and watches one type in one namespace, or in all. Objects are compacted as they arrive.
type resourceClient struct {
	cluster   *Cluster
	key       typeCacheKey
	namespace string
	// selector is a field selector for lists.
	selector string
}

// completeList is a complete list of the namespaces in scope.
type completeList struct {
	scope    Scope
	objects  []*Object
	revision string
	// schema gave the defaults that the objects lack.
	schema *manifest.Schema
}

type listPage struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []manifest.Fields `json:"items"`
}

// at points a request to a type in a namespace.
func at(request *rest.Request, t Type, namespace string) *rest.Request {
	prefix := "/apis"
	if t.Group == "" {
		prefix = "/api"
	}
	return request.AbsPath(prefix, t.Group, t.Version).NamespaceIfScoped(namespace, namespace != clusterWide).Resource(t.Resource)
}

func (s resourceClient) request(conn *connection, metadataKind string) *rest.Request {
	accept := runtime.ContentTypeJSON
	if s.key.metadataOnly {
		accept = fmt.Sprintf("%s;as=%s;g=meta.k8s.io;v=v1,%[1]s", accept, metadataKind)
	}
	return at(conn.rest.Get(), s.key.Type, s.namespace).SetHeader("Accept", accept).MaxRetries(maxRetries)
}

// list returns the current objects in scope.
func (s resourceClient) list(ctx context.Context, scope Scope) (*completeList, error) {
	conn, err := s.cluster.reach(ctx, s.key.clusterID)
	if err != nil {
		return nil, err
	}
	list := &completeList{scope: scope}
	list.schema, err = s.schema(ctx, conn)
	if err != nil {
		return nil, err
	}
	for next := ""; ; {
		page, err := s.page(ctx, conn, pageSize, next)
		if err != nil {
			return nil, err
		}
		for _, fields := range page.Items {
			object, err := s.keep(fields, scope, list.schema)
			if err != nil {
				return nil, err
			}
			if object != nil {
				list.objects = append(list.objects, object)
			}
		}
		next = page.Metadata.Continue
		if next == "" {
			list.revision = page.Metadata.ResourceVersion
			return list, nil
		}
	}
}

func (s resourceClient) page(ctx context.Context, conn *connection, limit int, next string) (*listPage, error) {
	ctx, release := both(ctx, conn.ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	request := s.request(conn, "PartialObjectMetadataList").Param("limit", strconv.Itoa(limit))
	if next != "" {
		request.Param("continue", next)
	}
	if s.selector != "" {
		request.Param("fieldSelector", s.selector)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var p listPage
	// An answer that is no list must not pass for an empty one.
	if err := utiljson.Unmarshal(body, &p); err != nil || p.Metadata.ResourceVersion == "" {
		return nil, errors.New("the server's answer is not a list with a resourceVersion")
	}
	return &p, nil
}

// keep returns nil for an object outside scope, and for the key with which an agent speaks for the cluster.
func (s resourceClient) keep(fields manifest.Fields, scope Scope, schema *manifest.Schema) (*Object, error) {
	if !scope.Has(manifest.Get[string](fields, "metadata", "namespace")) ||
		s.key.Kind == "Secret" && manifest.Get[string](fields, "metadata", "labels", agentapi.OwnLabel) == "true" {
		return nil, nil
	}
	return compact(s.key, schema, fields)
}

// schema returns the defaults of a custom type. Without the right to read its definition, objects keep them.
func (s resourceClient) schema(ctx context.Context, conn *connection) (*manifest.Schema, error) {
	if s.key.metadataOnly || !strings.Contains(s.key.Group, ".") || scheme.Scheme.IsGroupRegistered(s.key.Group) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := conn.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", s.key.String()).DoRaw(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	definition, err := manifest.Decode(body)
	return manifest.SchemaOf(definition, s.key.Version), err
}

// watch opens a watch. It asks wanted, at each event, which namespaces to keep.
func (s resourceClient) watch(ctx context.Context, options metav1.ListOptions, wanted func() Scope) (*eventReader, error) {
	conn, err := s.cluster.reach(ctx, s.key.clusterID)
	if err != nil {
		return nil, err
	}
	// The server ends the watches of a type whose definition changes, so this is where new defaults show.
	schema, err := s.schema(ctx, conn)
	if err != nil {
		return nil, err
	}
	ctx, release := both(ctx, conn.watchContext())
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+watchGrace)
	body, err := s.request(conn, "PartialObjectMetadata").Throttle(nil).
		Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", options.ResourceVersion).
		Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10)).
		Stream(ctx)
	if err != nil {
		cancel()
		release()
		return nil, err
	}
	return &eventReader{source: s, schema: schema, wanted: wanted, decoder: json.NewDecoder(body), close: func() {
		cancel()
		release()
		_ = body.Close()
	}}, nil
}

// revision returns the resourceVersion that a list would have now.
func (s resourceClient) revision(ctx context.Context) (string, error) {
	conn, err := s.cluster.reach(ctx, s.key.clusterID)
	if err != nil {
		return "", err
	}
	ctx, release := both(ctx, conn.watchContext())
	defer release()
	s.key.metadataOnly = true
	first, err := s.page(ctx, conn, 1, "")
	if err != nil {
		return "", err
	}
	return first.Metadata.ResourceVersion, nil
}

// checkAccess finds out cheaply whether a list and a watch would be allowed.
func (s resourceClient) checkAccess(ctx context.Context) error {
	revision, err := s.revision(ctx)
	if err != nil {
		return err
	}
	events, err := s.watch(ctx, metav1.ListOptions{ResourceVersion: revision, TimeoutSeconds: new(int64(1))}, nil)
	if err != nil {
		return err
	}
	events.Close()
	return nil
}

// eventReader is a watch.Decoder of compacted objects.
type eventReader struct {
	source  resourceClient
	schema  *manifest.Schema
	wanted  func() Scope
	decoder *json.Decoder
	close   func()
}

func (r *eventReader) Close() { r.close() }

func (r *eventReader) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	// However the connection ends, the watch resumes from the last whole event.
	if r.decoder.Decode(&event) != nil {
		return "", nil, io.EOF
	}
	object, err := r.decode(event.Type, event.Object)
	if err != nil {
		return watch.Error, &apierrors.NewInternalError(err).ErrStatus, nil
	}
	return event.Type, object, nil
}

func (r *eventReader) decode(eventType watch.EventType, data []byte) (runtime.Object, error) {
	if eventType == watch.Error {
		status := &metav1.Status{}
		return status, json.Unmarshal(data, status)
	}
	fields, err := manifest.Decode(data)
	if err != nil {
		return nil, err
	}
	event := &reflectorItem{}
	event.ResourceVersion = manifest.Get[string](fields, "metadata", "resourceVersion")
	if eventType != watch.Bookmark {
		event.object, err = r.source.keep(fields, r.wanted(), r.schema)
	}
	return event, err
}
