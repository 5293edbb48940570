package folder

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

// Mark starts every file that Tideway creates. It is how a hub with no memory knows its own files.
const Mark = "# Mirrored by Tideway.\n"

// Identity says which object a document describes, whatever its version.
type Identity struct {
	schema.GroupKind
	Namespace, Name string
}

// Item is one state of an object, as one folder sees it. It must not be planned on from two goroutines at once.
type Item struct {
	Type      *spoke.Type
	Object    *spoke.Object
	Sensitive bool
	// Operations are those that the rules mirror for the object.
	Operations policy.Operations

	// These are worked out when they are first needed, and version again for another style.
	path    string
	style   *Style
	version string
}

// Identity says which object the item is.
func (i *Item) Identity() Identity {
	return Identity{GroupKind: i.Type.GroupKind(), Namespace: i.Object.Namespace, Name: i.Object.Name}
}

// Path is where the item's document goes.
func (i *Item) Path() string {
	if i.path == "" {
		i.path = Path(i.Type.GroupResource(), i.Object.Namespace, i.Object.Name, i.Sensitive)
	}
	return i.path
}

// Writable is false for an object of which only the name is known.
func (i *Item) Writable() bool { return i.Object.YAML != nil }
