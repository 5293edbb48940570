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

// The limits of one build. Bases that are used twice count twice.
const (
	maxDepth   = 32
	maxObjects = 2000
	// Each use of a kustomization costs far more than that of another file.
	maxLayers = 1000
	maxBytes  = 64 << 20
)

// mount is where kustomize sees the repository, so that a path that leaves it finds nothing.
const mount = "/repository"

// buildFS is the file system of one build. It checks each file before kustomize sees it.
type buildFS struct {
	// FileSystem is empty. It has the methods that a build does not call.
	filesys.FileSystem
	repo   git.Dir
	reader *document.ParseCache
	build  *Build

	// served replaces the content of a file.
	served  map[string][]byte
	sources map[string][]*sourceDocument
	depths  map[string]int
	seen    map[manifest.Identity]*sourceDocument
	// data are the files that generators read, which need not be YAML.
	data, encrypted        sets.Set[string]
	keepsOrigins           bool
	layers, bytes, objects int

	// fatal is why the build fails, and broken why the repository cannot be read.
	fatal  *document.Problem
	broken error
}

func newFiles(repo git.Dir, reader *document.ParseCache, b *Build) *buildFS {
	return &buildFS{
		FileSystem: filesys.MakeEmptyDirInMemory(), repo: repo, reader: reader, build: b,
		served: map[string][]byte{}, sources: map[string][]*sourceDocument{}, depths: map[string]int{},
		data: sets.New[string](), encrypted: sets.New[string](),
	}
}

func inRepository(name string) (string, bool) {
	name = path.Clean(filepath.ToSlash(name))
	if name == mount {
		return ".", true
	}
	return strings.CutPrefix(name, mount+"/")
}

// find returns a regular file, and makes the build depend on its path.
func (f *buildFS) find(name string) git.File {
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
	if inside, ok := inRepository(name); ok && f.isDir(inside) {
		return filesys.ConfirmedDir(filepath.Clean(name)), "", nil
	} else if ok && !f.find(inside).ID.IsZero() {
		return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
	}
	return "", "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

// ReadFile implements filesys.FileSystem.
func (f *buildFS) ReadFile(name string) ([]byte, error) {
	inside, ok := inRepository(name)
	if !ok || f.find(inside).ID.IsZero() {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	file := f.find(inside)
	f.objects += len(f.sources[inside])
	if IsKustomizationFile(inside) {
		f.layers++
	}
	if f.layers > maxLayers || f.bytes > maxBytes || f.objects > maxObjects {
		f.fail(f.build.Root.problem("", fmt.Sprintf("the build has more than %d objects, %d kustomizations or %d MiB", maxObjects, maxLayers, maxBytes>>20)))
	}
	if f.fatal != nil {
		return nil, f.fatal
	}
	content, err := f.checked(file)
	if problem, ok := errors.AsType[document.Problem](err); ok {
		f.fail(problem)
	} else if err != nil {
		f.broken = err
	}
	f.bytes += len(content)
	return content, err
}

func (f *buildFS) fail(p document.Problem) {
	if f.fatal == nil {
		f.fatal = &p
	}
}

func (f *buildFS) checked(file git.File) ([]byte, error) {
	if content, ok := f.served[file.Path]; ok {
		return content, nil
	}
	if IsKustomizationFile(file.Path) {
		if k, err := load(f.repo, f.reader, file); err != nil {
			return nil, err
		} else if k != nil {
			return f.layer(k)
		}
	}
	// Kustomize expands aliases without a limit.
	content, err := f.reader.Read(f.repo, file)
	if err != nil {
		return nil, err
	}
	for _, p := range content.Problems {
		if p.OverLimit || !f.data.Has(file.Path) {
			return nil, p
		}
	}
	text, err := f.repo.Head(file, yamledit.MaxFileSize)
	if f.data.Has(file.Path) && bytes.Contains(text, []byte("ENC[AES256_GCM,")) {
		f.encrypted.Insert(file.Path)
	}
	return text, err
}
