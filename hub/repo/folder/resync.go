package folder

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// ClusterSnapshot is what a target knows about its cluster at the time of a resync.
type ClusterSnapshot struct {
	// Selected are the objects that exist and that the target's rules select.
	Selected []*LiveObject
	// Deleted are the objects that were seen to be deleted, but whose documents could not be removed at the time.
	// The caller plans those deletes itself, so the resync does not infer them.
	Deleted []*LiveObject
	// Unselected are the objects that exist, but that no rule selects. Their documents are not pruned, unless they are obsolete.
	Unselected sets.Set[manifest.Identity]
	// Runtime are the Unselected objects that the rules leave out only because they are runtime objects, such as heartbeats.
	Runtime sets.Set[manifest.Identity]
	// Queued are the objects with a change that a later commit will write. The resync leaves their documents as they are.
	Queued sets.Set[manifest.Identity]
	// Coverage has an entry for each selected type.
	Coverage []Coverage
	// View and Catalog are what Coverage was made from. With them, a resync recognizes the documents of a type or a namespace that
	// has gone from the cluster. Catalog is nil if the resync is not to look for those.
	View    policy.View
	Catalog *spoke.Catalog
	// GoneKinds are the kinds among an earlier resync's UnservedTypes that the cluster has confirmed to be gone.
	GoneKinds sets.Set[schema.GroupKind]
	// PolicyPending is true while policy may still come to select more objects. No document is pruned or reported as retained then.
	PolicyPending bool
}

// Coverage says in which namespaces all objects of a selected type have been listed.
// Only in those namespaces does a missing object mean that the object is gone.
type Coverage struct {
	policy.Route
	Complete spoke.Scope
}

// ResyncChange is a create or an update that a resync has found to be necessary.
type ResyncChange struct {
	Change
	// HandWritten is true if the object has a document, and that document lacks Tideway's mark.
	HandWritten bool
	// Cosmetic is true if the document already describes the object, and differs only in its layout or its recovery record.
	Cosmetic bool
}

// ResyncPlan lists the changes that would make a whole folder match a ClusterSnapshot.
// Its EditPlan has no Edits or Files: the caller chooses among the changes, and passes them to Plan.
type ResyncPlan struct {
	EditPlan
	// Changes are sorted by identity.
	Changes []ResyncChange
	// InferredDeletes are the deletes of documents whose objects are missing from the cluster, sorted by file and line.
	// CheckPrune decides whether they need approval.
	InferredDeletes []Change
	// Obsolete are the deletes of Tideway's documents for runtime objects and for the control plane's own ServiceAccounts.
	// Every cluster makes its own, so the deletes lose nothing and need no approval.
	Obsolete []Change
	// Reprotected are the rewrites of Tideway's documents that no longer follow an object, and have credentials in the clear.
	Reprotected []Change
	// UnservedTypes are the selected types that the folder has documents of, and that the catalog lacks. A catalog can be
	// incomplete for a moment, so the caller has to ask the cluster about each type before its documents are pruned.
	UnservedTypes sets.Set[spoke.Type]
	// UnservedDocuments is the number of the documents of those types.
	UnservedDocuments int
	// DocumentCount is the number of objects that the folder describes.
	DocumentCount int
	// Incomplete is true if the snapshot cannot tell for some document whether its object exists.
	Incomplete bool
}

// PlanResync compares the whole folder with the snapshot, and returns the changes that would make the folder match.
// It returns an error only if the repository cannot be read.
func PlanResync(f Folder, snapshot ClusterSnapshot) (ResyncPlan, error) {
	r := resyncBuilder{Folder: f, snapshot: snapshot, coverage: map[schema.GroupKind]*Coverage{}}
	r.UnservedTypes = sets.New[spoke.Type]()
	for i, c := range snapshot.Coverage {
		r.coverage[c.Type.GroupKind()] = &snapshot.Coverage[i]
	}

	type objectInFile struct {
		live *LiveObject
		file string
	}
	objects := make([]objectInFile, len(snapshot.Selected))
	matched := make(sets.Set[manifest.Identity], len(snapshot.Selected))
	for i, live := range snapshot.Selected {
		id, hasDocument := f.Index.match(live)
		matched.Insert(id)
		objects[i].live = live
		if hasDocument {
			objects[i].file = f.Index.byIdentity[id][0].File
		}
	}
	for _, deleted := range snapshot.Deleted {
		id, _ := f.Index.match(deleted)
		matched.Insert(id)
	}

	// Both loops go through the documents file by file, so that the parse cache has to parse each file only once per loop.
	slices.SortFunc(objects, func(a, b objectInFile) int { return strings.Compare(a.file, b.file) })
	for _, object := range objects {
		err := r.compareObject(object.live)
		if err := r.recordRefusal(Change{LiveObject: object.live, Operation: spoke.Update}, err); err != nil {
			return ResyncPlan{}, err
		}
	}
	orphans := slices.DeleteFunc(slices.Collect(maps.Keys(f.Index.byIdentity)), matched.Has)
	slices.SortFunc(orphans, func(a, b manifest.Identity) int {
		return f.Index.byIdentity[a][0].FileLine.Compare(f.Index.byIdentity[b][0].FileLine)
	})
	for _, id := range orphans {
		if err := r.classifyOrphan(id); err != nil {
			return ResyncPlan{}, err
		}
	}

	r.DocumentCount = len(f.Index.byIdentity)
	slices.SortFunc(r.Changes, func(a, b ResyncChange) int { return a.Identity().Compare(b.Identity()) })
	return r.ResyncPlan, nil
}

// resyncBuilder holds the state of one call of PlanResync.
type resyncBuilder struct {
	Folder
	ResyncPlan
	snapshot ClusterSnapshot
	coverage map[schema.GroupKind]*Coverage
}

// compareObject records how a live object differs from its document, if it does. The error may be a refusal of the object.
func (r *resyncBuilder) compareObject(live *LiveObject) error {
	if r.snapshot.Queued.Has(live.Identity()) {
		return nil
	}
	if !r.canWrite(live) {
		r.skipUnwritable(live)
		return nil
	}
	c, err := r.compare(live)
	if err != nil {
		return err
	}
	if err := r.noteCredentials(r.Folder, live, c.doc); err != nil {
		return err
	}
	if r.losesStatus(live, c.doc) {
		r.Skipped = append(r.Skipped, live.Identity())
	}
	change := Change{LiveObject: live, Operation: spoke.Update}
	if c.state == needsCreate {
		change.Operation = spoke.Create
	}
	switch {
	case c.state == upToDate:
		return c.variableConflict()
	case r.Index.isAheadOfApplier(live, c):
	case c.state == needsConversion:
		r.ConversionRequests = append(r.ConversionRequests, ConversionRequest{Change: change, APIVersion: manifest.Get[string](c.written, "apiVersion")})
	case c.state == needsKey, c.state == needsCreate && r.leavesOut(live):
		r.Skipped = append(r.Skipped, live.Identity())
	case !live.Operations.Has(change.Operation) && !r.isCosmetic(c, live):
		r.Skipped = append(r.Skipped, live.Identity())
		return r.protectStaleDocument(c.doc)
	default:
		r.Changes = append(r.Changes, ResyncChange{Change: change, HandWritten: c.doc != nil && !c.doc.marked, Cosmetic: r.isCosmetic(c, live)})
		// The caller may keep the difference, and then no plan reports the conflict.
		return c.variableConflict()
	}
	return nil
}

// isCosmetic reports whether a document that has to be written already has the fields of its object.
func (r *resyncBuilder) isCosmetic(c documentComparison, live *LiveObject) bool {
	if c.written == nil || c.adapted.Changed {
		return false
	}
	// compare may have found a canonical file by its bytes alone, so compare the fields to learn whether they differ too.
	adapted, _, err := r.adapt(c.written, live, c.doc.build)
	return err == nil && !adapted.Changed
}

// classifyOrphan decides about a document that matches no object of the snapshot. The document is pruned if its object is known
// to be gone and both the rules and the prune mode allow that. Otherwise it is reported as retained if the rules
// select it or it has Tideway's mark. Any other document is none of the target's business.
func (r *resyncBuilder) classifyOrphan(id manifest.Identity) error {
	doc, duplicate := r.Index.uniqueDocument(id)
	coverage, err := r.coverageOf(id, doc)
	if err != nil {
		return err
	}
	// Kustomize sets its namespace on the cluster-scoped kinds that it does not know.
	if coverage != nil && !coverage.Type.Namespaced && doc.build != nil {
		id.Namespace = ""
	}
	if r.snapshot.Queued.Has(id) {
		return nil
	}
	// watched is true if the document names exactly one object, and the target watches that object's type and namespace.
	// A document that lacks its namespace, or has variables, does not say which object is missing.
	watched := coverage != nil && coverage.Type.Namespaced == (id.Namespace != "") && !id.HasVariable() && coverage.Has(id.Namespace)
	if r.snapshot.PolicyPending || watched && !coverage.Complete.Has(id.Namespace) {
		r.Incomplete = true
		return nil
	}

	object := &spoke.Object{Namespace: id.Namespace, Name: id.Name}
	obsoleteType, err := r.obsoleteType(id, doc)
	if err != nil {
		return err
	}
	if obsoleteType != nil && duplicate == nil {
		r.Obsolete = append(r.Obsolete, Change{LiveObject: &LiveObject{Type: obsoleteType, Object: object}, Operation: spoke.Delete})
		return nil
	}
	own := watched && r.createdByTideway(doc, &coverage.Type)
	var operations policy.Operations
	if watched && !r.snapshot.Unselected.Has(id) {
		fields, _, err := r.readDocument(doc)
		if errors.Is(err, git.ErrUnreadable) {
			return err
		}
		object.Labels = manifest.Labels(fields)
		operations = coverage.Selects(object)
		// A document that Tideway created was selected once. Its labels may not show that, because the labels
		// that a rule matched can have been defaults, ignored or encrypted.
		if operations == 0 && own {
			operations = coverage.OperationsIfDeselected(object)
		}
	}
	modeAllows := r.Prune == v1alpha1.PruneAlways || r.Prune != v1alpha1.PruneNever && own
	switch {
	case !r.Index.mayInferDelete(doc):
	case operations.Has(spoke.Delete) && modeAllows && duplicate == nil && !doc.isGenerated():
		r.InferredDeletes = append(r.InferredDeletes, Change{LiveObject: &LiveObject{Type: &coverage.Type, Object: object}, Operation: spoke.Delete})
	case operations != 0 || doc.marked:
		r.Retained = append(r.Retained, id)
		if duplicate == nil {
			return r.protectStaleDocument(doc)
		}
	}
	return nil
}
