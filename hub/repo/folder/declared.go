package folder

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/internal/textfile"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxDeclaredAppliers bounds the appliers that are taken from one repository, because appliers can multiply each other.
const maxDeclaredAppliers = 10_000

// declaredApplier is an applier that a repository has a document for, as the applier's parents render it.
type declaredApplier struct {
	*spoke.Applier
	line int
	// cluster is the directory of the outermost applier above this one. Appliers with different values may be on different clusters.
	cluster string
}

// key returns the key for the applier's build.
func (d declaredApplier) key() string { return applierKey(d.Applier) + " " + d.cluster }

// declaredAppliers finds the appliers that a repository defines, and that read that same repository. The zero value is ready for update.
type declaredAppliers struct {
	appliers []declaredApplier

	listing git.DirListing
	graph   kustomize.Graph
	// objects holds the objects of spoke.ApplierKinds in each file that has some.
	objects map[string][]document.ManifestObject
	// builds and renderers hold the build and the renderer of each rendered parent, by the parent's key.
	builds    map[string]*kustomize.Build
	renderers map[string]*kustomize.Renderer
}

// update brings the appliers up to date with repo, and reports whether they may have changed.
func (d *declaredAppliers) update(repo git.Dir, cache *document.ParseCache, known Appliers) (changed bool, err error) {
	defer func() {
		if err != nil {
			*d = declaredAppliers{}
		}
	}()
	if d.objects == nil {
		d.objects = map[string][]document.ManifestObject{}
	}
	for file := range repo.ChangedSince(d.listing) {
		objects, err := applierObjectsIn(repo, cache, file)
		if err != nil {
			return false, err
		}
		changed = changed || len(objects)+len(d.objects[file.Path]) > 0 || kustomize.IsKustomizationFile(file.Path) || d.dependsOn(file.Path)
		delete(d.objects, file.Path)
		if len(objects) > 0 {
			d.objects[file.Path] = objects
		}
	}
	d.listing = repo.Listing()
	if !changed {
		return false, nil
	}
	if _, _, err := d.graph.Update(repo, cache); err != nil {
		return false, err
	}
	finder := applierFinder{declaredAppliers: d, repo: repo, cache: cache, known: known}
	return true, finder.run()
}

func (d *declaredAppliers) dependsOn(name string) bool {
	for _, b := range d.builds {
		if b.DependsOn(name) {
			return true
		}
	}
	return false
}

// clusterDirOf returns the nearest directory around a file that holds the outermost appliers of a cluster, or "".
func (d *declaredAppliers) clusterDirOf(name string) (dir string) {
	for _, a := range d.appliers {
		if isUnder(name, a.cluster) && len(a.cluster) > len(dir) {
			dir = a.cluster
		}
	}
	return dir
}

// applierObjectsIn returns the objects of spoke.ApplierKinds in a file. It parses only a file that mentions one of their groups.
func applierObjectsIn(repo git.Dir, cache *document.ParseCache, file git.File) (objects []document.ManifestObject, _ error) {
	if file.ID.IsZero() || !hasManifestExtension(file.Path) || repo.Size(file) > yamledit.MaxFileSize {
		return nil, nil
	}
	text, err := repo.Read(file)
	if err != nil {
		return nil, err
	}
	text = textfile.Decode(text)
	if !bytes.Contains(text, []byte("fluxcd.io/v")) && !bytes.Contains(text, []byte("argoproj.io/v")) {
		return nil, nil
	}
	parsed, err := cache.Read(repo, file)
	if err != nil {
		return nil, err
	}
	for _, o := range parsed.Objects {
		// Tideway's own documents record what some cluster has, and define nothing.
		if slices.Contains(spoke.ApplierKinds, o.GroupKind) && !document.HasMark(o.Text) {
			o.Text = nil
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// applierFinder holds the state of one search. An applier's document is often changed on its way to a cluster, by a kustomization
// or by the applier that applies it. So the search starts at the outermost appliers, and renders its way down.
type applierFinder struct {
	*declaredAppliers
	repo  git.Dir
	cache *document.ParseCache
	known Appliers

	// written are the appliers as their documents have them.
	written []declaredApplier
	// all holds every object of spoke.ApplierKinds as it is written.
	all             []manifest.Fields
	readsRepository func(*spoke.Applier) bool
	// using holds the graph's DirsUsing for each file in objects.
	using map[string]sets.Set[string]
	// reached holds the documents that have been found through a parent.
	reached sets.Set[document.FileLine]
	// earlier holds the builds of the previous search.
	earlier map[string]*kustomize.Build
}

func (f *applierFinder) run() error {
	f.appliers = nil
	f.earlier = f.builds
	f.builds = map[string]*kustomize.Build{}
	f.reached = sets.New[document.FileLine]()
	f.using = map[string]sets.Set[string]{}
	if f.renderers == nil {
		f.renderers = map[string]*kustomize.Renderer{}
	}
	var objects []document.ManifestObject
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		f.using[name] = f.graph.DirsUsing(name)
		objects = append(objects, f.objects[name]...)
	}
	for _, o := range objects {
		f.all = append(f.all, o.Fields)
	}
	f.written = f.parse(objects, "")
	var plain []spoke.Applier
	for _, d := range f.written {
		plain = append(plain, *d.Applier)
	}
	f.readsRepository = f.known.guessRepository(f.repo, plain)

	outermost := slices.DeleteFunc(slices.Clone(f.written), f.hasParent)
	// An applier that no parent turns out to render comes last, and counts as an outermost applier too.
	for _, top := range slices.Concat(outermost, f.written) {
		if !f.reached.Has(document.FileLine{File: top.Declared, Line: top.line}) {
			if err := f.descendFrom(top); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(f.renderers, func(key string, _ *kustomize.Renderer) bool { return f.builds[key] == nil })
	return nil
}

// parse returns the appliers among some objects. A source among the same objects takes precedence over others of its name.
func (f *applierFinder) parse(objects []document.ManifestObject, cluster string) (appliers []declaredApplier) {
	candidates := slices.Clone(f.all)
	for _, o := range objects {
		candidates = append(candidates, o.Fields)
	}
	sources := spoke.NewFluxSources(candidates)
	for _, o := range objects {
		for _, a := range spoke.ParseAppliers(o.Fields, sources) {
			a.Declared = o.File
			appliers = append(appliers, declaredApplier{Applier: &a, line: o.Line, cluster: cmp.Or(cluster, path.Dir(o.File))})
		}
	}
	return appliers
}

func (f *applierFinder) applies(a *spoke.Applier, file string) bool {
	return reaches(&f.graph, a, file, f.using[file]) && f.readsRepository(a)
}

func (f *applierFinder) hasParent(child declaredApplier) bool {
	return slices.ContainsFunc(f.written, func(parent declaredApplier) bool {
		return parent != child && f.applies(parent.Applier, child.Declared)
	})
}

// descendFrom adds an outermost applier, and all the appliers that it leads to.
func (f *applierFinder) descendFrom(top declaredApplier) error {
	queue, err := f.throughKustomizations(top)
	if err != nil {
		return err
	}
	seen := sets.New[string]()
	for ; len(queue) > 0 && len(f.appliers) < maxDeclaredAppliers; queue = queue[1:] {
		d := queue[0]
		f.reached.Insert(document.FileLine{File: d.Declared, Line: d.line})
		if seen.Has(d.key()) || !f.readsRepository(d.Applier) {
			continue
		}
		seen.Insert(d.key())
		f.appliers = append(f.appliers, d)
		isParent := slices.ContainsFunc(f.written, func(child declaredApplier) bool { return f.applies(d.Applier, child.Declared) })
		if !isParent || kustomize.WhyUnrenderable(f.repo, d.Applier) != "" {
			continue
		}
		children, err := f.renderedBy(d.key(), d.Applier, d.cluster)
		if err != nil {
			return err
		}
		queue = append(queue, children...)
	}
	return nil
}

// throughKustomizations returns an outermost applier as the kustomizations that list it render it, together with the other appliers there.
func (f *applierFinder) throughKustomizations(top declaredApplier) (rendered []declaredApplier, _ error) {
	for _, root := range f.graph.RootsUsing(top.Declared) {
		appliers, err := f.renderedBy(root.File, nil, root.Dir())
		if err != nil {
			return nil, err
		}
		rendered = append(rendered, appliers...)
	}
	if len(rendered) > 0 {
		return rendered, nil
	}
	// The sources of an Application share a document.
	return slices.DeleteFunc(slices.Clone(f.written), func(d declaredApplier) bool { return d.Declared != top.Declared || d.line != top.line }), nil
}

// renderedBy returns the appliers that a parent renders. If parent is nil, key is the file of a root.
func (f *applierFinder) renderedBy(key string, parent *spoke.Applier, cluster string) (_ []declaredApplier, err error) {
	if f.renderers[key] == nil {
		f.renderers[key] = kustomize.NewRenderer(key)
	}
	b := cmp.Or(f.builds[key], f.earlier[key])
	switch {
	case b != nil && b.UpToDate(f.repo) && (parent == nil || kustomize.RenderAlike(parent, b.Applier)):
	case parent == nil:
		b, err = f.renderers[key].Render(f.repo, f.cache, kustomize.NoVeto)
	default:
		b, err = f.renderers[key].RenderApplied(key, parent, f.repo, f.cache, kustomize.NoVeto)
	}
	if err != nil {
		return nil, err
	}
	f.builds[key] = b
	var objects []document.ManifestObject
	for _, id := range slices.SortedFunc(maps.Keys(b.Objects), manifest.Identity.Compare) {
		if o := b.Objects[id]; slices.Contains(spoke.ApplierKinds, id.GroupKind) && !o.Marked {
			objects = append(objects, document.ManifestObject{FileLine: o.FileLine, Fields: b.AsApplied(o)})
		}
	}
	return f.parse(objects, cluster), nil
}

// guessRepository returns a test for the appliers that read the repository, for when a URL cannot be relied on: a bootstrap
// often keeps the source out of Git, and a checkout may be a fork. candidates are the appliers that will be tested.
func (ap Appliers) guessRepository(repo git.Dir, candidates []spoke.Applier) func(*spoke.Applier) bool {
	urls := sets.New[string]()
	knowsURL := ap.local == notLocal
	for i := range candidates {
		if a := &candidates[i]; a.Source == spoke.SourceGit {
			urls.Insert(repositoryPath(a.Folder.URL))
			knowsURL = knowsURL || ap.ReadsRepository(a)
		}
	}
	return func(a *spoke.Applier) bool {
		if a.Source == spoke.SourceOther || a.Source == spoke.SourceGit && knowsURL {
			return ap.ReadsRepository(a)
		}
		if a.Folder.Path == "." {
			// Every repository has that path.
			return len(urls) <= 1 && a.Source == spoke.SourceGit || manifest.Get[string](a.Spec, "sourceRef", "name") == "flux-system"
		}
		dir, err := repo.Sub(a.Folder.Path)
		return err == nil && !dir.ID().IsZero()
	}
}
