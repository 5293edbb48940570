// Package plan says what a release would change, by the dry run of its cluster's API server.
// It builds and applies as the hub does, with the rights of whoever asks, and writes nothing.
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

// Planner plans releases.
type Planner struct {
	Hub     client.Client
	Builder *release.Builder
	// Reach returns the way to a cluster.
	Reach func(ctx context.Context, cluster string) (*rest.Config, error)
	// The rest may be empty. Source is a folder in the place of a Release's source, and Cluster the only one to plan for.
	DefaultAccount, Source, Cluster string
	// Destroy asks what deleting a Blueprint would remove.
	Destroy bool
}

// Plan is what one release would do on its cluster.
type Plan struct {
	// Release is its kind, namespace and name.
	Release string   `json:"release"`
	Cluster string   `json:"cluster,omitempty"`
	Version string   `json:"version,omitempty"`
	Digest  string   `json:"digest,omitempty"`
	Changes []Change `json:"changes"`
	// Layers are those of a Blueprint, in their order. Approval is the value that its upgrade would wait for.
	Layers   []Layer `json:"layers,omitempty"`
	Approval string  `json:"approval,omitempty"`
	// Error says why there is no plan.
	Error string `json:"error,omitempty"`
}

// Of returns the plan of a release or a Blueprint, or those of all that it would keep.
func (p Planner) Of(ctx context.Context, object client.Object) (plans []Plan, _ error) {
	var (
		parts []client.Object
		err   error
	)
	if _, isBlueprint := object.(*v1alpha1.Blueprint); p.Destroy && !isBlueprint {
		return nil, errors.New("--destroy is for Blueprints: a release lists what goes with it in status.inventory")
	}
	switch o := object.(type) {
	case *v1alpha1.Blueprint:
		return p.ofBlueprint(ctx, o)
	case *v1alpha1.BundleRelease:
		parts, err = p.releasesOf(ctx, o)
	case *v1alpha1.ModuleRelease:
		return p.plan(ctx, o, release.SpecOf(o)), nil
	case *v1alpha1.Release:
		spec := release.SpecOf(o)
		spec.Source, err = p.sourceOf(ctx, o)
		if err != nil {
			return nil, err
		}
		parts, err = p.declaredBy(ctx, o, spec)
		if err == nil && parts == nil {
			return p.plan(ctx, o, spec), nil
		}
	default:
		err = errors.New("only a ModuleRelease, a Release, a BundleRelease or a Blueprint has a plan")
	}
	for _, part := range parts {
		more, err := p.Of(ctx, part)
		plans = append(plans, more...)
		if err != nil {
			return plans, err
		}
	}
	return plans, err
}

func (p Planner) releasesOf(ctx context.Context, b *v1alpha1.BundleRelease) (parts []client.Object, _ error) {
	modules, err := bundle.Order(b)
	if err != nil {
		return nil, err
	}
	providers, err := p.selected(ctx, b.Namespace, b.Spec.ClusterSelector)
	if err != nil {
		return nil, err
	}
	for _, provider := range providers {
		releases, err := bundle.Releases(b, modules, provider)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", provider.Name, err)
		}
		for _, r := range releases {
			// With the bundle's label, its version would count as resolved.
			r.Labels = nil
			parts = append(parts, r)
		}
	}
	return parts, nil
}

func (p Planner) selected(ctx context.Context, namespace string, selector metav1.LabelSelector) ([]*v1alpha1.ClusterProvider, error) {
	var providers v1alpha1.ClusterProviderList
	tenant, policies, err := policy.LookupTenant(ctx, p.Hub, namespace)
	if err := cmp.Or(err, p.Hub.List(ctx, &providers)); err != nil {
		return nil, fmt.Errorf("find the clusters: %w", err)
	}
	return slices.DeleteFunc(policy.Deliverable(selector, providers.Items, tenant, policies), func(provider *v1alpha1.ClusterProvider) bool {
		return cmp.Or(p.Cluster, provider.Name) != provider.Name
	}), nil
}

func (p Planner) sourceOf(ctx context.Context, r *v1alpha1.Release) (*module.Module, error) {
	if p.Source != "" {
		folder, err := module.Tree(p.Source)
		return &folder, err
	}
	ref, object := r.Spec.SourceRef, &unstructured.Unstructured{}
	object.SetGroupVersionKind(module.SourceResource(ref.Kind).GroupVersion().WithKind(ref.Kind))
	if err := p.Hub.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: string(ref.Name)}, object); err != nil {
		return nil, fmt.Errorf("get %s %s: %w", ref.Kind, ref.Name, err)
	}
	artifact, err := module.ArtifactOf(object)
	return new(artifact.Module()), err
}

// declaredBy returns nil for a module.
func (p Planner) declaredBy(ctx context.Context, r *v1alpha1.Release, spec release.Spec) (parts []client.Object, _ error) {
	spec.Survey = true
	build, err := p.Builder.Build(ctx, spec)
	build.Close()
	if build.IsModule {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	declared, err := release.Declarations(r, build.Declared)
	for _, declaration := range declared {
		part, err := release.Typed(declaration)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, err
}

// plan returns none for another cluster than the chosen one.
func (p Planner) plan(ctx context.Context, object release.Object, spec release.Spec) []Plan {
	plan := Plan{Release: spec.Owner.String(), Cluster: object.GetClusterName(), Changes: []Change{}}
	if cmp.Or(p.Cluster, plan.Cluster) != plan.Cluster {
		return nil
	}
	if err := p.fill(ctx, &plan, spec); err != nil {
		plan.Error = phrase.Line(err.Error())
	}
	return []Plan{plan}
}

func (p Planner) fill(ctx context.Context, plan *Plan, spec release.Spec) error {
	if plan.Cluster == "" {
		return errors.New("a module needs a cluster: set spec.clusterProviderRef")
	}
	site, config, err := p.open(ctx, plan.Cluster, spec.Owner, p.account(spec.Settings.ServiceAccountName))
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil {
		return fmt.Errorf("reach the cluster: %s", phrase.Cause(err))
	}
	spec.KubeVersion = server.GitVersion
	build, err := p.Builder.Build(ctx, spec)
	defer build.Close() //nolint:staticcheck // There is a Build also with an error.
	plan.Version, plan.Digest = build.Version, build.Digest
	if err != nil {
		return err
	}
	changes, err := site.Plan(ctx, build.Release(nil))
	if err != nil {
		return errors.New(build.Hide(err.Error()))
	}
	for _, change := range changes {
		plan.Changes = append(plan.Changes, show(change, build.Hide))
	}
	return nil
}

func (p Planner) account(named v1alpha1.ObjectName) string {
	return cmp.Or(string(named), p.DefaultAccount)
}

// open goes on without the policy for someone who may not read it.
func (p Planner) open(ctx context.Context, cluster string, owner apply.Owner, account string) (*apply.Site, *rest.Config, error) {
	if err := p.checkPolicy(ctx, cluster, owner.Namespace, account); err != nil && !apierrors.IsForbidden(err) {
		return nil, nil, err
	}
	config, err := p.Reach(ctx, cluster)
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, nil, err
	}
	site, err := apply.Open(config, transport, owner, account)
	return site, config, err
}

// checkPolicy says what the hub would refuse.
func (p Planner) checkPolicy(ctx context.Context, cluster, namespace, account string) error {
	provider := &v1alpha1.ClusterProvider{}
	tenant, policies, err := policy.LookupTenant(ctx, p.Hub, namespace)
	if err := cmp.Or(err, p.Hub.Get(ctx, client.ObjectKey{Name: cluster}, provider)); err != nil {
		return err
	}
	writer, err := policy.AdmitWriter(provider, tenant, policies...)
	if err != nil {
		return err
	}
	return writer.ActAs(account)
}
