package folder

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// documentTable is the part of an Index that finds documents by identity. The identities are as the documents write them,
// so they may lack a namespace or hold Flux variables.
type documentTable struct {
	// byIdentity has more than one document for an identity only if the folder has duplicates.
	byIdentity map[manifest.Identity][]*indexedDocument
	// namespaces holds, for each kind, every namespace in which the table has ever had a document of that kind.
	namespaces map[schema.GroupKind]sets.Set[string]
	// withVariables holds the identities that contain variables, and duplicated the identities that have several documents.
	withVariables, duplicated sets.Set[manifest.Identity]
	// generated holds the generated objects whose names end in a hash, by their identity without that hash.
	generated map[manifest.Identity]*indexedDocument
	// handWritten counts the documents that lack Tideway's mark.
	handWritten int
	// beforeUpdate tracks the changes of the current Index.Update, and atCheckpoint the changes since Index.Checkpoint.
	beforeUpdate, atCheckpoint previousDigests
}

// previousDigests holds the digest that each identity had at some earlier time. It has only the identities that were touched since.
type previousDigests map[manifest.Identity]git.ID

func newDocumentTable() documentTable {
	return documentTable{
		byIdentity:    map[manifest.Identity][]*indexedDocument{},
		namespaces:    map[schema.GroupKind]sets.Set[string]{},
		withVariables: sets.New[manifest.Identity](),
		duplicated:    sets.New[manifest.Identity](),
		generated:     map[manifest.Identity]*indexedDocument{},
		beforeUpdate:  previousDigests{},
		atCheckpoint:  previousDigests{},
	}
}

// digest combines the digests of an identity's documents, regardless of their order. It is zero if there is no document.
func (t *documentTable) digest(id manifest.Identity) (sum git.ID) {
	for _, doc := range t.byIdentity[id] {
		for i := range sum {
			sum[i] += doc.digest[i]
		}
	}
	return sum
}

// changedSince returns the identities whose documents now differ from what they were when previous was started.
func (t *documentTable) changedSince(previous previousDigests) (ids []manifest.Identity) {
	for id, before := range previous {
		if t.digest(id) != before {
			ids = append(ids, id)
		}
	}
	return ids
}

// replaceDocuments removes the documents in before from the table, and adds the documents in after.
func (t *documentTable) replaceDocuments(before, after []*indexedDocument) {
	for _, doc := range before {
		if !doc.marked {
			t.handWritten--
		}
		others := slices.DeleteFunc(slices.Clone(t.byIdentity[doc.Identity]), func(other *indexedDocument) bool { return other == doc })
		t.setDocuments(doc.Identity, others)
		if id, ok := doc.identityBeforeHash(); ok && t.generated[id] == doc {
			delete(t.generated, id)
		}
	}
	for _, doc := range after {
		if !doc.marked {
			t.handWritten++
		}
		t.setDocuments(doc.Identity, append(slices.Clip(t.byIdentity[doc.Identity]), doc))
		if id, ok := doc.identityBeforeHash(); ok {
			t.generated[id] = doc
		}
		if t.namespaces[doc.GroupKind] == nil {
			t.namespaces[doc.GroupKind] = sets.New[string]()
		}
		t.namespaces[doc.GroupKind].Insert(doc.Namespace)
	}
}

// setDocuments sets the documents of an identity, after noting the identity's previous digest.
func (t *documentTable) setDocuments(id manifest.Identity, docs []*indexedDocument) {
	for _, previous := range []previousDigests{t.beforeUpdate, t.atCheckpoint} {
		if _, noted := previous[id]; !noted {
			previous[id] = t.digest(id)
		}
	}
	t.withVariables.Delete(id)
	t.duplicated.Delete(id)
	if len(docs) == 0 {
		delete(t.byIdentity, id)
		return
	}
	t.byIdentity[id] = docs
	if id.HasVariable() {
		t.withVariables.Insert(id)
	}
	if len(docs) > 1 {
		t.duplicated.Insert(id)
	}
}

// match returns the identity of the document that describes a live object, or the object's own identity and false if there
// is no such document. An exact match wins, then a document that differs only in having or lacking a namespace,
// and then the most specific document with variables.
func (ix *Index) match(live *LiveObject) (manifest.Identity, bool) {
	object := live.Identity()
	if id, ok := ix.matchAppliedClusterScoped(object); ok {
		return id, true
	}
	if _, ok := ix.byIdentity[object]; ok {
		return object, true
	}
	// The document of a namespaced object may have no namespace. The document of a cluster-scoped object may have any,
	// because kustomize sets its namespace on the cluster-scoped kinds that it does not know.
	namespaces := []string{""}
	if object.Namespace == "" {
		namespaces = sets.List(ix.namespaces[object.GroupKind])
	}
	for _, namespace := range namespaces {
		id := manifest.Identity{GroupKind: object.GroupKind, Namespace: namespace, Name: object.Name}
		if _, ok := ix.byIdentity[id]; ok {
			return id, true
		}
	}
	var covering []manifest.Identity
	for id := range ix.withVariables {
		// A name that consists only of variables fits every object, and may belong to some script's template.
		// So it counts only for objects that Flux has applied.
		if id.MayDescribe(object) && (live.Object.AppliedByFlux || manifest.LiteralLength(id.Name) > 0) &&
			ix.mayBeApplierOf(id, live) && ix.mayResolveTo(id, object) {
			covering = append(covering, id)
		}
	}
	if len(covering) == 0 {
		return object, false
	}
	return slices.MaxFunc(covering, func(a, b manifest.Identity) int {
		return cmp.Or(manifest.LiteralLength(a.Name)-manifest.LiteralLength(b.Name), a.Compare(b))
	}), true
}

// matchAppliedClusterScoped finds the document that an applier renders for a cluster-scoped object. Overlays for other clusters may
// render the same object, each with its own namespace.
func (t *documentTable) matchAppliedClusterScoped(object manifest.Identity) (manifest.Identity, bool) {
	if object.Namespace != "" || len(t.namespaces[object.GroupKind]) < 2 {
		return object, false
	}
	for _, namespace := range sets.List(t.namespaces[object.GroupKind]) {
		id := manifest.Identity{GroupKind: object.GroupKind, Namespace: namespace, Name: object.Name}
		if slices.ContainsFunc(t.byIdentity[id], (*indexedDocument).isApplied) {
			return id, true
		}
	}
	return object, false
}

// mayBeApplierOf reports whether some document of an identity has no applier, or has the applier that tracks an object.
func (t *documentTable) mayBeApplierOf(id manifest.Identity, live *LiveObject) bool {
	return slices.ContainsFunc(t.byIdentity[id], func(doc *indexedDocument) bool {
		return !doc.isApplied() || doc.isAppliedBy(spoke.ApplierOf(live.Object))
	})
}

// hasGeneratorFor reports whether an object's name is that of one of the folder's generated objects, apart from the hash.
func (t *documentTable) hasGeneratorFor(object manifest.Identity) bool {
	object.Name = kustomize.NameBeforeHash(object.Name)
	if object.Name == "" {
		return false
	}
	if t.generated[object] != nil || t.generated[manifest.Identity{GroupKind: object.GroupKind, Name: object.Name}] != nil {
		return true
	}
	for id := range t.generated {
		if id.MayDescribe(object) {
			return true
		}
	}
	return false
}
