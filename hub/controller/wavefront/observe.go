package wavefront

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
)

// observation is what one reconcile has read from the caches.
type observation struct {
	input wavefront.DecisionInput
	// connecting is true if a cluster is unreachable only because it has not answered yet.
	connecting bool
}

// awaitsFirstAnswer reports whether a cluster, or a repository that the decision needs, has neither answered nor failed yet.
func (o observation) awaitsFirstAnswer(decision wavefront.PinDecision) bool {
	for repository := range decision.Repositories {
		if _, listed := o.input.Listings[repository]; !listed {
			return true
		}
	}
	return o.connecting
}

// observe collects the input of a decision. On the way, it starts and stops the watches on the clusters.
func (r *reconciler) observe(ctx context.Context, w *v1alpha1.Wavefront, state *pollingState) (observation, error) {
	var (
		providers  v1alpha1.ClusterProviderList
		wavefronts v1alpha1.WavefrontList
		approvals  v1alpha1.RolloutApprovalList
	)
	policies, err := policy.ListPolicies(ctx, r.client)
	err = errors.Join(
		err,
		r.client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.client.List(ctx, &wavefronts, client.UnsafeDisableDeepCopy),
		r.client.List(ctx, &approvals, client.UnsafeDisableDeepCopy),
	)
	if err != nil {
		return observation{}, fmt.Errorf("list the clusters, the Wavefronts and the approvals: %w", err)
	}
	inShard := slices.DeleteFunc(wavefronts.Items, func(other v1alpha1.Wavefront) bool { return shard.Wanted(&other) != r.access.Shard })
	slices.SortFunc(inShard, func(a, b v1alpha1.Wavefront) int { return strings.Compare(a.Name, b.Name) })
	clusters, connecting := r.observeClusters(providers.Items, policies)

	input := wavefront.DecisionInput{
		Wavefront:  w,
		Wavefronts: inShard,
		Approvals:  approvals.Items,
		Clusters:   clusters,
		Listings:   state.poller.Listings(),
		Checks:     state.checks.Results(w.Spec.Waves),
		Now:        time.Now(),
	}
	return observation{input: input, connecting: connecting}, nil
}

// observeClusters returns the state of every cluster that allows Wavefronts, sorted by name. connecting is true if one of
// them has not answered yet.
func (r *reconciler) observeClusters(
	providers []v1alpha1.ClusterProvider, policies []v1alpha1.ClusterPolicy,
) (clusters []wavefront.ObservedCluster, connecting bool) {
	reachable := map[string]release.Destination{}
	for i := range providers {
		provider := &providers[i]
		if !policy.AllowsWavefront(provider, policies) {
			continue
		}
		c := wavefront.ObservedCluster{Name: provider.Name, Labels: provider.Labels}
		connection, blocker := r.access.Reach(provider)
		switch {
		case shard.Of(provider) != r.access.Shard:
			c.OtherShard = true
			c.Unreachable = fmt.Sprintf("it is in the shard %s, and this Wavefront in %s", shard.Of(provider), r.access.Shard)
		case blocker != nil:
			c.Unreachable = blocker.Message()
			connecting = connecting || blocker.Waiting != ""
		default:
			reachable[c.Name] = connection.Destination
		}
		clusters = append(clusters, c)
	}
	slices.SortFunc(clusters, func(a, b wavefront.ObservedCluster) int { return strings.Compare(a.Name, b.Name) })

	r.watches.Sync(reachable)
	for i := range clusters {
		c := &clusters[i]
		if c.Unreachable != "" {
			continue
		}
		snapshot, listed, err := r.watches.Snapshot(c.Name)
		switch {
		case err != nil:
			c.Unreachable = err.Error()
		case !listed:
			c.Unreachable = "its Kustomizations and GitRepositories have not been listed yet"
			connecting = true
		default:
			c.Snapshot = snapshot
		}
	}
	return clusters, connecting
}
