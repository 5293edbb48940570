package delivery

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// ClusterAccess decides whether an object may write to its cluster now, and returns the connection if so.
type ClusterAccess struct {
	// Reader is the hub's cache.
	Reader client.Reader
	// APIReader reads from the hub's API server.
	APIReader client.Reader
	Fleet     *spoke.Fleet
	// Shard is the shard that this replica runs.
	Shard shard.Name
	// DefaultServiceAccount is impersonated for objects that name no service account. It may be empty.
	DefaultServiceAccount string
	// ClusterChanges receives the name of a cluster from Fleet whenever the cluster's connection changes.
	ClusterChanges *wake.Signal[string]
}

// SingleClusterObject is an object that is delivered to the cluster that it names: a ModuleRelease, a Release or a Blueprint.
type SingleClusterObject interface {
	client.Object
	GetClusterName() string
}

// ProviderLookup is the result of FindProvider.
type ProviderLookup struct {
	// Provider is nil if the ClusterProvider does not exist. It is shared with the cache, and must not be changed.
	Provider *v1alpha1.ClusterProvider
	// OtherShard is true if a replica of another shard runs the object. This replica then leaves the object alone.
	OtherShard bool
}

// ClusterConnection is the way to a cluster that answers.
type ClusterConnection struct {
	Destination release.Destination
	// KubeVersion is the version that the cluster's API server reports.
	KubeVersion string
}

// FindProvider looks up the ClusterProvider of an object's cluster. An object belongs to the shard of its provider, and
// to the default shard if the provider does not exist.
func (a *ClusterAccess) FindProvider(ctx context.Context, object SingleClusterObject) (ProviderLookup, error) {
	provider := &v1alpha1.ClusterProvider{}
	err := a.Reader.Get(ctx, client.ObjectKey{Name: object.GetClusterName()}, provider, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return ProviderLookup{}, fmt.Errorf("get ClusterProvider %s: %w", object.GetClusterName(), err)
	}
	if err != nil {
		return ProviderLookup{OtherShard: a.Shard != shard.Default}, nil
	}
	return ProviderLookup{Provider: provider, OtherShard: shard.Of(provider) != a.Shard}, nil
}

// Connect returns the connection on which an object writes to its cluster as the given service account.
//
// It returns a Blocker instead if the provider is nil, if the object's namespace is being deleted before the object is,
// if policy does not admit that namespace or the account, or if the cluster does not answer.
func (a *ClusterAccess) Connect(
	ctx context.Context, object SingleClusterObject, serviceAccount v1alpha1.ObjectName, provider *v1alpha1.ClusterProvider,
) (ClusterConnection, *Blocker, error) {
	if provider == nil {
		return ClusterConnection{}, BlockedBy(missingProvider(object.GetClusterName())), nil
	}
	if blocker, err := a.blockedByNamespace(ctx, object); blocker != nil || err != nil {
		return ClusterConnection{}, blocker, err
	}
	account := cmp.Or(string(serviceAccount), a.DefaultServiceAccount)
	if err := a.authorize(ctx, object.GetNamespace(), account, provider); err != nil {
		blocker, err := AsBlocker(err)
		return ClusterConnection{}, blocker, err
	}
	connection, blocker := a.Reach(provider)
	if blocker != nil {
		return ClusterConnection{}, blocker, nil
	}
	connection.Destination.Account = account
	return connection, nil, nil
}

// AdmitDetection returns a Blocker unless policy lets the hub fetch and evaluate the source of a Release whose path may hold
// declarations. That needs no connection. If the Release's ClusterProvider exists, the namespace has to be allowed to deliver to
// that cluster. If provider is nil, any cluster will do, because the declarations can name their own.
func (a *ClusterAccess) AdmitDetection(ctx context.Context, object SingleClusterObject, provider *v1alpha1.ClusterProvider) (*Blocker, error) {
	tenant, policies, err := policy.LookupTenant(ctx, a.Reader, object.GetNamespace())
	if err != nil {
		return nil, err
	}
	if provider != nil {
		_, err := policy.AdmitDelivery(provider, tenant, policies...)
		return AsBlocker(err)
	}
	var providers v1alpha1.ClusterProviderList
	if err := a.Reader.List(ctx, &providers, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the ClusterProviders: %w", err)
	}
	for i := range providers.Items {
		if _, err := policy.AdmitDelivery(&providers.Items[i], tenant, policies...); err == nil {
			return nil, nil
		}
	}
	if name := object.GetClusterName(); name != "" {
		return BlockedBy(missingProvider(name)), nil
	}
	return BlockedBy(problem.New(v1alpha1.NamespaceNotAuthorizedReason,
		"namespace %s may not deliver to any cluster: add it to spec.delivery.allowedNamespaces of a ClusterProvider or of a ClusterPolicy",
		tenant.Name)), nil
}

func missingProvider(name string) *problem.Problem {
	if name == "" {
		// Only a Release can name no cluster, because a Release that holds declarations needs none.
		return problem.New(v1alpha1.ClusterProviderNotFoundReason,
			"there is a module at spec.path, which needs a cluster: set spec.clusterProviderRef")
	}
	return problem.New(v1alpha1.ClusterProviderNotFoundReason,
		"ClusterProvider %s does not exist, and whatever was delivered to its cluster stays there: "+
			"have a cluster admin create it, or delete this object", name)
}

// authorize returns a *problem.Problem unless the namespace may write to the provider's cluster as the account.
func (a *ClusterAccess) authorize(ctx context.Context, namespace, account string, provider *v1alpha1.ClusterProvider) error {
	tenant, policies, err := policy.LookupTenant(ctx, a.Reader, namespace)
	if err != nil {
		return err
	}
	writer, err := policy.AdmitDelivery(provider, tenant, policies...)
	if err != nil {
		return err
	}
	return writer.ActAs(account)
}

// Reach returns a connection with the provider's own rights. It checks no policy, so the caller has to.
//
// It returns a Blocker with a problem if the provider is not Ready, and a waiting Blocker as long as this replica has
// not itself seen the cluster answer.
func (a *ClusterAccess) Reach(provider *v1alpha1.ClusterProvider) (ClusterConnection, *Blocker) {
	if conditions.IsFalse(provider, meta.ReadyCondition) {
		cause := conditions.GetMessage(provider, meta.ReadyCondition)
		return ClusterConnection{}, BlockedBy(problem.New(v1alpha1.ClusterNotReadyReason, "ClusterProvider %s: %s", provider.Name, cause))
	}
	// The Fleet can still hold a cluster whose provider has just been suspended or moved to another shard.
	cluster, engaged := a.Fleet.Get(provider.Name)
	if engaged && provider.Spec.Approved() && !provider.Spec.Suspend && shard.Wanted(provider) == a.Shard {
		if state := cluster.State(); state.AnsweredAs(provider.Status.ClusterID) && state.Err == nil {
			destination := release.Destination{Cluster: cluster, ClusterID: provider.Status.ClusterID}
			return ClusterConnection{Destination: destination, KubeVersion: state.Version}, nil
		}
	}
	return ClusterConnection{}, &Blocker{Waiting: "waiting for cluster " + provider.Name}
}
