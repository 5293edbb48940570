package kustomize

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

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
	// transformers counts the entries that kustomize tries on every object and that other parts may lack. plugins counts those
	// that every part with the same layers has, and links counts the pairs of an item and an entry that may apply to it.
	transformers, plugins, links int
	layers                       int
	// bytes is the size of all items, and ownedBytes is the size of the owned items.
	bytes, ownedBytes int
}

func (p *part) workload() workload {
	return workload{objects: len(p.items), layers: p.layers, bytes: p.bytes, applications: len(p.items) * (p.transformers + p.plugins)}
}

// renderInParts loads and renders the build. It returns an indivisibleError if the build has to be rendered whole instead.
func (t *treeLoader) renderInParts(veto Veto) error {
	if _, err := t.load(nil, t.build.Root.Dir(), "", false); err != nil {
		return t.record(err)
	}
	if t.whyWhole != nil {
		return t.whyWhole
	}
	if t.read.objects+t.transformerCount <= 2*t.renderer.partSize && t.wholeWorkload().within(t.limitsOfRun()) {
		return indivisibleError("it has few objects")
	}
	traced, err := trace(t.buildFS, t.layers)
	if err != nil {
		return t.record(err)
	}
	parts, err := traced.split()
	if err != nil {
		return err
	}
	sources := t.sourcesByIdentity()
	for _, p := range parts {
		entries := slices.SortedFunc(maps.Keys(p.entries), func(a, b *entry) int { return a.order - b.order })
		objects, err := t.renderer.parts.load(p.digest(entries), func() ([]partObject, error) { return p.render(traced, entries) })
		if err != nil {
			return err
		}
		for _, object := range objects {
			o := p.renderedObject(object, sources)
			if t.build.Objects[o.Identity] != nil {
				return indivisibleError("two objects have the same identity")
			}
			if err := t.addRendered(o); err != nil {
				return err
			}
			t.abort = veto(o)
			if t.abort != nil {
				return t.abort
			}
		}
	}
	return nil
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
		if p.items[it] == 0 {
			p.bytes += it.bytes
			p.links += len(it.entries)
		}
		if d == owned {
			p.ownedBytes += it.bytes
		}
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
	if p.entries[e] == 0 {
		p.count(e)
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

// count counts an entry that is new to the part.
func (p *part) count(e *entry) {
	switch {
	case e.includes != nil:
		p.layers++
		p.plugins += p.references.pluginCounts[e.includes.File]
		// The transformers of a base reach only its own objects, and those of a component reach its parent's objects too.
		if e.includes.isComponent {
			p.plugins += e.includes.sharedTransformerCount()
		}
	case e.produces == nil && !e.isPlugin:
		p.transformers++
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
	sources := make(map[sourceKey]*sourceDocument, f.read.objects)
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
