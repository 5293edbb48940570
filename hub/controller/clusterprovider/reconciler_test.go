package clusterprovider

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/spoke"
)

type fakeConnector struct {
	err       error
	connected bool
}

func (c *fakeConnector) Connect(context.Context, *v1alpha1.ClusterProvider) error {
	c.connected = c.err == nil
	return c.err
}

func (c *fakeConnector) Disconnect(string) { c.connected = false }

func (c *fakeConnector) Validity(string) credential.Validity { return credential.Validity{} }

// emptyReader finds no objects, or fails with err.
type emptyReader struct {
	client.Reader
	err error
}

func (r emptyReader) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return r.err
}

// fixedHeap always uses this many bytes.
type fixedHeap int64

func (h fixedHeap) Used() int64 { return int64(h) }

func (fixedHeap) Collect() {}

// gateAt returns the gate of a hub with a limit of 1 GiB that uses this many bytes.
func gateAt(used fixedHeap) *memory.Gate {
	return memory.NewGate(memory.ForConnections(1<<30), used, func(string) {})
}

func TestAFullHubSaysWhatItDeclines(t *testing.T) {
	const full = 1 << 30
	for why, c := range map[string]struct {
		forConnections, forMirrors fixedHeap
		suspend, wantConnect       bool
		ready, declined            string
	}{
		"there is room":                     {wantConnect: true, ready: "True/Succeeded"},
		"a target leaves the cluster Ready": {forMirrors: full, wantConnect: true, ready: "True/Succeeded", declined: "True/InsufficientMemory"},
		"the connection is declined":        {forConnections: full, ready: "False/InsufficientMemory", declined: "True/InsufficientMemory"},
		"a suspended cluster needs no room": {forConnections: full, suspend: true, wantConnect: true, ready: "False/Suspended"},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				connector := &fakeConnector{}
				r := &Reconciler{
					Reader: emptyReader{}, Connector: connector, Fleet: spoke.NewFleet(spoke.Limits{ClusterSize: spoke.DefaultMaxClusterSize}, func(string) {}), Shard: shard.Default,
					ConnectionGate: gateAt(c.forConnections), MirrorGate: gateAt(c.forMirrors),
				}
				go func() { _ = r.ConnectionGate.Start(t.Context()) }()
				go func() { _ = r.MirrorGate.Start(t.Context()) }()
				provider := newProvider()
				wasReady(provider)
				provider.Spec.Suspend = c.suspend
				r.MirrorGate.Admit(memory.Request{Name: "shop/main", Cluster: provider.Name})
				for range 2 {
					_, err := r.Reconcile(t.Context(), provider)
					require.NoError(t, err)
					time.Sleep(time.Second)
				}
				require.Equal(t, c.wantConnect, connector.connected)
				requireConditions(t, provider, map[string]string{"Ready": c.ready, "Declined": c.declined})
			})
		})
	}
}

func TestHandoverBetweenShards(t *testing.T) {
	const keep, store = reconcile.KeepStatus, reconcile.StoreStatus
	for _, c := range []struct {
		name string
		// self is the shard that reconciles, label the shard that is asked for, and stored the one in the status.
		self, label, stored shard.Name
		unpushed            bool
		// waited is the time between the first reconcile and the one that is checked.
		waited time.Duration

		result    reconcile.Result
		shard     string
		connected bool
	}{
		{name: "a new cluster is taken at once", self: "b", label: "b", result: store, shard: "b", connected: true},
		{
			name: "the new shard waits for the old",
			self: "b", label: "b", stored: "a", waited: mirror.DrainTimeout, result: keep, shard: "a",
		},
		{
			name: "the new shard does not wait for a dead one for ever", self: "b", label: "b", stored: "a", waited: takeoverAfter,
			result: store, shard: "b", connected: true,
		},
		{name: "the old shard hands over once it has pushed", self: "a", label: "b", stored: "a", result: store, shard: "b"},
		{name: "the old shard waits for its push", self: "a", label: "b", stored: "a", unpushed: true, result: keep, shard: "a"},
		{
			name: "the old shard gives up on a push that hangs",
			self: "a", label: "b", stored: "a", unpushed: true, waited: mirror.DrainTimeout,
			result: store, shard: "b",
		},
		{name: "a third shard keeps out", self: "c", label: "b", stored: "a", result: keep, shard: "a"},
		{name: "the default shard gives a first status for a shard that may not exist", self: shard.Default, label: "b", result: store},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				connector := &fakeConnector{connected: c.stored == c.self}
				r := &Reconciler{
					Reader: emptyReader{}, Connector: connector, Fleet: spoke.NewFleet(spoke.Limits{ClusterSize: spoke.DefaultMaxClusterSize}, func(string) {}), Shard: c.self,
					ConnectionGate: gateAt(0), MirrorGate: gateAt(0),
					Flush: func(string) bool { return !c.unpushed },
				}
				provider := newProvider()
				provider.Labels = map[string]string{v1alpha1.ShardLabel: string(c.label)}
				provider.Status.Shard = string(c.stored)
				_, err := r.Reconcile(t.Context(), provider.DeepCopy())
				require.NoError(t, err)
				time.Sleep(c.waited)

				result, err := r.Reconcile(t.Context(), provider)
				require.NoError(t, err)
				require.Equal(t, c.result, result)
				require.Equal(t, c.shard, provider.Status.Shard)
				require.Equal(t, c.connected, connector.connected)
			})
		})
	}
}

func TestAFailedReconcileLosesNothingThatWasRecorded(t *testing.T) {
	failure := errors.New("the hub's cache has failed")
	for _, c := range []struct {
		name                string
		connectErr, listErr error
		want                map[string]string
	}{
		{
			name: "a cluster that could not be connected is not reported as reachable", connectErr: failure,
			want: map[string]string{"Reachable": "Unknown/NotConnected", "Registered": "True/CheckFailed"},
		},
		{name: "a failed list leaves the connection alone", listErr: failure, want: map[string]string{"Reachable": "True/Succeeded"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &Reconciler{
				Reader: emptyReader{err: c.listErr}, Connector: &fakeConnector{err: c.connectErr},
				Fleet: spoke.NewFleet(spoke.Limits{ClusterSize: spoke.DefaultMaxClusterSize}, func(string) {}), Shard: shard.Default, ConnectionGate: gateAt(0), MirrorGate: gateAt(0),
			}
			provider := newProvider()
			wasReady(provider)
			provider.Status.Policies = []string{"production"}

			result, err := r.Reconcile(t.Context(), provider)
			require.ErrorIs(t, err, failure)
			require.Equal(t, reconcile.StoreStatus, result)
			requireConditions(t, provider, c.want)
			require.Equal(t, "uid-1", provider.Status.ClusterID)
			require.Equal(t, []string{"production"}, provider.Status.Policies)
		})
	}
}
