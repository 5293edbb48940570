package folder

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Folder is a target's directory at one commit.
type Folder struct {
	Dir   git.Dir
	Memo  *Memo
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
}

// Refusal is an object that cannot be written.
type Refusal struct {
	*Item
	Cause string
}

// Outcome is what a plan comes to.
type Outcome struct {
	Edits   []Edit
	Refused []Refusal
	// Retained are the objects whose documents stay although they are gone, or no longer selected.
	Retained []Identity
}

// Plan returns the edits that make the folder describe the changes, which are of different objects.
func Plan(f Folder, changes []Change) (Outcome, error) {
	var outcome Outcome
	for _, change := range changes {
		plan := f.write
		if change.Operation == spoke.Delete {
			plan = f.remove
		}
		if err := plan(&outcome, change); err != nil {
			return Outcome{}, err
		}
	}
	return outcome, nil
}

func (o *Outcome) edit(change Change, content []byte) {
	o.Edits = append(o.Edits, Edit{
		Edit: git.Edit{Path: change.Path(), Content: content},
		Type: change.Type, Object: change.Identity(), Operation: change.Operation,
	})
}

func (o *Outcome) refuse(item *Item, format string, args ...any) {
	o.Refused = append(o.Refused, Refusal{Item: item, Cause: fmt.Sprintf(format, args...)})
}

func (f Folder) write(outcome *Outcome, change Change) error {
	file, err := f.Dir.File(change.Path())
	switch {
	case err != nil:
		outcome.refuse(change.Item, "%v; move it away", err)
		return nil
	case file.ID.IsZero():
		outcome.edit(change, change.content())
		return nil
	case file.ID == change.blobID():
		return nil
	}

	var existing []byte
	if f.Dir.Size(file) <= maxFileSize {
		if existing, err = f.Dir.Read(file); err != nil {
			return err
		}
	}
	if isMarked(existing) && !bytes.Contains(existing, []byte("\n---")) {
		outcome.edit(change, change.content())
		return nil
	}
	found, err := f.Memo.outline(f.Dir, file)
	switch {
	case err != nil:
		return err
	case !found.describesOnly(change.Identity()):
		outcome.refuse(change.Item, "%s holds something other than this object alone: move that to another file", file.Path)
	case describes(existing[found.documents[0].start:found.documents[0].end], change.Item):
	case found.marked:
		outcome.edit(change, change.content())
	default:
		// The file stays its author's, so it gets no mark.
		outcome.edit(change, change.Object.YAML)
	}
	return nil
}

// describes reports whether a hand-written document says the same as the object.
func describes(text []byte, item *Item) bool {
	fields, err := parseDocument(text)
	if err != nil {
		return false
	}
	manifest.Sanitize(fields)
	rendered, err := manifest.Marshal(fields)
	return err == nil && bytes.Equal(rendered, item.Object.YAML)
}

func (f Folder) remove(outcome *Outcome, change Change) error {
	file, err := f.Dir.File(change.Path())
	if _, obstructed := errors.AsType[*git.ObstructedError](err); obstructed || file.ID.IsZero() {
		return nil
	}
	var rest []byte
	if file.ID != change.blobID() {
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
		outcome.edit(change, rest)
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
