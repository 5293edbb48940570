package kustomize

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"tideway.dev/tideway/hub/repo/git"
)

// These limits bound the work of tracing. A build that exceeds one of them is rendered whole.
const (
	// maxLinks counts each entry that may apply to an item, and each value that such an entry may write.
	maxLinks = 5_000_000
	// maxNames is the number of names that one item may have at the same time.
	maxNames = 16
)

// tracer follows each object of a build through the layers, in the order of kustomize, to find the entries that may apply to
// the object and the names that it may get. It changes no object: it only has to find too much rather than too little.
type tracer struct {
	*buildFS
	config  fieldConfig
	items   []*item
	entries []*entry
	// pinned are the entries that every part has to have, because they affect the whole build.
	pinned []*entry
	// byName holds the items by each name that they may have had, and unnamed holds those whose names are unknown.
	byName  map[string][]*item
	unnamed []*item
	scopes  map[yaml.TypeMeta]scope
	// declared are the files that kustomize may read from the repository, because their IDs are in the digest of an entry.
	declared sets.Set[string]
	links    int
	// err is the first reason to stop. It is errIndivisible, or what reading a file has returned.
	err error
}

// scope says whether kustomize takes a type for cluster-scoped.
type scope int

const (
	namespaced scope = iota
	clusterScoped
	unknownScope
)

// trace returns the tracer of a build, whose root is the first of the layers.
func trace(f *buildFS, layers []*layer) (*tracer, error) {
	t := &tracer{buildFS: f, byName: map[string][]*item{}, scopes: map[yaml.TypeMeta]scope{}, declared: sets.New[string]()}
	// These annotations list every transformer of the build, whether or not it applies to the object.
	if slices.Contains(f.build.Root.BuildMetadata, types.TransformerAnnotations) {
		return nil, errIndivisible
	}
	t.readFieldConfig(layers)
	t.traceLayer(layers[0])
	if t.err == nil {
		t.pinLayers(layers)
		t.formGroups()
	}
	return t, t.err
}

func (t *tracer) stop(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tracer) newEntry(l *layer, d digest, addTo func(*types.Kustomization, *partFS)) *entry {
	e := &entry{layer: l, order: len(t.entries), digest: d, addTo: addTo}
	t.entries = append(t.entries, e)
	return e
}

// link records that an entry may apply to some items.
func (t *tracer) link(e *entry, items ...*item) {
	t.countLinks(len(items))
	for _, it := range items {
		it.entries = append(it.entries, e)
		e.used = true
	}
}

func (t *tracer) countLinks(count int) {
	t.links += count
	if t.links > maxLinks {
		t.stop(errIndivisible)
	}
}

// auxiliaryFile returns a file that a layer refers to, other than a resource.
func (t *tracer) auxiliaryFile(l *layer, reference string) git.File {
	name, _ := l.resolve(reference)
	file := t.trackFile(name)
	if file.ID.IsZero() || IsKustomizationFile(name) {
		t.stop(errIndivisible)
		return git.File{}
	}
	t.byteCount += int(t.repo.Size(file))
	t.stop(t.checkLimits(buildLimits))
	return file
}

// declare lets kustomize read files of the repository, and returns their IDs for a digest.
func (t *tracer) declare(l *layer, references ...string) (ids string) {
	for _, reference := range references {
		if reference != "" && !isInline(reference) {
			file := t.auxiliaryFile(l, reference)
			t.declared.Insert(file.Path)
			ids += string(file.ID[:])
		}
	}
	return ids
}

// find returns the items of a layer that a selector may select at this point of the build.
func (t *tracer) find(l *layer, s selector) (found []*item) {
	if t.err != nil {
		return nil
	}
	lists := [][]*item{t.items}
	if s.name.pattern == nil && s.name.text != "" {
		lists = [][]*item{t.byName[s.name.text], t.unnamed}
	}
	for _, list := range lists {
		// Whatever was added to a list since the layer's start belongs to the layer.
		for i := len(list) - 1; i >= 0 && list[i].index >= l.start; i-- {
			if s.selects(list[i]) {
				found = append(found, list[i])
			}
		}
	}
	return found
}

func (t *tracer) traceLayer(l *layer) {
	l.start = len(t.items)
	switch {
	case l.isComponent:
		l.start = l.parent.start
		l.affecting = l.parent.affecting
	case l.parent != nil:
		l.affecting = slices.Concat(l.parent.affecting, l.kustomizationsWithComponents())
	default:
		l.affecting = l.kustomizationsWithComponents()
	}
	k := l.safe
	files := t.declare(l, slices.Concat(k.Configurations, k.Crds, k.Generators, k.Transformers, []string{k.OpenAPI["path"]})...)
	l.entry = t.newEntry(l.parent, digestOf("layer", l.File, l.originDir, asJSON(l.isComponent), asJSON(l.shared()), files), l.addToParent)
	l.entry.includes = l
	// What a schema means to kustomize depends on the objects that it has seen before the schema.
	if len(k.OpenAPI) > 0 && !t.ownSchema {
		t.ownSchema = true
		t.pinned = append(t.pinned, l.entry)
		if len(t.items) > 0 {
			t.stop(errIndivisible)
		}
	}

	for _, resource := range l.resources {
		if resource.base != nil {
			t.traceLayer(resource.base)
		}
		for _, doc := range resource.documents {
			t.addDocument(l, resource.reference, doc)
		}
	}
	t.addGenerators(l)
	for _, component := range l.components {
		t.traceLayer(component)
		if component.transformsAll() {
			l.always = append(l.always, component.entry)
		}
	}
	if t.err == nil {
		t.traceTransformers(l)
	}
}

func (l *layer) addToParent(parent *types.Kustomization, fsys *partFS) {
	reference := fsys.referenceTo(l.parent, fsys.mountOf[l], l.Dir())
	if l.isComponent {
		parent.Components = append(parent.Components, reference)
	} else {
		parent.Resources = append(parent.Resources, reference)
	}
}

func (t *tracer) addDocument(l *layer, reference string, doc *documentSummary) {
	file, origin := path.Join(l.Dir(), reference), path.Join(l.originDir, reference)
	it := &item{doc: doc, file: file}
	it.entry = t.newEntry(l, digestOf("document", file, origin, string(doc.digest[:])), func(k *types.Kustomization, fsys *partFS) {
		k.Resources = append(k.Resources, fsys.serve(l, mount{path: file, content: doc.text, origin: origin, item: it}))
	})
	if doc.hasBuildAnnotation {
		t.stop(errIndivisible)
	}
	it.unsure = doc.invalid
	t.addItem(it, doc.TypeMeta, doc.name, doc.namespace)
}

func (t *tracer) addItem(it *item, typeMeta yaml.TypeMeta, name, namespace string) {
	it.entry.produces = it
	it.entry.used = true
	it.index = len(t.items)
	it.kind = typeMeta.Kind
	it.nameDigest = digestOf(typeMeta.APIVersion, typeMeta.Kind, name, namespace)
	it.namespace = newHistory(effectiveNamespace(namespace))
	s := t.scopeOf(typeMeta)
	it.clusterScoped = s == clusterScoped
	it.namespace.unknown = s != namespaced
	t.items = append(t.items, it)
	t.setNames(it, name)
}

func (t *tracer) scopeOf(typeMeta yaml.TypeMeta) scope {
	s, ok := t.scopes[typeMeta]
	if ok {
		return s
	}
	switch isNamespaced, known := builtInScope(typeMeta); {
	case known && !isNamespaced:
		s = clusterScoped
	case !known && t.ownSchema:
		s = unknownScope
	}
	t.scopes[typeMeta] = s
	return s
}

// setNames replaces the names that an item may have now.
func (t *tracer) setNames(it *item, names ...string) {
	if len(names) > maxNames {
		t.stop(errIndivisible)
		return
	}
	for _, name := range it.name.set(names...) {
		if len(name) > maxNameLength {
			t.stop(errIndivisible)
		}
		t.byName[name] = append(t.byName[name], it)
	}
}

// forgetName records that an item may get any name.
func (t *tracer) forgetName(it *item) {
	if !it.name.unknown {
		t.unnamed = append(t.unnamed, it)
	}
	it.name.unknown = true
	it.unsure = true
}

func (t *tracer) addGenerators(l *layer) {
	add := func(kind string, args *types.GeneratorArgs, text string, addTo func(*types.Kustomization, *partFS)) {
		it := &item{generator: args, file: l.File, entry: t.newEntry(l, digestOf(kind, text, t.declare(l, dataReferences(*args)...)), addTo)}
		it.hashed = !disablesHash(args.Options) && !disablesHash(l.safe.GeneratorOptions)
		t.addGenerated(it, kind, args.Name, args.Namespace)
	}
	for i, args := range l.safe.ConfigMapGenerator {
		add("ConfigMap", &l.safe.ConfigMapGenerator[i].GeneratorArgs, asJSON(args), func(k *types.Kustomization, _ *partFS) {
			k.ConfigMapGenerator = append(k.ConfigMapGenerator, args)
		})
	}
	for i, args := range l.safe.SecretGenerator {
		add("Secret", &l.safe.SecretGenerator[i].GeneratorArgs, asJSON(args), func(k *types.Kustomization, _ *partFS) {
			k.SecretGenerator = append(k.SecretGenerator, args)
		})
	}
	t.addGeneratorPlugins(l)
}

func disablesHash(options *types.GeneratorOptions) bool {
	return options != nil && options.DisableNameSuffixHash
}

// addGenerated adds the item of a generator, in one group with the earlier items that it may merge with or replace.
func (t *tracer) addGenerated(it *item, kind, name, namespace string) {
	earlier := t.find(it.entry.layer, selectExactly(kind, name, effectiveNamespace(namespace)))
	t.addItem(it, yaml.TypeMeta{APIVersion: "v1", Kind: kind}, name, namespace)
	for _, other := range earlier {
		merge(it, other)
		it.unsure = true
		other.unsure = true
	}
}

// pinLayers pins the layers whose transformer configurations and variables apply to the objects of other layers too.
func (t *tracer) pinLayers(layers []*layer) {
	for _, l := range layers {
		if len(l.safe.Vars) > 0 {
			t.pinned = append(t.pinned, l.entry)
		}
		if len(l.safe.Configurations)+len(l.safe.Crds) == 0 {
			continue
		}
		t.pinned = append(t.pinned, l.entry)
		// Of two field specifications that overlap, kustomize keeps the one that it sees first.
		// So it matters whether a base with the default configuration comes before this one.
		for above := l; above != nil; above = above.parent {
			if i := slices.IndexFunc(above.resources, func(r layerResource) bool { return r.base != nil }); i >= 0 {
				t.pinned = append(t.pinned, above.resources[i].base.entry)
			}
		}
	}
}

// formGroups merges the items that may end with the same kind, name and namespace, and lists the items of each group.
// That covers every collision, because the layers treat two objects alike from the time that these have the same identity.
func (t *tracer) formGroups() {
	type identity struct{ kind, name, namespace string }
	// anyValue stands for all names or all namespaces, if some item's name or namespace is unknown.
	const anyValue = "\x00"
	unknown := sets.New[identity]()
	for _, it := range t.items {
		if it.name.unknown {
			unknown.Insert(identity{it.kind, anyValue, anyValue})
		}
		for _, name := range it.name.now {
			if it.namespace.unknown {
				unknown.Insert(identity{it.kind, name, anyValue})
			}
		}
	}
	firstWith := make(map[identity]*item, len(t.items))
	for _, it := range t.items {
		for _, name := range it.name.now {
			for _, namespace := range it.namespace.now {
				id := identity{it.kind, name, namespace}
				if wider := (identity{it.kind, anyValue, anyValue}); unknown.Has(wider) {
					id = wider
				} else if wider := (identity{it.kind, name, anyValue}); unknown.Has(wider) {
					id = wider
				}
				if other, ok := firstWith[id]; ok {
					merge(it, other)
				} else {
					firstWith[id] = it
				}
			}
		}
	}
	for _, it := range t.items {
		first := it.first()
		first.group = append(first.group, it)
	}
}
