package clusterprovider

import (
	"fmt"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/shard"
)

const (
	// The shard that has a cluster pushes for up to mirror.DrainTimeout before it lets go. After this, it counts as dead.
	takeoverAfter = mirror.DrainTimeout + 5*time.Second
	flushInterval = 250 * time.Millisecond
)

// handoverClock remembers since when clusters have been on their way to another shard.
type handoverClock struct{ started sync.Map }

func (m *handoverClock) since(cluster string) time.Time {
	started, _ := m.started.LoadOrStore(cluster, time.Now())
	return started.(time.Time)
}

func (m *handoverClock) end(cluster string) { m.started.Delete(cluster) }

// claim reports whether this shard runs a provider. status.shard says who does, and follows the label once the shard
// that it names has pushed what it has seen.
func (r *Reconciler) claim(provider *v1alpha1.ClusterProvider) (bool, error) {
	name, has, wanted := provider.Name, shard.Of(provider), shard.Wanted(provider)
	switch {
	case wanted == r.Shard && (has == r.Shard || time.Since(r.moves.since(name)) >= takeoverAfter):
		// A move lasts until its end has been stored.
		provider.Status.Shard = string(r.Shard)
		if has == r.Shard {
			r.moves.end(name)
		}
		return true, nil
	case wanted == r.Shard:
		r.alarms.Set(&r.due, name, r.moves.since(name).Add(takeoverAfter))
	case has == r.Shard:
		_, connected := r.Fleet.Get(name)
		r.Connector.Disconnect(name)
		if empty := r.Flush(name); (connected || !empty) && time.Since(r.moves.since(name)) < mirror.DrainTimeout {
			r.alarms.Set(&r.due, name, time.Now().Add(flushInterval))
			break
		}
		provider.Status.Shard = string(wanted)
		awaitShard(provider)
		return false, nil
	default:
		r.Forget(client.ObjectKey{Name: name})
		// The shard that is named may not exist, and then nobody else would say so.
		if r.Shard == shard.Default && !conditions.Has(provider, meta.ReadyCondition) {
			awaitShard(provider)
			return false, nil
		}
	}
	return false, status.ErrOtherShard
}

func awaitShard(provider *v1alpha1.ClusterProvider) {
	message := fmt.Sprintf("waiting for a hub that runs with --shard=%s, as the label %s asks", shard.Wanted(provider), v1alpha1.ShardLabel)
	status.Unknown(provider, v1alpha1.ReachableCondition, message)
	status.Progressing(provider, message)
}
