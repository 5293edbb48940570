package folder

import (
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// Index knows what a folder describes, and where. Moving it to another commit costs what the difference costs.
// Its paths are relative to the repository's root.
type Index struct {
	documentTable
	path string
	// thorough has Tideway's own files parsed too.
	thorough bool
	reader   document.ParseCache

	listing git.Listing
	// settled is false until a move has been completed.
	settled bool
	screen  pathFilter
	files   map[string]indexedFile
	// problems are those of the plain files.
	problems map[string][]document.Problem
	// written are the files that the latest plan wrote from scratch.
	written sets.Set[git.ID]

	kustomizeIndex
}

type indexedFile struct {
	id           git.ID
	descriptions []*indexedDocument
}

// NewIndex returns the index of an empty folder at a path.
func NewIndex(path string) *Index {
	return &Index{
		documentTable: newCatalog(), path: path, files: map[string]indexedFile{}, problems: map[string][]document.Problem{},
		written: sets.New[git.ID](), kustomizeIndex: newOverlays(),
	}
}

// Move makes it the index of the folder in repo. It returns the identities whose descriptions that has changed.
func (ix *Index) Move(repo git.Dir) ([]manifest.Identity, error) {
	dir, err := repo.Sub(ix.path)
	if err != nil {
		return nil, err
	}
	settled, paths := ix.settled, sets.New[string]()
	rescan := !settled
	ix.settled, ix.moved = false, previousDigests{}
	for file := range dir.Since(ix.listing) {
		paths.Insert(path.Join(ix.path, file.Path))
		rescan = rescan || altersScreen(file.Path)
	}
	all := func() {
		paths.Insert(slices.Collect(maps.Keys(ix.files))...)
		for file := range dir.Files() {
			paths.Insert(path.Join(ix.path, file.Path))
		}
	}
	if rescan {
		ix.screen, err = readScreen(dir)
		if err != nil {
			return nil, err
		}
		all()
	}
	unreadable := ix.unreadable
	if err := ix.moveOverlays(repo, paths, settled, rescan); err != nil {
		return nil, err
	}
	if !slices.Equal(unreadable, ix.unreadable) {
		all()
	}
	for name := range paths {
		if err := ix.sync(repo, name); err != nil {
			return nil, err
		}
	}
	ix.listing, ix.settled, ix.written = dir.Listing(), true, sets.New[git.ID]()
	moved := ix.differing(ix.moved)
	ix.moved = previousDigests{}
	return moved, nil
}

// Changed returns the identities whose descriptions differ from those at the checkpoint,
// and whether anything that kustomize reads has changed since.
func (ix *Index) Changed() (_ []manifest.Identity, rebuilt bool) {
	return ix.differing(ix.changed), ix.rebuilt
}

// Checkpoint starts Changed anew.
func (ix *Index) Checkpoint() { ix.changed, ix.rebuilt = previousDigests{}, false }

// Rest lets go of the parsed files.
func (ix *Index) Rest() { ix.reader = document.ParseCache{} }

// Describes reports whether some document has this very identity.
func (ix *Index) Describes(id manifest.Identity) bool { return len(ix.all[id]) > 0 }

// inside returns a path relative to the folder, and false if it is outside.
func (ix *Index) inside(name string) (string, bool) {
	if ix.path == "." {
		return name, true
	}
	return strings.CutPrefix(name, ix.path+"/")
}

func (ix *Index) visible(name string) bool {
	relative, ok := ix.inside(name)
	return ok && ix.screen.hides(relative) == ""
}

// sync brings the entry of one path up to date.
func (ix *Index) sync(repo git.Dir, name string) error {
	var file git.File
	if isManifest(name) && ix.visible(name) && !ix.feedsKustomize(name) {
		// A symlink is no file.
		file, _ = repo.File(name)
	}
	before, after := ix.files[name], indexedFile{id: file.ID}
	if before.id == file.ID {
		return nil
	}
	var problems []document.Problem
	if !file.ID.IsZero() {
		var err error
		after.descriptions, problems, err = ix.scan(repo, file)
		if err != nil {
			return err
		}
	}
	ix.replace(before.descriptions, after.descriptions)
	ix.files[name] = after
	if file.ID.IsZero() {
		delete(ix.files, name)
	}
	ix.problems[name] = problems
	if len(problems) == 0 {
		delete(ix.problems, name)
	}
	return nil
}

func (ix *Index) scan(repo git.Dir, file git.File) ([]*indexedDocument, []document.Problem, error) {
	if !ix.thorough && repo.Size(file) <= yamledit.MaxFileSize {
		text, err := repo.Read(file)
		if err != nil {
			return nil, nil, err
		}
		if d := indexByHeader(file, text); d != nil {
			d.pristine = ix.written.Has(file.ID)
			return []*indexedDocument{d}, nil, nil
		}
	}
	content, err := ix.reader.Read(repo, file)
	if err != nil {
		return nil, nil, err
	}
	descriptions, problems := describe(file, content)
	return descriptions, problems, nil
}

// described returns the one description with an identity, or the problem that there are more.
// A file that lies beside a kustomization and is not listed there does not compete with what that renders.
func (ix *Index) described(id manifest.Identity) (*indexedDocument, *document.Problem) {
	all := ix.all[id]
	if len(all) > 1 && slices.ContainsFunc(all, func(d *indexedDocument) bool { return d.build != nil }) {
		all = slices.DeleteFunc(slices.Clone(all), func(d *indexedDocument) bool { return d.build == nil && ix.above(d.File) != nil })
	}
	if len(all) == 1 && all[0].rendered != nil {
		return all[0], all[0].rendered.Duplicate
	} else if len(all) == 1 {
		return all[0], nil
	}
	places := make([]document.FileLine, len(all))
	for i, d := range all {
		places[i] = d.FileLine
		if d.build != nil {
			places[i] = document.FileLine{File: d.build.Root.File, Line: 1}
		}
	}
	slices.SortFunc(places, document.FileLine.Compare)
	return all[0], new(document.DuplicateProblem(id, places[0], places[1]))
}

// Problems returns what cannot be used in the folder and its bases, sorted.
func (ix *Index) Problems() []document.Problem {
	problems := slices.Concat(slices.Collect(maps.Values(ix.problems))...)
	for _, b := range ix.builds {
		problems = append(problems, b.Problems...)
	}
	for id := range ix.repeated {
		if _, twins := ix.described(id); twins != nil {
			problems = append(problems, *twins)
		}
	}
	slices.SortFunc(problems, document.Problem.Compare)
	return slices.CompactFunc(problems, func(a, b document.Problem) bool { return a.Compare(b) == 0 })
}

// obscured returns a problem that may hide the description of an object.
func (ix *Index) obscured(id manifest.Identity) *document.Problem {
	var found []document.Problem
	for _, problems := range ix.problems {
		found = append(found, slices.DeleteFunc(slices.Clone(problems), func(p document.Problem) bool { return !p.MightDescribe(id, false) })...)
	}
	for _, b := range ix.builds {
		if !mayRenderIn(b.Root, id.Namespace) {
			continue
		}
		if b.Incomplete != nil {
			found = append(found, *b.Incomplete)
		}
		found = append(found, slices.DeleteFunc(slices.Clone(b.Problems), func(p document.Problem) bool { return !p.MightDescribe(id, b.RenamesObjects()) })...)
	}
	if len(found) == 0 {
		return nil
	}
	return new(slices.MinFunc(found, document.Problem.Compare))
}

func mayRenderIn(k *kustomize.Kustomization, namespace string) bool {
	return k.Namespace == "" || namespace == "" || manifest.CanBecome(k.Namespace, namespace)
}
