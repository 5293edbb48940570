package spoke

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var gears = Type{GroupVersionResource: schema.GroupVersionResource{Group: "a.io", Version: "v1", Resource: "gears"}, Kind: "Gear"}

// gearServer is an http.RoundTripper that plays an aggregated API server. It knows no field selector.
type gearServer struct {
	// listVersion is the resourceVersion of its lists, and listedSpec replaces each spec in a list or an event unless it is "".
	listVersion, listedSpec string
	// getRefusal and definitionRefusal are HTTP codes. Without events, a watch is refused with 405.
	getRefusal, definitionRefusal int
	events                        chan string

	mu sync.Mutex
	// teeth has the size of each gear, which is also the gear's resourceVersion.
	teeth map[string]int
	down  bool
	gets  int
}

func (g *gearServer) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *gearServer) gear(name, spec string) string {
	if spec == "" {
		spec = fmt.Sprintf(`{"metal": "brass", "teeth": %d}`, g.teeth[name])
	}
	return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": "%d", "generation": 1}, "spec": %s}`, name, g.teeth[name], spec)
}

func (g *gearServer) RoundTrip(request *http.Request) (*http.Response, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch name := path.Base(request.URL.Path); {
	case name == "kube-system":
		return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q}}`, fakeClusterID)), nil
	case name == gears.String() && g.definitionRefusal != 0:
		return respond(g.definitionRefusal, ""), nil
	case name == gears.String():
		return refuse(http.StatusNotFound, metav1.StatusReasonNotFound), nil
	case g.down:
		return refuse(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable), nil
	case request.URL.Query().Has("watch"):
		return g.watch(request.Context()), nil
	case name != gears.Resource && g.getRefusal != 0:
		return respond(g.getRefusal, ""), nil
	case name != gears.Resource:
		g.gets++
		return respond(http.StatusOK, g.gear(name, "")), nil
	}
	var items []string
	for name := range g.teeth {
		items = append(items, g.gear(name, g.listedSpec))
	}
	const list = `{"kind": "GearList", "metadata": {"resourceVersion": %q}, "items": [%s]}`
	return respond(http.StatusOK, fmt.Sprintf(list, g.listVersion, strings.Join(items, ","))), nil
}

func (g *gearServer) watch(ctx context.Context) *http.Response {
	if g.events == nil {
		return refuse(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed)
	}
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		select {
		case event := <-g.events:
			_, _ = io.WriteString(writer, event)
			<-ctx.Done()
		case <-ctx.Done():
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: reader}
}

// gearHandler is a recordingHandler that also keeps the latest objects.
type gearHandler struct {
	recordingHandler
	lists int
}

func (h *gearHandler) Listed(_ Scope, objects []*Object, _ string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lists++
	h.objects = objects
}

func (h *gearHandler) Changed(operation WatchOperation, object *Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.objects = slices.DeleteFunc(h.objects, func(known *Object) bool { return known.Name == object.Name })
	if operation != Delete {
		h.objects = append(h.objects, object)
	}
}

// seen returns the number of lists so far, and the YAML of the objects as the lists and the events have left them.
func (h *gearHandler) seen() (lists int, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, object := range h.objects {
		text += string(object.YAML.Bytes())
	}
	return h.lists, text
}

func subscribeToGears(t *testing.T, server *gearServer, unwatchable bool) (*Cluster, *gearHandler) {
	t.Helper()
	c := connectTo(t, server)
	request := TypeRequest{ClusterID: fakeClusterID, Type: gears}
	request.Type.Unwatchable = unwatchable
	handler := &gearHandler{}
	c.Subscribe(request, handler).SetScope(Scope{All: true})
	time.Sleep(gatheringTime)
	synctest.Wait()
	return c, handler
}

func TestATypeThatCannotBeWatchedIsPolled(t *testing.T) {
	for why, c := range map[string]struct {
		server      *gearServer
		unwatchable bool
	}{
		"discovery offers no watch":       {&gearServer{listVersion: "9"}, true},
		"the watch is refused":            {&gearServer{listVersion: "9"}, false},
		"the list has no resourceVersion": {&gearServer{}, false},
		"the list leaves out the spec":    {&gearServer{listedSpec: `{"metal": "", "teeth": 0}`}, true},
		"the list leaves out some of it":  {&gearServer{listedSpec: `{"metal": "brass"}`}, true},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := c.server
				server.teeth = map[string]int{"large": 40, "small": 8}
				_, handler := subscribeToGears(t, server, c.unwatchable)
				time.Sleep(10 * time.Minute)
				lists, text := handler.seen()
				require.Equal(t, 1, lists, "an unchanged poll is not delivered")
				require.Contains(t, text, "teeth: 40")
				server.change(func() {
					require.LessOrEqual(t, server.gets, 4, "an unchanged object is not fetched at each poll")
					server.teeth = map[string]int{"large": 41}
				})

				time.Sleep(2 * pollInterval)
				lists, text = handler.seen()
				require.Equal(t, 1, lists, "the differences arrive as events")
				require.Contains(t, text, "teeth: 41")
				require.NotContains(t, text, "small")
				require.Equal(t, []string{"live"}, handler.history())

				for _, down := range []bool{true, false} {
					server.change(func() { server.down = down })
					time.Sleep(time.Minute)
				}
				require.Equal(t, []string{"live", "blocked", "live"}, handler.history())
			})
		})
	}
}

func TestAnEventThatLeavesOutTheSpecIsCompleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &gearServer{listVersion: "9", listedSpec: "{}", events: make(chan string)}
		_, handler := subscribeToGears(t, server, false)
		server.change(func() { server.teeth = map[string]int{"large": 40} })
		server.events <- `{"type": "ADDED", "object": ` + server.gear("large", "{}") + "}"
		synctest.Wait()
		_, text := handler.seen()
		require.Contains(t, text, "teeth: 40")
	})
}

func TestAnEmptyItemThatCannotBeFetchedBlocksItsType(t *testing.T) {
	for why, c := range map[string]struct {
		server *gearServer
		want   string
	}{
		"a get is forbidden":          {&gearServer{listedSpec: "{}", getRefusal: http.StatusForbidden}, "blocked"},
		"the server has no such path": {&gearServer{listedSpec: "{}", getRefusal: http.StatusNotFound}, "blocked"},
		"an item with content":        {&gearServer{getRefusal: http.StatusForbidden}, "live"},
		"an empty custom resource":    {&gearServer{listedSpec: "{}", getRefusal: http.StatusForbidden, definitionRefusal: http.StatusForbidden}, "live"},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.server.teeth = map[string]int{"large": 40}
				_, handler := subscribeToGears(t, c.server, true)
				require.Equal(t, []string{c.want}, handler.history())
				lists, _ := handler.seen()
				require.Equal(t, c.want == "live", lists > 0)
			})
		})
	}
}

func TestReadFindsItsObjectThoughTheServerIgnoresTheSelector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := subscribeToGears(t, &gearServer{teeth: map[string]int{"large": 40}}, true)
		for name, exists := range map[string]bool{"large": true, "small": false} {
			object, err := c.Read(t.Context(), TypeRequest{ClusterID: fakeClusterID, Type: gears}, "", name)
			require.NoError(t, err)
			require.Equal(t, exists, object != nil, name)
		}
	})
}
