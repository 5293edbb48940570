package spoke

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestWantsClusterWide(t *testing.T) {
	for _, c := range []struct {
		name          string
		wanted        Scope
		running, want bool
	}{
		{"four namespaces get a stream each", Only("a", "b", "c", "d"), false, false},
		{"five namespaces share a stream", Only("a", "b", "c", "d", "e"), false, true},
		{"all namespaces include future ones", Scope{All: true}, false, true},
		{"a running stream stays for one namespace", Only("a"), true, true},
		{"a running stream ends when nothing is wanted", Scope{}, true, false},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, wantsClusterWide(c.wanted, c.running)) })
	}
}

func TestStateOfAScope(t *testing.T) {
	failure := errors.New("failure")
	live := &stream{watching: true}
	for _, c := range []struct {
		name    string
		cache   *typeCache
		scope   Scope
		live    Scope
		pending bool
		blocked []string
	}{
		{
			name:  "a watched namespace is not live before it is listed",
			cache: &typeCache{streams: map[string]*stream{clusterWide: live}, listed: Only("a")},
			scope: Only("a", "b"), live: Only("a"), pending: true,
		},
		{
			name:  "a listed namespace is not live without a watch",
			cache: &typeCache{streams: map[string]*stream{"a": {}}, listed: Only("a")},
			scope: Only("a"), pending: true,
		},
		{
			name:  "a failed cluster-wide stream blocks everything",
			cache: &typeCache{streams: map[string]*stream{clusterWide: {err: failure}}, listed: Only("a")},
			scope: Only("a"), blocked: []string{clusterWide},
		},
		{
			name: "a failed catch-up list blocks only its namespace",
			cache: &typeCache{
				streams: map[string]*stream{clusterWide: live}, listed: Only("a"),
				catchUpLists: map[string]*catchUpList{"b": {err: failure}},
			},
			scope: Only("a", "b"), live: Only("a"), blocked: []string{"b"},
		},
		{
			name:  "a fallback cannot cover namespaces that are not known by name",
			cache: &typeCache{streams: map[string]*stream{"a": live}, listed: Only("a"), fallback: &namespaceFallback{cause: failure}},
			scope: Scope{All: true, Names: sets.New("a")}, live: Only("a"), blocked: []string{clusterWide},
		},
		{
			name:  "a fallback is enough if every namespace is known",
			cache: &typeCache{streams: map[string]*stream{"a": live}, listed: Only("a"), fallback: &namespaceFallback{cause: failure}},
			scope: Scope{All: true, Names: sets.New("a"), NamesComplete: true}, live: Only("a"),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			state := c.cache.stateOfLocked(c.scope)
			require.True(t, c.live.Equal(state.Live), "live: %v", state.Live)
			require.Equal(t, c.pending, state.Pending)
			require.Equal(t, c.blocked, slices.Sorted(maps.Keys(state.Errors)))
		})
	}
}

func TestWhichEventsReachASubscriber(t *testing.T) {
	object := func(namespace string, uid types.UID, version, yaml string) *Object {
		return &Object{Namespace: namespace, Name: "prices", UID: uid, ResourceVersion: version, YAML: NewText([]byte(yaml))}
	}
	for _, c := range []struct {
		name      string
		operation WatchOperation
		object    *Object
		delivered bool
	}{
		{"new content is delivered", Update, object("a", "1", "11", "new"), true},
		{"a change of only the status is not", Update, object("a", "1", "11", "old"), false},
		{"an object that was created again with the same content is", Update, object("a", "2", "11", "old"), true},
		{"a delete is delivered although the content is the same", Delete, object("a", "1", "11", "old"), true},
		{"a version older than the cached one is not", Delete, object("a", "1", "9", "older"), false},
		{"a version that cannot be compared counts as newer", Update, object("a", "1", "abc", "new"), true},
		{"another subscriber's namespace is not delivered", Create, object("b", "3", "11", "new"), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			handler := &recordingHandler{}
			cache := newTypeCache(connectTo(t, &fakeAPI{}), typeCacheKey{Type: configMaps})
			cache.wanted = Only("a", "b")
			cache.addSubscriber(&Subscription{handler: handler, scope: Only("a")})
			cache.objects.put(object("a", "1", "10", "old"))
			cache.applyEventLocked(c.operation, c.object)
			require.Equal(t, c.delivered, slices.Equal(handler.changes, []WatchOperation{c.operation}))
		})
	}
}
