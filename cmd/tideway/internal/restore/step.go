package restore

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/manifest"
)

// StepAction is what a restore does with an object.
type StepAction string

// The actions.
const (
	Create StepAction = "Create"
	Update StepAction = "Update"
	// Unchanged is for an object that exists and matches the folder.
	Unchanged StepAction = "Unchanged"
	// Keep is for an object that exists and is left alone, although it differs from the folder or could not be compared.
	Keep StepAction = "Keep"
	// Skip is for an object that is left out on purpose, such as a Job, which would run again.
	Skip StepAction = "Skip"
	Fail StepAction = "Fail"
)

// Step is what a Plan does with one object.
type Step struct {
	diff.ObjectRef
	Action StepAction `json:"action"`
	// Note tells the user something about the object. For Fail, it is the cause.
	Note string `json:"note,omitempty"`

	// object is the object as the cluster should have it in the end.
	object   export.FolderObject
	position position
	// volume is the volume that a claim had. Its name is "" for any other object.
	volume Volume
	// resumes is true if the object exists, and an earlier restore has left it unfinished or paused.
	resumes bool
	// wasPaused is true if the object exists, and an earlier restore has paused it.
	wasPaused bool
	// untouched is true if the step updates an object that is still as the cluster created it.
	untouched bool
	// promised is true if the plan has said that the object will match the folder.
	promised bool
	// notStored holds pointers to the parts of the document that the server's answer to the write lacked, or had another
	// value for. No later writer is the cause of those differences.
	notStored sets.Set[string]

	// assigned are values that the old cluster had assigned, such as a claim's volume. They stay, and no field manager gets them.
	assigned overrides
	// paused keeps the object's controller away from an outside resource, until a restore with Options.TakeOver.
	paused overrides
	// held applies only until the object is finished.
	held overrides
}

func newStep(o export.FolderObject, action StepAction, note string) Step {
	return Step{ObjectRef: diff.RefOf(o.Identity), Action: action, Note: note, object: o, promised: action == Create || action == Update || action == Unchanged}
}

// writes reports whether the step changes the cluster.
func (s *Step) writes() bool { return s.Action == Create || s.Action == Update }

// noteStored compares the document with the server's answer to the write.
func (s *Step) noteStored(stored manifest.Fields) {
	s.notStored = sets.New(lostFields("", "", s.object.Fields(), stored)...)
}

// addNote appends to the step's note.
func (s *Step) addNote(note string) {
	if s.Note != "" && note != "" {
		s.Note += "; "
	}
	s.Note += note
}

// overrides maps JSON pointers to the values that an object gets in place of its document's. A nil value removes the field.
type overrides map[string]manifest.Value

func (o overrides) pointers() []string { return slices.Sorted(maps.Keys(o)) }

func (o overrides) applyTo(object manifest.Fields) {
	for pointer, value := range o {
		if value == nil {
			manifest.Remove(object, []string{pointer})
		} else {
			manifest.Put(object, pointer, manifest.Copy(value))
		}
	}
}

// undoneBy returns the overrides that bring back the values of a document.
func (o overrides) undoneBy(document manifest.Fields) overrides {
	undo := overrides{}
	for pointer := range o {
		undo[pointer] = manifest.LookUp(document, pointer)
	}
	return undo
}

func annotationPointer(key string) string { return manifest.ChildPointer("/metadata/annotations", key) }
