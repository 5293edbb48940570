package kustomize

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"tideway.dev/tideway/spoke/manifest"
)

// mountPrefix and a number make the name of a directory of a partFS.
const mountPrefix = "tideway-mount-"

// partFS is the file system that kustomize reads to render one part. It has a directory for each mount, in which paths are
// those of the repository. So two uses of one base can have different entries, and a file can be served one document at a time.
type partFS struct {
	// FileSystem is an empty file system. It only supplies the interface's methods that a build does not call.
	filesys.FileSystem
	tracer  *tracer
	mounts  []mount
	mountOf map[*layer]int
	// withOrigins is true if kustomize adds origin annotations.
	withOrigins bool
	// readUndeclared is true if kustomize has asked for a file that the part's digest does not cover.
	readUndeclared bool
}

// mount is a directory of a partFS, in which one path has the given content.
type mount struct {
	path, content string
	// layer is set if the path is a kustomization. The mount then has the repository's other files too.
	layer *layer
	// item and origin are set if the content is a document. origin is its path as origin annotations give it.
	item   *item
	origin string
}

// partObject is an object that a part has rendered. It refers to no item, so that later renders can use it.
type partObject struct {
	manifest.Identity
	json []byte
	// group is an index into the part's owned groups, and member is the index of the object's source in that group.
	group, member int
	// encrypted is true if some generator of the object reads a SOPS file.
	encrypted bool
}

// render runs kustomize on the part, and returns the objects that the part owns. entries are the part's entries in their order.
func (p *part) render(t *tracer, entries []*entry) ([]partObject, error) {
	fsys := newPartFS(t, entries, t.keepOriginAnnotations || slices.ContainsFunc(p.owned, (*item).hasAmbiguousSource))
	var objects []partObject
	partRun := run{fsys: fsys, dir: path.Join(mountPrefix+"0", t.build.Root.Dir()), size: p.workload(), ownSchema: t.ownSchema}
	err := partRun.each(func(r *resource.Resource) error {
		object, isOwned, err := p.readObject(fsys, r)
		if isOwned {
			objects = append(objects, object)
		}
		return err
	})
	if fsys.readUndeclared {
		return nil, indivisibleError("a plugin reads a file that cannot be traced")
	}
	return objects, err
}

// hasAmbiguousSource reports whether the group of a first item has several documents, so that only their origins tell them apart.
func (it *item) hasAmbiguousSource() bool {
	return slices.ContainsFunc(it.group[1:], func(other *item) bool { return other.doc != nil })
}

// newPartFS returns the file system for the entries of a part. With origins, kustomize also lists in each object every
// transformer that has run, which takes far longer than the transformers themselves.
func newPartFS(t *tracer, entries []*entry, withOrigins bool) *partFS {
	fsys := &partFS{FileSystem: filesys.MakeEmptyDirInMemory(), tracer: t, withOrigins: withOrigins, mountOf: map[*layer]int{}}
	kustomizations := map[*layer]*types.Kustomization{}
	for _, e := range entries {
		if l := e.includes; l != nil {
			kustomizations[l] = l.shared()
			fsys.mountOf[l] = len(fsys.mounts)
			fsys.mounts = append(fsys.mounts, mount{path: l.File, layer: l})
		}
		if e.layer != nil {
			e.addTo(kustomizations[e.layer], fsys)
		}
	}
	for l, k := range kustomizations {
		// Kustomize rejects a kustomization that has nothing left.
		k.MetaData = &types.ObjectMeta{Name: "part"}
		if !withOrigins {
			k.BuildMetadata = slices.DeleteFunc(slices.Clone(k.BuildMetadata), func(option string) bool { return option == types.OriginAnnotations })
		}
		fsys.mounts[fsys.mountOf[l]].content = asJSON(k)
	}
	return fsys
}

// serve adds a mount, and returns the reference with which a layer reaches the mount's file.
func (f *partFS) serve(from *layer, m mount) string {
	f.mounts = append(f.mounts, m)
	return f.referenceTo(from, len(f.mounts)-1, m.path)
}

// referenceTo returns the reference with which a layer reaches a path in a mount.
func (*partFS) referenceTo(from *layer, mount int, name string) string {
	return strings.Repeat("../", strings.Count(from.File, "/")+1) + path.Join(mountPrefix+strconv.Itoa(mount), name)
}

// locate converts a path below mountPoint into a mount and a path in the repository. The mount is nil if there is none.
func (f *partFS) locate(name string) (_ *mount, repoPath string) {
	name, _ = repositoryPath(name)
	dir, repoPath, _ := strings.Cut(name, "/")
	number, ok := strings.CutPrefix(dir, mountPrefix)
	i, err := strconv.Atoi(number)
	if !ok || err != nil || i < 0 || i >= len(f.mounts) {
		return nil, ""
	}
	return &f.mounts[i], cmp.Or(repoPath, ".")
}

// CleanedAbs implements filesys.FileSystem. Kustomize calls it only for the directories of layers.
func (f *partFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if m, repoPath := f.locate(name); m != nil && m.layer != nil && repoPath == m.layer.Dir() {
		return filesys.ConfirmedDir(filepath.Clean(name)), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
}

// ReadFile implements filesys.FileSystem.
func (f *partFS) ReadFile(name string) ([]byte, error) {
	m, repoPath := f.locate(name)
	switch {
	case m == nil:
		return nil, notExist(name)
	case repoPath == m.path:
		return []byte(m.content), nil
	case f.tracer.declared.Has(repoPath):
		content, err := f.tracer.content(f.tracer.trackFile(repoPath))
		return content, f.tracer.record(err)
	}
	if file, _ := f.tracer.repo.File(repoPath); !file.ID.IsZero() {
		f.readUndeclared = true
	}
	return nil, notExist(name)
}

const errUnforeseen = indivisibleError("an object gets a name or a namespace that cannot be traced")

// readObject converts an object that kustomize has rendered, and reports whether the part owns that object.
// It returns errUnforeseen if the tracer has not foreseen the object's identity, because other parts may then be wrong too.
func (p *part) readObject(fsys *partFS, r *resource.Resource) (object partObject, isOwned bool, _ error) {
	source, err := fsys.restoreOrigin(r)
	if err != nil {
		return object, false, err
	}
	object.Identity, object.json, err = encodeObject(r)
	if err != nil {
		return object, false, err
	}
	mayBeObject := func(it *item) bool { return it.mayRenderAs(object.Identity) }
	var first *item
	if source != nil && slices.ContainsFunc(source.first().group, mayBeObject) {
		first = source.first()
	} else if source == nil {
		first = p.onlyGroupWith(mayBeObject)
	}
	if first == nil {
		return object, false, errUnforeseen
	}
	object.group = slices.Index(p.owned, first)
	object.member = slices.Index(first.group, cmp.Or(source, likelySource(first.group, mayBeObject)))
	object.encrypted = slices.ContainsFunc(first.group, func(it *item) bool {
		return it.generator != nil && fsys.tracer.readsEncryptedFile(it.entry.layer.Kustomization, *it.generator)
	})
	return object, object.group >= 0, nil
}

// likelySource returns the item of a group that an object without an origin comes from: the last generator that replaces
// an earlier object, or else the first matching item.
func likelySource(group []*item, match func(*item) bool) *item {
	source := group[slices.IndexFunc(group, match)]
	for _, it := range group {
		if it.generator != nil && types.NewGenerationBehavior(it.generator.Behavior) == types.BehaviorReplace {
			source = it
		}
	}
	return source
}

func (it *item) mayRenderAs(id manifest.Identity) bool {
	hasName := it.name.mayBe(id.Name) || it.mayBeRenamed() && it.name.mayBe(strings.TrimSuffix(NameBeforeHash(id.Name), "-"))
	return it.kind == id.Kind && hasName && it.namespace.mayBe(effectiveNamespace(id.Namespace))
}

// onlyGroupWith returns the first item of the part's group that has a matching item, or nil unless there is exactly one such group.
func (p *part) onlyGroupWith(match func(*item) bool) (first *item) {
	for it := range p.items {
		if !match(it) {
			continue
		}
		if first != nil && first != it.first() {
			return nil
		}
		first = it.first()
	}
	return first
}

// restoreOrigin gives an object the origin annotation that it has in the whole build, if any. It returns the item of the object's
// document, or nil if the origin names none.
func (f *partFS) restoreOrigin(r *resource.Resource) (source *item, _ error) {
	if !f.withOrigins {
		return nil, nil
	}
	origin, err := r.GetOrigin()
	if err != nil || origin == nil {
		return nil, err
	}
	rootDir := path.Join(mountPoint, mountPrefix+"0", f.tracer.build.Root.Dir())
	m, repoPath := f.locate(path.Join(rootDir, filepath.ToSlash(cmp.Or(origin.ConfiguredIn, origin.Path))))
	switch {
	case m != nil && m.item != nil:
		source = m.item
		origin.Path = filepath.FromSlash(m.origin)
	case m != nil && m.layer != nil && origin.ConfiguredIn != "":
		origin.ConfiguredIn = filepath.Join(m.layer.originDir, m.layer.referenceTo(repoPath))
	default:
		return nil, indivisibleError("the origin of an object cannot be traced")
	}
	if !f.tracer.keepOriginAnnotations {
		origin = nil
	}
	return source, r.SetOrigin(origin)
}
