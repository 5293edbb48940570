package release

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// dependsOnIndex is the cache index that finds the dependents of a release.
const dependsOnIndex = "dependsOn"

func indexDependencies(ctx context.Context, indexer client.FieldIndexer) error {
	dependencies := func(object client.Object) (names []string) {
		for _, dependency := range release.Dependencies(object.(release.Deliverable)) {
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
func dependingOn(dependency release.Deliverable) client.ListOption {
	return client.MatchingFields{dependsOnIndex: release.OwnerOf(dependency).String()}
}

func keyOf(id apply.Owner) client.ObjectKey {
	return client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
}

// getRelease returns a ModuleRelease or a Release, or nil if the cache does not have it.
// The object is shared with the cache, and must not be changed.
func getRelease(ctx context.Context, reader client.Reader, id apply.Owner) release.Deliverable {
	object := release.New(id.Kind)
	if err := reader.Get(ctx, keyOf(id), object, client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	return object
}

// findCycle returns a dependency cycle that a release is part of or depends on, or nil if there is none.
func findCycle(ctx context.Context, reader client.Reader, object release.Deliverable) []apply.Owner {
	_, cycle := graph.Sort([]apply.Owner{release.OwnerOf(object)}, func(id apply.Owner) []apply.Owner {
		if found := getRelease(ctx, reader, id); found != nil {
			return release.Dependencies(found)
		}
		return nil
	})
	return cycle
}

// checkDependencies returns nil if every dependency of a release is Ready, and otherwise what the release waits for.
// revision is the current revision of a Release's source, and empty for a ModuleRelease.
func checkDependencies(ctx context.Context, reader client.Reader, object release.Deliverable, revision string) *problem.Problem {
	if cycle := findCycle(ctx, reader, object); cycle != nil {
		var names []string
		for _, id := range cycle {
			names = append(names, id.Name)
		}
		return problem.New(v1alpha1.DependencyCycleReason, "dependsOn has a cycle, %s: remove one of these entries", strings.Join(names, " -> "))
	}
	for _, id := range release.Dependencies(object) {
		dependency := getRelease(ctx, reader, id)
		if dependency == nil {
			return problem.New(v1alpha1.DependencyNotReadyReason,
				"waiting for %s %s, which does not exist: create it, or remove it from spec.dependsOn", id.Kind, id.Name)
		}
		health, _ := delivery.HealthOf(dependency)
		if health == delivery.Suspended {
			return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s %s, which is suspended: resume it", id.Kind, id.Name)
		}
		if health != delivery.Ready || dependency.GetDeletionTimestamp() != nil || lacksRevision(dependency, object, revision) {
			return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s %s to be Ready", id.Kind, id.Name)
		}
	}
	return nil
}

// lacksRevision reports whether two Releases share a source, and the dependency has not applied the source's current
// revision yet. Its Ready condition then speaks of an earlier revision, and the dependent has to wait.
func lacksRevision(dependency, dependent release.Deliverable, revision string) bool {
	first, firstHasSource := dependency.(*v1alpha1.Release)
	second, secondHasSource := dependent.(*v1alpha1.Release)
	if !firstHasSource || !secondHasSource {
		return false
	}
	sameSource := first.Spec.SourceRef.Kind == second.Spec.SourceRef.Kind && first.Spec.SourceRef.Name == second.Spec.SourceRef.Name
	return sameSource && first.Status.LastAppliedVersion != revision
}

// findDeletingDependent returns a release that depends on the given release and is being deleted too. That dependent
// has to be gone first. Dependents in a cycle are ignored, because they would wait for each other for ever.
func findDeletingDependent(ctx context.Context, reader client.Reader, object release.Deliverable) (apply.Owner, bool) {
	kinds := []struct {
		name string
		list client.ObjectList
	}{
		{v1alpha1.ModuleReleaseKind, &v1alpha1.ModuleReleaseList{}},
		{v1alpha1.ReleaseKind, &v1alpha1.ReleaseList{}},
	}
	for _, kind := range kinds {
		var deleting []string
		for _, request := range index.Requests(ctx, reader, kind.list, dependingOn(object)) {
			dependent := getRelease(ctx, reader, apply.Owner{Kind: kind.name, Namespace: request.Namespace, Name: request.Name})
			if dependent != nil && dependent.GetDeletionTimestamp() != nil && findCycle(ctx, reader, dependent) == nil {
				deleting = append(deleting, request.Name)
			}
		}
		if len(deleting) > 0 {
			// The cache lists in no fixed order, and the message must not change from one reconcile to the next.
			return apply.Owner{Kind: kind.name, Name: slices.Min(deleting)}, true
		}
	}
	return apply.Owner{}, false
}
