// Package bundle works out which ModuleReleases a BundleRelease wants on each cluster. The hub and tideway plan share that
// calculation, and so come to the same releases. For the hub, the package also finds a bundle's latest revision.
package bundle

import (
	"cmp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Selected returns the clusters that a bundle goes to, sorted by name: those that match its selector, that its namespace may
// deliver to, and that are within its allowedClusters.
func Selected(
	b *v1alpha1.BundleRelease, providers []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy,
) []*v1alpha1.ClusterProvider {
	selected := policy.Deliverable(b.Spec.ClusterSelector, providers, tenant, policies)
	if len(b.Spec.AllowedClusters) == 0 {
		return selected
	}
	return slices.DeleteFunc(selected, func(p *v1alpha1.ClusterProvider) bool { return !release.MatchesAny(b.Spec.AllowedClusters, p.Name) })
}

// SortModules returns a bundle's modules, each after the modules that it depends on. It returns a *problem.Problem if the bundle is invalid.
func SortModules(b *v1alpha1.BundleRelease) ([]v1alpha1.BundleModule, error) {
	if err := policy.ValidateBundle(b); err != nil {
		return nil, err
	}
	var names []string
	byName := map[string]v1alpha1.BundleModule{}
	for _, module := range b.Spec.Modules {
		names = append(names, module.Name)
		byName[module.Name] = module
	}
	dependencies := map[string][]string{}
	for _, module := range b.Spec.Modules {
		for _, ref := range module.DependsOn {
			if _, known := byName[string(ref.Name)]; !known || ref.Kind == v1alpha1.ReleaseKind {
				return nil, problem.New(v1alpha1.InvalidDeclarationReason,
					"module %s depends on %s, which is not a module of this bundle: correct its dependsOn", module.Name, ref.Name)
			}
			dependencies[module.Name] = append(dependencies[module.Name], string(ref.Name))
		}
	}
	order, cycle := graph.Sort(names, func(name string) []string { return dependencies[name] })
	if cycle != nil {
		return nil, problem.New(v1alpha1.DependencyCycleReason,
			"dependsOn has a cycle, %s: remove one of these entries", strings.Join(cycle, " -> "))
	}
	var modules []v1alpha1.BundleModule
	for _, name := range order {
		modules = append(modules, byName[name])
	}
	return modules, nil
}

// DesiredReleases returns one cluster's ModuleRelease for each of the modules, in the same order. It returns a *problem.Problem
// if a module's values use a label that the cluster lacks.
func DesiredReleases(
	b *v1alpha1.BundleRelease, modules []v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider,
) ([]*v1alpha1.ModuleRelease, error) {
	var releases []*v1alpha1.ModuleRelease
	for _, module := range modules {
		child, err := releaseFor(b, module, provider)
		if err != nil {
			return nil, err
		}
		releases = append(releases, child)
	}
	return releases, nil
}

func releaseFor(b *v1alpha1.BundleRelease, module v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider) (*v1alpha1.ModuleRelease, error) {
	child := &v1alpha1.ModuleRelease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       b.Namespace,
			Name:            childName(b.Name, module.Name, provider.Name),
			Labels:          map[string]string{v1alpha1.BundleLabel: b.Name},
			OwnerReferences: []metav1.OwnerReference{release.OwnerReference(b, v1alpha1.BundleReleaseKind)},
		},
		Spec: v1alpha1.ModuleReleaseSpec{
			ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(provider.Name)},
			Module:             *module.Module.DeepCopy(),
			ReleaseSettings:    *module.ReleaseSettings.DeepCopy(),
		},
	}
	spec := &child.Spec
	spec.ReleaseName = cmp.Or(spec.ReleaseName, v1alpha1.ObjectName(module.Name))
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, b.Spec.ServiceAccountName)
	SyncLifecycle(b, child)
	// A dependency on a module becomes a dependency on that module's release for the same cluster.
	for i, ref := range spec.DependsOn {
		spec.DependsOn[i] = v1alpha1.ReleaseReference{Name: v1alpha1.ObjectName(childName(b.Name, string(ref.Name), provider.Name))}
	}
	merged, err := valuesFor(module, provider)
	if err != nil {
		return nil, err
	}
	if merged != nil {
		spec.Values = &apiextensionsv1.JSON{Raw: merged}
	}
	return child, nil
}

// SyncLifecycle copies the bundle's suspend and deletion settings to one of its ModuleReleases. A release whose module has left the
// bundle is marked as retired, and keeps its deletion policy. In every case, deletionPolicy: Orphan on the bundle overrides the release's.
func SyncLifecycle(b *v1alpha1.BundleRelease, child *v1alpha1.ModuleRelease) {
	module, declared := moduleOf(b, child)
	release.SetRetired(child, !declared || release.IsRetired(b))
	child.Spec.Suspend = b.Spec.Suspend || module.Suspend
	// A release that is already being deleted may change only to Orphan. It may be orphaning its objects because its cluster
	// was no longer selected, and must not start to delete them if the cluster is selected again.
	if declared && (child.DeletionTimestamp == nil || module.DeletionPolicy == v1alpha1.DeletionPolicyOrphan) {
		child.Spec.DeletionPolicy = module.DeletionPolicy
	}
	if b.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		child.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan
	}
}

// moduleOf returns the module that a ModuleRelease was created for, and false if the bundle no longer has that module.
func moduleOf(b *v1alpha1.BundleRelease, child *v1alpha1.ModuleRelease) (v1alpha1.BundleModule, bool) {
	for _, module := range b.Spec.Modules {
		if childName(b.Name, module.Name, child.GetClusterName()) == child.Name {
			return module, true
		}
	}
	return v1alpha1.BundleModule{}, false
}

// childName returns the name of the ModuleRelease for one module on one cluster.
func childName(bundle, module, cluster string) string {
	return release.ChildName(validation.DNS1123SubdomainMaxLength, bundle, module, cluster)
}

// valuesFor returns a module's values for one cluster: the overrides that select the cluster are merged in, in their order,
// and then ${cluster.name} and ${cluster.labels.KEY} are replaced.
func valuesFor(module v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider) (values.Values, error) {
	merged := values.Of(module.Values)
	for _, override := range module.Overrides {
		if policy.SelectsCluster(override.ClusterSelector, provider) {
			merged = values.Merge(merged, override.Values.Raw)
		}
	}
	cluster := values.ClusterPlaceholders{Name: provider.Name, Labels: provider.Labels}
	merged = values.ReplaceStrings(merged, cluster.Expand)
	if cluster.FirstMissing != "" {
		return nil, problem.New(v1alpha1.InvalidValuesReason,
			"the values of module %s use %s, which is neither the cluster's name nor one of its labels: add the label, or correct the values",
			module.Name, phrase.Line(cluster.FirstMissing))
	}
	return merged, nil
}
