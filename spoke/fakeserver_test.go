package spoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

const fakeClusterID = "east-uid"

var configMaps = Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Kind: "ConfigMap", Namespaced: true}

// fakeAPI is an http.RoundTripper that plays an API server with one ConfigMap in each namespace that is listed.
// It uses no socket, so it works inside a synctest bubble.
type fakeAPI struct {
	mu      sync.Mutex
	uid     string
	version int
	down    bool
	// forbidden names the namespaces that may not be read, where "" is the whole cluster.
	forbidden []string
	// expireNextWatch makes the next watch fail with 410 Gone.
	expireNextWatch bool
	// watchDelay is how long each watch request takes to arrive. It must not change once the fake is in use.
	watchDelay time.Duration
	// lists records the namespace of each full list.
	lists   []string
	watches []*io.PipeWriter
}

// change calls do with the fake locked.
func (f *fakeAPI) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeAPI) listed() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.lists)
}

// firstWatch returns the body of the first watch, for the test to write events to.
func (f *fakeAPI) firstWatch() io.Writer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.watches[0]
}

// cutWatches changes the fake, and ends the open watches before their timeouts.
func (f *fakeAPI) cutWatches(do func()) {
	f.change(func() {
		do()
		for _, w := range f.watches {
			_ = w.Close()
		}
	})
}

func (f *fakeAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		select {
		case <-time.After(f.watchDelay):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down {
		return nil, errors.New("no route to host")
	}
	if request.URL.Path == "/api/v1/namespaces/kube-system" {
		return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q}}`, f.uid)), nil
	}
	namespace := clusterWide
	if tail, ok := strings.CutPrefix(request.URL.Path, "/api/v1/namespaces/"); ok {
		namespace = strings.TrimSuffix(tail, "/configmaps")
	}
	query := request.URL.Query()
	switch {
	case slices.Contains(f.forbidden, namespace):
		return refuse(http.StatusForbidden, metav1.StatusReasonForbidden), nil
	case query.Has("watch") && f.expireNextWatch:
		f.expireNextWatch = false
		return refuse(http.StatusGone, metav1.StatusReasonExpired), nil
	case query.Has("watch"):
		seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
		reader, writer := io.Pipe()
		end := func() { _ = writer.Close() }
		time.AfterFunc(time.Duration(seconds)*time.Second, end)
		context.AfterFunc(request.Context(), end)
		f.watches = append(f.watches, writer)
		return &http.Response{StatusCode: http.StatusOK, Body: reader}, nil
	}
	if query.Get("limit") != "1" {
		f.lists = append(f.lists, namespace)
	}
	if namespace == clusterWide {
		namespace = "a"
	}
	const list = `{"metadata": {"resourceVersion": "%d"}, "items": [{"metadata": {"namespace": %q, "name": "prices"}}]}`
	return respond(http.StatusOK, fmt.Sprintf(list, f.version, namespace)), nil
}

func respond(code int, body string) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body))}
}

func refuse(code int32, reason metav1.StatusReason) *http.Response {
	body, _ := json.Marshal(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "refused",
	})
	return respond(int(code), string(body))
}

// fakeEngaged has the two methods of a cluster.Cluster that this package uses.
type fakeEngaged struct {
	cluster.Cluster
	api http.RoundTripper
}

func (fakeEngaged) GetConfig() *rest.Config {
	return &rest.Config{Host: "http://east.invalid", QPS: -1}
}

func (e fakeEngaged) GetHTTPClient() *http.Client { return &http.Client{Transport: e.api} }

// recordingHandler is a StreamHandler that remembers what it is told.
type recordingHandler struct {
	mu      sync.Mutex
	objects []*Object
	changes []WatchOperation
	states  []StreamState
}

func (h *recordingHandler) Listed(_ Scope, objects []*Object, _ string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.objects = append(h.objects, objects...)
}

func (h *recordingHandler) Changed(operation WatchOperation, _ *Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, operation)
}

func (h *recordingHandler) StateChanged(state StreamState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.states = append(h.states, state)
}

func (h *recordingHandler) lastState() StreamState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.states[len(h.states)-1]
}

// history names the states that the handler has been told, in order.
func (h *recordingHandler) history() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var names []string
	for _, state := range h.states {
		switch {
		case len(state.Errors) > 0:
			names = append(names, "blocked")
		case state.Pending:
			names = append(names, "pending")
		default:
			names = append(names, "live")
		}
	}
	return slices.Compact(names)
}

// connectTo returns a cluster that runs no probe.
func connectTo(t *testing.T, api http.RoundTripper) *Cluster {
	t.Helper()
	c := newCluster(t.Context(), Limits{ClusterSize: DefaultMaxClusterSize}, newStartQueue(), func() {})
	var err error
	c.conn, err = c.newConnection(t.Context(), fakeEngaged{api: api})
	require.NoError(t, err)
	return c
}

// subscribeToFake subscribes to the ConfigMaps of a cluster, and lets ten seconds pass.
func subscribeToFake(t *testing.T, api *fakeAPI, scope Scope) (*Subscription, *recordingHandler) {
	t.Helper()
	c := connectTo(t, api)
	handler := &recordingHandler{}
	subscription := c.Subscribe(TypeRequest{ClusterID: fakeClusterID, Type: configMaps}, handler)
	subscription.SetScope(scope)
	time.Sleep(10 * time.Second)
	return subscription, handler
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }
