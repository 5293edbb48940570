package restore

import (
	"errors"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// keptNote is the note for an object that is left as it is although it differs from the folder.
const keptNote = "it exists and differs: --existing=update changes it"

var errBeingDeleted = errors.New("it is being deleted: restore again once it is gone")

// objectFacts is what is known about one selected object when the plan is made.
type objectFacts struct {
	// decryptErr says why the folder's document could not be decrypted.
	decryptErr error
	// omittedBecause says why the object is not to be written, or is "".
	omittedBecause string

	// exists is true if the cluster has the object. The other fields of this group are set only then.
	exists, beingDeleted, differs bool
	// untouched is the result of isUntouched.
	untouched bool
	// unfinished and paused say what an earlier restore has left on the object.
	unfinished, paused bool

	// existenceUnknown is true if the object's type could not be listed.
	existenceUnknown bool
	// unservedErr says that the cluster does not serve the object's type, and that the restore is not going to define the type.
	unservedErr error
	// caveat warns of what the object will lack once it has been created.
	caveat string
}

// resumable reports whether the object exists, and the restore carries on where an earlier one has stopped.
func (f objectFacts) resumable(options Options) bool {
	return f.decryptErr == nil && !f.beingDeleted && (f.unfinished || f.paused && options.TakeOver)
}

// isUntouched reports whether a Namespace or a ServiceAccount "default" is still as the cluster has created it, while the folder
// has a person's version. Updating such an object overwrites nobody's work.
func isUntouched(o export.FolderObject, live *spoke.Object) bool {
	return live.Generated && !o.Record.Generated && (o.GroupKind == namespaceKind || o.GroupKind == accountKind && o.Name == "default")
}

// decide returns what a restore does with an object, and a note for the user.
func decide(facts objectFacts, options Options) (_ StepAction, note string) {
	switch {
	case facts.omittedBecause != "" && (!facts.exists || facts.beingDeleted):
		return Skip, facts.omittedBecause
	case facts.beingDeleted:
		return Fail, errBeingDeleted.Error()
	case facts.decryptErr != nil && facts.exists && !options.UpdateExisting:
		return Keep, "it exists; its values were not compared, since " + facts.decryptErr.Error()
	case facts.decryptErr != nil:
		return Fail, facts.decryptErr.Error()
	case facts.exists:
		return decideExisting(facts, options)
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

func decideExisting(facts objectFacts, options Options) (_ StepAction, note string) {
	switch {
	case facts.unfinished:
		return Update, "an earlier restore has not finished it"
	case facts.resumable(options):
		return Update, "an earlier restore has paused it, and it now takes control of its outside resource"
	case !facts.differs:
		return Unchanged, ""
	case facts.untouched && facts.omittedBecause == "":
		return Update, "the cluster has created it, and nobody has changed it"
	case !options.UpdateExisting:
		return Keep, keptNote
	case facts.omittedBecause != "":
		return Skip, facts.omittedBecause
	default:
		return Update, ""
	}
}

// caveat returns a warning if a restored object will not be quite what the original was, and otherwise "".
// planVolumes adds the warnings for claims.
func caveat(o export.FolderObject, folderHasRecords bool) string {
	fields := o.Fields()
	switch {
	case o.RecordLost:
		return "kustomize renders it, so it has no recovery record, and comes back without its field managers, owners, volume and status"
	case o.Kind == "StatefulSet" && len(manifest.MapsAt(fields, "spec", "volumeClaimTemplates")) > 0 && !folderHasRecords:
		return "the claims that it creates come up EMPTY: a mirror has no volume data"
	case !o.WrittenByTideway && manifest.ValueHasVariable(fields):
		// In a document that the mirror wrote, a ${variable} is what the cluster really had.
		return "its ${variables} are applied as they are written"
	default:
		return ""
	}
}
