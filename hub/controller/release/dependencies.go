package release

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// dependsOnIndex lists each release under the releases that it depends on.
const dependsOnIndex = "dependsOn"

func indexDependencies(ctx context.Context, indexer client.FieldIndexer) error {
	dependencies := func(object client.Object) (names []string) {
		for _, dependency := range release.Dependencies(object.(release.Object)) {
			names = append(names, dependency.String())
		}
		return names
	}
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.ModuleRelease{}, dependsOnIndex, dependencies),
		indexer.IndexField(ctx, &v1alpha1.Release{}, dependsOnIndex, dependencies),
	)
}

// dependingOn selects the ModuleReleases or Releases that depend on the given release.
func dependingOn(dependency release.Object) client.ListOption {
	return client.MatchingFields{dependsOnIndex: release.OwnerOf(dependency).String()}
}

func keyOf(owner apply.Owner) client.ObjectKey {
	return client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}
}

// find returns the cache's own copy of a release, or nil.
func (h Hub) find(ctx context.Context, owner apply.Owner) release.Object {
	object := release.New(owner.Kind)
	if h.Client.Get(ctx, keyOf(owner), object, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return object
}

// cycleFrom returns one that a release is in, or depends on.
func (h Hub) cycleFrom(ctx context.Context, object release.Object) []apply.Owner {
	_, cycle := graph.Sort([]apply.Owner{release.OwnerOf(object)}, func(owner apply.Owner) []apply.Owner {
		if found := h.find(ctx, owner); found != nil {
			return release.Dependencies(found)
		}
		return nil
	})
	return cycle
}

// checkDependencies takes the revision of a Release's source.
func (h Hub) checkDependencies(ctx context.Context, object release.Object, revision string) error {
	if cycle := h.cycleFrom(ctx, object); cycle != nil {
		var names []string
		for _, owner := range cycle {
			names = append(names, owner.Name)
		}
		return problem.New(v1alpha1.DependencyCycleReason, "dependsOn leads in a circle, %s: remove one of these entries", strings.Join(names, " -> "))
	}
	for _, owner := range release.Dependencies(object) {
		dependency := h.find(ctx, owner)
		if dependency == nil {
			return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s %s, which does not exist: create it, or remove it from spec.dependsOn", owner.Kind, owner.Name)
		}
		if health, _ := rollout.HealthOf(dependency); health != rollout.Ready || dependency.GetDeletionTimestamp() != nil || behind(dependency, object, revision) {
			return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s %s to be Ready", owner.Kind, owner.Name)
		}
	}
	return nil
}

// behind reports whether a dependency from the same source is Ready only with an earlier revision.
func behind(dependency, dependent release.Object, revision string) bool {
	a, aIsSourced := dependency.(*v1alpha1.Release)
	b, bIsSourced := dependent.(*v1alpha1.Release)
	return aIsSourced && bIsSourced && a.Spec.SourceRef.Kind == b.Spec.SourceRef.Kind && a.Spec.SourceRef.Name == b.Spec.SourceRef.Name &&
		a.Status.LastAppliedVersion != revision
}

// leavingDependent returns a release that depends on this one and is being deleted too, and so goes first. In a cycle, none does.
func (h Hub) leavingDependent(ctx context.Context, object release.Object) (apply.Owner, bool) {
	for _, of := range []struct {
		kind string
		list client.ObjectList
	}{{v1alpha1.ModuleReleaseKind, &v1alpha1.ModuleReleaseList{}}, {v1alpha1.ReleaseKind, &v1alpha1.ReleaseList{}}} {
		var leaving []string
		for _, request := range index.Requests(ctx, h.Client, of.list, dependingOn(object)) {
			dependent := h.find(ctx, apply.Owner{Kind: of.kind, Namespace: request.Namespace, Name: request.Name})
			if dependent != nil && dependent.GetDeletionTimestamp() != nil && h.cycleFrom(ctx, dependent) == nil {
				leaving = append(leaving, request.Name)
			}
		}
		if len(leaving) > 0 {
			return apply.Owner{Kind: of.kind, Name: slices.Min(leaving)}, true
		}
	}
	return apply.Owner{}, false
}
