package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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

// DeclarationAnnotation is set on a release that a Release declares. Its value is a digest of the declaration, so that the
// reconciler notices when the declaration changes.
const DeclarationAnnotation = "tideway.dev/declaration"

// Declarations turns the releases that a CUE package declares into the child objects of the Release that points to the
// package. Every child is in the parent's namespace. If the parent names a ServiceAccount, every child has to use that
// account.
func Declarations(parent *v1alpha1.Release, declared []json.RawMessage) (all []*unstructured.Unstructured, _ error) {
	names := sets.New[string]()
	for _, text := range declared {
		child, err := declarationOf(parent, text)
		name := phrase.Line(child.GetKind() + " " + child.GetName())
		if err != nil {
			return nil, problem.New(v1alpha1.InvalidDeclarationReason, "%s: %s", name, phrase.Cause(err))
		}
		if names.Has(name) {
			return nil, problem.New(v1alpha1.InvalidDeclarationReason, "%s is declared twice: rename one", name)
		}
		all = append(all, child)
		names.Insert(name)
	}
	return all, nil
}

// declarationOf returns the child object for one declaration. Even with an error it returns an object, which the message can name.
func declarationOf(parent *v1alpha1.Release, text json.RawMessage) (*unstructured.Unstructured, error) {
	fields, err := manifest.Decode(text)
	declared := &unstructured.Unstructured{Object: fields}
	if err != nil {
		return declared, err
	}
	// Other top-level fields are dropped, because a package that is itself the declaration may have fields such as values.
	spec := manifest.Get[manifest.Fields](fields, "spec")
	child := &unstructured.Unstructured{Object: manifest.Fields{"spec": spec}}
	child.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(declared.GetKind()))
	child.SetNamespace(parent.Namespace)
	child.SetName(cmp.Or(declared.GetName(), parent.Name))
	switch {
	case declared.GetAPIVersion() != "" && declared.GetAPIVersion() != child.GetAPIVersion():
		return child, fmt.Errorf("its apiVersion has to be %s", child.GetAPIVersion())
	case declared.GetNamespace() != "" && declared.GetNamespace() != parent.Namespace:
		return child, fmt.Errorf("it can only be in the Release's own namespace, %s: remove metadata.namespace", parent.Namespace)
	case spec == nil:
		return child, errors.New("it has no spec")
	case spec["revision"] != nil:
		return child, errors.New("only a BundleRelease may set spec.revision: remove it")
	}
	if key := reservedKey(declared); key != "" {
		return child, fmt.Errorf("only the hub may set the label or annotation %s: remove it", key)
	}
	if err := inherit(parent, child.GetKind(), spec); err != nil {
		return child, err
	}
	// The conversion is only a check for misspelt fields.
	if _, err := ToTyped(child); err != nil {
		return child, err
	}
	return child, setChildMetadata(child, declared, parent)
}

// reservedKey returns a label or an annotation of a declaration that is in Tideway's own domain, or "" if there is none.
// With such a key, a declaration could pass for the child of another parent, or give another release's objects away.
func reservedKey(declared *unstructured.Unstructured) string {
	for _, key := range sets.List(sets.KeySet(declared.GetLabels()).Union(sets.KeySet(declared.GetAnnotations()))) {
		domain, _, hasDomain := strings.Cut(key, "/")
		if hasDomain && strings.HasSuffix("."+domain, "."+v1alpha1.GroupVersion.Group) {
			return key
		}
	}
	return ""
}

// setChildMetadata gives a child its declared labels and annotations, ties it to its parent, and lastly adds DeclarationAnnotation.
func setChildMetadata(child, declared *unstructured.Unstructured, parent *v1alpha1.Release) error {
	child.SetLabels(labels.Merge(declared.GetLabels(), labels.Set{v1alpha1.DeclaredByLabel: parent.Name}))
	child.SetOwnerReferences([]metav1.OwnerReference{OwnerReference(parent, v1alpha1.ReleaseKind)})
	annotations := labels.Merge(declared.GetAnnotations(), nil)
	// A request to reconcile the parent is passed on to the children.
	if token, ok := meta.ReconcileAnnotationValue(parent.Annotations); ok {
		annotations[meta.ReconcileRequestAnnotation] = token
	}
	child.SetAnnotations(annotations)
	whole, err := child.MarshalJSON()
	if err != nil {
		return err
	}
	annotations[DeclarationAnnotation] = fmt.Sprintf("%.16x", sha256.Sum256(whole))
	child.SetAnnotations(annotations)
	return nil
}

// inherit changes a child's spec to carry the parent's cluster or allowed clusters, Orphan deletion policy and ServiceAccount.
// It fails if the child names another ServiceAccount than the parent does.
func inherit(parent *v1alpha1.Release, kind string, spec manifest.Fields) error {
	if kind == v1alpha1.ModuleReleaseKind && spec["clusterProviderRef"] == nil && parent.GetClusterName() != "" {
		spec["clusterProviderRef"] = manifest.Fields{"name": parent.GetClusterName()}
	}
	// A bundle's selector may match more clusters later, so the bundle has to carry the limit.
	if kind == v1alpha1.BundleReleaseKind && len(manifest.Get[manifest.List](spec, "allowedClusters")) == 0 {
		delete(spec, "allowedClusters")
		for _, pattern := range allowedClusters(parent) {
			spec["allowedClusters"] = append(manifest.Get[manifest.List](spec, "allowedClusters"), string(pattern))
		}
	}
	// A suspended parent suspends its children. Setting the field here makes the next apply reset it when the parent resumes.
	if spec["suspend"] == nil {
		spec["suspend"] = false
	}
	// The child must already have the policy, because the garbage collector may delete the child before the parent is reconciled.
	if parent.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		spec["deletionPolicy"] = string(v1alpha1.DeletionPolicyOrphan)
	}
	account := string(parent.Spec.ServiceAccountName)
	if account == "" {
		return nil
	}
	// Each module of a BundleRelease can name an account too.
	for _, settings := range append(manifest.List{spec}, manifest.Get[manifest.List](spec, "modules")...) {
		fields, _ := settings.(manifest.Fields)
		if named := fields["serviceAccountName"]; named != nil && named != account {
			return fmt.Errorf("it names another ServiceAccount than the Release's, %s: remove one of the two", account)
		}
	}
	spec["serviceAccountName"] = account
	return nil
}

// OwnerReference returns the reference that makes a parent the controller of a child. It does not set blockOwnerDeletion,
// because the parent's own finalizer deletes the children in the right order.
func OwnerReference(parent client.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       kind,
		Name:       parent.GetName(),
		UID:        parent.GetUID(),
		Controller: new(true),
	}
}

// ToTyped converts a ModuleRelease, Release, BundleRelease or Blueprint to its Go type. A field that the kind does not have is
// an error.
func ToTyped(declared *unstructured.Unstructured) (client.Object, error) {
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
	strictErrs, err := kjson.UnmarshalStrict(text, typed)
	if len(strictErrs) > 0 {
		return typed, strictErrs[0]
	}
	return typed, err
}

// SpecMatches reports whether a stored object's spec has every field that is declared, with the declared value. The stored spec
// may have more fields, since the schema fills in defaults.
func SpecMatches(stored client.Object, declared *unstructured.Unstructured) bool {
	// Converting to the Go type and back spells equal values alike: 1m like 60s, and false like a missing field.
	typed, err := ToTyped(declared)
	if err != nil {
		return false
	}
	want, wantErr := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	have, haveErr := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	return wantErr == nil && haveErr == nil && equality.Semantic.DeepDerivative(want["spec"], have["spec"])
}
