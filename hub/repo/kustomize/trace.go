package kustomize

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"tideway.dev/tideway/hub/repo/git"
)

// These limits bound the work of tracing. A build that exceeds one of them is rendered whole.
const (
	// maxLinks counts each entry that may apply to an item, and each value that such an entry may write,
	// and whatever else the tracer keeps for each item.
	maxLinks = 5_000_000
	// maxNames is the number of names, or of namespaces, that one item may have at the same time.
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
	// hasSchema is true once the tracer has come to a layer with "openapi".
	hasSchema bool
	// whyWhole is the first reason to render the build whole. Tracing goes on, to find out how large the objects can get.
	whyWhole error
	// err is the first reason to stop. It is an indivisibleError, or what reading a file has returned.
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
		t.needsWhole("buildMetadata has transformerAnnotations")
	}
	t.readFieldConfig(layers)
	t.traceLayer(layers[0])
	// The reference index holds each item under each pair of a name and a namespace.
	for _, it := range t.items {
		t.countLinks((len(it.name.ever) + len(it.namespace.ever)) * (1 + len(it.namespace.now)))
	}
	if err := cmp.Or(t.err, t.whyWhole); err != nil {
		return nil, err
	}
	t.pinLayers(layers)
	t.formGroups()
	t.markSpareCopies()
	return t, nil
}

// needsWhole records that the build has to be rendered whole.
func (t *tracer) needsWhole(reason indivisibleError) {
	if t.whyWhole == nil {
		t.whyWhole = reason
	}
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

// need records that an entry fails, or does something else, without some items.
func (t *tracer) need(e *entry, items []*item, d depth) {
	t.countLinks(len(items))
	for _, it := range items {
		e.needs = append(e.needs, need{item: it, depth: d})
	}
}

// grow records that each of some items may get larger by a number of bytes.
func (t *tracer) grow(items []*item, bytes int) {
	if bytes == 0 {
		return
	}
	t.addedBytes += len(items) * bytes
	for _, it := range items {
		it.bytes += bytes
	}
}

func (t *tracer) countLinks(count int) {
	t.links += count
	if t.links > maxLinks {
		t.stop(indivisibleError("its patches and other entries apply to too many objects"))
	}
}

// auxiliaryFile returns a file that a layer refers to, other than a resource.
func (t *tracer) auxiliaryFile(l *layer, reference string) git.File {
	name, _ := l.resolve(reference)
	file := t.trackFile(name)
	if file.ID.IsZero() || IsKustomizationFile(name) {
		t.stop(indivisibleError("a kustomization refers to a directory or a kustomization where a file belongs"))
		return git.File{}
	}
	t.read.bytes += int(t.repo.Size(file))
	t.stop(t.checkBuildLimits())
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
	if t.err != nil {
		return
	}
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
	if !l.isComponent {
		t.countLinks(len(l.affecting))
	}
	k := l.safe
	files := t.declare(l, slices.Concat(k.Configurations, k.Crds, k.Generators, k.Transformers, []string{k.OpenAPI["path"]})...)
	l.entry = t.newEntry(l.parent, digestOf("layer", l.File, l.originDir, asJSON(l.isComponent), asJSON(l.shared()), files), l.addToParent)
	l.entry.includes = l
	// What a schema means to kustomize depends on the objects that it has seen before the schema.
	if len(k.OpenAPI) > 0 && !t.hasSchema {
		t.hasSchema = true
		t.pinned = append(t.pinned, l.entry)
		if len(t.items) > 0 {
			t.needsWhole("openapi is set in a base or a component that comes after other resources")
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
	it := &item{doc: doc, file: file, bytes: len(doc.text)}
	it.labels.add(doc.labels)
	it.entry = t.newEntry(l, digestOf("document", file, origin, string(doc.digest[:])), func(k *types.Kustomization, fsys *partFS) {
		k.Resources = append(k.Resources, fsys.serve(l, mount{path: file, content: doc.text, origin: origin, item: it}))
	})
	if doc.hasBuildAnnotation {
		t.needsWhole("a document has one of kustomize's internal annotations")
	}
	it.unsure = doc.invalid
	t.addItem(it, doc.TypeMeta, doc.name, doc.namespace)
}

func (t *tracer) addItem(it *item, typeMeta yaml.TypeMeta, name, namespace string) {
	it.entry.produces = it
	it.entry.used = true
	it.index = len(t.items)
	it.kind = typeMeta.Kind
	it.labels.unknown = it.labels.unknown || t.config.anyLabel.has(it.kind)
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
	case !known && t.hasSchema:
		s = unknownScope
	}
	t.scopes[typeMeta] = s
	return s
}

// setNames replaces the names that an item may have now.
func (t *tracer) setNames(it *item, names ...string) {
	if len(names) > maxNames {
		t.needsWhole("an object may get too many different names")
		return
	}
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameLength }) {
		t.needsWhole("a name is longer than 253 characters")
		return
	}
	t.countLinks(len(names))
	for _, name := range it.name.set(names...) {
		t.byName[name] = append(t.byName[name], it)
	}
}

// setNamespaces replaces the namespaces that an item may have now.
func (t *tracer) setNamespaces(it *item, namespaces ...string) {
	if len(namespaces) > maxNames {
		t.needsWhole("an object may get too many different namespaces")
		return
	}
	t.countLinks(len(it.namespace.set(namespaces...)) * len(it.namespace.ever))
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
		bytesBefore := t.read.bytes
		it := &item{generator: args, file: l.File, entry: t.newEntry(l, digestOf(kind, text, t.declare(l, dataReferences(*args)...)), addTo)}
		it.bytes = len(text) + t.read.bytes - bytesBefore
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
	it.labels.unknown = true
	t.addItem(it, yaml.TypeMeta{APIVersion: "v1", Kind: kind}, name, namespace)
	for _, other := range earlier {
		merge(it, other)
		it.unsure = true
		other.unsure = true
		other.labels.unknown = true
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
