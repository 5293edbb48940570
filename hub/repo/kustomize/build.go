package kustomize

import (
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"path"
	"path/filepath"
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
	// A few copy operations in a JSON patch can double a document again and again.
	jsonpatch.AccumulatedCopySizeLimit = yamledit.MaxFileSize / 16
}

// Build is what one kustomization renders. It is not changed once it is made.
type Build struct {
	Root    *Kustomization
	Objects map[manifest.Identity]*RenderedObject
	// Problems are what was left out. If Failed, everything was.
	Problems []document.Problem
	Failed   bool
	// Incomplete is set if something was left out that could be any object.
	Incomplete *document.Problem
	// Layers are the kustomizations that it read, each after one that names it.
	Layers []*Kustomization

	// inputs are the paths that it asked for, with a zero id where there was no file.
	inputs map[string]git.ID
	// hashed are the generated objects by their stems.
	hashed map[string][]*RenderedObject
}

// RenderedObject is one object of a build.
type RenderedObject struct {
	manifest.Identity
	// Place is that of its document, or of its generator's kustomization. Source is its identity there.
	document.FileLine
	Source manifest.Identity
	Marked bool
	// AloneInFile is true if its file holds nothing else.
	AloneInFile bool
	Generated   bool
	// NameBeforeHash is the name of a generated object before the hash of its content, or "" if it gets none.
	NameBeforeHash string
	// FromEncryptedFiles is true if it is generated from encrypted files.
	FromEncryptedFiles bool
	// Duplicate is set if a second document has its identity.
	Duplicate *document.Problem
	// JSON has sorted keys.
	JSON []byte
}

// Fields returns a copy of the object.
func (o *RenderedObject) Fields() manifest.Fields {
	fields, _ := manifest.Decode(o.JSON)
	return fields
}

// DependsOn reports whether the build depends on a path.
func (b *Build) DependsOn(path string) bool {
	_, ok := b.inputs[path]
	return ok
}

// UsesFile reports whether the build has read a file.
func (b *Build) UsesFile(path string) bool { return !b.inputs[path].IsZero() }

// Inputs yields the paths that the build depends on.
func (b *Build) Inputs() iter.Seq[string] { return maps.Keys(b.inputs) }

// UpToDate reports whether repo would give the same build.
func (b *Build) UpToDate(repo git.Dir) bool {
	for name, id := range b.inputs {
		if file, _ := repo.File(name); file.ID != id {
			return false
		}
	}
	return true
}

// RenamesObjects reports whether some layer changes the names of objects.
func (b *Build) RenamesObjects() bool {
	return slices.ContainsFunc(b.Layers, func(k *Kustomization) bool { return k.NamePrefix+k.NameSuffix != "" })
}

// rendering is held for each build, because kustomize keeps its schemas in global variables.
var rendering sync.Mutex

// Render builds a kustomization file. It fails only if the repository cannot be read.
func Render(repo git.Dir, reader *document.ParseCache, file string) (*Build, error) {
	b, err := render(repo, reader, file, nil)
	if err == nil && b.Failed && strings.Contains(b.Incomplete.Cause, "already registered id") {
		// Layers may rename, so only the failure shows that documents of different layers meet.
		if second, err := render(repo, reader, file, map[manifest.Identity]*sourceDocument{}); err != nil || !second.Failed {
			return second, err
		}
	}
	return b, err
}

// render finds twins within each kustomization or, with seen, across them.
func render(repo git.Dir, reader *document.ParseCache, file string, seen map[manifest.Identity]*sourceDocument) (*Build, error) {
	b := &Build{Root: &Kustomization{File: file}, Objects: map[manifest.Identity]*RenderedObject{}, inputs: map[string]git.ID{}, hashed: map[string][]*RenderedObject{}}
	files := newFiles(repo, reader, b)
	files.seen = seen
	resources, err := files.run()
	for i := 0; err == nil && i < len(resources); i++ {
		err = files.add(resources[i])
	}
	if files.broken != nil {
		return nil, files.broken
	}
	if err != nil || files.fatal != nil {
		if files.fatal == nil {
			files.fatal = new(document.NewProblem(document.FileLine{File: file, Line: 1}, "kustomize fails: "+safeMessage(err)))
		}
		b.Objects, b.Failed, b.Incomplete, b.Problems = nil, true, files.fatal, append(b.Problems, *files.fatal)
		return b, nil
	}
	return b, nil
}

func (f *buildFS) run() (resources []*resource.Resource, err error) {
	rendering.Lock()
	defer rendering.Unlock()
	defer func() {
		if recover() != nil {
			err = errors.New("it crashes on this input, as it does on an image name that is no regular expression")
		}
		if slices.ContainsFunc(f.build.Layers, func(k *Kustomization) bool { return len(k.OpenAPI) > 0 }) {
			openapi.ResetOpenAPI()
		}
	}()
	options := krusty.MakeDefaultOptions()
	// As in Flux, a kustomization may name files above its directory.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(f, path.Join(mount, f.build.Root.Dir()))
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

var (
	wrapping = regexp.MustCompile(`accumulating (resources|components): |accumulation err='accumulating resources from '[^']*': [^']*does not exist': |recursed \w+ (of|from) path '[^']*': `)
	// quoting matches from where kustomize's messages go on to quote the input, which may hold secrets.
	quoting = regexp.MustCompile("(?s)(\n|`| in object| with config|\\[patch:|literal source|\\{|map\\[|\\[\\d|illegal|invalid (utf|key)).*")
)

func safeMessage(err error) string {
	text := strings.ReplaceAll(wrapping.ReplaceAllString(err.Error(), ""), mount+"/", "")
	return strings.TrimRight(quoting.ReplaceAllString(text, ""), ": ")
}

// add finds out where a rendered object comes from.
func (f *buildFS) add(r *resource.Resource) error {
	origin, err := r.GetOrigin()
	if err != nil {
		return err
	}
	if !f.keepsOrigins {
		if err := r.SetOrigin(nil); err != nil {
			return err
		}
	}
	text, err := r.MarshalJSON()
	if err != nil {
		return err
	}
	fields, err := manifest.Decode(text)
	if err != nil {
		return err
	}
	o := &RenderedObject{FileLine: document.FileLine{File: f.build.Root.File, Line: 1}}
	o.Identity, _ = manifest.IdentityOf(fields)
	o.JSON, err = json.Marshal(fields)
	if err != nil {
		return err
	}
	f.build.Objects[o.Identity] = o

	switch {
	case origin != nil && origin.ConfiguredIn != "":
		o.File, o.Generated, o.NameBeforeHash = path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.ConfiguredIn)), true, NameBeforeHash(o.Name)
		f.traceGenerator(o)
		if o.NameBeforeHash != "" {
			f.build.hashed[o.NameBeforeHash] = append(f.build.hashed[o.NameBeforeHash], o)
		}
	case origin != nil:
		f.trace(o, path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.Path)))
	}
	return nil
}

// trace picks the document of a file that an object was made from: the one of its kind that has most of its name.
func (f *buildFS) trace(o *RenderedObject, file string) {
	o.File = file
	best := 0
	for _, source := range f.sources[file] {
		score := 1
		if strings.Contains(o.Name, source.Name) {
			score += 2 * len(source.Name)
		}
		if source.Namespace == o.Namespace {
			score++
		}
		if source.GroupKind == o.GroupKind && score > best {
			o.FileLine, o.Source, o.Marked, o.AloneInFile, o.Duplicate, best = source.FileLine, source.Identity, source.marked, source.alone, source.twin, score
		}
	}
}

// traceGenerator picks the generator that has most of an object's name.
func (f *buildFS) traceGenerator(o *RenderedObject) {
	for _, k := range f.build.Layers {
		for _, g := range k.generators() {
			if !strings.Contains(o.Name, g.Name) || len(g.Name) < len(o.Source.Name) {
				continue
			}
			o.FromEncryptedFiles = o.FromEncryptedFiles && g.Name == o.Source.Name || slices.ContainsFunc(dataOf(g), func(reference string) bool {
				resolved, _ := k.resolve(reference)
				return f.encrypted.Has(resolved)
			})
			o.Source = (manifest.Identity{GroupKind: o.GroupKind, Name: g.Name})
			if k.File == o.File {
				o.Line = k.problem("name: "+g.Name, "").Line
			}
		}
	}
}
