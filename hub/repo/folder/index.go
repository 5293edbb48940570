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
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Index knows which objects a folder describes, and in which files. It is kept from commit to commit, and updating it takes
// time in proportion to the files that have changed. Its paths are relative to the repository's root.
// It is not safe for concurrent use.
type Index struct {
	documentTable
	kustomizeIndex
	applierIndex

	// path is the folder's directory.
	path string
	// parseAll turns off indexByHeader, so that errors in the files that Tideway created are found too.
	parseAll bool
	cache    document.ParseCache

	// listing is the state of the folder at the last successful Update.
	listing git.DirListing
	// consistent is false before the first Update, and after an Update that failed halfway. The next Update then checks every file.
	consistent bool
	filter     pathFilter
	// files holds the plain manifest files, and problems holds what is wrong in them. Both are keyed by path.
	files    map[string]indexedFile
	problems map[string][]document.FileProblem
	// justWritten holds the blob IDs of the files that plans have written from scratch since the last Update.
	// The next Update knows from this that those files are canonical.
	justWritten sets.Set[git.ID]
	// variableUsers is what noteVariableUser has recorded.
	variableUsers map[manifest.Identity]sets.Set[manifest.Identity]
}

// indexedFile is a plain manifest file, with the blob ID at which it was indexed.
type indexedFile struct {
	id        git.ID
	documents []*indexedDocument
}

// NewIndex returns an empty index for the folder at a path. Update fills it.
func NewIndex(path string) *Index {
	return &Index{
		documentTable:  newDocumentTable(),
		kustomizeIndex: newKustomizeIndex(),
		applierIndex:   applierIndex{formerAppliers: sets.New[string](), editedAppliers: map[manifest.Identity]*spoke.Applier{}},
		path:           path,
		files:          map[string]indexedFile{},
		problems:       map[string][]document.FileProblem{},
		justWritten:    sets.New[git.ID](),
	}
}

// Update brings the index up to date with the folder in repo, which may be at any commit.
// It returns the identities whose documents this has added, changed or removed.
func (ix *Index) Update(repo git.Dir) ([]manifest.Identity, error) {
	dir, err := repo.Sub(ix.path)
	if err != nil {
		return nil, err
	}
	wasConsistent := ix.consistent
	ix.consistent = false
	ix.beforeUpdate = previousDigests{}

	// stale collects the paths whose entries have to be checked.
	stale := sets.New[string]()
	rescan := !wasConsistent
	for file := range dir.ChangedSince(ix.listing) {
		stale.Insert(path.Join(ix.path, file.Path))
		rescan = rescan || affectsFilter(file.Path)
	}
	if rescan {
		ix.filter, err = readPathFilter(dir)
		if err != nil {
			return nil, err
		}
		ix.addAllPaths(stale, dir)
	}
	unparsableBefore := ix.unparsableDirs
	if err := ix.updateBuilds(repo, dir, stale, wasConsistent, rescan); err != nil {
		return nil, err
	}
	if !slices.Equal(unparsableBefore, ix.unparsableDirs) {
		ix.addAllPaths(stale, dir)
	}
	for name := range stale {
		if err := ix.updateFile(repo, name); err != nil {
			return nil, err
		}
	}

	ix.cache.ForgetRemovedFiles(repo)
	ix.forgetRemovedRoots(repo)
	ix.listing = dir.Listing()
	ix.consistent = true
	ix.justWritten = sets.New[git.ID]()
	changed := ix.changedSince(ix.beforeUpdate)
	ix.beforeUpdate = previousDigests{}
	return changed, nil
}

// addAllPaths adds to paths every file that is in the index or in the folder dir.
func (ix *Index) addAllPaths(paths sets.Set[string], dir git.Dir) {
	for name := range ix.files {
		paths.Insert(name)
	}
	for file := range dir.Files() {
		paths.Insert(path.Join(ix.path, file.Path))
	}
}

// ChangedSinceCheckpoint returns the identities whose documents differ from what they were at the last Checkpoint.
// rebuilt is true if a kustomization, or a file that kustomize reads, may have changed since then.
func (ix *Index) ChangedSinceCheckpoint() (_ []manifest.Identity, rebuilt bool) {
	return ix.changedSince(ix.atCheckpoint), ix.rebuilt
}

// Checkpoint makes the index's current state the state that ChangedSinceCheckpoint compares with.
func (ix *Index) Checkpoint() {
	ix.atCheckpoint = previousDigests{}
	ix.overlayInputs = nil
	ix.rebuilt = false
}

// DropCache frees the memory of the parsed files. Call it when the index will be idle for a while.
// It keeps what makes the next edit of a large file or a large kustomization fast.
func (ix *Index) DropCache() { ix.cache.Shrink() }

// Describes reports whether some document has exactly this identity.
func (ix *Index) Describes(id manifest.Identity) bool { return len(ix.byIdentity[id]) > 0 }

// relativePath converts a path in the repository into a path in the folder. It returns false for a path outside the folder.
func (ix *Index) relativePath(name string) (string, bool) {
	if ix.path == "." {
		return name, true
	}
	return strings.CutPrefix(name, ix.path+"/")
}

// includes reports whether a path is inside the folder, and is not excluded by the folder's filter.
func (ix *Index) includes(name string) bool {
	relative, inside := ix.relativePath(name)
	return inside && ix.filter.whyExcluded(relative) == ""
}

// updateFile brings the entry of one path up to date. A path that is not a plain manifest file loses its entry.
func (ix *Index) updateFile(repo git.Dir, name string) error {
	var file git.File
	if hasManifestExtension(name) && ix.includes(name) && !ix.isKustomizeInput(name) {
		// The error is for a symlink or the like, which counts as no file.
		file, _ = repo.File(name)
	}
	before := ix.files[name]
	if before.id == file.ID {
		return nil
	}
	if file.ID.IsZero() {
		ix.replaceDocuments(before.documents, nil)
		delete(ix.files, name)
		delete(ix.problems, name)
		return nil
	}
	docs, problems, err := ix.indexFile(repo, file)
	if err != nil {
		return err
	}
	ix.replaceDocuments(before.documents, docs)
	ix.files[name] = indexedFile{id: file.ID, documents: docs}
	if len(problems) > 0 {
		ix.problems[name] = problems
	} else {
		delete(ix.problems, name)
	}
	return nil
}

// indexFile returns the documents and the problems of a plain file. It parses the file only if indexByHeader cannot handle it.
func (ix *Index) indexFile(repo git.Dir, file git.File) ([]*indexedDocument, []document.FileProblem, error) {
	if !ix.parseAll && repo.Size(file) <= yamledit.MaxFileSize {
		text, err := repo.Read(file)
		if err != nil {
			return nil, nil, err
		}
		if doc := indexByHeader(file, text); doc != nil {
			doc.canonical = ix.justWritten.Has(file.ID)
			return []*indexedDocument{doc}, nil, nil
		}
	}
	parsed, err := ix.cache.Read(repo, file)
	if err != nil {
		return nil, nil, err
	}
	docs, problems := indexParsedFile(file, parsed)
	return docs, problems, nil
}

// uniqueDocument returns the document of an identity that is in the index. If the identity has several documents,
// it returns one of them together with a problem.
func (ix *Index) uniqueDocument(id manifest.Identity) (_ *indexedDocument, duplicate *document.FileProblem) {
	return ix.uniqueAmong(id, ix.byIdentity[id])
}

// uniqueAmong is uniqueDocument for some of an identity's documents.
func (ix *Index) uniqueAmong(id manifest.Identity, docs []*indexedDocument) (_ *indexedDocument, duplicate *document.FileProblem) {
	// What the cluster's appliers do not render is for other clusters.
	if len(docs) > 1 && slices.ContainsFunc(docs, (*indexedDocument).isApplied) {
		docs = slices.DeleteFunc(slices.Clone(docs), func(doc *indexedDocument) bool { return !doc.isApplied() })
		slices.SortFunc(docs, func(a, b *indexedDocument) int { return strings.Compare(a.build.Key, b.build.Key) })
		// Several appliers may apply one document, for example through a component that they share.
		docs = slices.CompactFunc(docs, func(a, b *indexedDocument) bool { return a.FileLine == b.FileLine })
	}
	// A file under a kustomization that does not list it is never applied, so it is no duplicate of a rendered object.
	if len(docs) > 1 && slices.ContainsFunc(docs, func(doc *indexedDocument) bool { return doc.build != nil }) {
		docs = slices.DeleteFunc(slices.Clone(docs), func(doc *indexedDocument) bool {
			return doc.build == nil && ix.kustomizationAbove(doc.File) != nil
		})
	}
	if len(docs) == 1 {
		if docs[0].rendered != nil {
			return docs[0], docs[0].rendered.Duplicate
		}
		return docs[0], nil
	}
	lines := make([]document.FileLine, len(docs))
	for i, doc := range docs {
		lines[i] = doc.FileLine
		// Two roots can render the same source document, so name the roots.
		if doc.build != nil && !doc.build.Root.Generated {
			lines[i] = document.FileLine{File: doc.build.Root.File, Line: 1}
		}
	}
	slices.SortFunc(lines, document.FileLine.Compare)
	return docs[0], new(document.DuplicateProblem(id, lines[0], lines[1]))
}

// Problems returns the files and documents that cannot be used, in the folder and in its kustomize bases, sorted.
func (ix *Index) Problems() []document.FileProblem {
	problems := ix.problemsInFiles()
	for id := range ix.duplicated {
		if _, duplicate := ix.uniqueDocument(id); duplicate != nil {
			problems = append(problems, *duplicate)
		}
	}
	return sortProblems(problems)
}

// problemsInFiles returns the problems other than duplicates between files and builds.
func (ix *Index) problemsInFiles() []document.FileProblem {
	problems := slices.Concat(slices.Collect(maps.Values(ix.problems))...)
	for _, b := range ix.builds {
		problems = append(problems, ix.problemsOf(b.Build)...)
	}
	return append(problems, ix.selection.disagreements...)
}

// problemsOf returns the problems of a build that concern the folder. A build that starts outside it may have many others.
func (ix *Index) problemsOf(b *kustomize.Build) []document.FileProblem {
	if b.Failed || isWithin(b.Root.Dir(), ix.path) {
		return b.Problems
	}
	return slices.DeleteFunc(slices.Clone(b.Problems), func(p document.FileProblem) bool { return !ix.includes(p.File) && !ix.reachable.Has(p.File) })
}

func sortProblems(problems []document.FileProblem) []document.FileProblem {
	slices.SortFunc(problems, document.FileProblem.Compare)
	return slices.CompactFunc(problems, func(a, b document.FileProblem) bool { return a.Compare(b) == 0 })
}

// problemHiding returns the first problem that may keep an object's document out of the index, or nil if there is none.
// Such a problem is an unparsable text that mentions the object, or an incomplete build that may render the object.
func (ix *Index) problemHiding(id manifest.Identity) *document.FileProblem {
	var found []document.FileProblem
	for _, problems := range ix.problems {
		for _, p := range problems {
			if p.MightDescribe(id, false) {
				found = append(found, p)
			}
		}
	}
	for _, b := range ix.builds {
		if !mayRenderInNamespace(b.Root, id.Namespace) {
			continue
		}
		for _, p := range ix.problemsOf(b.Build) {
			if b.Incomplete != nil && p.Compare(*b.Incomplete) == 0 || p.MightDescribe(id, b.RenamesObjects()) {
				found = append(found, p)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return new(slices.MinFunc(found, document.FileProblem.Compare))
}

// mayRenderInNamespace reports whether a kustomization can render objects in a namespace, which is "" for cluster-scoped objects.
func mayRenderInNamespace(k *kustomize.Kustomization, namespace string) bool {
	return k.Namespace == "" || namespace == "" || manifest.CanExpandTo(k.Namespace, namespace)
}
