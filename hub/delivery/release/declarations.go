package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

// DeclarationAnnotation on a declared release is a digest of its declaration.
const DeclarationAnnotation = "tideway.dev/declaration"

// Declarations returns what a package declares as the Release's children. None gets stronger rights than the Release has named.
func Declarations(parent *v1alpha1.Release, declared []json.RawMessage) (all []*unstructured.Unstructured, _ error) {
	names := sets.New[string]()
	for _, text := range declared {
		child, err := declarationOf(parent, text)
		name := phrase.Line(child.GetKind() + " " + child.GetName())
		if err != nil {
			return nil, problem.New(v1alpha1.InvalidDeclarationReason, "%s: %s", name, phrase.Cause(err))
		} else if names.Has(name) {
			return nil, problem.New(v1alpha1.InvalidDeclarationReason, "%s is declared twice: rename one", name)
		}
		all = append(all, child)
		names.Insert(name)
	}
	return all, nil
}

func declarationOf(parent *v1alpha1.Release, text json.RawMessage) (*unstructured.Unstructured, error) {
	fields, err := manifest.Decode(text)
	declared := &unstructured.Unstructured{Object: fields}
	if err != nil {
		return declared, err
	}
	// Of the rest, a package that is itself the release may have fields of its own.
	spec := manifest.Get[manifest.Fields](fields, "spec")
	child := &unstructured.Unstructured{Object: manifest.Fields{"spec": spec}}
	child.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(declared.GetKind()))
	child.SetNamespace(parent.Namespace)
	child.SetName(cmp.Or(declared.GetName(), parent.Name))
	switch {
	case cmp.Or(declared.GetAPIVersion(), child.GetAPIVersion()) != child.GetAPIVersion():
		return child, fmt.Errorf("its apiVersion has to be %s", child.GetAPIVersion())
	case cmp.Or(declared.GetNamespace(), parent.Namespace) != parent.Namespace:
		return child, fmt.Errorf("it can only be in the Release's own namespace, %s: remove metadata.namespace", parent.Namespace)
	case spec == nil:
		return child, errors.New("it has no spec")
	}
	if err := inherit(parent, child.GetKind(), spec); err != nil {
		return child, err
	}
	if _, err := Typed(child); err != nil {
		return child, err
	}

	child.SetLabels(labels.Merge(declared.GetLabels(), labels.Set{v1alpha1.DeclaredByLabel: parent.Name}))
	child.SetOwnerReferences([]metav1.OwnerReference{OwnerReference(parent, v1alpha1.ReleaseKind)})
	annotations := labels.Merge(declared.GetAnnotations(), nil)
	if token, ok := meta.ReconcileAnnotationValue(parent.Annotations); ok {
		annotations[meta.ReconcileRequestAnnotation] = token
	}
	child.SetAnnotations(annotations)
	whole, err := child.MarshalJSON()
	annotations[DeclarationAnnotation] = fmt.Sprintf("%.16x", sha256.Sum256(whole))
	child.SetAnnotations(annotations)
	return child, err
}

func inherit(parent *v1alpha1.Release, kind string, spec manifest.Fields) error {
	if kind == v1alpha1.ModuleReleaseKind && spec["clusterProviderRef"] == nil && parent.GetClusterName() != "" {
		spec["clusterProviderRef"] = manifest.Fields{"name": parent.GetClusterName()}
	}
	// It is named, so that it is set back when a suspended parent resumes.
	if spec["suspend"] == nil {
		spec["suspend"] = false
	}
	// A namespace's deletion, or the garbage collector, may reach a child before its parent.
	if parent.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		spec["deletionPolicy"] = string(v1alpha1.DeletionPolicyOrphan)
	}
	account := string(parent.Spec.ServiceAccountName)
	if account == "" {
		return nil
	}
	for _, place := range append(manifest.List{spec}, manifest.Get[manifest.List](spec, "modules")...) {
		if fields, ok := place.(manifest.Fields); ok && fields["serviceAccountName"] != nil && fields["serviceAccountName"] != account {
			return fmt.Errorf("it names another ServiceAccount than the Release's, %s: remove one of the two", account)
		}
	}
	spec["serviceAccountName"] = account
	return nil
}

// OwnerReference makes a parent the controller of a child, without holding up a deletion that its finalizer orders.
func OwnerReference(parent client.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: parent.GetName(), UID: parent.GetUID(), Controller: new(true)}
}

// Typed returns a declaration as its kind. It refuses a field that the kind does not have.
func Typed(declared *unstructured.Unstructured) (client.Object, error) {
	typed := client.Object(New(declared.GetKind()))
	switch declared.GetKind() {
	case v1alpha1.BundleReleaseKind:
		typed = &v1alpha1.BundleRelease{}
	case v1alpha1.BlueprintKind:
		typed = &v1alpha1.Blueprint{}
	}
	text, err := declared.MarshalJSON()
	if err != nil {
		return nil, err
	}
	unknown, err := kjson.UnmarshalStrict(text, typed)
	return typed, cmp.Or(append(unknown, err)...)
}

// SpecHolds reports whether a stored spec has all that is declared. The schema's defaults give it more.
func SpecHolds(stored client.Object, declared *unstructured.Unstructured) bool {
	// By way of its type, 1m is written like 60s, and false like nothing.
	typed, err := Typed(declared)
	if err != nil {
		return false
	}
	want, wantErr := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	have, haveErr := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	return wantErr == nil && haveErr == nil && equality.Semantic.DeepDerivative(want["spec"], have["spec"])
}
