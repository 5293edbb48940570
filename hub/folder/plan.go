package folder

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Folder is a target's directory at one commit.
type Folder struct {
	Dir   git.Dir
	Memo  *Memo
	Style *Style
	Prune v1alpha1.PruneMode
}

// Change is an object that was seen to change. For a delete, Item is its last state.
type Change struct {
	*Item
	Operation spoke.Operation
}

// Edit is a change to a file, and the object that it is for.
type Edit struct {
	git.Edit
	Type      *spoke.Type
	Object    Identity
	Operation spoke.Operation
	// Version is the same whenever this state of the object is written, which its encrypted content is not.
	Version string
	// Encrypted is true if the edit writes a SOPS file.
	Encrypted bool
	// Follows is true if the edit may only be made together with the one before it for the same object.
	Follows bool
}

// Refusal is an object that cannot be written.
type Refusal struct {
	Type   *spoke.Type
	Object Identity
	Cause  string
}

// Outcome is what a plan comes to.
type Outcome struct {
	Edits   []Edit
	Refused []Refusal
	// Retained are the objects whose documents stay although they are gone, or no longer selected.
	Retained []Identity
	// Skipped are the objects whose state stays out of Git because of the rules' operations.
	Skipped []Identity
}

// Plan returns the edits that make the folder describe the changes, which are of different objects.
func Plan(f Folder, changes []Change) (Outcome, error) {
	var outcome Outcome
	for _, change := range changes {
		var err error
		if change.Operation == spoke.Delete {
			err = f.remove(&outcome, change)
		} else {
			err = f.write(&outcome, change, policy.AllOperations)
		}
		if err != nil {
			return Outcome{}, err
		}
	}
	return outcome, nil
}

func (o *Outcome) edit(change Change, content []byte, version string) {
	o.Edits = append(o.Edits, Edit{
		Edit: git.Edit{Path: change.Path(), Content: content},
		Type: change.Type, Object: change.Identity(), Operation: change.Operation,
		Version: version, Encrypted: change.Sensitive && change.Operation != spoke.Delete,
	})
}

func (o *Outcome) refuse(item *Item, cause error) {
	o.Refused = append(o.Refused, Refusal{Type: item.Type, Object: item.Identity(), Cause: cause.Error()})
}

// write creates or updates an object's file, as far as allowed lets it. Only a failure to read the folder is an error.
func (f Folder) write(outcome *Outcome, change Change, allowed policy.Operations) error {
	if !change.Writable() || change.Sensitive && !f.Style.Sealer.Usable() {
		return nil
	}
	file, err := f.Dir.File(change.Path())
	if err != nil {
		outcome.refuse(change.Item, err)
		return nil
	}
	version, err := f.Style.version(change.Item)
	if err != nil {
		outcome.refuse(change.Item, err)
		return nil
	}

	state, operation := ours, spoke.Create
	if !file.ID.IsZero() {
		if state, err = f.inspect(file, change.Item, version); err != nil {
			return err
		}
		operation = spoke.Update
	}
	switch {
	case state == current:
	case state == occupied:
		outcome.refuse(change.Item, fmt.Errorf("%s holds something other than this object alone: move that to another file", file.Path))
	case !allowed.Has(operation):
		outcome.Skipped = append(outcome.Skipped, change.Identity())
	default:
		// A hand-written file stays its author's, so it gets no mark.
		if content, err := f.Style.content(change.Item, state == ours); err != nil {
			outcome.refuse(change.Item, err)
		} else {
			outcome.edit(change, content, version)
		}
	}
	return nil
}

// fileState is how the file at an object's path stands to the object.
type fileState int

const (
	// current says the same as the object.
	current fileState = iota
	// ours and handWritten describe another state of the object.
	ours
	handWritten
	// occupied holds something else, or more.
	occupied
)

func (f Folder) inspect(file git.File, item *Item, version string) (fileState, error) {
	if file.ID.String() == version {
		return current, nil
	}
	var existing []byte
	if !item.Sensitive && f.Dir.Size(file) <= maxFileSize {
		var err error
		if existing, err = f.Dir.Read(file); err != nil {
			return 0, err
		}
		if isMarked(existing) && !bytes.Contains(existing, []byte("\n---")) {
			return ours, nil
		}
	}
	found, err := f.Memo.outline(f.Dir, file)
	if err != nil || !found.describesOnly(item.Identity()) {
		return occupied, err
	}
	switch doc := found.documents[0]; {
	case item.Sensitive && doc.digest == version, !item.Sensitive && f.describes(existing[doc.start:doc.end], item):
		return current, nil
	case found.marked:
		return ours, nil
	default:
		return handWritten, nil
	}
}

// describes reports whether a hand-written document says the same as the object.
func (f Folder) describes(text []byte, item *Item) bool {
	fields, err := manifest.Parse(text)
	if err != nil {
		return false
	}
	manifest.DropDefaults(fields)
	written, writeErr := manifest.Marshal(fields)
	live, liveErr := f.Style.manifest(item)
	return writeErr == nil && liveErr == nil && bytes.Equal(written, live)
}

func (f Folder) remove(outcome *Outcome, change Change) error {
	file, err := f.Dir.File(change.Path())
	if _, obstructed := errors.AsType[*git.ObstructedError](err); obstructed || file.ID.IsZero() {
		return nil
	}
	var rest []byte
	if version, _ := f.Style.version(change.Item); file.ID.String() != version {
		found, err := f.Memo.outline(f.Dir, file)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(found.documents, func(d document) bool { return d.Identity == change.Identity() }) {
			return nil
		}
		if rest, err = f.without(file, found, []Identity{change.Identity()}); err != nil {
			return err
		}
	}
	if f.Prune == v1alpha1.PruneNever {
		outcome.Retained = append(outcome.Retained, change.Identity())
	} else {
		outcome.edit(change, rest, "")
	}
	return nil
}

func (f Folder) without(file git.File, found outline, gone []Identity) ([]byte, error) {
	if len(found.documents) == 1 {
		return nil, nil
	}
	content, err := f.Dir.Read(file)
	return found.without(content, gone), err
}
