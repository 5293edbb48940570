package overview

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// ListFleet lists all ClusterProviders and GitTargets.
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

// NewFleetObjects returns FleetObjects that point into the two lists, without copying the objects.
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

// LabelsOf returns the labels of a cluster's ClusterProvider, or none if the fleet lacks that provider.
func (f FleetObjects) LabelsOf(cluster string) labels.Set {
	if provider, ok := f.Providers[cluster]; ok {
		return provider.Labels
	}
	return nil
}

// IsAbandoned reports whether no replica runs the shard of a target's cluster. It is false if the fleet lacks that cluster's provider.
func (f FleetObjects) IsAbandoned(target *v1alpha1.GitTarget) bool {
	provider, ok := f.Providers[string(target.Spec.ClusterProviderRef.Name)]
	return ok && f.Abandoned.Has(shard.Of(provider))
}

// ShardLeases reads the shards' leader election Leases, to tell which shards no replica runs.
type ShardLeases struct {
	reader    client.Reader
	namespace string
	leases    *cache.Expiring
}

// NewShardLeases returns a reader of the Leases in the hub's namespace. Each Lease is read at most every ten seconds.
func NewShardLeases(reader client.Reader, namespace string) *ShardLeases {
	return &ShardLeases{reader: reader, namespace: namespace, leases: cache.NewExpiring()}
}

// Abandoned returns the shards of the fleet's providers that no replica runs. With no providers, it checks the default shard.
// known is false if a Lease cannot be read, because leader election is off or the reader lacks the permission.
func (s *ShardLeases) Abandoned(ctx context.Context, fleet FleetObjects) (abandoned sets.Set[shard.Name], known bool) {
	shards := sets.New[shard.Name]()
	for _, provider := range fleet.Providers {
		shards.Insert(shard.Of(provider))
	}
	if len(shards) == 0 {
		shards.Insert(shard.Default)
	}
	abandoned = sets.New[shard.Name]()
	known = true
	for name := range shards {
		lease := s.lease(ctx, name)
		if lease == nil || lease.Spec.RenewTime == nil {
			known = false
		} else if shard.Abandoned(lease) {
			abandoned.Insert(name)
		}
	}
	return abandoned, known
}

// lease returns a shard's Lease, or nil if the Lease cannot be read. Both results are cached.
func (s *ShardLeases) lease(ctx context.Context, name shard.Name) *coordinationv1.Lease {
	if lease, ok := s.leases.Get(name); ok {
		return lease.(*coordinationv1.Lease)
	}
	lease := &coordinationv1.Lease{}
	if err := s.reader.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name.LeaseName()}, lease); err != nil {
		lease = nil
	}
	s.leases.Set(name, lease, 10*time.Second)
	return lease
}
