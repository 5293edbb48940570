package spoke

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// endlessBody is an answer that has a head, and then one part after another for ever.
type endlessBody struct {
	pending string
	parts   int
	part    func(i int) string
}

func (b *endlessBody) Read(buffer []byte) (int, error) {
	if b.pending == "" {
		b.parts++
		b.pending = b.part(b.parts)
	}
	n := copy(buffer, b.pending)
	b.pending = b.pending[n:]
	return n, nil
}

func (b *endlessBody) Close() error { return nil }

func endless(head string, part func(i int) string) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: &endlessBody{pending: head, part: part}}
}

func configMapJSON(namespace string, i, size int) string {
	return fmt.Sprintf(`{"metadata": {"namespace": %q, "name": "n%d", "resourceVersion": "%[2]d"}, "data": {"k": %q}}`, namespace, i, strings.Repeat("x", size))
}

const (
	listHead  = `{"metadata": {"resourceVersion": "1"}, "items": [`
	emptyList = listHead + "]}"
)

func silentWatch(request *http.Request) *http.Response {
	reader, writer := io.Pipe()
	go func() {
		<-request.Context().Done()
		_ = writer.Close()
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: reader}
}

func TestAClusterThatServesWithoutEndIsBlockedAndRecovers(t *testing.T) {
	const tooLarge = "--max-cluster-size"
	for why, c := range map[string]struct {
		list, watch func() *http.Response
		// page has the items of every page, if list and watch are nil.
		page, want string
	}{
		"one page never ends": {
			list: func() *http.Response {
				return endless(listHead, func(i int) string { return configMapJSON("a", i, 1000) + "," })
			},
			want: tooLarge,
		},
		"the pages never end":              {page: configMapJSON("a", 1, 10_000), want: tooLarge},
		"the pages are empty":              {want: errListTooLong.Error()},
		"the pages have nothing in scope":  {page: configMapJSON("z", 1, 10), want: errListTooLong.Error()},
		"an object has millions of values": {page: `{"metadata": {"namespace": "a"}, "a": [` + strings.Repeat("0,", maxObjectValues) + "0]}", want: errTooManyValues.Error()},
		"an object never ends": {
			list: func() *http.Response {
				return endless(listHead+`{"data": "`, func(int) string { return strings.Repeat("x", 1<<20) })
			},
			want: "more than 32 MiB",
		},
		"an error never ends": {
			list: func() *http.Response {
				response := endless("", func(int) string { return strings.Repeat("x", 1<<20) })
				response.StatusCode = http.StatusInternalServerError
				return response
			},
			want: "more than 1 MiB",
		},
		"a watch creates objects without end": {
			watch: func() *http.Response {
				return endless("", func(i int) string { return `{"type": "ADDED", "object": ` + configMapJSON("a", i, 1000) + "}" })
			},
			want: tooLarge,
		},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var healed atomic.Bool
				cluster := connectTo(t, roundTripper(func(request *http.Request) (*http.Response, error) {
					isWatch := request.URL.Query().Has("watch")
					switch {
					case path.Base(request.URL.Path) == "kube-system":
						return respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q}}`, fakeClusterID)), nil
					case isWatch && c.watch != nil && !healed.Load():
						return c.watch(), nil
					case isWatch:
						return silentWatch(request), nil
					case c.list != nil && !healed.Load():
						return c.list(), nil
					case c.watch == nil && !healed.Load():
						return respond(http.StatusOK, `{"metadata": {"resourceVersion": "1", "continue": "more"}, "items": [`+c.page+"]}"), nil
					default:
						return respond(http.StatusOK, listHead+configMapJSON("a", 1, 10)+"]}"), nil
					}
				}))
				cluster.memory.cached.limit, cluster.memory.listed.limit = 1<<20, 1<<20
				handler := &recordingHandler{}
				subscription := cluster.Subscribe(TypeRequest{ClusterID: fakeClusterID, Type: configMaps}, handler)
				subscription.SetScope(Only("a"))
				time.Sleep(time.Second)
				require.ErrorContains(t, handler.lastState().Errors["a"], c.want)
				require.LessOrEqual(t, cluster.memory.cached.used.Load(), int64(1<<20))

				healed.Store(true)
				time.Sleep(time.Minute)
				require.Equal(t, Only("a"), handler.lastState().Live)
				subscription.Close()
				synctest.Wait()
				memory := cluster.memory
				require.Equal(t, [4]int64{}, [4]int64{memory.cached.used.Load(), memory.listed.used.Load(), memory.unread.used.Load(), cluster.streamCount.Load()})
			})
		})
	}
}

func TestAListMayReplaceObjectsThatFillTheLimit(t *testing.T) {
	cache := newTypeCache(connectTo(t, &fakeAPI{}), typeCacheKey{Type: configMaps})
	object := &Object{Namespace: "a", Name: "prices"}
	cache.objects.put(object)
	cache.objects.counted.limit = object.size()
	require.NoError(t, cache.checkRoomLocked(&completeList{scope: Only("a"), size: object.size()}))
	require.Error(t, cache.checkRoomLocked(&completeList{scope: Only("b"), size: 1}))
}

func TestOnlySmallClustersGrowWhileTheHubIsFull(t *testing.T) {
	for hubMemory, want := range map[int64]error{0: nil, 1 << 40: nil, 1 << 10: errHubIsFull} {
		listed := &newMemoryBudget(Limits{ClusterSize: DefaultMaxClusterSize, HubMemory: hubMemory}).listed
		require.NoError(t, listed.check(largeClusterSize))
		listed.used.Store(largeClusterSize)
		require.Equal(t, want, listed.check(1<<20), hubMemory)
		require.NoError(t, listed.check(-1))
	}
}

func TestNamespacesBeyondTheLimitOfStreamsAreBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subscription, handler := subscribeToFake(t, &fakeAPI{uid: fakeClusterID, version: 100}, Only("a"))
		subscription.cache.cluster.streamCount.Store(maxStreams)
		subscription.SetScope(Only("a", "b"))
		require.Equal(t, Only("a"), handler.lastState().Live)
		require.ErrorIs(t, handler.lastState().Errors["b"], errTooManyStreams)

		subscription.cache.cluster.streamCount.Store(1)
		time.Sleep(time.Minute)
		require.Equal(t, Only("a", "b"), handler.lastState().Live)
	})
}

func TestOnlyAWholeListCounts(t *testing.T) {
	for why, body := range map[string]string{
		"nothing":              "",
		"a page that is cut":   listHead + configMapJSON("a", 1, 10),
		"a missing last brace": listHead + "]",
		"a login page":         "<html>hunter2</html>",
		"another object":       `{"kind": "Status"}`,
		"an array":             "[]",
		"items that are a map": `{"metadata": {"resourceVersion": "1"}, "items": {}}`,
		"more text":            emptyList + "{}",
		"a broken item":        listHead + `{"data": {"hunter2": hunter2}}]}`,
	} {
		cluster := connectTo(t, roundTripper(func(request *http.Request) (*http.Response, error) {
			if path.Base(request.URL.Path) == "kube-system" {
				return respond(http.StatusOK, `{"metadata": {"uid": "u"}}`), nil
			}
			return respond(http.StatusOK, body), nil
		}))
		_, err := resourceClient{cluster: cluster, key: typeCacheKey{Type: configMaps}}.list(t.Context(), Scope{All: true})
		require.Equal(t, errNotAList, err, why)
	}
}

func TestAnIdleWatchKeepsNoLargeBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{uid: fakeClusterID, version: 100}
		subscription, handler := subscribeToFake(t, api, Only("a"))
		events := bytes.NewBufferString(strings.Repeat(" ", 1<<20))
		for i, size := range []int{10, 1 << 20, 10, 10} {
			fmt.Fprintf(events, `{"type": "ADDED", "object": %s}`+"\n", configMapJSON("a", 101+i, size))
		}
		_, err := events.WriteTo(api.firstWatch())
		require.NoError(t, err)
		synctest.Wait()
		require.Len(t, handler.changes, 4)
		require.Less(t, subscription.cache.cluster.memory.unread.used.Load(), int64(maxIdleBuffer))
	})
}
