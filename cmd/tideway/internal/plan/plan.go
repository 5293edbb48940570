// Package plan tells what a release or a Blueprint would change on its clusters, through dry runs on their API servers.
// It builds and applies with the hub's own code, but with the rights of the user who runs it. It writes nothing.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke/apply"
)

// ReleasePlanner plans releases and Blueprints. Hub, Builder and ClusterConfig are required.
type ReleasePlanner struct {
	Hub     client.Client
	Builder *release.Builder
	// ClusterConfig returns the client configuration for the named cluster.
	ClusterConfig func(ctx context.Context, cluster string) (*rest.Config, error)
	// DefaultAccount is the ServiceAccount of a release that names none, like the hub's --default-service-account.
	DefaultAccount string
	// Source, if set, is a local folder that is used instead of a Release's source.
	Source string
	// Cluster, if set, is the only cluster to plan for.
	Cluster string
	// Destroy asks what deleting the release or Blueprint would remove.
	Destroy bool
}

// ClusterPlan is what one release or Blueprint would do on one cluster.
type ClusterPlan struct {
	// Release is the kind, the namespace and the name of the release or Blueprint.
	Release string           `json:"release"`
	Cluster string           `json:"cluster,omitempty"`
	Version string           `json:"version,omitempty"`
	Digest  string           `json:"digest,omitempty"`
	Changes []ReportedChange `json:"changes"`
	// Deleted is true if the release itself would be deleted.
	Deleted bool `json:"deleted,omitempty"`
	// Orphaned says why a deleted release would leave all its objects on the cluster.
	Orphaned string `json:"orphaned,omitempty"`
	// Layers are a Blueprint's layers, in the order in which they would be handled.
	Layers []ReportedLayer `json:"layers,omitempty"`
	// Approval is the value that a Blueprint's upgrade would wait for in spec.approvedUpgrade.
	Approval string `json:"approval,omitempty"`
	// Error says why the changes could not be worked out.
	Error string `json:"error,omitempty"`
}

// ChangesAnything reports whether the plan deletes its release, or does more to an object than to keep it.
func (plan ClusterPlan) ChangesAnything() bool {
	return plan.Deleted || slices.ContainsFunc(plan.Changes, func(c ReportedChange) bool { return c.Action != apply.Keep })
}

// PlansFor returns a plan for each cluster of a Blueprint, and for each module that a release would deliver or remove, directly or through
// its child releases. A failure on one cluster is in that plan's Error, so the other plans are still made.
func (p ReleasePlanner) PlansFor(ctx context.Context, object client.Object) ([]ClusterPlan, error) {
	switch o := object.(type) {
	case *v1alpha1.Blueprint:
		return p.planBlueprint(ctx, o)
	case *v1alpha1.BundleRelease, *v1alpha1.ModuleRelease, *v1alpha1.Release:
		return p.planRelease(ctx, o)
	default:
		return nil, errors.New("only a ModuleRelease, a Release, a BundleRelease or a Blueprint has a plan")
	}
}

// includesCluster reports whether the user wants a plan for the named cluster.
func (p ReleasePlanner) includesCluster(name string) bool {
	return p.Cluster == "" || p.Cluster == name
}

// clusterChoice picks the clusters that an object of a tenant goes to.
type clusterChoice func([]v1alpha1.ClusterProvider, policy.Tenant, []v1alpha1.ClusterPolicy) []*v1alpha1.ClusterProvider

// selectedClusters returns the chosen clusters that the user wants a plan for.
func (p ReleasePlanner) selectedClusters(ctx context.Context, namespace string, choose clusterChoice) ([]*v1alpha1.ClusterProvider, error) {
	tenant, policies, err := policy.LookupTenant(ctx, p.Hub, namespace)
	if err != nil {
		return nil, fmt.Errorf("find the clusters: %w", err)
	}
	var providers v1alpha1.ClusterProviderList
	if err := p.Hub.List(ctx, &providers); err != nil {
		return nil, fmt.Errorf("find the clusters: %w", err)
	}
	selected := choose(providers.Items, tenant, policies)
	return slices.DeleteFunc(selected, func(provider *v1alpha1.ClusterProvider) bool { return !p.includesCluster(provider.Name) }), nil
}

func (p ReleasePlanner) accountOrDefault(name v1alpha1.ObjectName) string {
	return cmp.Or(string(name), p.DefaultAccount)
}

// connect returns a connection to a cluster that acts as the given ServiceAccount. It fails if the hub's policy would refuse the
// delivery. For a user who may not read the policy, that check is skipped: the dry run uses the user's rights in any case.
func (p ReleasePlanner) connect(ctx context.Context, cluster string, owner apply.Owner, account string) (*apply.Applier, *rest.Config, error) {
	if err := p.checkPolicy(ctx, cluster, owner.Namespace, account); err != nil && !apierrors.IsForbidden(err) {
		return nil, nil, err
	}
	config, err := p.ClusterConfig(ctx, cluster)
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, nil, err
	}
	connection, err := apply.Open(config, transport, owner, account)
	return connection, config, err
}

// checkPolicy returns the error with which the hub would refuse to deliver from the namespace to the cluster as the account.
func (p ReleasePlanner) checkPolicy(ctx context.Context, cluster, namespace, account string) error {
	tenant, policies, err := policy.LookupTenant(ctx, p.Hub, namespace)
	if err != nil {
		return err
	}
	provider := &v1alpha1.ClusterProvider{}
	if err := p.Hub.Get(ctx, client.ObjectKey{Name: cluster}, provider); err != nil {
		return err
	}
	writer, err := policy.AdmitDelivery(provider, tenant, policies...)
	if err != nil {
		return err
	}
	return writer.ActAs(account)
}
