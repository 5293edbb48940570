package kustomize

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// part is a share of a build's objects, with everything else that kustomize needs to render them as the whole build does.
type part struct {
	references *referenceIndex
	// owned are the first items of the groups that the build takes from this part.
	owned   []*item
	items   map[*item]depth
	entries map[*entry]depth
	// transformers counts the entries that are neither layers nor objects, each of which kustomize tries on every object.
	transformers int
}

// maxApplications is the number of pairs of an object and a transformer at which a part ends early.
// They take kustomize about as long as starting a run.
const maxApplications = 100

// renderInParts renders the build. It returns errIndivisible if the build has to be rendered whole instead.
func (f *buildFS) renderInParts(veto Veto) error {
	loader := treeLoader{buildFS: f, safe: map[string]*types.Kustomization{}}
	if _, err := loader.load(nil, f.build.Root.Dir(), "", false); err != nil {
		return f.record(err)
	}
	if f.objectCount+loader.transformerCount <= 2*f.renderer.partSize {
		return errIndivisible
	}
	t, err := trace(f, loader.layers)
	if err != nil {
		return f.record(err)
	}
	parts, err := t.split()
	if err != nil {
		return err
	}
	sources := f.sourcesByIdentity()
	for _, p := range parts {
		entries := slices.SortedFunc(maps.Keys(p.entries), func(a, b *entry) int { return a.order - b.order })
		objects, err := f.renderer.parts.load(p.digest(entries), func() ([]partObject, error) { return p.render(t, entries) })
		if err != nil {
			return err
		}
		for _, object := range objects {
			o := p.renderedObject(object, sources)
			if f.build.Objects[o.Identity] != nil {
				return errIndivisible
			}
			f.build.add(o)
			f.abort = veto(o)
			if f.abort != nil {
				return f.abort
			}
		}
	}
	return nil
}

// split shares out the groups and the unused entries among parts. A part ends after an object whose name has a certain
// checksum, so that adding or removing an object leaves the other parts as they are.
func (t *tracer) split() (parts []*part, _ error) {
	references := newReferenceIndex(t)
	size := t.renderer.partSize
	var current *part
	count := 0
	// cost counts the pairs of objects that kustomize compares in all parts.
	cost := 0
	end := func() {
		cost += len(current.items) * len(current.items)
		parts = append(parts, current)
		current = nil
	}
	add := func(key string, addTo func(*part)) {
		if current == nil {
			current = &part{references: references, items: map[*item]depth{}, entries: map[*entry]depth{}}
			count = 0
			for _, e := range t.pinned {
				current.addEntry(e, byContent)
			}
		}
		addTo(current)
		count++
		if count >= 2*size || count*current.transformers >= maxApplications || int(crc32.ChecksumIEEE([]byte(key))>>1)%size == 0 {
			end()
		}
	}
	// Parts that share most of their objects are slower than the whole build. Small builds are cheap either way.
	maxCost := max(2*len(t.items)*len(t.items), 10_000)
	for _, it := range t.items {
		if it.merged == nil {
			add(it.kind+" "+it.namespace.now[0]+" "+it.name.now[0], func(p *part) {
				p.owned = append(p.owned, it)
				p.addGroup(it, owned)
			})
		}
		if cost > maxCost || current != nil && len(current.items) > runLimits.objects {
			return nil, errIndivisible
		}
	}
	// An entry that applies to no object can still fail the build, and so can a layer without objects.
	for _, e := range t.entries {
		if e.used || e.includes != nil && e.includes.hasResources() {
			continue
		}
		add(string(e.digest[:]), func(p *part) { p.addEntry(e, byContent) })
		if cost > maxCost {
			return nil, errIndivisible
		}
	}
	if current != nil {
		end()
	}
	if slices.ContainsFunc(parts, func(p *part) bool { return len(p.items) > runLimits.objects }) {
		return nil, errIndivisible
	}
	return parts, nil
}

func (l *layer) hasResources() bool {
	return slices.ContainsFunc(l.resources, func(r layerResource) bool { return len(r.documents) > 0 || r.base != nil })
}

// addGroup adds the group of an item to the part, with whatever the group needs to be right to the given depth.
func (p *part) addGroup(member *item, d depth) {
	if !member.hasFixedNames() {
		d = max(d, byContent)
	}
	if p.items[member] >= d {
		return
	}
	group := member.first().group
	for _, it := range group {
		p.items[it] = d
	}
	for _, it := range group {
		p.addEntry(it.entry, d)
		for _, e := range it.entries {
			p.addEntry(e, min(d, byContent))
		}
		if d >= byResult {
			for _, referent := range p.references.referents(it) {
				p.addGroup(referent, byName)
			}
		}
	}
}

// addEntry adds an entry to the part, with its layer and the items that it needs. With byName, the entry's effect does not matter.
func (p *part) addEntry(e *entry, d depth) {
	if p.entries[e] >= d {
		return
	}
	if p.entries[e] == 0 && e.includes == nil && e.produces == nil {
		p.transformers++
	}
	p.entries[e] = d
	if e.layer != nil {
		p.addEntry(e.layer.entry, byContent)
	}
	if e.includes != nil {
		for _, always := range e.includes.always {
			p.addEntry(always, byContent)
		}
	}
	for _, n := range e.needs {
		if d == byName {
			n.depth = byName
		}
		p.addGroup(n.item, n.depth)
	}
}

// digest identifies all that the part's own objects depend on. entries are the part's entries in their order.
func (p *part) digest(entries []*entry) digest {
	var text []byte
	// Layers are numbered within the part, so that the digest does not change with the rest of the build.
	numbers := map[*layer]uint64{}
	for _, e := range entries {
		if e.includes != nil {
			numbers[e.includes] = uint64(len(numbers)) + 1
		}
		d := p.entries[e]
		content := e.digest
		if d == byName {
			if e.produces == nil {
				continue
			}
			content = e.produces.nameDigest
		}
		text = binary.AppendUvarint(text, numbers[e.layer])
		text = append(text, byte(d))
		text = append(text, content[:]...)
		if d == owned {
			text = binary.AppendVarint(text, int64(slices.Index(p.owned, e.produces.first())))
		}
	}
	return sha256.Sum256(text)
}

// sourceKey is a document in a file.
type sourceKey struct {
	file string
	manifest.Identity
}

func (f *buildFS) sourcesByIdentity() map[sourceKey]*sourceDocument {
	sources := make(map[sourceKey]*sourceDocument, f.objectCount)
	for file, docs := range f.sources {
		for _, source := range docs {
			sources[sourceKey{file, source.Identity}] = source
		}
	}
	return sources
}

// renderedObject traces one of the part's objects to its source. That is not cached, because lines move with other documents.
func (p *part) renderedObject(object partObject, sources map[sourceKey]*sourceDocument) *RenderedObject {
	group := p.owned[object.group].group
	it := group[object.member]
	o := &RenderedObject{Identity: object.Identity, JSON: object.json, layers: group[0].entry.layer.affecting}
	o.FileLine = document.FileLine{File: it.file, Line: 1}
	if it.doc != nil {
		if source := sources[sourceKey{it.file, it.doc.identity()}]; source != nil {
			o.setSource(source)
		}
		return o
	}
	o.Generated = true
	o.NameBeforeHash = NameBeforeHash(o.Name)
	o.FromEncryptedFiles = object.encrypted
	if it.generator != nil {
		o.Source = manifest.Identity{GroupKind: o.GroupKind, Name: it.generator.Name}
		o.Line = it.entry.layer.lineOfName(it.generator.Name)
	}
	return o
}
