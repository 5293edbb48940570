package folder

import (
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Item is one state of an object, as one folder sees it. It must not be planned on from two goroutines at once.
type Item struct {
	Type      *spoke.Type
	Object    *spoke.Object
	Sensitive bool
	// Operations are those that the rules mirror for the object.
	Operations policy.Operations
	// Seen is how the object was seen to get into this state, and SeenAt when. They are zero if it was found so.
	Seen   spoke.Operation
	SeenAt time.Time
	// Listed is true if a list or a rule has brought this state to the folder, and no event.
	Listed bool

	// Converted is the object in the version of its document, once that has been asked for.
	Converted atomic.Pointer[Conversion]

	// These are worked out when they are first needed, and again for another style.
	style   *Style
	version string
	// agrees is the digest of a document that was found to describe the item.
	agrees git.ID
}

// Conversion is the answer to a request for an object in another version.
type Conversion struct {
	APIVersion string
	// Object is nil if the cluster does not serve that version.
	Object *spoke.Object
}

// Identity says which object the item is.
func (i *Item) Identity() manifest.Identity {
	return manifest.Identity{GroupKind: i.Type.GroupKind(), Namespace: i.Object.Namespace, Name: i.Object.Name}
}

// Writable is false for an object of which only the name is known.
func (i *Item) Writable() bool { return i.Object.YAML != nil }

// Live returns the selected objects of a kind that have a name, in any namespace. With "", it returns all of the kind.
type Live func(kind schema.GroupKind, name string) []*Item

// CoveredBy returns the objects that a document with an identity may describe.
func (l Live) CoveredBy(id manifest.Identity) []*Item {
	name := id.Name
	if manifest.HasVariable(name) {
		name = ""
	}
	return slices.DeleteFunc(l(id.GroupKind, name), func(item *Item) bool { return !id.Covers(item.Identity()) })
}
