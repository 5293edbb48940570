package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// mountPoint is the directory in which kustomize sees the repository. Nothing exists outside it,
// so a path with too many ".." finds no file.
const mountPoint = "/repository"

// buildFS is the file system that kustomize reads during one build. It serves the repository's files, checks each
// file before kustomize sees it, and records in the Build what was read.
type buildFS struct {
	// FileSystem is an empty file system. It only supplies the interface's methods that a build does not call.
	filesys.FileSystem
	renderer *Renderer
	repo     git.Dir
	cache    *document.ParseCache
	build    *Build

	// overrides holds the content that kustomize gets instead of a file's real content, by path.
	overrides map[string][]byte
	// sources holds the documents of each file that is listed in "resources".
	sources map[string][]*sourceDocument
	// depths holds how many layers lie above each directory that a kustomization includes.
	depths map[string]int
	// duplicates says where to look for duplicate documents. With acrossLayers, listed holds the documents of all layers so far.
	duplicates duplicateScope
	listed     map[manifest.Identity]*sourceDocument
	// dataFiles are the files that generators read, which need not be YAML. encryptedFiles are the SOPS files among them.
	dataFiles, encryptedFiles sets.Set[string]
	// keepOriginAnnotations is true if the root itself asks for origin annotations, so that they belong in the rendered objects.
	keepOriginAnnotations bool
	// pluginCounts holds the number of transformer plugins of each kustomization, by its file.
	pluginCounts map[string]int
	// ownSchema is true if a layer sets "openapi", so that kustomize replaces its schema.
	ownSchema bool
	// read counts what has been read so far, and renderedBytes counts the JSON of the objects so far.
	read          workload
	renderedBytes int
	// addedBytes is the most that patches, labels and annotations can add to the objects. Only the tracer counts it.
	addedBytes int

	// Kustomize wraps or swallows the errors of its file system, so they are recorded here too.
	// failure is the first problem that fails the build, and abort is a failure to read the repository, or a veto.
	failure *document.FileProblem
	abort   error
}

func newBuildFS(r *Renderer, repo git.Dir, cache *document.ParseCache, duplicates duplicateScope) *buildFS {
	b := &Build{
		Key:            r.file,
		Root:           &Kustomization{File: r.file},
		Objects:        map[manifest.Identity]*RenderedObject{},
		inputs:         map[string]git.ID{},
		hashed:         map[string][]*RenderedObject{},
		byName:         map[manifest.Identity][]*RenderedObject{},
		patchDocuments: map[string][]*documentSummary{},
	}
	if r.applied != nil {
		r.applied.startBuild(b)
	}
	return &buildFS{
		FileSystem:     filesys.MakeEmptyDirInMemory(),
		renderer:       r,
		repo:           repo,
		cache:          cache,
		build:          b,
		overrides:      map[string][]byte{},
		sources:        map[string][]*sourceDocument{},
		depths:         map[string]int{},
		duplicates:     duplicates,
		listed:         map[manifest.Identity]*sourceDocument{},
		pluginCounts:   map[string]int{},
		dataFiles:      sets.New[string](),
		encryptedFiles: sets.New[string](),
	}
}

// repositoryPath converts a path that kustomize asks for into a path in the repository. It returns false outside mountPoint.
func repositoryPath(name string) (string, bool) {
	name = path.Clean(filepath.ToSlash(name))
	if name == mountPoint {
		return ".", true
	}
	return strings.CutPrefix(name, mountPoint+"/")
}

// trackFile records a path as an input of the build, and returns the regular file there. The file's ID is zero if there is none.
func (f *buildFS) trackFile(name string) git.File {
	file, _ := f.repo.File(name)
	f.build.inputs[name] = file.ID
	if root := f.build.Root; root.Generated && name == root.File {
		return git.File{Path: name, ID: generatedID}
	}
	return file
}

func (f *buildFS) isDir(name string) bool {
	dir, err := f.repo.Sub(name)
	return err == nil && !dir.ID().IsZero()
}

// CleanedAbs implements filesys.FileSystem.
func (f *buildFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	repoPath, ok := repositoryPath(name)
	if !ok {
		return "", "", notExist(name)
	}
	if f.isDir(repoPath) {
		return filesys.ConfirmedDir(filepath.Clean(name)), "", nil
	}
	file := f.trackFile(repoPath)
	if file.ID.IsZero() {
		return "", "", notExist(name)
	}
	return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
}

func notExist(name string) error { return fmt.Errorf("%s: %w", name, fs.ErrNotExist) }

// ReadFile implements filesys.FileSystem. Once the build has failed or has exceeded a limit, it serves no more files.
func (f *buildFS) ReadFile(name string) ([]byte, error) {
	repoPath, ok := repositoryPath(name)
	if !ok {
		return nil, notExist(name)
	}
	file := f.trackFile(repoPath)
	if file.ID.IsZero() {
		return nil, notExist(name)
	}
	f.read.objects += len(f.sources[repoPath])
	if IsKustomizationFile(repoPath) {
		f.read.layers++
	}
	if err := f.record(f.checkWholeLimits(f.read)); err != nil {
		return nil, err
	}
	if f.failure != nil {
		return nil, f.failure
	}
	content, err := f.content(file)
	f.read.bytes += len(content)
	return content, f.record(err)
}

// record notes the first problem that fails the build, or a failure to read the repository. It returns err.
func (f *buildFS) record(err error) error {
	problem, isProblem := errors.AsType[document.FileProblem](err)
	switch {
	case isProblem && f.failure == nil:
		f.failure = &problem
	case errors.Is(err, git.ErrUnreadable):
		f.abort = err
	}
	return err
}

// kustomization is loadKustomization with the renderer's cache, and with an applier's options in the root.
func (f *buildFS) kustomization(file git.File) (*Kustomization, error) {
	if root := f.renderer.applied; root != nil && file.Path == root.File {
		return root.Kustomization, nil
	}
	return f.renderer.kustomizations.load(file, func() (*Kustomization, error) { return loadKustomization(f.repo, f.cache, file) })
}

// serveLayer adds a kustomization to a build that is rendered whole, and returns the text that kustomize gets for it.
func (f *buildFS) serveLayer(k *Kustomization) ([]byte, error) {
	if len(k.OpenAPI) > 0 && !f.ownSchema {
		return nil, k.problemAt("openapi", "openapi is set in a file that is not a kustomization of the build")
	}
	safe, err := f.addLayer(k)
	if err != nil {
		return nil, err
	}
	f.overrides[k.File] = []byte(asJSON(safe))
	return f.overrides[k.File], nil
}

// content returns the content that kustomize gets for a file. The error is a document.FileProblem if kustomize must not read the file.
func (f *buildFS) content(file git.File) ([]byte, error) {
	if content, ok := f.overrides[file.Path]; ok {
		return content, nil
	}
	if IsKustomizationFile(file.Path) {
		k, err := f.kustomization(file)
		if err != nil {
			return nil, err
		}
		if k != nil {
			return f.serveLayer(k)
		}
	}
	// Parse the file first, because kustomize would expand its YAML aliases without any limit.
	summary, err := f.summarizeFile(file)
	if err != nil {
		return nil, err
	}
	for _, p := range summary.problems {
		if p.OverLimit || !f.dataFiles.Has(file.Path) {
			return nil, p
		}
	}
	text, err := f.repo.ReadAtMost(file, yamledit.MaxFileSize)
	if f.dataFiles.Has(file.Path) && bytes.Contains(text, []byte("ENC[AES256_GCM,")) {
		f.encryptedFiles.Insert(file.Path)
	}
	return text, err
}
