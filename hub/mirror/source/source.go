// Package source gathers what policy needs to decide on a target and its rules.
// The reconcilers of both go through it, so a rule's status and its target's streams cannot disagree.
package source

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Hub identifies the hub, whose own Secrets are never mirrored.
type Hub struct{ ClusterID, Namespace string }

// Observer reads the hub's cache and the fleet.
type Observer struct {
	Reader    client.Reader
	Fleet     *spoke.Fleet
	Hub       Hub
	Sensitive policy.SensitiveTypes
	Shard     shard.Name
}

// TargetCluster is a target's cluster, as far as the target may know it.
type TargetCluster struct {
	// Denied says why the target may not use the cluster. If it is set, nothing else is.
	Denied   *problem.Problem
	Provider *v1alpha1.ClusterProvider
	// Cluster is set while the provider is engaged, and Catalog once the recorded cluster has answered.
	Cluster *spoke.Cluster
	Catalog *spoke.Catalog

	access policy.Access
	facts  policy.Facts
	view   policy.View
}

// Claim returns status.ErrOtherShard unless this shard runs a target.
func (o *Observer) Claim(ctx context.Context, target *v1alpha1.GitTarget) error {
	provider := &v1alpha1.ClusterProvider{}
	err := o.Reader.Get(ctx, client.ObjectKey{Name: string(target.Spec.ClusterProviderRef.Name)}, provider, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) == nil && shard.Of(provider) != o.Shard {
		return status.ErrOtherShard
	}
	return client.IgnoreNotFound(err)
}

// Observe returns the source of a target.
func (o *Observer) Observe(ctx context.Context, target *v1alpha1.GitTarget) (TargetCluster, error) {
	name := string(target.Spec.ClusterProviderRef.Name)
	provider := &v1alpha1.ClusterProvider{}
	if err := o.Reader.Get(ctx, client.ObjectKey{Name: name}, provider); apierrors.IsNotFound(err) {
		return TargetCluster{Denied: problem.New(v1alpha1.ClusterProviderNotFoundReason,
			"ClusterProvider %s does not exist: have a cluster admin create it, or name another in spec.clusterProviderRef", name)}, nil
	} else if err != nil {
		return TargetCluster{}, fmt.Errorf("get ClusterProvider %s: %w", name, err)
	}
	tenant, policies, err := policy.LookupTenant(ctx, o.Reader, target.Namespace)
	if err != nil {
		return TargetCluster{}, err
	}
	access, err := policy.Admit(provider, tenant, policies...)
	if denied := problem.From(err, v1alpha1.NamespaceNotAuthorizedReason); denied != nil {
		return TargetCluster{Denied: denied}, nil
	}

	s := TargetCluster{
		Provider: provider,
		access:   access,
		facts:    policy.Facts{Target: target, Sensitive: o.Sensitive, Namespaces: o.Fleet.Namespaces(name)},
		view:     policy.View{Sensitive: o.Sensitive},
	}
	id := provider.Status.ClusterID
	if provider.Spec.IsHub() || id == o.Hub.ClusterID {
		s.view.HubNamespace = o.Hub.Namespace
	}
	if cluster, ok := o.Fleet.Get(name); ok && id != "" && provider.Spec.Approved() && !provider.Spec.Suspend {
		s.Cluster = cluster
		if state := cluster.State(); state.Is(id) {
			s.Catalog = state.Catalog
		}
	} else if ready := conditions.Get(provider, meta.ReadyCondition); ready != nil && ready.Status == metav1.ConditionFalse {
		s.facts.Namespaces.Err = spoke.ErrNotConnected
	}
	return s, nil
}

// Decide returns the verdict on a WatchRule or a ClusterWatchRule of the target.
func (s TargetCluster) Decide(rule client.Object) policy.Decision {
	if clusterRule, ok := rule.(*v1alpha1.ClusterWatchRule); ok {
		return s.access.ClusterWatchRule(clusterRule, s.facts)
	}
	return s.access.WatchRule(rule.(*v1alpha1.WatchRule), s.facts)
}

// View returns what the target sees through these selections.
func (s TargetCluster) View(selections []policy.Selection) policy.View {
	view := s.view
	view.Selections = selections
	return view
}
