package kustomize

import (
	"iter"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func init() {
	// Each "copy" operation of a JSON patch can double the size of a document, so a short patch could exhaust the memory.
	jsonpatch.AccumulatedCopySizeLimit = yamledit.MaxFileSize / 16
}

// Build is the result of rendering one root kustomization. It is immutable.
type Build struct {
	// Key tells a build from the other builds of a repository. Without an Applier, it is the root's file.
	Key string
	// Applier is nil unless the build is rendered as a Flux Kustomization or an Argo CD Application renders it.
	Applier *spoke.Applier
	// Root has the Applier's options merged into it.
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
	// WhyWhole says why the build was rendered whole, as a clause that follows "because". It is "" for a build in parts.
	WhyWhole string

	// inputs holds every path that the build looked up, with the blob ID of the file, or a zero ID if there was no file.
	inputs map[string]git.ID
	// scan is nil unless the root is generated.
	scan *scan
	// shared is the metadata that the Applier gives to every object.
	shared commonMetadata
	// hashed holds the generated objects whose names end in a hash, by their NameBeforeHash.
	hashed map[string][]*RenderedObject
	// byName holds the objects by their identities without the namespace. A name with variables is left out of the identity too.
	byName map[manifest.Identity][]*RenderedObject
	// patchDocuments holds the merge patches in each patch, by its file or its inline text. It is empty if the build was rendered whole.
	patchDocuments map[string][]*documentSummary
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

	// layers are the kustomizations that can change the object, starting with the root. If it is nil, any layer may.
	layers []*Kustomization
}

// Fields returns a copy of the object that the caller may modify.
func (o *RenderedObject) Fields() manifest.Fields {
	fields, _ := manifest.Decode(o.JSON)
	return fields
}

// Describing returns a rendered object that may describe the object with an identity, or nil if there is none.
func (b *Build) Describing(id manifest.Identity) *RenderedObject {
	if o, ok := b.Objects[id]; ok {
		return o
	}
	for _, name := range []string{id.Name, ""} {
		for _, o := range b.byName[manifest.Identity{GroupKind: id.GroupKind, Name: name}] {
			if o.MayDescribe(id) {
				return o
			}
		}
	}
	return nil
}

// DependsOn reports whether changing, creating or removing the file at a path could change the build.
func (b *Build) DependsOn(path string) bool {
	_, ok := b.inputs[path]
	return ok || b.scan.dependsOn(path)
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
	return b.scan.upToDate(repo)
}

// String names the build in a message.
func (b *Build) String() string {
	if b.Applier != nil {
		return b.Applier.Name
	}
	return b.Root.File
}

// LeavesOut reports whether the build's Applier may apply objects that the build lacks.
func (b *Build) LeavesOut() bool {
	return len(b.Problems) > 0 || b.HasJsonnet() || b.Applier != nil && b.Applier.Folder.HasIncludes
}

// HasJsonnet reports whether the build's Applier evaluates Jsonnet files, which the build leaves out.
func (b *Build) HasJsonnet() bool { return b.scan != nil && b.scan.hasJsonnet }

// RenamesObjects reports whether some layer adds a prefix or a suffix to the names of objects.
func (b *Build) RenamesObjects() bool {
	return slices.ContainsFunc(b.Layers, func(k *Kustomization) bool { return k.NamePrefix+k.NameSuffix != "" })
}

// add adds an object to a build that is being rendered.
func (b *Build) add(o *RenderedObject) {
	b.Objects[o.Identity] = o
	key := manifest.Identity{GroupKind: o.GroupKind}
	if !manifest.HasVariable(o.Name) {
		key.Name = o.Name
	}
	b.byName[key] = append(b.byName[key], o)
	if o.NameBeforeHash != "" {
		b.hashed[o.NameBeforeHash] = append(b.hashed[o.NameBeforeHash], o)
	}
}
