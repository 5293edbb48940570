package release

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/spoke/apply"
)

// Deliverable is a ModuleRelease or a Release. The two kinds differ in where their module comes from.
type Deliverable interface {
	conditions.Setter
	GetCommonStatus() *v1alpha1.CommonStatus
	GetSettings() *v1alpha1.ReleaseSettings
	GetDeliveryStatus() *v1alpha1.DeliveryStatus
	GetClusterName() string
}

// New returns an empty Release if kind is "Release", and otherwise an empty ModuleRelease.
func New(kind string) Deliverable {
	if kind == v1alpha1.ReleaseKind {
		return &v1alpha1.Release{}
	}
	return &v1alpha1.ModuleRelease{}
}

// OwnerOf returns the name under which a release owns its objects on a cluster.
func OwnerOf(object Deliverable) apply.Owner {
	owner := apply.Owner{Kind: v1alpha1.ModuleReleaseKind, Namespace: object.GetNamespace(), Name: object.GetName()}
	if _, ok := object.(*v1alpha1.Release); ok {
		owner.Kind = v1alpha1.ReleaseKind
	}
	return owner
}

// Dependencies returns the releases in a release's dependsOn. An entry without a kind has the kind of the release itself.
func Dependencies(object Deliverable) (dependencies []apply.Owner) {
	own := OwnerOf(object)
	for _, ref := range object.GetSettings().DependsOn {
		dependencies = append(dependencies, apply.Owner{Kind: cmp.Or(ref.Kind, own.Kind), Namespace: own.Namespace, Name: string(ref.Name)})
	}
	return dependencies
}

// SpecOf returns a Spec with a copy of what a release's own spec says. For a Release, the caller still has to set Source.
func SpecOf(object Deliverable) Spec {
	spec := Spec{Owner: OwnerOf(object), Settings: *object.GetSettings().DeepCopy()}
	switch r := object.(type) {
	case *v1alpha1.ModuleRelease:
		spec.Reference = *r.Spec.Module.DeepCopy()
		// A rollout goes on once the release is Ready, so Ready has to mean healthy.
		spec.RequireHealth = r.Spec.Revision != nil
		if r.Labels[v1alpha1.BundleLabel] != "" {
			// The BundleRelease has already resolved the version to a digest. The version is not looked up again, because its
			// tag may have moved before the rollout reaches this cluster.
			spec.LastResolved = module.Module{Version: r.Spec.Module.Version, Digest: r.Spec.Module.Digest}
		}
	case *v1alpha1.Release:
		spec.Path = r.Spec.Path
	}
	return spec
}

// ChildName returns a name of at most limit characters for an object that a parent creates, by joining parts with dashes. The
// name ends in a digest of the parts, so that "a-b" on cluster "c" does not collide with "a" on cluster "b-c".
func ChildName(limit int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	suffix := fmt.Sprintf("-%x", sum[:4])
	readable := fmt.Sprintf("%.*s", limit-len(suffix), strings.Join(parts, "-"))
	return strings.TrimRight(readable, ".-") + suffix
}

// IsRetired reports whether a release's parent no longer wants the release, and is going to delete it. Until then, another
// release in the same namespace may take over the objects of a retired ModuleRelease.
func IsRetired(child metav1.Object) bool {
	return child.GetAnnotations()[v1alpha1.RetiredAnnotation] == "true"
}

// SetRetired sets or removes the annotation that IsRetired reads.
func SetRetired(child metav1.Object, retired bool) {
	annotations := labels.Merge(child.GetAnnotations(), labels.Set{v1alpha1.RetiredAnnotation: "true"})
	if !retired {
		delete(annotations, v1alpha1.RetiredAnnotation)
	}
	child.SetAnnotations(annotations)
}

// DependedOn returns the names of the ModuleReleases that any of the given releases depends on, and that therefore must be deleted
// later. If the dependencies form a cycle it returns no names, because otherwise no release in the cycle could ever be
// deleted.
func DependedOn(releases []*v1alpha1.ModuleRelease) sets.Set[string] {
	needs := map[string][]string{}
	needed := sets.New[string]()
	for _, r := range releases {
		for _, dependency := range Dependencies(r) {
			if dependency.Kind == v1alpha1.ModuleReleaseKind {
				needs[r.Name] = append(needs[r.Name], dependency.Name)
				needed.Insert(dependency.Name)
			}
		}
	}
	if _, cycle := graph.Sort(sets.List(needed), func(name string) []string { return needs[name] }); cycle != nil {
		return nil
	}
	return needed
}
