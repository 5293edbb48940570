package manifest

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Identity says which object a document describes, whatever its version.
type Identity struct {
	schema.GroupKind
	Namespace, Name string
}

// IdentityOf returns false for a document that is no Kubernetes object.
func IdentityOf(document Fields) (Identity, bool) {
	kind := schema.FromAPIVersionAndKind(Get[string](document, "apiVersion"), Get[string](document, "kind"))
	id := Identity{GroupKind: kind.GroupKind(), Namespace: Get[string](document, "metadata", "namespace"), Name: Get[string](document, "metadata", "name")}
	return id, kind.Version != "" && id.Kind != "" && id.Name != ""
}

// String gives the kind and the name, as in "Deployment shop/web".
func (id Identity) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Compare orders identities by namespace, type and name.
func (id Identity) Compare(other Identity) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Name, other.Name))
}

// IsPattern reports whether a document's identity holds variables.
func (id Identity) IsPattern() bool { return HasVariable(id.Name) || HasVariable(id.Namespace) }

// Covers reports whether a document with this identity may describe an object. A document without a namespace gets
// one when it is applied, and the server drops the namespace from that of a cluster-scoped object.
func (id Identity) Covers(object Identity) bool {
	return id.GroupKind == object.GroupKind && CanBecome(id.Name, object.Name) &&
		(id.Namespace == "" || object.Namespace == "" || CanBecome(id.Namespace, object.Namespace))
}
