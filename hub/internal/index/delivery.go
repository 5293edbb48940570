package index

import (
	"context"
	"errors"
	"path"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

const (
	sourceRef   = "sourceRef"
	parentLabel = "parentLabel"
)

func setupDelivery(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		add(ctx, indexer, &v1alpha1.Release{}, sourceRef, func(r *v1alpha1.Release) []string {
			return []string{r.Spec.SourceRef.Kind, path.Join(r.Spec.SourceRef.Kind, r.Namespace, string(r.Spec.SourceRef.Name))}
		}),
		add[client.Object](ctx, indexer, &v1alpha1.ModuleRelease{}, parentLabel, parentsOf),
		add[client.Object](ctx, indexer, &v1alpha1.BundleRelease{}, parentLabel, parentsOf),
		add[client.Object](ctx, indexer, &v1alpha1.Blueprint{}, parentLabel, parentsOf),
		// A Blueprint with a cluster selector names no cluster, so it is indexed under the empty name.
		add(ctx, indexer, &v1alpha1.Blueprint{}, clusterProvider, func(b *v1alpha1.Blueprint) []string { return []string{b.GetClusterName()} }),
		add(ctx, indexer, &v1alpha1.ModuleRelease{}, clusterProvider, func(r *v1alpha1.ModuleRelease) []string { return []string{r.GetClusterName()} }),
		add(ctx, indexer, &v1alpha1.Release{}, clusterProvider, func(r *v1alpha1.Release) []string { return []string{r.GetClusterName()} }),
	)
}

func parentsOf(child client.Object) (parents []string) {
	for _, label := range []string{v1alpha1.BundleLabel, v1alpha1.DeclaredByLabel, v1alpha1.BlueprintLabel} {
		if name := child.GetLabels()[label]; name != "" {
			parents = append(parents, path.Join(label, child.GetNamespace(), name))
		}
	}
	return parents
}

// ChildrenOf selects the releases or Blueprints in a parent's namespace whose label names that parent.
func ChildrenOf(label string, parent client.Object) client.ListOption {
	return client.MatchingFields{parentLabel: path.Join(label, parent.GetNamespace(), parent.GetName())}
}

// WithSource selects the Releases of a source or, with no name, of every source of that kind.
func WithSource(kind string, name client.ObjectKey) client.ListOption {
	return client.MatchingFields{sourceRef: path.Join(kind, name.Namespace, name.Name)}
}
