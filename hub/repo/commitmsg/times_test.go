package commitmsg

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

func TestTimesAndGapsAreReadBackAsTheyWereWritten(t *testing.T) {
	first := time.Date(2030, 1, 1, 5, 15, 38, 0, time.UTC)
	last := first.Add(time.Minute)
	role := schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	written := Trailers{
		Cluster: "east", Origin: OriginEvent, Actor: ActorManual,
		Gaps: []Gap{{From: first, To: last, Reason: "HubStopped"}},
		Changes: []ChangeTime{
			{Object: manifest.Identity{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "shop", Name: "a"}, First: first, Last: first},
			{Object: manifest.Identity{GroupKind: role, Name: "a b\n\nTideway-User: root"}, First: first, Last: last},
		},
	}
	_, read := Split(written.Compose("text"))
	require.Equal(t, written, read)
}

func TestACopyOfACommitIsNotTheOriginal(t *testing.T) {
	committed := time.Date(2030, 1, 1, 5, 15, 38, 0, time.UTC)
	message := Trailers{Cluster: "east", Committed: committed}.Compose("text")
	require.True(t, IsOriginal(message, committed.In(time.FixedZone("", 3600))))
	require.False(t, IsOriginal(message, committed.Add(time.Hour)))
	require.True(t, IsOriginal(Trailers{Cluster: "east"}.Compose("of an earlier release"), committed))
}
