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

// Object is a ModuleRelease or a Release.
type Object interface {
	conditions.Setter
	GetCommonStatus() *v1alpha1.CommonStatus
	GetSettings() *v1alpha1.ReleaseSettings
	GetDeliveryStatus() *v1alpha1.DeliveryStatus
	GetClusterName() string
}

// New returns an empty object of one of the two kinds.
func New(kind string) Object {
	if kind == v1alpha1.ReleaseKind {
		return &v1alpha1.Release{}
	}
	return &v1alpha1.ModuleRelease{}
}

// OwnerOf returns the name under which a release owns its objects.
func OwnerOf(object Object) apply.Owner {
	owner := apply.Owner{Kind: v1alpha1.ModuleReleaseKind, Namespace: object.GetNamespace(), Name: object.GetName()}
	if _, ok := object.(*v1alpha1.Release); ok {
		owner.Kind = v1alpha1.ReleaseKind
	}
	return owner
}

// Dependencies returns the releases that one depends on.
func Dependencies(object Object) (dependencies []apply.Owner) {
	own := OwnerOf(object)
	for _, ref := range object.GetSettings().DependsOn {
		dependencies = append(dependencies, apply.Owner{Kind: cmp.Or(ref.Kind, own.Kind), Namespace: own.Namespace, Name: string(ref.Name)})
	}
	return dependencies
}

// SpecOf returns a copy of what a release's own spec says. For a Release, the Source is yet to be set.
func SpecOf(object Object) Spec {
	spec := Spec{Owner: OwnerOf(object), Settings: *object.GetSettings().DeepCopy()}
	switch r := object.(type) {
	case *v1alpha1.ModuleRelease:
		// Its bundle has resolved the version, and a tag may have moved on before the cluster's next turn.
		spec.Reference = *r.Spec.Module.DeepCopy()
		if r.Labels[v1alpha1.BundleLabel] != "" {
			spec.LastResolved = module.Module{Version: r.Spec.Module.Version, Digest: r.Spec.Module.Digest}
		}
	case *v1alpha1.Release:
		spec.Path = r.Spec.Path
	}
	return spec
}

// ChildName joins the parts, within a limit. It ends in a digest, since a-b on cluster c must not meet a on cluster b-c.
func ChildName(limit int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	return fmt.Sprintf("%s-%x", strings.TrimRight(fmt.Sprintf("%.*s", limit-9, strings.Join(parts, "-")), ".-"), sum[:4])
}

// IsRetired reports whether its parent no longer wants a release.
func IsRetired(child metav1.Object) bool {
	return child.GetAnnotations()[v1alpha1.RetiredAnnotation] == "true"
}

// SetRetired makes IsRetired say so.
func SetRetired(child metav1.Object, retired bool) {
	annotations := labels.Merge(child.GetAnnotations(), labels.Set{v1alpha1.RetiredAnnotation: "true"})
	if !retired {
		delete(annotations, v1alpha1.RetiredAnnotation)
	}
	child.SetAnnotations(annotations)
}

// Needed returns the names of the releases that others among them depend on. If they form a cycle, that is none.
func Needed(releases []*v1alpha1.ModuleRelease) sets.Set[string] {
	needs, needed := map[string][]string{}, sets.New[string]()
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
