// Package source looks up a GitTarget's source cluster, and what policy lets the target and its rules see there.
// The reconcilers of targets and of rules both use it, so a rule's status cannot disagree with what its target watches.
// SetStreams gives both kinds their StreamsRunning condition for the same reason.
package source

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// HubIdentity says which cluster and namespace the hub itself runs in. The Secrets in that namespace are never mirrored.
type HubIdentity struct{ ClusterID, Namespace string }

// Observer looks up the clusters of GitTargets. It reads only the hub's cache and the fleet, and never waits for a cluster.
type Observer struct {
	Reader    client.Reader
	Fleet     *spoke.Fleet
	Hub       HubIdentity
	Sensitive policy.SensitiveTypes
	// Shard is the shard that this replica runs.
	Shard shard.Name
}

// TargetCluster is a GitTarget's source cluster, as far as the target may know about it.
type TargetCluster struct {
	// Denied says why the target may not use the cluster. If Denied is set, no other field is.
	Denied   *problem.Problem
	Provider *v1alpha1.ClusterProvider
	// Cluster is the connection to the cluster. It is nil while the provider is not approved, is suspended, or is not connected.
	Cluster *spoke.Cluster
	// Catalog is the types that the cluster serves. It is nil until the cluster with the provider's recorded ID has answered.
	Catalog *spoke.Catalog

	access policy.Access
	facts  policy.RuleContext
	// emptyView is the target's view without any selection.
	emptyView policy.View
}

// RunsTarget reports whether this replica's shard runs a target. A target belongs to the shard of its ClusterProvider,
// and to the default shard if the provider does not exist.
func (o *Observer) RunsTarget(ctx context.Context, target *v1alpha1.GitTarget) (bool, error) {
	name, err := o.ShardOf(ctx, target)
	return name == o.Shard, err
}

// ShardOf returns the shard that runs a target.
func (o *Observer) ShardOf(ctx context.Context, target *v1alpha1.GitTarget) (shard.Name, error) {
	name := string(target.Spec.ClusterProviderRef.Name)
	provider := &v1alpha1.ClusterProvider{}
	err := o.Reader.Get(ctx, client.ObjectKey{Name: name}, provider, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("get ClusterProvider %s: %w", name, err)
	}
	return shard.Of(provider), nil
}

// LookupTarget returns the GitTarget that a rule or a CommitRequest refers to, or nil if the target does not exist.
// ours reports whether this replica's shard reports on the objects that refer to the target.
// For a target that does not exist, that is the default shard.
func (o *Observer) LookupTarget(ctx context.Context, name client.ObjectKey) (target *v1alpha1.GitTarget, ours bool, err error) {
	target = &v1alpha1.GitTarget{}
	err = o.Reader.Get(ctx, name, target)
	if apierrors.IsNotFound(err) {
		return nil, o.Shard == shard.Default, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("get GitTarget %s: %w", name, err)
	}
	ours, err = o.RunsTarget(ctx, target)
	return target, ours, err
}

// Observe returns a target's cluster. A cluster that is missing, or that the target may not use, is no error: see Denied.
func (o *Observer) Observe(ctx context.Context, target *v1alpha1.GitTarget) (TargetCluster, error) {
	name := string(target.Spec.ClusterProviderRef.Name)
	provider := &v1alpha1.ClusterProvider{}
	err := o.Reader.Get(ctx, client.ObjectKey{Name: name}, provider)
	if apierrors.IsNotFound(err) {
		return TargetCluster{Denied: problem.New(v1alpha1.ClusterProviderNotFoundReason,
			"ClusterProvider %s does not exist: have a cluster admin create it, or name another in spec.clusterProviderRef", name)}, nil
	}
	if err != nil {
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

	c := TargetCluster{
		Provider:  provider,
		access:    access,
		facts:     policy.RuleContext{Target: target, Sensitive: o.Sensitive, Namespaces: o.Fleet.Namespaces(name)},
		emptyView: policy.View{Sensitive: o.Sensitive},
	}
	id := provider.Status.ClusterID
	if provider.Spec.IsHub() || id == o.Hub.ClusterID {
		c.emptyView.HubNamespace = o.Hub.Namespace
	}
	if cluster, ok := o.Fleet.Get(name); ok && id != "" && provider.Spec.Approved() && !provider.Spec.Suspend {
		c.Cluster = cluster
		if state := cluster.State(); state.AnsweredAs(id) {
			c.Catalog = state.Catalog
		}
	} else if conditions.IsFalse(provider, meta.ReadyCondition) {
		// The labels of the cluster's namespaces are not going to arrive, so a rule that needs them reports the failure.
		c.facts.Namespaces.Err = spoke.ErrNotConnected
	}
	return c, nil
}

// Decide returns what policy lets a WatchRule or a ClusterWatchRule of the target select.
func (c TargetCluster) Decide(rule client.Object) policy.Decision {
	if clusterRule, ok := rule.(*v1alpha1.ClusterWatchRule); ok {
		return c.access.ClusterWatchRule(clusterRule, c.facts)
	}
	return c.access.WatchRule(rule.(*v1alpha1.WatchRule), c.facts)
}

// HoldScope returns where policy lets the target hold objects.
func (c TargetCluster) HoldScope() policy.HoldScope { return c.access.HoldScope(c.facts.Namespaces) }

// View returns what the target sees of the cluster through the selections of its rules.
func (c TargetCluster) View(selections []policy.Selection) policy.View {
	view := c.emptyView
	view.Selections = selections
	if c.Denied == nil {
		view.Admitted = c.access.AdmittedNamespaces(c.facts)
	}
	return view
}
