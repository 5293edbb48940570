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

// Read lists every provider and every target.
func Read(ctx context.Context, reader client.Reader, options ...client.ListOption) (Fleet, error) {
	var (
		providers v1alpha1.ClusterProviderList
		targets   v1alpha1.GitTargetList
	)
	if err := errors.Join(reader.List(ctx, &providers, options...), reader.List(ctx, &targets, options...)); err != nil {
		return Fleet{}, fmt.Errorf("list the clusters and their targets: %w", err)
	}
	return FleetOf(providers.Items, targets.Items), nil
}

// FleetOf returns a Fleet that points into two lists.
func FleetOf(providers []v1alpha1.ClusterProvider, targets []v1alpha1.GitTarget) Fleet {
	f := Fleet{Providers: make(map[string]*v1alpha1.ClusterProvider, len(providers)), Now: time.Now()}
	for i := range providers {
		f.Providers[providers[i].Name] = &providers[i]
	}
	for i := range targets {
		f.Targets = append(f.Targets, &targets[i])
	}
	return f
}

// Shards tells from their leases which shards nobody runs. Without leader election, or the right to read the leases,
// that cannot be told.
type Shards struct {
	reader    client.Reader
	namespace string
	abandoned *cache.Expiring
}

// NewShards returns the shards of the hub in a namespace. It reads each lease at most every ten seconds.
func NewShards(reader client.Reader, namespace string) *Shards {
	return &Shards{reader: reader, namespace: namespace, abandoned: cache.NewExpiring()}
}

// Abandoned returns those among the shards of a fleet's providers.
func (s *Shards) Abandoned(ctx context.Context, f Fleet) sets.Set[shard.Name] {
	shards := sets.New[shard.Name]()
	for _, provider := range f.Providers {
		shards.Insert(shard.Of(provider))
	}
	for name := range shards {
		abandoned, known := s.abandoned.Get(name)
		if !known {
			var lease coordinationv1.Lease
			abandoned = s.reader.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name.LeaseName()}, &lease) == nil && shard.Abandoned(&lease)
			s.abandoned.Set(name, abandoned, 10*time.Second)
		}
		if !abandoned.(bool) {
			shards.Delete(name)
		}
	}
	return shards
}
