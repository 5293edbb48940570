package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/test/fleet"
)

// panickingSubscriber is a subscriber that panics once, in its next list if onList is set or in its next event if onEvent is set. No outside
// input makes the hub panic, so this test uses package spoke directly.
type panickingSubscriber struct {
	onList, onEvent atomic.Bool
	names           chan string
}

func (w *panickingSubscriber) StateChanged(spoke.StreamState) {}

func (w *panickingSubscriber) Listed(_ spoke.Scope, objects []*spoke.Object, _ string) {
	if w.onList.Swap(false) {
		panic("in a list")
	}
	for _, object := range objects {
		w.names <- object.Name
	}
}

func (w *panickingSubscriber) Changed(_ spoke.WatchOperation, object *spoke.Object) {
	if w.onEvent.Swap(false) {
		panic("in an event")
	}
	w.names <- object.Name
}

func (w *panickingSubscriber) await(t *testing.T, name string) {
	t.Helper()
	for {
		select {
		case got := <-w.names:
			if got == name {
				return
			}
		case <-time.After(fleet.WaitTimeout):
			t.Fatal(name, "has not arrived")
		}
	}
}

func TestAPanicDegradesOneClusterAndIsRetried(t *testing.T) {
	f := fleet.For(t)
	var logged atomic.Value
	ctx := logr.NewContext(t.Context(), funcr.New(func(_, line string) {
		if strings.Contains(line, "stack") {
			logged.Store(line)
		}
	}, funcr.Options{}))
	f.Spoke.Create(f.ConfigMap("listed", "one"))
	clusters := spoke.NewFleet(spoke.Limits{ClusterSize: spoke.DefaultMaxClusterSize}, func(string) {})
	subscribers := map[string]*panickingSubscriber{"faulty": {names: make(chan string, 100)}, "sound": {names: make(chan string, 100)}}
	subscribers["faulty"].onList.Store(true)
	for name, subscriber := range subscribers {
		engaged, err := cluster.New(f.Spoke.Config)
		require.NoError(t, err)
		require.NoError(t, clusters.Engage(ctx, multicluster.ClusterName(name), engaged))
		c, _ := clusters.Get(name)
		configMaps := spoke.Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Kind: "ConfigMap", Namespaced: true}
		c.Subscribe(spoke.TypeRequest{Type: configMaps}, subscriber).SetScope(spoke.Only(f.Name))
		subscriber.await(t, "listed")
	}
	subscribers["faulty"].onEvent.Store(true)
	f.Spoke.Create(f.ConfigMap("watched", "one"))

	for name, want := range map[string]string{"faulty": "watching configmaps", "sound": ""} {
		subscribers[name].await(t, "watched")
		c, _ := clusters.Get(name)
		require.Equal(t, want, c.State().Panicked)
	}
	require.Regexp(t, `"cluster"="faulty".*in an event.*panickingSubscriber\)\.Changed`, logged.Load())
}
