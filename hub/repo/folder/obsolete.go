package folder

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// AddUnselected notes an object that exists, and that its route does not select.
func (s *ClusterSnapshot) AddUnselected(live *LiveObject, route *policy.Route) {
	s.Unselected.Insert(live.Identity())
	if route.Obsoletes(live.Object) {
		s.Runtime.Insert(live.Identity())
	}
}

// obsoleteType returns the type of a document that Tideway has created for something that every cluster makes for itself, and
// that is not mirrored. Nothing would ever update such a document, and a restore would apply it. For any other document, and if
// the target prunes nothing, obsoleteType returns nil.
func (r *resyncBuilder) obsoleteType(id manifest.Identity, doc *indexedDocument) (*spoke.Type, error) {
	if r.Prune == v1alpha1.PruneNever || !doc.marked || doc.isGenerated() {
		return nil, nil
	}
	coverage, isWatched := r.coverage[id.GroupKind]
	if !isWatched {
		return r.obsoleteUnwatchedType(id, doc)
	}
	isControlPlaneAccount := id.GroupKind == schema.GroupKind{Kind: "ServiceAccount"} &&
		manifest.IsControlPlaneAccount(id.Namespace, id.Name) && r.snapshot.Unselected.Has(id)
	if (isControlPlaneAccount || r.snapshot.Runtime.Has(id)) && r.createdByTideway(doc, &coverage.Type) {
		return &coverage.Type, nil
	}
	return nil, nil
}

// obsoleteUnwatchedType is obsoleteType for a type that the target does not watch. Only the document can then show that a
// person has written the object, or that Flux applies it and would delete the object along with the document.
func (r *resyncBuilder) obsoleteUnwatchedType(id manifest.Identity, doc *indexedDocument) (*spoke.Type, error) {
	if r.snapshot.Catalog == nil || !r.KeepsRecords || doc.build != nil || doc.encrypted {
		return nil, nil
	}
	t, isServed := r.snapshot.Catalog.Find(id.WithVersion(""))
	if !isServed || !r.snapshot.View.Obsoletes(t, &spoke.Object{Namespace: id.Namespace, Name: id.Name}) || !r.createdByTideway(doc, &t) {
		return nil, nil
	}
	_, text, readErr := r.readDocument(doc)
	if errors.Is(readErr, git.ErrUnreadable) {
		return nil, readErr
	}
	_, recordText := manifest.CutRecord(text)
	record, parseErr := manifest.ParseRecord(recordText)
	if readErr == nil && parseErr == nil && !record.AppliedByTool() {
		return &t, nil
	}
	return nil, nil
}
