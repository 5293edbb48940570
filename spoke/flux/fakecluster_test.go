package flux

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/manifest"
)

var (
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	// A Widget has a status subresource, and a Note has none.
	widgetKind = schema.GroupKind{Group: "example.com", Kind: "Widget"}
	noteKind   = schema.GroupKind{Group: "example.com", Kind: "Note"}
)

// fakeCluster is a transport that lists and watches the objects that a test puts into the namespace flux.
// It has to be used in a synctest bubble.
type fakeCluster struct {
	t     *testing.T
	watch *Watch

	mu sync.Mutex
	// events has every change. The resourceVersion of an event is its index plus one.
	events []fakeEvent
	// forbidden kinds are refused, and the watches of delayed kinds deliver nothing.
	forbidden, delayed, requested sets.Set[schema.GroupKind]
	// A watch ends when connection changes, and cannot resume from before oldestVersion or while the cluster is down.
	connection, oldestVersion int
	down                      bool
}

type fakeEvent struct {
	Type   string                     `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

func withCluster(t *testing.T, test func(*testing.T, *fakeCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		none := sets.New[schema.GroupKind]
		test(t, &fakeCluster{t: t, forbidden: none(), delayed: none(), requested: none()})
	})
}

func (c *fakeCluster) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *fakeCluster) send(eventType string, kind schema.GroupKind, name, text string) {
	c.t.Helper()
	object := parseAs(c.t, kind, "{"+text+"}")
	object.SetNamespace("flux")
	object.SetName(name)
	c.change(func() {
		object.SetResourceVersion(strconv.Itoa(len(c.events) + 1))
		c.events = append(c.events, fakeEvent{Type: eventType, Object: object})
	})
}

func (c *fakeCluster) put(kind schema.GroupKind, name, text string) {
	c.t.Helper()
	c.send("MODIFIED", kind, name, text)
}

// snapshot lets the watches deliver what they have. It starts them on its first call.
func (c *fakeCluster) snapshot() (Snapshot, bool, error) {
	if c.watch == nil {
		var err error
		c.watch, err = NewWatch(c.t.Context(), "http://cluster.invalid", c, func() {})
		require.NoError(c.t, err)
	}
	time.Sleep(3 * time.Second)
	synctest.Wait()
	return c.watch.Snapshot()
}

func (c *fakeCluster) node(name string) *Node {
	c.t.Helper()
	snapshot, listed, err := c.snapshot()
	require.NoError(c.t, err)
	require.True(c.t, listed)
	i := slices.IndexFunc(snapshot.Nodes, func(n *Node) bool { return n.Name == name })
	require.GreaterOrEqual(c.t, i, 0, "no node %s", name)
	return snapshot.Nodes[i]
}

// expect checks a node's state, which is failed, unreadable, unready or healthy, followed by its attempted commit.
func (c *fakeCluster) expect(name, want string) *Node {
	c.t.Helper()
	n := c.node(name)
	state := "healthy"
	switch {
	case n.Failure != "":
		state = "failed"
	case n.Unreadable != "":
		state = "unreadable"
	case n.Unready != "":
		state = "unready"
	}
	require.Equal(c.t, want, strings.TrimSpace(state+" "+n.Attempted), "%+v", *n)
	return n
}

func resourceOf(kind schema.GroupKind) string { return strings.ToLower(kind.Kind) + "s" }

func (c *fakeCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, io.ErrUnexpectedEOF
	}
	path := strings.Split(strings.TrimPrefix(request.URL.Path, "/apis/"), "/")
	var served metav1.APIResourceList
	var kind schema.GroupKind
	for _, k := range slices.Concat(nodeKinds, sourceKinds, []schema.GroupKind{deploymentKind, jobKind, widgetKind, noteKind}) {
		if k.Group != path[0] {
			continue
		}
		served.APIResources = append(served.APIResources, metav1.APIResource{Name: resourceOf(k), Kind: k.Kind, Verbs: []string{"watch"}})
		if k != noteKind {
			served.APIResources = append(served.APIResources, metav1.APIResource{Name: resourceOf(k) + "/status", Kind: k.Kind})
		}
		if resourceOf(k) == path[len(path)-1] {
			kind = k
			c.requested.Insert(k)
		}
	}
	version, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion"))
	switch {
	case len(served.APIResources) == 0:
		return refusal(http.StatusNotFound, metav1.StatusReasonNotFound), nil
	case len(path) == 1:
		return answer(http.StatusOK, metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}), nil
	case len(path) == 2:
		return answer(http.StatusOK, served), nil
	case c.forbidden.Has(kind):
		return refusal(http.StatusForbidden, metav1.StatusReasonForbidden), nil
	case !request.URL.Query().Has("watch"):
		return answer(http.StatusOK, c.list(kind)), nil
	case version < c.oldestVersion:
		return refusal(http.StatusGone, metav1.StatusReasonExpired), nil
	}
	response := answer(http.StatusOK, "")
	reader, writer := io.Pipe()
	response.Body = reader
	go c.stream(request.Context(), writer, kind, version, c.connection)
	return response, nil
}

func (c *fakeCluster) list(kind schema.GroupKind) manifest.Fields {
	objects := map[string]*unstructured.Unstructured{}
	for _, event := range c.events {
		if keyOf(event.Object).kind == kind {
			objects[event.Object.GetName()] = event.Object
			if event.Type == "DELETED" {
				delete(objects, event.Object.GetName())
			}
		}
	}
	items := manifest.List{}
	for _, object := range objects {
		items = append(items, object.Object)
	}
	metadata := manifest.Fields{"resourceVersion": strconv.Itoa(len(c.events))}
	return manifest.Fields{"apiVersion": kind.Group + "/v1", "kind": kind.Kind + "List", "metadata": metadata, "items": items}
}

func (c *fakeCluster) stream(ctx context.Context, writer *io.PipeWriter, kind schema.GroupKind, next, connection int) {
	defer writer.Close()
	defer context.AfterFunc(ctx, func() { _ = writer.Close() })()
	for open := true; open && ctx.Err() == nil; {
		var events []fakeEvent
		c.change(func() {
			open = c.connection == connection
			if open && !c.delayed.Has(kind) {
				events, next = c.events[next:], len(c.events)
			}
		})
		for _, event := range events {
			if keyOf(event.Object).kind == kind && json.NewEncoder(writer).Encode(event) != nil {
				return
			}
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func answer[T any](code int, body T) *http.Response {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(code)
	_ = json.NewEncoder(recorder).Encode(body)
	return recorder.Result()
}

func refusal(code int32, reason metav1.StatusReason) *http.Response {
	kind := metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return answer(int(code), metav1.Status{TypeMeta: kind, Status: metav1.StatusFailure, Code: code, Reason: reason, Message: string(reason)})
}

// kustomization describes a Kustomization of the GitRepository repo. By default it is Ready with the commit applied.
type kustomization struct {
	spec, ready, status string
	applied, attempted  string
	// objects are the inventory, each as name_group_kind.
	objects []string
}

func (k kustomization) String() string {
	var entries []string
	for _, object := range k.objects {
		entries = append(entries, "{id: flux_"+object+", v: v1}")
	}
	if k.ready == "" {
		k.ready = `status: "True"`
	}
	if k.attempted == "" {
		k.attempted = k.applied
	}
	return fmt.Sprintf(`spec: {sourceRef: {kind: GitRepository, name: repo}, interval: 10m, %s},
status: {lastAppliedRevision: "main@sha1:%s", lastAttemptedRevision: "main@sha1:%s", conditions: [{type: Ready, %s}], inventory: {entries: [%s]}, %s}`,
		k.spec, k.applied, k.attempted, k.ready, strings.Join(entries, ", "), k.status)
}

// deployment describes a Deployment whose controller has made all the wanted Pods.
func deployment(image string, wanted, available int) string {
	return fmt.Sprintf(`spec: {replicas: %d, template: {image: %s}}, status: {replicas: %[1]d, updatedReplicas: %[1]d, readyReplicas: %[3]d,
availableReplicas: %[3]d, conditions: [{type: Available, status: "True"}]}`, wanted, image, available)
}

const stuckDeployment = `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`

func fetched(revision string) string {
	return fmt.Sprintf(`status: {artifact: {revision: %q}, conditions: [{type: Ready, status: "True"}]}`, revision)
}
