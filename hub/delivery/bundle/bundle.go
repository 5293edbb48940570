// Package bundle says which ModuleReleases a BundleRelease wants. It reads and writes nothing, so the hub and tideway plan share it.
package bundle

import (
	"cmp"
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

// Order returns a bundle's modules, each after those that it depends on, or a *problem.Problem if the bundle is not valid.
func Order(b *v1alpha1.BundleRelease) (modules []v1alpha1.BundleModule, _ error) {
	if err := policy.ValidateBundle(b); err != nil {
		return nil, err
	}
	byName, needs := map[string]v1alpha1.BundleModule{}, map[string][]string{}
	var names []string
	for _, m := range b.Spec.Modules {
		byName[m.Name], names = m, append(names, m.Name)
	}
	for _, m := range b.Spec.Modules {
		for _, ref := range m.DependsOn {
			if _, known := byName[string(ref.Name)]; !known || ref.Kind == v1alpha1.ReleaseKind {
				return nil, problem.New(v1alpha1.InvalidDeclarationReason, "module %s depends on %s, which is no module of this bundle: correct its dependsOn", m.Name, ref.Name)
			}
			needs[m.Name] = append(needs[m.Name], string(ref.Name))
		}
	}
	order, cycle := graph.Sort(names, func(name string) []string { return needs[name] })
	if cycle != nil {
		return nil, problem.New(v1alpha1.DependencyCycleReason, "dependsOn leads in a circle, %s: remove one of these entries", strings.Join(cycle, " -> "))
	}
	for _, name := range order {
		modules = append(modules, byName[name])
	}
	return modules, nil
}

// Releases returns what a cluster is to have, in the order of modules. An error is a *problem.Problem.
func Releases(b *v1alpha1.BundleRelease, modules []v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider) (releases []*v1alpha1.ModuleRelease, _ error) {
	for _, m := range modules {
		r := &v1alpha1.ModuleRelease{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: b.Namespace, Name: childName(b.Name, m.Name, provider.Name), Labels: map[string]string{v1alpha1.BundleLabel: b.Name},
				OwnerReferences: []metav1.OwnerReference{release.OwnerReference(b, v1alpha1.BundleReleaseKind)},
			},
			Spec: v1alpha1.ModuleReleaseSpec{
				ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(provider.Name)},
				Module:             *m.Module.DeepCopy(), ReleaseSettings: *m.ReleaseSettings.DeepCopy(),
			},
		}
		s := &r.Spec
		s.ReleaseName, s.ServiceAccountName = cmp.Or(s.ReleaseName, v1alpha1.ObjectName(m.Name)), cmp.Or(s.ServiceAccountName, b.Spec.ServiceAccountName)
		Steer(b, r)
		for i, ref := range s.DependsOn {
			s.DependsOn[i] = v1alpha1.ReleaseReference{Name: v1alpha1.ObjectName(childName(b.Name, string(ref.Name), provider.Name))}
		}
		merged, err := valuesFor(m, provider)
		if err != nil {
			return nil, err
		} else if merged != nil {
			s.Values = &apiextensionsv1.JSON{Raw: merged}
		}
		releases = append(releases, r)
	}
	return releases, nil
}

// Steer gives a release what the bundle says of its suspension and deletion. One whose module is gone is retired, and keeps its own policy.
func Steer(b *v1alpha1.BundleRelease, r *v1alpha1.ModuleRelease) {
	r.Spec.Suspend = b.Spec.Suspend
	release.SetRetired(r, true)
	for _, m := range b.Spec.Modules {
		if childName(b.Name, m.Name, r.GetClusterName()) != r.Name {
			continue
		}
		release.SetRetired(r, release.IsRetired(b))
		// One that is being orphaned, because its cluster had dropped out, must not be emptied if that comes back.
		r.Spec.Suspend = r.Spec.Suspend || m.Suspend
		if r.DeletionTimestamp == nil || m.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
			r.Spec.DeletionPolicy = m.DeletionPolicy
		}
	}
	if b.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		r.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan
	}
}

func childName(bundle, module, cluster string) string {
	return release.ChildName(validation.DNS1123SubdomainMaxLength, bundle, module, cluster)
}

func valuesFor(m v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider) (values.Values, error) {
	merged := values.Of(m.Values)
	for _, override := range m.Overrides {
		if policy.SelectsCluster(override.ClusterSelector, provider) {
			merged = values.Merge(merged, override.Values.Raw)
		}
	}
	cluster := values.Cluster{Name: provider.Name, Labels: provider.Labels}
	merged = values.ReplaceStrings(merged, cluster.Expand)
	if cluster.Missing != "" {
		return nil, problem.New(v1alpha1.InvalidValuesReason,
			"the values of module %s use %s, which is neither the cluster's name nor one of its labels: add the label, or correct the values", m.Name, phrase.Line(cluster.Missing))
	}
	return merged, nil
}
