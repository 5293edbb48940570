package clusterprovider

import (
	"fmt"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/shard"
)

// A ClusterProvider's label names the shard that should run the cluster, and status.shard names the shard that does.
// When the label changes, the old shard disconnects, pushes the changes that it has seen, and then sets status.shard to
// the new shard. The new shard waits for that, so that two shards never mirror one cluster at the same time.

const (
	// takeoverAfter is how long the new shard waits for the old one. The old shard pushes for at most
	// mirror.DrainTimeout, so a shard that takes longer than this is assumed not to be running.
	takeoverAfter = mirror.DrainTimeout + 5*time.Second
	// flushCheckInterval is how often the old shard checks whether the cluster's changes have been pushed.
	flushCheckInterval = 250 * time.Millisecond
)

// handoverClock remembers when this replica first noticed that a cluster is moving to or from its shard.
type handoverClock struct {
	// started maps the name of a cluster to a time.Time.
	started sync.Map
}

// start returns when the handover of a cluster has started. The first call for a handover starts it.
func (h *handoverClock) start(cluster string) time.Time {
	started, _ := h.started.LoadOrStore(cluster, time.Now())
	return started.(time.Time)
}

func (h *handoverClock) reset(cluster string) { h.started.Delete(cluster) }

// takeOver is for a ClusterProvider whose label names this shard. It sets status.shard and returns true, unless this
// shard still has to wait for the shard that ran the cluster before.
func (r *Reconciler) takeOver(provider *v1alpha1.ClusterProvider) bool {
	if shard.Of(provider) == r.Shard {
		// Reset the clock only once the stored status names this shard. A reset at the moment of a takeover would make
		// the wait start again if the next reconcile came before the status was stored.
		r.handovers.reset(provider.Name)
	} else {
		deadline := r.handovers.start(provider.Name).Add(takeoverAfter)
		if time.Now().Before(deadline) {
			r.alarms.Set(&r.due, provider.Name, deadline)
			return false
		}
	}
	provider.Status.Shard = string(r.Shard)
	return true
}

// handOver is for a cluster that this shard runs, but whose label names another shard. It disconnects the cluster, and
// gives status.shard to the other shard once the pending changes are pushed or mirror.DrainTimeout has passed.
func (r *Reconciler) handOver(provider *v1alpha1.ClusterProvider) reconcile.Result {
	name := provider.Name
	// A cluster that is still in the Fleet may deliver more changes, so do not trust an empty queue yet.
	_, connected := r.Fleet.Get(name)
	r.disconnect(name)
	flushed := r.Flush(name)
	if connected || !flushed {
		started := r.handovers.start(name)
		if time.Since(started) < mirror.DrainTimeout {
			r.alarms.Set(&r.due, name, time.Now().Add(flushCheckInterval))
			return reconcile.KeepStatus
		}
	}
	provider.Status.Shard = string(shard.Wanted(provider))
	setWaitingForShard(provider)
	return reconcile.StoreStatus
}

// leaveToOtherShard is for a ClusterProvider that this shard neither runs nor is asked to run.
func (r *Reconciler) leaveToOtherShard(provider *v1alpha1.ClusterProvider) reconcile.Result {
	r.Forget(client.ObjectKey{Name: provider.Name})
	// The label may name a shard that no hub runs, and the ClusterProvider would then never get a status.
	// So the default shard writes the first one.
	if r.Shard == shard.Default && !conditions.Has(provider, meta.ReadyCondition) {
		setWaitingForShard(provider)
		return reconcile.StoreStatus
	}
	return reconcile.KeepStatus
}

// setWaitingForShard reports that the shard in the ClusterProvider's label has not picked up the cluster yet.
func setWaitingForShard(provider *v1alpha1.ClusterProvider) {
	message := fmt.Sprintf("waiting for a hub that runs with --shard=%s, as the label %s asks", shard.Wanted(provider), v1alpha1.ShardLabel)
	status.Unknown(provider, v1alpha1.ReachableCondition, message)
	status.Progressing(provider, message)
}
