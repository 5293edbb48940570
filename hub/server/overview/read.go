package overview

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// ListFleet lists every provider and every target.
func ListFleet(ctx context.Context, reader client.Reader, options ...client.ListOption) (FleetObjects, error) {
	var (
		providers v1alpha1.ClusterProviderList
		targets   v1alpha1.GitTargetList
	)
	if err := errors.Join(reader.List(ctx, &providers, options...), reader.List(ctx, &targets, options...)); err != nil {
		return FleetObjects{}, fmt.Errorf("list the clusters and their targets: %w", err)
	}
	return NewFleetObjects(providers.Items, targets.Items), nil
}

// NewFleetObjects returns a Fleet that points into two lists.
func NewFleetObjects(providers []v1alpha1.ClusterProvider, targets []v1alpha1.GitTarget) FleetObjects {
	f := FleetObjects{Providers: make(map[string]*v1alpha1.ClusterProvider, len(providers)), Now: time.Now()}
	for i := range providers {
		f.Providers[providers[i].Name] = &providers[i]
	}
	for i := range targets {
		f.Targets = append(f.Targets, &targets[i])
	}
	return f
}

// Shards tells from their leases which shards nobody runs.
type Shards struct {
	reader    client.Reader
	namespace string
	leases    *cache.Expiring
}

// NewShards returns the shards of the hub in a namespace. It reads each lease at most every ten seconds.
func NewShards(reader client.Reader, namespace string) *Shards {
	return &Shards{reader: reader, namespace: namespace, leases: cache.NewExpiring()}
}

// Abandoned returns those among the shards of a fleet's providers. Without leader election, or the right to read
// the leases, that is not known.
func (s *Shards) Abandoned(ctx context.Context, f FleetObjects) (abandoned sets.Set[shard.Name], known bool) {
	shards := sets.New[shard.Name]()
	for _, provider := range f.Providers {
		shards.Insert(shard.Of(provider))
	}
	abandoned, known = sets.New[shard.Name](), true
	if len(shards) == 0 {
		shards.Insert(shard.Default)
	}
	for name := range shards {
		if lease := s.lease(ctx, name); lease == nil {
			known = false
		} else if shard.Abandoned(lease) {
			abandoned.Insert(name)
		}
	}
	return abandoned, known
}

// lease returns nil if it cannot be read.
func (s *Shards) lease(ctx context.Context, name shard.Name) *coordinationv1.Lease {
	if lease, ok := s.leases.Get(name); ok {
		return lease.(*coordinationv1.Lease)
	}
	lease := &coordinationv1.Lease{}
	if s.reader.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name.LeaseName()}, lease) != nil {
		lease = nil
	}
	s.leases.Set(name, lease, 10*time.Second)
	return lease
}
