package manifest

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Identity says which object a document describes. It has no API version, because an object is the same in every version.
type Identity struct {
	schema.GroupKind
	Namespace, Name string
}

// IdentityOf returns the identity of a document. The result is false if the document lacks an apiVersion, a kind or a
// name, and so is not a Kubernetes object.
func IdentityOf(document Fields) (Identity, bool) {
	kind := schema.FromAPIVersionAndKind(Get[string](document, "apiVersion"), Get[string](document, "kind"))
	id := Identity{
		GroupKind: kind.GroupKind(),
		Namespace: Get[string](document, "metadata", "namespace"),
		Name:      Get[string](document, "metadata", "name"),
	}
	return id, kind.Version != "" && id.Kind != "" && id.Name != ""
}

// String returns the kind, the namespace and the name, as in "Deployment shop/web".
func (id Identity) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Compare orders identities by namespace, type and name.
func (id Identity) Compare(other Identity) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Name, other.Name))
}

// HasVariable reports whether the name or the namespace holds a variable, so that the document may describe several objects.
func (id Identity) HasVariable() bool { return HasVariable(id.Name) || HasVariable(id.Namespace) }

// MayDescribe reports whether a document with this identity may describe the given object. Variables match any text. The
// namespaces are compared only if both sides have one: a document without a namespace gets one when it is applied, and the
// server ignores the namespace in the document of a cluster-scoped object.
func (id Identity) MayDescribe(object Identity) bool {
	return id.GroupKind == object.GroupKind && CanExpandTo(id.Name, object.Name) &&
		(id.Namespace == "" || object.Namespace == "" || CanExpandTo(id.Namespace, object.Namespace))
}
