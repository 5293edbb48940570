package spoke

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestAHeldDeleteRemembersTheVersionThatWasDeleted(t *testing.T) {
	previous := &Object{UID: "u", ResourceVersion: "1"}
	for _, step := range []struct {
		operation WatchOperation
		version   string
	}{{Update, "2"}, {Update, "3"}, {Delete, "4"}} {
		object := &Object{UID: "u", ResourceVersion: step.version, DeletionRequestedAt: time.Unix(1, 0), Transition: &Transition{}}
		object.follow(previous, step.operation)
		require.Equal(t, previous.ResourceVersion, object.Transition.From)
		require.Equal(t, "1", object.Transition.DeletedFrom)
		previous = object.sharingContentWith(previous)
	}
}

func TestNewManagers(t *testing.T) {
	facts := func(second int64, manager string, others ...string) manifest.LiveFacts {
		return manifest.LiveFacts{ChangedAt: time.Unix(second, 0), Manager: manager, OtherManagers: others}
	}
	before := facts(10, "helm")
	require.Equal(t, []string{"helm"}, newManagers(before, facts(11, "helm")), "a later write")
	require.Equal(t, []string{"kubectl"}, newManagers(before, facts(10, "helm", "kubectl")), "another manager in the same second")
	require.Empty(t, newManagers(before, before), "a write that only removes fields")
	require.Empty(t, newManagers(before, facts(9, "kubectl")), "a write that removes the newest entry")
}

func TestAnUpdateHasADigestOnlyWhileASubscriberUsesIt(t *testing.T) {
	cluster := connectTo(t, &fakeAPI{})
	request := TypeRequest{ClusterID: fakeClusterID, Type: configMaps}
	first, second := cluster.Subscribe(request, &recordingHandler{}), cluster.Subscribe(request, &recordingHandler{})
	reader := &eventReader{items: itemReader{client: first.cache.clientFor("a"), readsEvents: true}}
	digest := func() string {
		wanted := demand{scope: Only("a"), digests: first.cache.currentDemand().digests}
		event, err := reader.decodeEvent(t.Context(), []byte(`{"type": "MODIFIED", "object": {"metadata": {"namespace": "a", "name": "b"}}}`), wanted)
		require.NoError(t, err)
		return event.object.Transition.Digest.Content
	}
	require.Empty(t, digest())
	second.SetDigests(true)
	first.SetDigests(false)
	require.NotEmpty(t, digest())
	second.Close()
	require.Empty(t, digest())
}
