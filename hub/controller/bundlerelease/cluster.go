package bundlerelease

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/internal/problem"
)

// bundleCluster compares the releases that a bundle wants on one selected cluster with the releases that exist.
type bundleCluster struct {
	progress *rollout.ClusterProgress
	// desired has each release after its dependencies. It is nil if the bundle's values cannot be resolved for this cluster.
	desired []*v1alpha1.ModuleRelease
	// existing is keyed by name. The releases are shared with the cache, and must not be changed.
	existing map[string]*v1alpha1.ModuleRelease
}

// newBundleCluster works out how far the rollout has come on a provider's cluster. modules have exact versions, and
// each comes after its dependencies.
func newBundleCluster(
	b *v1alpha1.BundleRelease, modules []v1alpha1.BundleModule, provider *v1alpha1.ClusterProvider, existing map[string]*v1alpha1.ModuleRelease,
) *bundleCluster {
	desired, err := bundle.DesiredReleases(b, modules, provider)
	c := &bundleCluster{progress: rollout.NewClusterProgress(provider), desired: desired, existing: existing}
	if err != nil {
		c.progress.CannotUpdate = problem.From(err, "")
	}
	c.progress.Outdated = err != nil || slices.ContainsFunc(desired, c.needsWrite)
	for _, want := range desired {
		if stored := existing[want.Name]; stored != nil {
			c.addHealth(stored, want.Spec.ReleaseName)
		}
	}

	// Deleting obsolete releases is an update of its own, which starts only once the desired releases are Ready.
	obsolete := c.obsoleteReleases()
	if slices.ContainsFunc(obsolete, isDeleting) {
		for _, stored := range obsolete {
			c.addHealth(stored, stored.Spec.ReleaseName)
		}
	} else if len(obsolete) > 0 && c.progress.Health == delivery.Ready {
		c.progress.Outdated = true
	}
	return c
}

// addHealth takes one release into account in the cluster's progress.
func (c *bundleCluster) addHealth(r *v1alpha1.ModuleRelease, releaseName v1alpha1.ObjectName) {
	health, cause := delivery.HealthOf(r)
	if health <= delivery.Suspended && isDeleting(r) {
		health, cause = delivery.Progressing, delivery.InProgress("deleting")
	}
	// Suspending a module takes it out of the rollout, so a suspended release does not keep its cluster from being Ready.
	if health > c.progress.Health && health != delivery.Suspended {
		c.progress.Health = health
		c.progress.Cause = problem.New(cause.Reason, "module %s: %s", releaseName, cause.Message)
	}

	lastAttemptFailed := len(r.Status.History) > 0 && r.Status.History[0].Reason != meta.SucceededReason
	if health >= delivery.Failing || health == delivery.Progressing && lastAttemptFailed {
		c.progress.Failed = true
	}
	// An attempt that could not reach the cluster says nothing against the spec.
	if lastAttemptFailed && r.Status.History[0].Reason != v1alpha1.ClusterNotReadyReason {
		c.progress.Unverified = true
	}
}

// needsWrite reports whether a desired release is missing or has another spec.
//
// It is false for a suspended module. Suspended releases never hold up the rollout, so every cluster would get the new
// spec, and all would apply it at once when the module is resumed.
func (c *bundleCluster) needsWrite(want *v1alpha1.ModuleRelease) bool {
	stored := c.existing[want.Name]
	return !want.Spec.Suspend && (stored == nil || !sameSpec(stored.Spec, want.Spec))
}

// outdatedReleases returns the desired releases that have to be written, each after its dependencies.
func (c *bundleCluster) outdatedReleases() (outdated []*v1alpha1.ModuleRelease) {
	for _, want := range c.desired {
		if c.needsWrite(want) {
			outdated = append(outdated, want)
		}
	}
	return outdated
}

// obsoleteReleases returns the existing releases whose module is no longer in the bundle, sorted by name.
//
// If a module has been renamed and is suspended, the release with the old name is not obsolete yet: its successor
// cannot take over the objects, so deleting the old release would delete them.
func (c *bundleCluster) obsoleteReleases() []*v1alpha1.ModuleRelease {
	if c.desired == nil {
		// Without knowing what is desired, nothing can be called obsolete.
		return nil
	}
	return slices.DeleteFunc(sortedByName(c.existing), func(stored *v1alpha1.ModuleRelease) bool {
		return slices.ContainsFunc(c.desired, func(want *v1alpha1.ModuleRelease) bool {
			suspendedSuccessor := want.Spec.Suspend && want.Spec.ReleaseName == stored.Spec.ReleaseName
			return want.Name == stored.Name || suspendedSuccessor && !isDeleting(stored)
		})
	})
}

// sameSpec compares two specs. It ignores the fields that propagateSettings passes on, and the formatting of the values.
func sameSpec(a, b v1alpha1.ModuleReleaseSpec) bool {
	for _, spec := range []*v1alpha1.ModuleReleaseSpec{&a, &b} {
		spec.Suspend = false
		spec.DeletionPolicy = ""
		spec.Values = &apiextensionsv1.JSON{Raw: values.Canonical(values.Of(spec.Values))}
	}
	return equality.Semantic.DeepEqual(a, b)
}

func isDeleting(r *v1alpha1.ModuleRelease) bool { return r.DeletionTimestamp != nil }

func sortedByName(releases map[string]*v1alpha1.ModuleRelease) []*v1alpha1.ModuleRelease {
	return slices.SortedFunc(maps.Values(releases), func(a, b *v1alpha1.ModuleRelease) int { return cmp.Compare(a.Name, b.Name) })
}

func progressOf(clusters []*bundleCluster) (progress []*rollout.ClusterProgress) {
	for _, c := range clusters {
		progress = append(progress, c.progress)
	}
	return progress
}
