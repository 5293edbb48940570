package folder

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke/manifest"
)

// documentTable holds a folder's descriptions by their identities, as they are written.
type documentTable struct {
	all map[manifest.Identity][]*indexedDocument
	// namespaces has those in which a kind has ever been described.
	namespaces map[schema.GroupKind]sets.Set[string]
	// patterns are the identities with variables, and repeated those with several descriptions.
	patterns, repeated sets.Set[manifest.Identity]
	// generated are by their identity without the hash.
	generated map[manifest.Identity]*indexedDocument
	// The journals have the digests that identities had before the latest move, and at the checkpoint.
	moved, changed previousDigests
}

type previousDigests map[manifest.Identity]git.ID

func newCatalog() documentTable {
	return documentTable{
		all: map[manifest.Identity][]*indexedDocument{}, namespaces: map[schema.GroupKind]sets.Set[string]{},
		patterns: sets.New[manifest.Identity](), repeated: sets.New[manifest.Identity](),
		generated: map[manifest.Identity]*indexedDocument{}, moved: previousDigests{}, changed: previousDigests{},
	}
}

// digest is zero for an identity that has no description.
func (c *documentTable) digest(id manifest.Identity) (sum git.ID) {
	for _, d := range c.all[id] {
		for i := range sum {
			sum[i] += d.digest[i]
		}
	}
	return sum
}

// differing returns the identities of a journal whose descriptions are no longer the same.
func (c *documentTable) differing(j previousDigests) (ids []manifest.Identity) {
	for id, before := range j {
		if c.digest(id) != before {
			ids = append(ids, id)
		}
	}
	return ids
}

// replace swaps descriptions for others.
func (c *documentTable) replace(before, after []*indexedDocument) {
	for _, d := range before {
		c.set(d.Identity, slices.DeleteFunc(slices.Clone(c.all[d.Identity]), func(other *indexedDocument) bool { return other == d }))
		if stem, ok := d.stem(); ok && c.generated[stem] == d {
			delete(c.generated, stem)
		}
	}
	for _, d := range after {
		c.set(d.Identity, append(slices.Clip(c.all[d.Identity]), d))
		if stem, ok := d.stem(); ok {
			c.generated[stem] = d
		}
		if c.namespaces[d.GroupKind] == nil {
			c.namespaces[d.GroupKind] = sets.New[string]()
		}
		c.namespaces[d.GroupKind].Insert(d.Namespace)
	}
}

func (d *indexedDocument) stem() (manifest.Identity, bool) {
	if d.rendered == nil || d.rendered.NameBeforeHash == "" {
		return manifest.Identity{}, false
	}
	return manifest.Identity{GroupKind: d.GroupKind, Namespace: d.Namespace, Name: d.rendered.NameBeforeHash}, true
}

func (c *documentTable) set(id manifest.Identity, descriptions []*indexedDocument) {
	for _, j := range []previousDigests{c.moved, c.changed} {
		if _, noted := j[id]; !noted {
			j[id] = c.digest(id)
		}
	}
	c.patterns.Delete(id)
	c.repeated.Delete(id)
	c.all[id] = descriptions
	if len(descriptions) == 0 {
		delete(c.all, id)
		return
	}
	if id.IsPattern() {
		c.patterns.Insert(id)
	}
	if len(descriptions) > 1 {
		c.repeated.Insert(id)
	}
}

// lookUp returns the identity under which an object is described: its own, or else the closest that covers it.
func (c *documentTable) lookUp(item *Item) (manifest.Identity, bool) {
	object := item.Identity()
	if _, ok := c.all[object]; ok {
		return object, true
	}
	// Kustomize puts its namespace on the cluster-scoped kinds that it does not know.
	namespaces := []string{""}
	if object.Namespace == "" {
		namespaces = sets.List(c.namespaces[object.GroupKind])
	}
	for _, namespace := range namespaces {
		id := manifest.Identity{GroupKind: object.GroupKind, Namespace: namespace, Name: object.Name}
		if _, ok := c.all[id]; ok {
			return id, true
		}
	}
	var covering []manifest.Identity
	for id := range c.patterns {
		// A name that is all variable fits anything, and may be a script's template.
		if id.Covers(object) && (item.Object.Flux || manifest.FixedLength(id.Name) > 0) {
			covering = append(covering, id)
		}
	}
	if len(covering) == 0 {
		return object, false
	}
	return slices.MaxFunc(covering, func(a, b manifest.Identity) int {
		return cmp.Or(manifest.FixedLength(a.Name)-manifest.FixedLength(b.Name), a.Compare(b))
	}), true
}

// generatorOf returns what a generator produces now, if an object is what it produced for other content.
func (c *documentTable) generatorOf(object manifest.Identity) *indexedDocument {
	object.Name = kustomize.NameBeforeHash(object.Name)
	if object.Name == "" {
		return nil
	}
	for stem, d := range c.generated {
		if stem.Covers(object) {
			return d
		}
	}
	return nil
}
