package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/policy"
)

// family is what a release comes down to, through its children and their children: single modules on single clusters.
type family struct {
	wanted  []member
	dropped []droppedMember
	// refused has a plan with an error for each declaration that its Release does not allow.
	refused []ClusterPlan
}

// member is a release that delivers one module to one cluster.
type member struct {
	spec    release.Spec
	cluster string
}

// droppedMember is a release on the hub that would be deleted.
type droppedMember struct {
	member
	// orphanedBecause says why all the release's objects would stay. It is empty if the release would be uninstalled.
	orphanedBecause string
}

func memberOf(object release.Deliverable) member {
	return member{spec: release.SpecOf(object), cluster: object.GetClusterName()}
}

// addWanted adds what a ModuleRelease, a BundleRelease or a Release would deliver, and the children that it would delete.
func (p ReleasePlanner) addWanted(ctx context.Context, f *family, object client.Object) error {
	switch o := object.(type) {
	case *v1alpha1.BundleRelease:
		return p.addBundle(ctx, f, o)
	case *v1alpha1.Release:
		return p.addRelease(ctx, f, o)
	default:
		f.wanted = append(f.wanted, memberOf(object.(release.Deliverable)))
		return nil
	}
}

// addDropped adds what deleting a release would delete. orphan is true if a parent has the deletion policy Orphan.
func (p ReleasePlanner) addDropped(ctx context.Context, f *family, object client.Object, orphan bool) error {
	children, err := p.childrenOf(ctx, object)
	if err != nil {
		return err
	}
	switch o := object.(type) {
	case *v1alpha1.BundleRelease:
		orphan = orphan || o.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan
	case release.Deliverable:
		orphan = orphan || o.GetSettings().DeletionPolicy == v1alpha1.DeletionPolicyOrphan
		if r, isRelease := o.(*v1alpha1.Release); isRelease && r.Status.Contents != v1alpha1.ContentsModule {
			break
		}
		dropped := droppedMember{member: memberOf(o)}
		if orphan {
			dropped.orphanedBecause = "the deletion policy is Orphan"
		}
		f.dropped = append(f.dropped, dropped)
	}
	for _, child := range children {
		if err := p.addDropped(ctx, f, child, orphan); err != nil {
			return err
		}
	}
	return nil
}

// childrenOf returns the releases on the hub that a BundleRelease or a Release has created.
func (p ReleasePlanner) childrenOf(ctx context.Context, parent client.Object) (children []client.Object, _ error) {
	var modules v1alpha1.ModuleReleaseList
	var bundles v1alpha1.BundleReleaseList
	var label string
	var lists []client.ObjectList
	switch parent.(type) {
	case *v1alpha1.BundleRelease:
		label, lists = v1alpha1.BundleLabel, []client.ObjectList{&modules}
	case *v1alpha1.Release:
		label, lists = v1alpha1.DeclaredByLabel, []client.ObjectList{&modules, &bundles}
	}
	for _, list := range lists {
		if err := p.Hub.List(ctx, list, client.InNamespace(parent.GetNamespace()), client.MatchingLabels{label: parent.GetName()}); err != nil {
			return nil, fmt.Errorf("list the releases of %s: %w", parent.GetName(), err)
		}
	}
	for i := range modules.Items {
		children = append(children, &modules.Items[i])
	}
	for i := range bundles.Items {
		children = append(children, &bundles.Items[i])
	}
	return children, nil
}

// addBundle adds each of a bundle's modules on each cluster that the bundle selects, and drops the bundle's other releases.
func (p ReleasePlanner) addBundle(ctx context.Context, f *family, b *v1alpha1.BundleRelease) error {
	modules, err := bundle.SortModules(b)
	if err != nil {
		return err
	}
	providers, err := p.selectedClusters(ctx, b.Namespace,
		func(all []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy) []*v1alpha1.ClusterProvider {
			return bundle.Selected(b, all, tenant, policies)
		})
	if err != nil {
		return err
	}
	var clusters, names []string
	for _, provider := range providers {
		clusters = append(clusters, provider.Name)
		releases, err := bundle.DesiredReleases(b, modules, provider)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", provider.Name, err)
		}
		for _, child := range releases {
			// The bundle's label would tell release.SpecOf that the hub has resolved the module's version. A plan has to resolve it itself.
			child.Labels = nil
			names = append(names, child.Name)
			f.wanted = append(f.wanted, memberOf(child))
		}
	}

	existing, err := p.childrenOf(ctx, b)
	if err != nil {
		return err
	}
	for _, object := range existing {
		child := object.(*v1alpha1.ModuleRelease)
		if !slices.Contains(clusters, child.GetClusterName()) {
			f.dropped = append(f.dropped, droppedMember{member: memberOf(child), orphanedBecause: "the cluster is no longer selected"})
		} else if !slices.Contains(names, child.Name) {
			if err := p.addDropped(ctx, f, child, b.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan); err != nil {
				return err
			}
		}
	}
	return nil
}

// addRelease adds a Release's module, or else the releases that its source declares.
func (p ReleasePlanner) addRelease(ctx context.Context, f *family, r *v1alpha1.Release) (err error) {
	own := memberOf(r)
	own.spec.Source, err = p.sourceOf(ctx, r)
	if err != nil {
		return err
	}
	detection := own.spec
	detection.Detect = true
	build, err := p.Builder.Build(ctx, detection)
	build.Close()
	if build.IsModule {
		f.wanted = append(f.wanted, own)
		return nil
	}
	if err != nil {
		return err
	}
	declared, err := release.Declarations(r, build.Declared)
	if err != nil {
		return err
	}
	return p.addDeclared(ctx, f, r, declared)
}

// addDeclared adds the declarations that a Release allows. Like the hub, it drops no child while a declaration is refused.
func (p ReleasePlanner) addDeclared(ctx context.Context, f *family, r *v1alpha1.Release, declared []*unstructured.Unstructured) error {
	allowed, refused, err := release.Admit(ctx, p.Hub, r, declared)
	if err != nil {
		return err
	}
	for _, refusal := range refused {
		f.refused = append(f.refused, ClusterPlan{Release: release.OwnerOf(r).String(), Changes: []ReportedChange{}, Error: refusal.Problem.Message})
	}
	for _, declaration := range allowed {
		child, err := release.ToTyped(declaration)
		if err != nil {
			return err
		}
		if err := p.addWanted(ctx, f, child); err != nil {
			return err
		}
	}
	if len(refused) > 0 || !ptr.Deref(r.Spec.Prune, true) {
		return nil
	}

	existing, err := p.childrenOf(ctx, r)
	if err != nil {
		return err
	}
	for _, child := range existing {
		_, isBundle := child.(*v1alpha1.BundleRelease)
		stillDeclared := slices.ContainsFunc(declared, func(d *unstructured.Unstructured) bool {
			return d.GetName() == child.GetName() && (d.GetKind() == v1alpha1.BundleReleaseKind) == isBundle
		})
		if stillDeclared {
			continue
		}
		if err := p.addDropped(ctx, f, child, r.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan); err != nil {
			return err
		}
	}
	return nil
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
