package index

import (
	"context"
	"errors"
	"path"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
)

const (
	dependsOn = "dependsOn"
	sourceRef = "sourceRef"
	keptBy    = "keptBy"
)

func setupDelivery(ctx context.Context, indexer client.FieldIndexer) error {
	errs := []error{
		add(ctx, indexer, &v1alpha1.Release{}, sourceRef, func(r *v1alpha1.Release) []string {
			return []string{r.Spec.SourceRef.Kind, path.Join(r.Spec.SourceRef.Kind, r.Namespace, string(r.Spec.SourceRef.Name))}
		}),
		add[client.Object](ctx, indexer, &v1alpha1.ModuleRelease{}, keptBy, keepersOf),
		add[client.Object](ctx, indexer, &v1alpha1.BundleRelease{}, keptBy, keepersOf),
		add[client.Object](ctx, indexer, &v1alpha1.Blueprint{}, keptBy, keepersOf),
		// Those with a selector are found by the empty name.
		add(ctx, indexer, &v1alpha1.Blueprint{}, clusterProvider, func(b *v1alpha1.Blueprint) []string { return []string{b.GetClusterName()} }),
	}
	for _, kind := range []release.Object{&v1alpha1.ModuleRelease{}, &v1alpha1.Release{}} {
		errs = append(errs,
			add(ctx, indexer, kind, clusterProvider, func(r release.Object) []string { return []string{r.GetClusterName()} }),
			add(ctx, indexer, kind, dependsOn, func(r release.Object) (names []string) {
				for _, dependency := range release.Dependencies(r) {
					names = append(names, dependency.String())
				}
				return names
			}))
	}
	return errors.Join(errs...)
}

func keepersOf(child client.Object) (keepers []string) {
	for _, label := range []string{v1alpha1.BundleLabel, v1alpha1.DeclaredByLabel, v1alpha1.BlueprintLabel} {
		if name := child.GetLabels()[label]; name != "" {
			keepers = append(keepers, path.Join(label, child.GetNamespace(), name))
		}
	}
	return keepers
}

// ChildrenOf selects the releases or Blueprints whose label names a parent beside them.
func ChildrenOf(label string, parent client.Object) client.ListOption {
	return client.MatchingFields{keptBy: path.Join(label, parent.GetNamespace(), parent.GetName())}
}

// DependingOn selects the ModuleReleases or Releases that depend on one.
func DependingOn(dependency release.Object) client.ListOption {
	return client.MatchingFields{dependsOn: release.OwnerOf(dependency).String()}
}

// WithSource selects the Releases of a source or, with no name, of every source of that kind.
func WithSource(kind string, name client.ObjectKey) client.ListOption {
	return client.MatchingFields{sourceRef: path.Join(kind, name.Namespace, name.Name)}
}
