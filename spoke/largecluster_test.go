package spoke

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/backoff"
)

// largeAPI plays an API server with 200 custom types, of which the first 25 have an object. Their definitions default the field size.
type largeAPI struct {
	mu                   sync.Mutex
	requests             map[string]int
	version, defaultSize int
	// objects has the resourceVersion of the one object of each type that has one.
	objects            map[string]int
	forbidsDefinitions bool
	watches            map[string]*io.PipeWriter
}

const largeAPITypes = 200

func thingType(i int) Type {
	return Type{GroupVersionResource: schema.GroupVersionResource{Group: "a.io", Version: "v1", Resource: fmt.Sprint("things", i)}, Kind: "Thing"}
}

func (a *largeAPI) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

// cutWatches changes the fake, and breaks the connections of all watches.
func (a *largeAPI) cutWatches(do func()) {
	a.change(func() {
		do()
		for _, w := range a.watches {
			_ = w.CloseWithError(io.ErrUnexpectedEOF)
		}
	})
}

// takeRequests returns the number of requests since the last call, and how many of them were gets of a definition.
func (a *largeAPI) takeRequests() (all, definitionGets int) {
	a.change(func() {
		all, definitionGets = a.requests["all"], a.requests["definition"]
		clear(a.requests)
	})
	return all, definitionGets
}

func (a *largeAPI) definition(name string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": "%d"}, "spec": {"versions": [{"name": "v1",
		"schema": {"openAPIV3Schema": {"properties": {"size": {"default": %[2]d}}}}}]}}`, name, a.defaultSize)
}

func (a *largeAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests["all"]++
	resource, query := path.Base(request.URL.Path), request.URL.Query()
	var items []string
	switch {
	case resource == "kube-system":
		return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q}}`, fakeClusterID)), nil
	case strings.HasSuffix(resource, ".a.io"):
		a.requests["definition"]++
		return respond(http.StatusOK, a.definition(resource)), nil
	case resource == definitionType.Resource && a.forbidsDefinitions:
		return refuse(http.StatusForbidden, metav1.StatusReasonForbidden), nil
	case query.Has("watch"):
		seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
		reader, writer := io.Pipe()
		time.AfterFunc(time.Duration(seconds)*time.Second, func() { _ = writer.Close() })
		context.AfterFunc(request.Context(), func() { _ = writer.CloseWithError(context.Canceled) })
		a.watches[resource] = writer
		return &http.Response{StatusCode: http.StatusOK, Body: reader}, nil
	case resource == definitionType.Resource:
		for i := range largeAPITypes {
			items = append(items, a.definition(thingType(i).String()))
		}
	case a.objects[resource] > 0:
		items = append(items, fmt.Sprintf(`{"metadata": {"name": "one", "resourceVersion": "%d"}, "size": 1}`, a.objects[resource]))
	}
	return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"resourceVersion": "%d"}, "items": [%s]}`, a.version, strings.Join(items, ","))), nil
}

// subscribeToAll subscribes to every type of a new largeAPI, and lets ten seconds pass.
func subscribeToAll(t *testing.T, forbidsDefinitions bool) (*largeAPI, []*gearHandler) {
	t.Helper()
	api := &largeAPI{
		version: 100, defaultSize: 1, forbidsDefinitions: forbidsDefinitions,
		requests: map[string]int{}, objects: map[string]int{}, watches: map[string]*io.PipeWriter{},
	}
	for i := range 25 {
		api.objects[thingType(i).Resource] = 90
	}
	c := connectTo(t, api)
	handlers := make([]*gearHandler, largeAPITypes)
	for i := range handlers {
		handlers[i] = &gearHandler{}
		c.Subscribe(TypeRequest{ClusterID: fakeClusterID, Type: thingType(i)}, handlers[i]).SetScope(Scope{All: true})
	}
	time.Sleep(10 * time.Second)
	for _, handler := range handlers {
		require.True(t, handler.lastState().Live.All)
	}
	return api, handlers
}

func TestWhatALargeClusterIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, handlers := subscribeToAll(t, false)
		start, definitionGets := api.takeRequests()
		require.LessOrEqual(t, start, 2*largeAPITypes+8, "a list and a watch for each type")
		require.Zero(t, definitionGets)

		time.Sleep(10 * time.Hour)
		idle, _ := api.takeRequests()
		require.LessOrEqual(t, idle, 10*60*6, "six requests a minute for renewals")

		api.cutWatches(func() {})
		time.Sleep(10 * time.Minute)
		resumed, _ := api.takeRequests()
		require.Less(t, resumed, start)

		time.Sleep(2 * time.Hour)
		for _, handler := range handlers {
			lists, _ := handler.seen()
			require.Equal(t, 2, lists, "every type is listed once after the interruption")
			require.Equal(t, []string{"live"}, handler.history())
		}
	})
}

func TestTheWatchOfTheDefinitionsIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, _ := subscribeToAll(t, true)
		api.change(func() { api.forbidsDefinitions = false })
		time.Sleep(time.Hour)
		_, definitionGets := api.takeRequests()
		require.GreaterOrEqual(t, definitionGets, largeAPITypes)

		time.Sleep(5 * time.Hour)
		_, definitionGets = api.takeRequests()
		require.Zero(t, definitionGets)
	})
}

func TestARestoreIsNoticedInTypesWithoutObjects(t *testing.T) {
	for why, restore := range map[string]func(*largeAPI){
		"the resourceVersions are lower":     func(a *largeAPI) { a.version = 95 },
		"another type has an older object":   func(a *largeAPI) { a.objects["things0"] = 80 },
		"another type has lost a new object": func(a *largeAPI) { delete(a.objects, "things0") },
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api, handlers := subscribeToAll(t, false)
				api.cutWatches(func() {
					restore(api)
					api.objects["things199"] = 70
				})
				time.Sleep(70 * time.Second)
				_, text := handlers[199].seen()
				require.Contains(t, text, "name: one")
			})
		})
	}
}

func TestNewDefaultsReachTheObjectsOfALargeCluster(t *testing.T) {
	for why, c := range map[string]struct {
		forbidsDefinitions bool
		change             func(*largeAPI)
	}{
		"the server closes the type's watch first": {change: func(a *largeAPI) { _ = a.watches["things0"].Close() }},
		"the definition arrives after the watch has resumed": {change: func(a *largeAPI) {
			event := `{"type": "MODIFIED", "object": ` + a.definition("things0.a.io") + "}"
			go func(w io.Writer) { _, _ = io.WriteString(w, event) }(a.watches[definitionType.Resource])
		}},
		"the definitions may not be listed": {forbidsDefinitions: true, change: func(a *largeAPI) { _ = a.watches["things0"].Close() }},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api, handlers := subscribeToAll(t, c.forbidsDefinitions)
				_, text := handlers[0].seen()
				require.NotContains(t, text, "size")
				api.change(func() {
					api.defaultSize = 2
					c.change(api)
				})
				time.Sleep(10 * time.Second)
				_, text = handlers[0].seen()
				require.Contains(t, text, "size: 1")
			})
		})
	}
}

func TestOnlyAFewClustersListAtOnceAndSilentOnesDelayTheOthersBriefly(t *testing.T) {
	for why, c := range map[string]struct {
		answerAfter, allStartedAfter time.Duration
	}{
		"slow clusters":   {answerAfter: time.Second, allStartedAfter: 2 * time.Minute},
		"silent clusters": {answerAfter: time.Hour, allStartedAfter: 5 * maxSilence},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				queue := semaphore.NewWeighted(2 * maxClusterRoom)
				var started atomic.Int64
				for range 8 {
					markStarted := sync.OnceFunc(func() { started.Add(1) })
					cluster := connectTo(t, roundTripper(func(request *http.Request) (*http.Response, error) {
						markStarted()
						if !backoff.Sleep(request.Context(), c.answerAfter, nil) {
							return nil, request.Context().Err()
						}
						if request.URL.Query().Has("watch") {
							return silentWatch(request), nil
						}
						return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q, "resourceVersion": "1"}}`, fakeClusterID)), nil
					}))
					cluster.startQueue = queue
					for i := range maxClusterRoom {
						request := TypeRequest{ClusterID: fakeClusterID, Type: thingType(i), MetadataOnly: true}
						cluster.Subscribe(request, &recordingHandler{}).SetScope(Scope{All: true})
					}
				}
				time.Sleep(time.Second)
				require.EqualValues(t, 2, started.Load())
				time.Sleep(c.allStartedAfter)
				require.EqualValues(t, 8, started.Load())
			})
		})
	}
}
