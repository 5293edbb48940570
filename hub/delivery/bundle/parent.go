package bundle

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
)

// maxModulesToOrphan is the length of status.modulesToOrphan.
const maxModulesToOrphan = 100

// parent implements fanout.Parent for a bundle, whose children are ModuleReleases.
type parent struct {
	bundle   *v1alpha1.BundleRelease
	cache    client.Reader
	resolver Resolver
}

// AsParent returns a bundle as package fanout needs it. The bundle's releases are listed from cache.
func AsParent(b *v1alpha1.BundleRelease, cache client.Reader, resolver Resolver) fanout.Parent[*v1alpha1.ModuleRelease] {
	return parent{bundle: b, cache: cache, resolver: resolver}
}

func (p parent) Object() status.Conditioned { return p.bundle }

func (p parent) Status() *v1alpha1.RolloutStatus { return &p.bundle.Status.RolloutStatus }

func (p parent) Settings() fanout.Settings {
	spec := p.bundle.Spec
	settings := fanout.Settings{
		Kind: v1alpha1.BundleReleaseKind, ChildKind: v1alpha1.ModuleReleaseKind, Label: v1alpha1.BundleLabel,
		Waves: spec.Waves, MaxConcurrent: spec.MaxConcurrent, OnFailure: spec.OnFailure, Suspend: spec.Suspend,
		Orphan: spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan, Interval: release.DurationOrDefault(spec.Modules[0].Interval),
	}
	for _, m := range spec.Modules {
		settings.Interval = min(settings.Interval, release.DurationOrDefault(m.Interval))
	}
	return settings
}

// Validate lets a bundle be deleted although its modules do not sort, because a deletion goes by the releases that exist.
func (p parent) Validate() error {
	if p.bundle.DeletionTimestamp != nil {
		return policy.ValidateBundle(p.bundle)
	}
	_, err := SortModules(p.bundle)
	return err
}

func (p parent) Select(providers []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy) []*v1alpha1.ClusterProvider {
	return Selected(p.bundle, providers, tenant, policies)
}

func (p parent) Children(ctx context.Context) (children []*v1alpha1.ModuleRelease, _ error) {
	var list v1alpha1.ModuleReleaseList
	err := p.cache.List(ctx, &list, index.ChildrenOf(v1alpha1.BundleLabel, p.bundle), client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		children = append(children, &list.Items[i])
	}
	return children, err
}

func (p parent) Resolver([]*revision.Revision) func(context.Context) (*revision.Revision, error) {
	b := p.bundle.DeepCopy()
	return func(ctx context.Context) (*revision.Revision, error) { return p.resolver.resolve(ctx, b) }
}

// Desired counts a module as suspended if either the revision or the current spec says so. Resuming a module is thus a new
// revision, which takes its turns like any other.
func (p parent) Desired(r *revision.Revision, provider *v1alpha1.ClusterProvider) ([]*v1alpha1.ModuleRelease, error) {
	b := p.at(r)
	for i := range b.Spec.Modules {
		b.Spec.Modules[i].Suspend = b.Spec.Modules[i].Suspend || r.Bundle.Modules[i].Suspend
	}
	return DesiredReleases(b, b.Spec.Modules, provider)
}

func (p parent) SuspendsPartOf(r *revision.Revision) bool {
	return slices.ContainsFunc(r.Bundle.Modules, func(m v1alpha1.BundleModule) bool {
		current, _ := moduleNamed(p.bundle.Spec.Modules, m.Name)
		return current.Suspend && !m.Suspend
	})
}

// at returns a shallow copy of the bundle with the modules of a revision. A module that the current spec still has takes
// its suspension and its deletion policy from there.
func (p parent) at(r *revision.Revision) *v1alpha1.BundleRelease {
	b := *p.bundle
	b.Spec.ServiceAccountName = r.Bundle.ServiceAccountName
	b.Spec.Modules = slices.Clone(r.Bundle.Modules)
	for i := range b.Spec.Modules {
		m := &b.Spec.Modules[i]
		if current, found := moduleNamed(p.bundle.Spec.Modules, m.Name); found {
			m.Suspend, m.DeletionPolicy = current.Suspend, current.DeletionPolicy
		} else if slices.Contains(p.bundle.Status.ModulesToOrphan, m.Name) {
			m.DeletionPolicy = v1alpha1.DeletionPolicyOrphan
		}
	}
	return &b
}

func moduleNamed(modules []v1alpha1.BundleModule, name string) (v1alpha1.BundleModule, bool) {
	if i := slices.IndexFunc(modules, func(m v1alpha1.BundleModule) bool { return m.Name == name }); i >= 0 {
		return modules[i], true
	}
	return v1alpha1.BundleModule{}, false
}

// Obsolete keeps the release of a module that has been renamed and is suspended. Its successor cannot take over the
// objects, so deleting the old release would delete them.
func (p parent) Obsolete(existing, desired []*v1alpha1.ModuleRelease) []*v1alpha1.ModuleRelease {
	return slices.DeleteFunc(slices.Clone(existing), func(stored *v1alpha1.ModuleRelease) bool {
		return slices.ContainsFunc(desired, func(want *v1alpha1.ModuleRelease) bool {
			suspendedSuccessor := want.Spec.Suspend && want.Spec.ReleaseName == stored.Spec.ReleaseName
			return want.Name == stored.Name || suspendedSuccessor && stored.DeletionTimestamp == nil
		})
	})
}

func (p parent) DeleteFirst(children []*v1alpha1.ModuleRelease) []*v1alpha1.ModuleRelease {
	dependencies := release.DependedOn(children)
	return slices.DeleteFunc(slices.Clone(children), func(child *v1alpha1.ModuleRelease) bool { return dependencies.Has(child.Name) })
}

func (p parent) Inspect(child *v1alpha1.ModuleRelease) fanout.ChildState {
	state := fanout.ChildState{
		Subject: "module " + string(child.Spec.ReleaseName) + ": ", Suspended: child.Spec.Suspend,
		DeletionPolicy: child.Spec.DeletionPolicy, Health: child.Status.Health,
	}
	// An attempt that could not reach the cluster says nothing against the spec.
	if history := child.Status.History; len(history) > 0 {
		state.Unverified = history[0].Reason != meta.SucceededReason && history[0].Reason != v1alpha1.ClusterNotReadyReason
	}
	return state
}

// SameSpec also ignores the formatting of the values.
func (p parent) SameSpec(stored, desired *v1alpha1.ModuleRelease) bool {
	a, b := stored.Spec, desired.Spec
	for _, spec := range []*v1alpha1.ModuleReleaseSpec{&a, &b} {
		spec.Suspend, spec.DeletionPolicy, spec.Revision = false, "", nil
		spec.Values = &apiextensionsv1.JSON{Raw: values.Canonical(values.Of(spec.Values))}
	}
	return equality.Semantic.DeepEqual(a, b)
}

func (p parent) SetSpec(child, desired *v1alpha1.ModuleRelease) {
	spec := desired.Spec
	spec.Suspend, spec.DeletionPolicy = child.Spec.Suspend, child.Spec.DeletionPolicy
	child.Spec = spec
}

// ApplySettings retires a release once its cluster's revision no longer has its module.
func (p parent) ApplySettings(child *v1alpha1.ModuleRelease, r, _ *revision.Revision) {
	if r == nil {
		SyncLifecycle(p.bundle, child)
		return
	}
	b := p.at(r)
	for i := range b.Spec.Modules {
		if _, current := moduleNamed(p.bundle.Spec.Modules, b.Spec.Modules[i].Name); !current {
			// The release of a module that has left the spec keeps the policy that it had.
			b.Spec.Modules[i].DeletionPolicy = child.Spec.DeletionPolicy
		}
	}
	SyncLifecycle(b, child)
}

// Report lists the versions of the latest revision, in the order of the bundle's spec.
func (p parent) Report(latest *revision.Revision, _ []*v1alpha1.ModuleRelease) {
	p.recordModulesToOrphan()
	p.bundle.Status.Modules = nil
	if latest == nil {
		return
	}
	for _, declared := range p.bundle.Spec.Modules {
		if m, found := moduleNamed(latest.Bundle.Modules, declared.Name); found {
			p.bundle.Status.Modules = append(p.bundle.Status.Modules, v1alpha1.ResolvedModule{Name: m.Name, Version: m.Module.Version, Digest: m.Module.Digest})
		}
	}
}

// recordModulesToOrphan keeps each module's deletion policy for the time after the module has left the spec. A rollback may
// then create its releases again.
func (p parent) recordModulesToOrphan() {
	names := slices.DeleteFunc(p.bundle.Status.ModulesToOrphan, func(name string) bool {
		_, declared := moduleNamed(p.bundle.Spec.Modules, name)
		return declared
	})
	for _, m := range p.bundle.Spec.Modules {
		if m.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
			names = append(names, m.Name)
		}
	}
	p.bundle.Status.ModulesToOrphan = names[max(0, len(names)-maxModulesToOrphan):]
}
