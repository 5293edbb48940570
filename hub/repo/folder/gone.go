package folder

import (
	"errors"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// coverageOf returns what the snapshot knows about the type and the namespace of a document without an object, or nil if
// the target does not watch that type. Nothing watches a type or a namespace that is gone, so coverageOf makes up their coverage.
func (r *resyncBuilder) coverageOf(id manifest.Identity, doc *indexedDocument) (*Coverage, error) {
	watched := r.coverage[id.GroupKind]
	catalog := r.snapshot.Catalog
	if catalog == nil || id.HasVariable() {
		return watched, nil
	}
	namespace := id.Namespace
	if id.GroupKind == spoke.NamespaceType.GroupKind() {
		namespace = id.Name
	}
	view, isNamespaceGone := r.snapshot.View.OfDeletedNamespace(namespace)
	// The labels are gone with the namespace. Only a document that Tideway has written shows that they admitted it.
	isNamespaceGone = isNamespaceGone && namespace != "" && doc.marked
	t, isServed := catalog.Find(id.WithVersion(""))
	if !isNamespaceGone {
		if isServed || slices.Contains(catalog.FailedGroups, id.Group) {
			return watched, nil
		}
		view = r.snapshot.View
	}
	if !isServed {
		var err error
		t, err = r.guessType(id, doc)
		if err != nil {
			return nil, err
		}
	}

	coverage := &Coverage{Route: view.Route(t), Complete: spoke.Scope{All: true}}
	switch {
	case !coverage.Has(id.Namespace):
		return watched, nil
	case !isNamespaceGone && !r.snapshot.GoneKinds.Has(id.GroupKind):
		r.UnservedTypes.Insert(t)
		r.UnservedDocuments++
		r.Incomplete = true
		return nil, nil
	default:
		return coverage, nil
	}
}

// guessType returns the type of a document whose kind the cluster does not serve. The resource is taken from the document's
// path if Tideway would have put the document there, and is otherwise the kind's regular plural.
func (r *resyncBuilder) guessType(id manifest.Identity, doc *indexedDocument) (spoke.Type, error) {
	fields, _, err := r.readDocument(doc)
	if errors.Is(err, git.ErrUnreadable) {
		return spoke.Type{}, err
	}
	kind := schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), id.Kind)
	plural, _ := meta.UnsafeGuessKindToResource(id.WithVersion(kind.Version))
	t := spoke.Type{GroupVersionResource: plural, Kind: id.Kind, Namespaced: id.Namespace != ""}
	fromPath := t
	fromPath.Resource = path.Base(path.Dir(doc.File))
	if !r.createdByTideway(doc, &t) && r.createdByTideway(doc, &fromPath) {
		return fromPath, nil
	}
	return t, nil
}
