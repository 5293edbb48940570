package folder

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Folder is a target's directory at one commit.
type Folder struct {
	// Repo is the whole repository, which Index has been moved to.
	Repo      git.Dir
	Index     *Index
	Live      Live
	Style     *Style
	Placement v1alpha1.Placement
	Prune     v1alpha1.PruneMode
}

// Change is an object that has to be written or removed. For a delete, Item is its last state.
type Change struct {
	*Item
	Operation spoke.Operation
}

// Edit is a change that the plan makes.
type Edit struct {
	Change
	// Path is the first file that it touches.
	Path string
	// Version is the same whenever this state of the object is written, which its encrypted content is not.
	Version string
}

// Encrypted reports whether the edit writes a SOPS file.
func (e Edit) Encrypted() bool { return e.Sensitive && e.Operation != spoke.Delete }

// Refusal is a change that cannot be made.
type Refusal struct {
	Change
	Cause *problem.Problem
}

// Request is a change that can only be judged with the object in another version.
type Request struct {
	Change
	APIVersion string
}

// Outcome is what a plan comes to.
type Outcome struct {
	Edits []Edit
	// Files make all the edits. Their paths are relative to the repository's root.
	Files   []git.Edit
	Refused []Refusal
	// Requests have to be planned again once their items are converted.
	Requests []Request
	// Settled are further objects that the edits bring in line, as one entry of images can.
	Settled []manifest.Identity
	// Retained are the objects whose documents stay although they are gone, or no longer selected.
	Retained []manifest.Identity
	// Skipped are the objects whose state stays out of Git because of the rules' operations.
	Skipped []manifest.Identity
}

// refuse records err if it refuses one object, and returns any other error.
func (o *Outcome) refuse(change Change, err error) error {
	if cause, ok := errors.AsType[*problem.Problem](err); ok {
		o.Refused = append(o.Refused, Refusal{Change: change, Cause: cause})
		return nil
	}
	return err
}

// planBuilder is a plan under way.
type planBuilder struct {
	Folder
	Outcome
	// files are the accepted edits. Folder.Repo has all but those in unapplied.
	files     map[string][]byte
	unapplied []git.Edit
	// builds are what the roots render with the accepted edits.
	builds map[string]*kustomize.Build
	// claimed are the paths that new documents have got, and whether more may join them.
	claimed map[string]bool
}

// Plan returns the edits that make the folder describe the changes, which are of different objects.
// Only a failure to read the repository is an error.
func Plan(f Folder, changes []Change) (Outcome, error) {
	p := planBuilder{Folder: f, files: map[string][]byte{}, claimed: map[string]bool{}}
	var plain, rendered []*pendingEdit
	for _, change := range changes {
		s, err := p.prepare(change)
		if err == nil && s != nil {
			err = cmp.Or(s.doc.indivisible(), p.respectOutsiders(s))
		}
		switch {
		case err != nil:
			if err := p.refuse(change, err); err != nil {
				return Outcome{}, err
			}
		case s == nil:
		case s.build == nil:
			plain = append(plain, s)
		default:
			rendered = append(rendered, s)
		}
	}
	if err := errors.Join(p.take(plain), p.take(rendered)); err != nil {
		return Outcome{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		p.Files = append(p.Files, git.Edit{Path: name, Content: p.files[name]})
	}
	return p.Outcome, nil
}

// prepare returns nil for a change that needs no edit now.
func (p *planBuilder) prepare(change Change) (*pendingEdit, error) {
	if change.Operation == spoke.Delete {
		return p.prepareDelete(change)
	}
	if !change.Writable() || change.Sensitive && !p.Style.Sealer.Usable() {
		return nil, nil
	}
	c, err := p.compare(change.Item)
	if err == nil {
		err = p.refuse(change, c.stuck())
	}
	s := &pendingEdit{Edit: Edit{Change: change, Version: change.version}, documentComparison: c}
	switch {
	case err != nil || c.documentState == same:
		return nil, err
	case c.documentState == unconverted:
		p.Requests = append(p.Requests, Request{Change: change, APIVersion: manifest.Get[string](c.written, "apiVersion")})
		return nil, nil
	case c.documentState == missing:
		return s, p.place(s)
	case c.documentState == edited && change.Operation == spoke.Create && p.isLeftover(c.doc, change.Item):
		s.documentComparison = documentComparison{documentState: missing}
		return s, p.place(s)
	}
	if c.doc.rendered != nil && c.doc.rendered.NameBeforeHash != "" {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "it comes from the generator in %s, and its name has a hash of its content: change it there", c.doc.FileLine)
	}
	s.build = c.doc.build
	if c.documentState == edited {
		return s, nil
	}
	// A file that is written from scratch has to be the object's alone, and its name should say whether it is encrypted.
	if c.doc.rendered != nil && c.doc.rendered.Generated {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "it comes from the generator in %s, and secret values are not written there", c.doc.FileLine)
	}
	if !c.doc.alone || isJSON(c.doc.File) || c.doc.sealed != change.Sensitive && p.isOwn(c.doc, change.Type) {
		err = p.place(s)
	}
	return s, cmp.Or(p.Index.writable(c.doc.File, c.doc.build), err)
}

// isLeftover reports whether a document lies unlisted beside the kustomization that a new one would join.
func (p *planBuilder) isLeftover(d *indexedDocument, item *Item) bool {
	root := p.Index.onlyRoot(item.Object.Namespace)
	return d.build == nil && root != nil && isUnder(d.File, root.Dir())
}

// indivisible refuses to take a document out of a SOPS file that has more: one MAC covers them all. d may be nil.
func (d *indexedDocument) indivisible() error {
	if d == nil || !d.sealed || d.alone || d.rendered != nil && d.rendered.Generated {
		return nil
	}
	return unsupported(fmt.Errorf("%s is encrypted together with other documents: give each a file of its own", d.FileLine))
}

func (p *planBuilder) prepareDelete(change Change) (*pendingEdit, error) {
	d, err := p.locate(change.Item)
	if err != nil || d == nil || p.rival(d, change.Identity()) != nil {
		return nil, err
	}
	if p.Prune == v1alpha1.PruneNever {
		p.Retained = append(p.Retained, change.Identity())
		return nil, nil
	}
	return &pendingEdit{Edit: Edit{Change: change}, documentComparison: documentComparison{doc: d}, build: d.build}, nil
}
