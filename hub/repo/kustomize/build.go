package kustomize

import (
	"errors"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

func init() {
	// Each "copy" operation of a JSON patch can double the size of a document, so a short patch could exhaust the memory.
	jsonpatch.AccumulatedCopySizeLimit = yamledit.MaxFileSize / 16
}

// Build is the result of rendering one root kustomization. It is immutable.
type Build struct {
	Root    *Kustomization
	Objects map[manifest.Identity]*RenderedObject
	// Problems say what was left out of the build, and why.
	Problems []document.FileProblem
	// Failed is true if nothing could be rendered. The last of the Problems is then the cause.
	Failed bool
	// Incomplete is set if the build has failed, or has left out something that could render any object, such as a remote base.
	// An object that is missing from Objects may then belong to the build all the same.
	Incomplete *document.FileProblem
	// Layers are the kustomizations that the build has read, starting with Root. Each comes after a layer that includes it.
	Layers []*Kustomization

	// inputs holds every path that the build looked up, with the blob ID of the file, or a zero ID if there was no file.
	inputs map[string]git.ID
	// hashed holds the generated objects whose names end in a hash, by their NameBeforeHash.
	hashed map[string][]*RenderedObject
}

// RenderedObject is one object of a Build, with the place that it comes from.
type RenderedObject struct {
	manifest.Identity
	// FileLine is where the object's source document is. For a generated object, it is the generator's kustomization.
	document.FileLine
	// Source is the object's identity in its source document, before kustomize changes the name and the namespace.
	// For a generated object, it has the generator's name.
	Source manifest.Identity
	// Marked is true if the source document starts with manifest.Mark.
	Marked bool
	// AloneInFile is true if the source document is the only one in its file.
	AloneInFile bool
	// Generated is true if the object comes from a generator, such as a configMapGenerator.
	Generated bool
	// NameBeforeHash is the name of a generated object up to its hash suffix, such as "config-". It is "" if there is no hash.
	NameBeforeHash string
	// FromEncryptedFiles is true if the object is generated from SOPS-encrypted files, so that its data is not the real data.
	FromEncryptedFiles bool
	// Duplicate is set if a second source document has the same identity.
	Duplicate *document.FileProblem
	// JSON is the rendered object. Its keys are sorted, so equal objects have equal bytes.
	JSON []byte
}

// Fields returns a copy of the object that the caller may modify.
func (o *RenderedObject) Fields() manifest.Fields {
	fields, _ := manifest.Decode(o.JSON)
	return fields
}

// DependsOn reports whether changing, creating or removing the file at a path could change the build.
func (b *Build) DependsOn(path string) bool {
	_, ok := b.inputs[path]
	return ok
}

// UsesFile reports whether the build depends on a path, and found a file there.
func (b *Build) UsesFile(path string) bool { return !b.inputs[path].IsZero() }

// Inputs yields the paths that the build depends on.
func (b *Build) Inputs() iter.Seq[string] { return maps.Keys(b.inputs) }

// UpToDate reports whether rendering again in repo would give the same build, because none of its inputs differs.
func (b *Build) UpToDate(repo git.Dir) bool {
	for name, id := range b.inputs {
		if file, _ := repo.File(name); file.ID != id {
			return false
		}
	}
	return true
}

// RenamesObjects reports whether some layer adds a prefix or a suffix to the names of objects.
func (b *Build) RenamesObjects() bool {
	return slices.ContainsFunc(b.Layers, func(k *Kustomization) bool { return k.NamePrefix+k.NameSuffix != "" })
}

// Render builds the kustomization in a file. It returns an error only if the repository cannot be read:
// whatever is wrong with the kustomization is in the build's Problems.
func Render(repo git.Dir, cache *document.ParseCache, file string) (*Build, error) {
	b, err := render(repo, cache, file, withinLayer)
	// Kustomize has no typed error for two objects with the same identity, so this matches its message.
	if err != nil || !b.Failed || !strings.Contains(b.Incomplete.Cause, "already registered id") {
		return b, err
	}
	// Equal documents in different layers are normally fine, because the layers can rename them. This failure shows
	// that some of them do collide, so try again with such duplicates left out.
	second, err := render(repo, cache, file, acrossLayers)
	if err != nil || !second.Failed {
		return second, err
	}
	return b, nil
}

// duplicateScope says where two documents with the same identity have to be listed to count as duplicates.
type duplicateScope int

const (
	withinLayer duplicateScope = iota
	acrossLayers
)

// render runs kustomize once, and traces each object to its source.
func render(repo git.Dir, cache *document.ParseCache, file string, duplicates duplicateScope) (*Build, error) {
	b := &Build{
		Root:    &Kustomization{File: file},
		Objects: map[manifest.Identity]*RenderedObject{},
		inputs:  map[string]git.ID{},
		hashed:  map[string][]*RenderedObject{},
	}
	fsys := newBuildFS(repo, cache, b, duplicates)
	resources, err := fsys.runKustomize()
	for i := 0; err == nil && i < len(resources); i++ {
		err = fsys.addObject(resources[i])
	}
	if fsys.readErr != nil {
		return nil, fsys.readErr
	}
	// A failure that the file system has recorded says more than the error that kustomize makes of it.
	failure := fsys.failure
	if failure == nil && err != nil {
		failure = new(document.NewProblem(document.FileLine{File: file, Line: 1}, "kustomize fails: "+safeMessage(err)))
	}
	if failure != nil {
		b.Objects = nil
		b.Failed = true
		b.Incomplete = failure
		b.Problems = append(b.Problems, *failure)
	}
	return b, nil
}

// kustomizeMu allows one build at a time, because kustomize keeps its OpenAPI schemas in global variables.
var kustomizeMu sync.Mutex

// runKustomize builds the root on this file system. It turns a panic of kustomize into an error.
func (f *buildFS) runKustomize() (resources []*resource.Resource, err error) {
	kustomizeMu.Lock()
	defer kustomizeMu.Unlock()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashes on this input: a known cause is an entry of images whose name is not a valid regular expression")
		}
		// A kustomization's own schema would otherwise stay in effect for later builds.
		if slices.ContainsFunc(f.build.Layers, func(k *Kustomization) bool { return len(k.OpenAPI) > 0 }) {
			openapi.ResetOpenAPI()
		}
	}()
	options := krusty.MakeDefaultOptions()
	// As in Flux, a kustomization may refer to files above its own directory.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(f, path.Join(mountPoint, f.build.Root.Dir()))
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

var (
	// errorWrapping matches the phrases that kustomize adds to an error for each layer that the error passes through.
	errorWrapping = regexp.MustCompile(`accumulating (resources|components): |` +
		`accumulation err='accumulating resources from '[^']*': [^']*does not exist': |recursed \w+ (of|from) path '[^']*': `)
	// quotedInput matches the rest of a message from the point at which kustomize starts to quote its input.
	quotedInput = regexp.MustCompile(
		"(?s)(\n|`| in object| with config|\\[patch:|literal source|\\{|map\\[|\\[\\d|illegal|invalid (utf|key)).*")
)

// safeMessage shortens an error of kustomize for users, and cuts off any quoted input, which may hold secrets.
func safeMessage(err error) string {
	text := errorWrapping.ReplaceAllString(err.Error(), "")
	text = strings.ReplaceAll(text, mountPoint+"/", "")
	return strings.TrimRight(quotedInput.ReplaceAllString(text, ""), ": ")
}
