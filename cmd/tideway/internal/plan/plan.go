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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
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
	// Destroy asks what deleting a Blueprint would remove.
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
	// Layers are a Blueprint's layers, in the order in which they would be handled.
	Layers []ReportedLayer `json:"layers,omitempty"`
	// Approval is the value that a Blueprint's upgrade would wait for in spec.approvedUpgrade.
	Approval string `json:"approval,omitempty"`
	// Error says why the changes could not be worked out.
	Error string `json:"error,omitempty"`
}

// PlansFor returns a plan for each cluster of a Blueprint, and for each module that a release would deliver, directly or through
// its child releases. A failure on one cluster is in that plan's Error, so the other plans are still made.
func (p ReleasePlanner) PlansFor(ctx context.Context, object client.Object) ([]ClusterPlan, error) {
	if _, isBlueprint := object.(*v1alpha1.Blueprint); p.Destroy && !isBlueprint {
		return nil, errors.New("--destroy is only for Blueprints: to see what deleting a release would remove, read its status.inventory")
	}
	switch o := object.(type) {
	case *v1alpha1.Blueprint:
		return p.planBlueprint(ctx, o)
	case *v1alpha1.BundleRelease:
		return p.planBundle(ctx, o)
	case *v1alpha1.ModuleRelease:
		return p.planModule(ctx, o, release.SpecOf(o)), nil
	case *v1alpha1.Release:
		return p.planRelease(ctx, o)
	default:
		return nil, errors.New("only a ModuleRelease, a Release, a BundleRelease or a Blueprint has a plan")
	}
}

// planChildren plans the releases that a parent would create. After an error it returns the plans that it has made so far.
func (p ReleasePlanner) planChildren(ctx context.Context, children []client.Object) ([]ClusterPlan, error) {
	var plans []ClusterPlan
	for _, child := range children {
		more, err := p.PlansFor(ctx, child)
		plans = append(plans, more...)
		if err != nil {
			return plans, err
		}
	}
	return plans, nil
}

// planBundle plans each of a bundle's modules on each cluster that the bundle selects.
func (p ReleasePlanner) planBundle(ctx context.Context, b *v1alpha1.BundleRelease) ([]ClusterPlan, error) {
	modules, err := bundle.SortModules(b)
	if err != nil {
		return nil, err
	}
	providers, err := p.selectedClusters(ctx, b.Namespace, b.Spec.ClusterSelector)
	if err != nil {
		return nil, err
	}
	var children []client.Object
	for _, provider := range providers {
		releases, err := bundle.DesiredReleases(b, modules, provider)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", provider.Name, err)
		}
		for _, child := range releases {
			// The bundle's label would tell release.SpecOf that the hub has resolved the module's version. A plan has to resolve it itself.
			child.Labels = nil
			children = append(children, child)
		}
	}
	return p.planChildren(ctx, children)
}

// includesCluster reports whether the user wants a plan for the named cluster.
func (p ReleasePlanner) includesCluster(name string) bool {
	return p.Cluster == "" || p.Cluster == name
}

// selectedClusters returns the clusters that match a selector, that the namespace may deliver to, and that the user wants a plan for.
func (p ReleasePlanner) selectedClusters(ctx context.Context, namespace string, selector metav1.LabelSelector) ([]*v1alpha1.ClusterProvider, error) {
	tenant, policies, err := policy.LookupTenant(ctx, p.Hub, namespace)
	if err != nil {
		return nil, fmt.Errorf("find the clusters: %w", err)
	}
	var providers v1alpha1.ClusterProviderList
	if err := p.Hub.List(ctx, &providers); err != nil {
		return nil, fmt.Errorf("find the clusters: %w", err)
	}
	selected := policy.Deliverable(selector, providers.Items, tenant, policies)
	return slices.DeleteFunc(selected, func(provider *v1alpha1.ClusterProvider) bool { return !p.includesCluster(provider.Name) }), nil
}

// planRelease plans a Release, whose source holds either a module or the declarations of other releases.
func (p ReleasePlanner) planRelease(ctx context.Context, r *v1alpha1.Release) ([]ClusterPlan, error) {
	source, err := p.sourceOf(ctx, r)
	if err != nil {
		return nil, err
	}
	spec := release.SpecOf(r)
	spec.Source = source
	children, err := p.declaredReleases(ctx, r, spec)
	if err != nil {
		return nil, err
	}
	if len(children) == 0 {
		return p.planModule(ctx, r, spec), nil
	}
	return p.planChildren(ctx, children)
}

// sourceOf returns where a Release's files are: in the local folder p.Source, or else in the artifact of its Flux source.
func (p ReleasePlanner) sourceOf(ctx context.Context, r *v1alpha1.Release) (*module.Module, error) {
	if p.Source != "" {
		folder, err := module.PackTree(p.Source)
		return &folder, err
	}
	ref := r.Spec.SourceRef
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(module.SourceResource(ref.Kind).GroupVersion().WithKind(ref.Kind))
	if err := p.Hub.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: string(ref.Name)}, object); err != nil {
		return nil, fmt.Errorf("get %s %s: %w", ref.Kind, ref.Name, err)
	}
	artifact, err := module.ArtifactOf(object)
	return new(artifact.Module()), err
}

// declaredReleases returns the releases that a Release's source declares. It returns none if the source holds a module.
func (p ReleasePlanner) declaredReleases(ctx context.Context, r *v1alpha1.Release, spec release.Spec) ([]client.Object, error) {
	spec.Detect = true
	build, err := p.Builder.Build(ctx, spec)
	build.Close()
	if build.IsModule {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	declarations, err := release.Declarations(r, build.Declared)
	if err != nil {
		return nil, err
	}
	var children []client.Object
	for _, declaration := range declarations {
		child, err := release.ToTyped(declaration)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

// planModule returns the plan of a release that delivers one module, or no plan if the user has asked for another cluster.
func (p ReleasePlanner) planModule(ctx context.Context, object release.Deliverable, spec release.Spec) []ClusterPlan {
	plan := ClusterPlan{Release: spec.Owner.String(), Cluster: object.GetClusterName(), Changes: []ReportedChange{}}
	if !p.includesCluster(plan.Cluster) {
		return nil
	}
	if err := p.dryRunModule(ctx, &plan, spec); err != nil {
		plan.Error = phrase.Line(err.Error())
	}
	return []ClusterPlan{plan}
}

// dryRunModule builds a module for the plan's cluster, and fills in the plan. The version and the digest may be set despite an error.
func (p ReleasePlanner) dryRunModule(ctx context.Context, plan *ClusterPlan, spec release.Spec) error {
	if plan.Cluster == "" {
		return errors.New("a module needs a cluster: set spec.clusterProviderRef")
	}
	connection, config, err := p.connect(ctx, plan.Cluster, spec.Owner, p.accountOrDefault(spec.Settings.ServiceAccountName))
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil {
		return fmt.Errorf("reach the cluster: %s", phrase.Cause(err))
	}
	spec.KubeVersion = server.GitVersion
	build, err := p.Builder.Build(ctx, spec)
	defer build.Close() //nolint:staticcheck // Build returns a value that has to be closed even when it fails.
	plan.Version = build.Version
	plan.Digest = build.Digest
	if err != nil {
		return err
	}
	changes, err := connection.Plan(ctx, build.Release(nil))
	if err != nil {
		return errors.New(build.Hide(err.Error()))
	}
	for _, change := range changes {
		plan.Changes = append(plan.Changes, describeChange(change, build.Hide))
	}
	return nil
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
