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

// These limits bound the time and the memory of one build. A base that is included twice counts twice.
const (
	maxDepth   = 32
	maxObjects = 2000
	// Kustomizations have a limit of their own, because each costs far more to process than its size suggests.
	maxLayers = 1000
	maxBytes  = 64 << 20
)

// mountPoint is the directory in which kustomize sees the repository. Nothing exists outside it,
// so a path with too many ".." finds no file.
const mountPoint = "/repository"

// buildFS is the file system that kustomize reads during one build. It serves the repository's files, checks each
// file before kustomize sees it, and records in the Build what was read.
type buildFS struct {
	// FileSystem is an empty file system. It only supplies the interface's methods that a build does not call.
	filesys.FileSystem
	repo  git.Dir
	cache *document.ParseCache
	build *Build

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
	// These count what kustomize has read so far, for the limits.
	layerCount, byteCount, objectCount int

	// Kustomize wraps or swallows the errors of its file system, so they are recorded here too.
	// failure is the first problem that fails the build, and readErr is a failure to read the repository.
	failure *document.FileProblem
	readErr error
}

func newBuildFS(repo git.Dir, cache *document.ParseCache, b *Build, duplicates duplicateScope) *buildFS {
	return &buildFS{
		FileSystem:     filesys.MakeEmptyDirInMemory(),
		repo:           repo,
		cache:          cache,
		build:          b,
		overrides:      map[string][]byte{},
		sources:        map[string][]*sourceDocument{},
		depths:         map[string]int{},
		duplicates:     duplicates,
		listed:         map[manifest.Identity]*sourceDocument{},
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
	f.objectCount += len(f.sources[repoPath])
	if IsKustomizationFile(repoPath) {
		f.layerCount++
	}
	if f.layerCount > maxLayers || f.byteCount > maxBytes || f.objectCount > maxObjects {
		cause := fmt.Sprintf("the build has more than %d objects, %d kustomizations or %d MiB", maxObjects, maxLayers, maxBytes>>20)
		f.fail(f.build.Root.problemAt("", cause))
	}
	if f.failure != nil {
		return nil, f.failure
	}
	content, err := f.safeContent(file)
	if problem, ok := errors.AsType[document.FileProblem](err); ok {
		f.fail(problem)
	} else if err != nil {
		f.readErr = err
	}
	f.byteCount += len(content)
	return content, err
}

// fail records why the build fails, unless an earlier cause is recorded.
func (f *buildFS) fail(p document.FileProblem) {
	if f.failure == nil {
		f.failure = &p
	}
}

// safeContent returns the content that kustomize gets for a file. The error is a document.FileProblem if kustomize must not read the file.
func (f *buildFS) safeContent(file git.File) ([]byte, error) {
	if content, ok := f.overrides[file.Path]; ok {
		return content, nil
	}
	if IsKustomizationFile(file.Path) {
		k, err := loadKustomization(f.repo, f.cache, file)
		if err != nil {
			return nil, err
		}
		if k != nil {
			return f.addLayer(k)
		}
	}
	// Parse the file first, because kustomize would expand its YAML aliases without any limit.
	parsed, err := f.cache.Read(f.repo, file)
	if err != nil {
		return nil, err
	}
	for _, p := range parsed.Problems {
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
