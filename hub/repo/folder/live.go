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

// LiveObject is one state of an object in the cluster, with what one target's rules say about the object.
// Planning caches its results in the value, so two goroutines must not plan with the same value at once.
type LiveObject struct {
	Type   *spoke.Type
	Object *spoke.Object
	// Sensitive is true if the object may be written only in encrypted form.
	Sensitive bool
	// ForRecovery is true if the object is generated, and is selected only because a restore needs it.
	ForRecovery bool
	// Operations are the operations that the target's rules mirror for the object.
	Operations policy.Operations
	// Seen is the operation that was observed to bring the object into this state, and SeenAt is when it was observed.
	// Both are zero if the object already had this state when it was first listed.
	Seen   spoke.WatchOperation
	SeenAt time.Time
	// Listed is true if the target learned of this state from a list or through a change of its rules, and not from a watch event,
	// and no resync has written the state since. Planning does not read it.
	Listed bool

	// Converted is the answer to a ConversionRequest for the object. It is nil until the cluster has answered.
	Converted atomic.Pointer[ConversionResult]

	// wanted is set only for a stand-in for an object that defines variables, and is what the object's document has to become.
	wanted manifest.Fields
	// protection is what the latest comparison with the object's document has chosen.
	protection protection
	// restartMarks are pointers to the timestamps of restarts that the latest comparison has chosen to keep out of the document.
	restartMarks []string
	// version caches the result of Folder.version for versionKey.
	versionKey versionKey
	version    string
	// matchedDigest is the digest of a document that was found to describe this state, under versionKey.
	matchedDigest git.ID
}

// NewLiveObject returns an object with what a route says about it.
func NewLiveObject(t *spoke.Type, object *spoke.Object, route *policy.Route) *LiveObject {
	return &LiveObject{
		Type: t, Object: object, Sensitive: route.Sensitive || object.Confidential,
		Operations: route.Selects(object), ForRecovery: route.SelectsOnlyForRecovery(object),
	}
}

// ConversionResult is the cluster's answer to a ConversionRequest.
type ConversionResult struct {
	APIVersion string
	// Object is the object in that API version, or nil if the cluster does not serve the version.
	Object *spoke.Object
}

// Identity returns the object's group, kind, namespace and name.
func (l *LiveObject) Identity() manifest.Identity {
	return manifest.Identity{GroupKind: l.Type.GroupKind(), Namespace: l.Object.Namespace, Name: l.Object.Name}
}

// HasManifest reports whether the object's manifest is known. If only its name is known, the object cannot be written.
func (l *LiveObject) HasManifest() bool { return l.Object.YAML.Len() > 0 }

// LiveLookup returns the objects of a kind that the target selects and that have the given name, in any namespace.
// An empty name matches every object of the kind. The caller may modify the returned slice.
type LiveLookup func(kind schema.GroupKind, name string) []*LiveObject

// CoveredBy returns the live objects that a document with the given identity may describe.
// There can be several if the identity has no namespace, or has variables.
func (lookup LiveLookup) CoveredBy(id manifest.Identity) []*LiveObject {
	name := id.Name
	if manifest.HasVariable(name) {
		name = ""
	}
	return slices.DeleteFunc(lookup(id.GroupKind, name), func(live *LiveObject) bool { return !id.MayDescribe(live.Identity()) })
}
