package folder

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// editAttempt is edits that have not been accepted yet.
type editAttempt struct {
	// repo has the edits, if any step involves kustomize.
	repo  git.Dir
	edits []git.Edit
	// astray are the steps whose objects do not come out as they are in the cluster, with the reasons.
	astray  map[*pendingEdit]error
	settled []manifest.Identity
	builds  map[string]*kustomize.Build
}

// take accepts or refuses each step. Rendering is slow, so steps are tried together for as long as that works.
func (p *planBuilder) take(steps []*pendingEdit) error {
	if len(steps) == 0 {
		return nil
	}
	if len(steps) == 1 {
		return p.refuse(steps[0].Change, p.takeAlone(steps[0]))
	}
	t, err := p.try(steps, kustomize.EditAll)
	if _, refused := errors.AsType[*problem.Problem](err); refused {
		return errors.Join(p.take(steps[:len(steps)/2]), p.take(steps[len(steps)/2:]))
	} else if err != nil {
		return err
	}
	if len(t.astray) == 0 {
		p.accept(t, steps)
		return nil
	}
	err = p.take(slices.DeleteFunc(slices.Clone(steps), func(s *pendingEdit) bool { return t.astray[s] != nil }))
	for _, s := range steps {
		if cause := t.astray[s]; cause != nil && s.patchable() {
			err = errors.Join(err, p.take([]*pendingEdit{s}))
		} else {
			err = errors.Join(err, p.refuse(s.Change, cause))
		}
	}
	return err
}

// takeAlone tries ever narrower edits, each with a patch for the rest. It returns why the first did not work.
func (p *planBuilder) takeAlone(s *pendingEdit) (cause error) {
	steps := []*pendingEdit{s}
	tried := map[git.ID]bool{}
	for reach := kustomize.EditAll; reach <= kustomize.EditNothing; reach++ {
		t, err := p.try(steps, reach)
		if err == nil && t.astray[s] != nil && s.patchable() && !tried[t.repo.ID()] {
			tried[t.repo.ID()] = true
			t, err = p.patch(t, s)
		}
		err = cmp.Or(err, t.astray[s])
		if err == nil {
			p.accept(t, steps)
			return nil
		}
		if _, refused := errors.AsType[*problem.Problem](err); !refused || s.build == nil || !s.patchable() {
			return err
		}
		cause = cmp.Or(cause, err)
	}
	if s.doc != nil {
		if boundary := p.Index.writable(s.doc.File, s.build); boundary != nil && problem.From(cause, "").Reason != v1alpha1.WriteBoundaryRefusedReason {
			return refusal(v1alpha1.WriteBoundaryRefusedReason, "%v, and no patch in the overlay does it: %v", boundary, cause)
		}
	}
	return cause
}

func (p *planBuilder) try(steps []*pendingEdit, reach kustomize.EditScope) (editAttempt, error) {
	if len(p.unapplied) > 0 {
		repo, err := p.Repo.With(p.unapplied)
		if err != nil {
			return editAttempt{}, err
		}
		p.Repo, p.unapplied = repo, nil
	}
	stage := document.NewEditSet(p.Repo, &p.Index.reader)
	for _, s := range steps {
		before := len(stage.Touched)
		if err := p.stage(stage, s, reach); err != nil {
			return editAttempt{}, asRefusal(err)
		}
		s.Path = ""
		if len(stage.Touched) > before {
			s.Path = stage.Touched[before]
		}
	}
	return p.judge(stage, nil, steps)
}

// asRefusal makes any error but a failure to read the repository refuse the object.
func asRefusal(err error) error {
	if _, ok := errors.AsType[*problem.Problem](err); ok || err == nil || errors.Is(err, git.ErrUnreadable) {
		return err
	}
	return unsupported(err)
}

// patch adds Tideway's own patch for what a trial leaves to do. That patch is worked out anew each time.
func (p *planBuilder) patch(t editAttempt, s *pendingEdit) (editAttempt, error) {
	stage := document.NewEditSet(t.repo, &p.Index.reader)
	editor, err := p.editor(stage, s)
	err = cmp.Or(err, p.Index.writable(s.build.Root.File, s.build))
	if err != nil || s.in(editor.Build) == nil {
		return t, err
	}
	var want manifest.Fields
	if s.Operation != spoke.Delete {
		adapted, _, err := p.adapt(s.in(editor.Build).Fields(), s.Item, editor.Build)
		if err != nil {
			return t, err
		}
		want = adapted.Document
	}
	unpatched, err := p.withoutPatch(editor, s)
	if err != nil || s.in(unpatched) == nil {
		return t, err
	}
	patches := unpatched.CandidatePatches(s.in(unpatched), want)
	if len(patches) == 0 {
		patches = []manifest.Value{nil}
	}
	var patched editAttempt
	for _, patch := range patches {
		editor.Files = document.NewEditSet(t.repo, &p.Index.reader)
		err = asRefusal(editor.SetPatch(s.patchPath(), s.Identity(), patch))
		if err == nil {
			patched, err = p.judge(editor.Files, t.edits, []*pendingEdit{s})
		}
		if err == nil && patched.astray[s] == nil {
			s.Path = cmp.Or(s.Path, s.patchPath())
			break
		}
	}
	return patched, err
}

func (p *planBuilder) withoutPatch(editor kustomize.Editor, s *pendingEdit) (*kustomize.Build, error) {
	if !editor.UsesFile(s.patchPath()) {
		return editor.Build, nil
	}
	if err := editor.SetPatch(s.patchPath(), s.Identity(), nil); err != nil {
		return nil, asRefusal(err)
	}
	edits, err := editor.Files.Edits()
	if err != nil {
		return nil, asRefusal(err)
	}
	repo, err := editor.Files.Repo.With(edits)
	if err != nil {
		return nil, asRefusal(err)
	}
	return p.render(repo, s.build.Root.File)
}

// render knows the builds of the accepted edits too.
func (p *planBuilder) render(repo git.Dir, root string) (*kustomize.Build, error) {
	if b := p.current(root); b.UpToDate(repo) {
		return b, nil
	}
	return p.Index.render(repo, root)
}

func (p *planBuilder) current(root string) *kustomize.Build {
	return cmp.Or(p.builds[root], p.Index.builds[root].Build)
}

// judge renders the roots that the staged edits can reach. earlier are the edits that the stage started from.
// It refuses edits that break a build or change another object.
func (p *planBuilder) judge(stage *document.EditSet, earlier []git.Edit, steps []*pendingEdit) (t editAttempt, err error) {
	edits, err := stage.Edits()
	t = editAttempt{repo: stage.Repo, edits: slices.Concat(earlier, edits), astray: map[*pendingEdit]error{}, builds: map[string]*kustomize.Build{}}
	if err != nil || steps[0].build == nil {
		return t, asRefusal(err)
	}
	t.repo, err = stage.Repo.With(edits)
	if err != nil {
		return t, asRefusal(err)
	}
	for _, root := range slices.Sorted(maps.Keys(p.Index.builds)) {
		before := p.current(root)
		t.builds[root] = before
		if slices.ContainsFunc(t.edits, func(edit git.Edit) bool { return before.DependsOn(edit.Path) }) {
			t.builds[root], err = p.render(t.repo, root)
			if err != nil {
				return t, err
			}
			if err := p.judgeOthers(&t, before, t.builds[root], steps); err != nil {
				return t, err
			}
		}
	}
	for _, s := range steps {
		if cause := p.mismatch(s, t.builds[s.build.Root.File]); cause != "" {
			t.astray[s] = refusal(v1alpha1.RenderDoesNotMatchLiveReason, "after the edit, %s would %s", s.build.Root.File, cause)
		}
	}
	return t, nil
}

// judgeOthers lets an object that is not being edited change only into what the cluster has.
func (p *planBuilder) judgeOthers(t *editAttempt, before, after *kustomize.Build, steps []*pendingEdit) error {
	if after.Failed || len(after.Problems) > len(before.Problems) {
		return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "the edit would break the build: %v", after.Problems[len(after.Problems)-1])
	}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(before.Objects)), maps.Keys(after.Objects))
	ids = slices.DeleteFunc(ids, func(id manifest.Identity) bool {
		was, is := before.Objects[id], after.Objects[id]
		return was != nil && is != nil && bytes.Equal(was.JSON, is.JSON) || slices.ContainsFunc(steps, func(s *pendingEdit) bool {
			// A new document that comes out under another name is judged as its step's.
			return id.Covers(s.Identity()) || was == nil && is.File == s.site.path && is.GroupKind == s.Type.GroupKind()
		})
	})
	slices.SortFunc(ids, manifest.Identity.Compare)
	for _, id := range slices.Compact(ids) {
		items := p.Live.CoveredBy(id)
		if len(items) != 1 || !items[0].Writable() || before.Objects[id] == nil || p.differs(after, after.Objects[id], items[0]) != "" {
			return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "in %s, the edit would change %s too", after.Root.File, id)
		}
		t.settled = append(t.settled, items[0].Identity())
	}
	return nil
}

// mismatch says what a build does wrong with a step's object, or returns "".
func (p *planBuilder) mismatch(s *pendingEdit, b *kustomize.Build) string {
	o := s.in(b)
	switch {
	case s.Operation == spoke.Delete && o != nil:
		return "still render it"
	case s.Operation == spoke.Delete:
		return ""
	case o == nil || s.text == nil || !s.Sensitive:
		return p.differs(b, o, s.Item)
	}
	// What is encrypted cannot be compared with the cluster, so it has to come out as it went in.
	written, _ := manifest.Parse(s.text)
	return differenceOf(o.Fields(), manifest.Adapt(o.Fields(), written, manifest.Facts{}, nil))
}

func (p *planBuilder) differs(b *kustomize.Build, o *kustomize.RenderedObject, item *Item) string {
	if o == nil {
		return "not render it under this name"
	}
	adapted, _, err := p.adapt(o.Fields(), item, b)
	if err != nil {
		return "render what cannot be compared"
	}
	return differenceOf(o.Fields(), adapted)
}

func differenceOf(rendered manifest.Fields, adapted manifest.Adaptation) string {
	if !adapted.Changed {
		return ""
	}
	return "render " + kustomize.FirstDifference(rendered, adapted.Document) + " otherwise than the cluster has it"
}

func (p *planBuilder) accept(t editAttempt, steps []*pendingEdit) {
	for _, edit := range t.edits {
		p.files[edit.Path] = edit.Content
	}
	if steps[0].build == nil {
		p.unapplied = t.edits
	} else {
		p.Repo, p.builds = t.repo, t.builds
	}
	p.Settled = append(p.Settled, t.settled...)
	for _, s := range steps {
		// An earlier edit may have done the work.
		p.noteWritten(s)
		if s.Path != "" {
			p.Edits = append(p.Edits, s.Edit)
		}
	}
}
