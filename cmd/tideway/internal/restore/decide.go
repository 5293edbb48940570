package restore

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

// keptNote is the note for an object that is left as it is although it differs from the folder.
const keptNote = "it exists and differs: --existing=update changes it"

var errBeingDeleted = errors.New("it is being deleted: restore again once it is gone")

// objectFacts is what is known about one selected object when the plan is made.
type objectFacts struct {
	kind schema.GroupKind
	// decryptErr says why the folder's document could not be decrypted.
	decryptErr error

	// exists is true if the cluster has the object. beingDeleted and differs are set only then.
	exists, beingDeleted, differs bool

	// existenceUnknown is true if the object's type could not be listed.
	existenceUnknown bool
	// unservedErr says that the cluster does not serve the object's type, and that the restore is not going to define the type.
	unservedErr error
	// caveat warns of what the object will lack once it has been created.
	caveat string
}

// decide returns what a restore does with an object, and a note for the user.
func decide(facts objectFacts, options Options) (_ StepAction, note string) {
	switch {
	case facts.beingDeleted:
		return Fail, errBeingDeleted.Error()
	case facts.decryptErr != nil && facts.exists && !options.UpdateExisting:
		return Keep, "it exists; its values were not compared, since " + facts.decryptErr.Error()
	case facts.decryptErr != nil:
		return Fail, facts.decryptErr.Error()
	case facts.exists:
		return decideExisting(facts, options)
	default:
		return decideMissing(facts, options)
	}
}

func decideExisting(facts objectFacts, options Options) (_ StepAction, note string) {
	switch {
	case !facts.differs:
		return Unchanged, ""
	case !options.UpdateExisting:
		return Keep, keptNote
	case options.skips(facts.kind):
		return Skip, "--include-jobs changes it"
	default:
		return Update, ""
	}
}

func decideMissing(facts objectFacts, options Options) (_ StepAction, note string) {
	switch {
	case options.skips(facts.kind):
		return Skip, "it would run again: --include-jobs creates it"
	case facts.unservedErr != nil:
		return Fail, facts.unservedErr.Error()
	case facts.existenceUnknown:
		note = "unless it exists, which cannot be told, since its type cannot be listed"
		if facts.caveat != "" {
			note += "; " + facts.caveat
		}
		return Create, note
	default:
		return Create, facts.caveat
	}
}

// caveat returns a warning if a restored object will not be quite what the original was, and otherwise "".
// writtenByTideway is true if the mirror wrote the document, so that a ${variable} in it is what the cluster really had.
func caveat(kind schema.GroupKind, fields manifest.Fields, writtenByTideway bool) string {
	spec := manifest.Get[manifest.Fields](fields, "spec")
	isClaim := kind == schema.GroupKind{Kind: "PersistentVolumeClaim"}
	switch {
	case isClaim && (spec["volumeName"] != nil || spec["selector"] != nil):
		return "it binds to an existing volume: it has data only if that storage has survived"
	case isClaim && (spec["dataSource"] != nil || spec["dataSourceRef"] != nil):
		return "it comes up with the data of its dataSource, if that exists: a mirror has no volume data"
	case isClaim:
		return "it comes up EMPTY: a mirror has no volume data"
	case kind.Kind == "StatefulSet" && len(manifest.Get[manifest.List](spec, "volumeClaimTemplates")) > 0:
		return "the claims that it creates come up EMPTY: a mirror has no volume data"
	case !writtenByTideway && manifest.ValueHasVariable(fields):
		return "its ${variables} are applied as they are written"
	default:
		return ""
	}
}
