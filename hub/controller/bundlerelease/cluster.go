package bundlerelease

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/problem"
)

// member is one selected cluster.
type member struct {
	*rollout.Member
	// wanted are in the order of their dependencies. stored has the cache's own copies, by name.
	wanted []*v1alpha1.ModuleRelease
	stored map[string]*v1alpha1.ModuleRelease
}

func memberOf(b *v1alpha1.BundleRelease, modules []v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider, stored map[string]*v1alpha1.ModuleRelease) *member {
	wanted, err := bundle.Releases(b, modules, provider)
	m := &member{Member: rollout.MemberOf(provider), wanted: wanted, stored: stored}
	if err != nil {
		m.Obstacle, m.Behind = problem.From(err, ""), true
	}
	for _, want := range wanted {
		m.Behind = m.Behind || m.lacks(want)
		m.observe(stored[want.Name], string(want.Spec.ReleaseName))
	}
	// A module that is no longer wanted goes in a turn of its own, once the others are Ready.
	if unwanted := m.unwanted(); slices.ContainsFunc(unwanted, isLeaving) {
		for _, r := range unwanted {
			m.observe(r, string(r.Spec.ReleaseName))
		}
	} else if len(unwanted) > 0 && m.Health == rollout.Ready {
		m.Behind = true
	}
	return m
}

// lacks is false for a module that is suspended: given its new spec now, it would apply that everywhere at once when it is resumed.
func (m *member) lacks(want *v1alpha1.ModuleRelease) bool {
	have := m.stored[want.Name]
	return !want.Spec.Suspend && (have == nil || !sameRelease(have.Spec, want.Spec))
}

func isLeaving(r *v1alpha1.ModuleRelease) bool { return r.DeletionTimestamp != nil }

func (m *member) observe(r *v1alpha1.ModuleRelease, module string) {
	if r == nil {
		return
	}
	health, cause := rollout.HealthOf(r)
	if health <= rollout.Suspended && isLeaving(r) {
		health, cause = rollout.Progressing, problem.New(meta.ProgressingReason, "deleting")
	}
	// One that is suspended is meant to be left out.
	if health > m.Health && health != rollout.Suspended {
		m.Health, m.Cause = health, problem.New(cause.Reason, "module %s: %s", module, cause.Message)
	}
	if h := r.Status.History; len(h) > 0 && h[0].Reason != meta.SucceededReason && h[0].Reason != v1alpha1.ClusterNotReadyReason {
		m.Broken = true
	}
	m.Troubled = m.Troubled || health >= rollout.Failing ||
		health == rollout.Progressing && len(r.Status.History) > 0 && r.Status.History[0].Reason != meta.SucceededReason
}

// unwanted leaves out a release that has been renamed to a suspended one, which cannot take its objects over.
func (m *member) unwanted() (releases []*v1alpha1.ModuleRelease) {
	for name, r := range m.stored {
		keeps := func(want *v1alpha1.ModuleRelease) bool {
			return want.Name == name || want.Spec.Suspend && want.Spec.ReleaseName == r.Spec.ReleaseName && !isLeaving(r)
		}
		if m.wanted != nil && !slices.ContainsFunc(m.wanted, keeps) {
			releases = append(releases, r)
		}
	}
	slices.SortFunc(releases, func(a, b *v1alpha1.ModuleRelease) int { return cmp.Compare(a.Name, b.Name) })
	return releases
}

// sameRelease leaves out what needs no turn, and how the values are spelled.
func sameRelease(a, b v1alpha1.ModuleReleaseSpec) bool {
	for _, spec := range []*v1alpha1.ModuleReleaseSpec{&a, &b} {
		spec.Suspend, spec.DeletionPolicy = false, ""
		spec.Values = &apiextensionsv1.JSON{Raw: values.Canonical(values.Of(spec.Values))}
	}
	return equality.Semantic.DeepEqual(a, b)
}
