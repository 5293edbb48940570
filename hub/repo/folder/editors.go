package folder

import (
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
)

// editors collects the changes of one attempt, with one editor for each build that the attempt edits.
type editors struct {
	plan   *planBuilder
	files  *document.EditSet
	byRoot map[string]*kustomize.Editor
}

func (p *planBuilder) newEditors(repo git.Dir) *editors {
	return &editors{plan: p, files: document.NewEditSet(repo, &p.Index.cache), byRoot: map[string]*kustomize.Editor{}}
}

// of returns the editor for an edit's build, as that renders before the changes.
func (e *editors) of(edit *pendingEdit) (*kustomize.Editor, error) {
	root := edit.build.Key
	if editor, ok := e.byRoot[root]; ok {
		return editor, nil
	}
	b, err := e.plan.render(e.files.Repo, root, kustomize.NoVeto)
	if err != nil {
		return nil, err
	}
	e.byRoot[root] = kustomize.NewEditor(b, e.files, func(name string) error { return e.plan.Index.checkWritable(name, b) })
	return e.byRoot[root], nil
}

// finish returns the new content of each changed file. The editors must not be used afterwards.
func (e *editors) finish() ([]git.FileEdit, error) {
	for _, editor := range e.byRoot {
		editor.Finish()
	}
	files, err := e.files.Edits()
	return files, asRefusal(err)
}
