package folder

import (
	"slices"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Extent says, together with Change.Before, which of the differences between a document and its object belong to a change.
// If a change has neither Before nor Since, all of them do.
type Extent struct {
	// SingleWrite is true if one request has led from Before to the new state. A field that the request has not written
	// was then changed by admission.
	SingleWrite bool
	// Yields is true if someone has edited the document after the change. A field that both have changed keeps the document's value.
	Yields bool

	// ByAnyWriter is true if the change includes what Flux, Argo CD and controllers have written. It serves to find out
	// what such a write has touched, and is never set for an edit that is committed.
	ByAnyWriter bool

	// Since limits a change without Before to the fields that managedFields dates to this time or later.
	Since time.Time
	// Undated is true if the document is known to have matched the object at Since. The change then includes the differences
	// that managedFields cannot date, such as a removed field.
	Undated bool
}

// KeepsDifferences reports whether an object has a document that is edited only in the fields that change. That is so for a
// hand-written document and in an adopted folder, unless the document can only be replaced as a whole.
// marked is true if Tideway has created the document.
func (f Folder) KeepsDifferences(live *LiveObject) (keeps, marked bool) {
	id, found := f.Index.match(live)
	if !found {
		return false, false
	}
	doc := f.Index.byIdentity[id][0]
	mayBeProtected := doc.encrypted || doc.withheld || doc.marked && len(live.Object.Credentials) > 0
	return (!doc.marked || !f.KeepsRecords || f.Proposing) && !mayBeProtected, doc.marked
}

// LacksDocumentOf reports whether Flux or Argo CD applies an object from this adopted folder, and the folder no longer describes it.
func (f Folder) LacksDocumentOf(live *LiveObject) bool {
	if _, found := f.Index.match(live); found || f.KeepsRecords {
		return false
	}
	return f.Index.factsOf(spoke.ApplierOf(live.Object)).role == roleRendered && f.appliedFromElsewhere(live) == ""
}

// editLimits holds a limit for each update of a plan.
type editLimits map[*LiveObject]*editLimit

// editLimit restricts the edit of a document to what a change has touched.
type editLimit struct {
	Change
	// wanted is the document as it has to become. It is set only if that document still differs from the object.
	wanted manifest.Fields
}

func newEditLimits(changes []Change) editLimits {
	limits := editLimits{}
	for _, change := range changes {
		if change.Operation != spoke.Delete {
			limits[change.LiveObject] = &editLimit{Change: change}
		}
	}
	return limits
}

// apply limits the adaptation of an object as a build renders it, at any step of an edit.
func (limits editLimits) apply(live *LiveObject, rendered manifest.Fields, adapted manifest.Adaptation) manifest.Adaptation {
	if limit := limits[live]; limit != nil && limit.wanted != nil && adapted.Changed {
		adapted.Document = limit.wanted
		adapted.Changed = !manifest.EqualApartFromEmpty(rendered, limit.wanted)
	}
	return adapted
}

// diverged returns the objects whose documents keep a difference.
func (limits editLimits) diverged() (ids []manifest.Identity) {
	for live, limit := range limits {
		if limit.wanted != nil {
			ids = append(ids, live.Identity())
		}
	}
	slices.SortFunc(ids, manifest.Identity.Compare)
	return ids
}

// limitOf returns the limit for the edit of an object's document, or nil if the document has to describe all of the object.
func (f Folder) limitOf(live *LiveObject, doc *indexedDocument) *editLimit {
	limit := f.limits[live]
	switch {
	case limit == nil:
		return nil
	case limit.Before == nil && limit.Since.IsZero() && (!f.Proposing || limit.Operation == spoke.Create):
		return nil
	case doc.marked && f.KeepsRecords && !f.Proposing:
		return nil
	default:
		return limit
	}
}

// limitAdaptation takes the adaptation that makes a document describe all of an object, and returns the part that belongs to the change.
func (f Folder) limitAdaptation(limit *editLimit, written manifest.Fields, whole manifest.Adaptation, b *kustomize.Build) (manifest.Adaptation, error) {
	wanted := whole.Document
	if limit.Before != nil {
		before, _, err := f.adapt(written, limit.unconverted(limit.Before), b)
		if err != nil {
			return manifest.Adaptation{}, err
		}
		wanted, err = f.mergeChange(limit, written, before.Document, whole.Document, b)
		if err != nil {
			return manifest.Adaptation{}, err
		}
	}
	wanted = f.writeFilter(limit).Apply(written, wanted, limit.Object.LiveFacts)
	if manifest.Equal(wanted, whole.Document) {
		return whole, nil
	}
	limit.wanted = wanted
	limited := whole
	limited.Document, limited.Changed = wanted, !manifest.Equal(wanted, written)
	return limited, nil
}

// unconverted returns a state of the change's object, for comparing it with a document without regard to API versions.
func (l *editLimit) unconverted(state *spoke.Object) *LiveObject {
	return &LiveObject{Type: l.Type, Object: state, restartMarks: l.restartMarks}
}

// mergeChange applies a change to a document. before and after are the document as it would describe the two states of the object.
func (f Folder) mergeChange(limit *editLimit, written, before, after manifest.Fields, b *kustomize.Build) (manifest.Fields, error) {
	if manifest.Get[string](written, "apiVersion") == limit.Type.APIVersion() {
		return manifest.Merge(written, before, after, limit.Yields), nil
	}
	// The cluster can convert only the present state, so the two states are compared in the watched version.
	unconverted, _, err := f.adapt(written, limit.unconverted(limit.Object), b)
	if err != nil || manifest.Equal(before, unconverted.Document) {
		return written, err
	}
	merged := manifest.Merge(written, before, unconverted.Document, limit.Yields)
	versionsAreAlike := manifest.Equal(unconverted.Document, after)
	changedFieldsAreAlike := manifest.Equal(manifest.Merge(after, before, unconverted.Document, false), after) &&
		!manifest.Equal(merged, written) && after["apiVersion"] == written["apiVersion"]
	switch {
	case versionsAreAlike, changedFieldsAreAlike:
		return merged, nil
	case limit.Yields:
		return written, nil
	default:
		return after, nil
	}
}

// writeFilter returns the filter that keeps the fields out of an edit which, by managedFields, are no part of the change.
func (f Folder) writeFilter(limit *editLimit) manifest.WriteFilter {
	// What Flux or Argo CD has applied from this folder comes from a commit, which may be older or newer than the document.
	skipsAppliers := f.IsApplied() || f.Proposing && limit.Before == nil
	// A pull request for a change that nobody has seen must not take in what a controller has written meanwhile.
	skipsControllers := f.Proposing && limit.Before == nil
	isAuthors := func(write manifest.FieldWrite) bool {
		isControllers := skipsControllers && commitmsg.ActorOf("", write.Manager) == commitmsg.ActorController
		// Only a scale to zero has no field manager.
		mayBeAutoscalers := write.Manager == "" && limit.mayBeAutoscaled()
		return limit.ByAnyWriter || !isControllers && !mayBeAutoscalers && (!skipsAppliers || !write.ByApplier())
	}

	if limit.Before != nil {
		since := limit.Before.ChangedAt
		if limit.SingleWrite {
			since = limit.Object.ChangedAt
		}
		mayBeInChange := func(write manifest.FieldWrite) bool {
			return isAuthors(write) && (write.At.IsZero() || !write.At.Before(since))
		}
		admits := func(owners []manifest.FieldWrite) bool { return slices.ContainsFunc(owners, mayBeInChange) }
		return manifest.WriteFilter{Admits: admits, AdmitsUnowned: true}
	}

	isOlder := func(write manifest.FieldWrite) bool {
		if write.At.IsZero() {
			return !limit.Undated && !limit.Since.IsZero()
		}
		return write.At.Before(limit.Since)
	}
	// A write that changes a field takes the field from its other owners. So an older owner shows that the value is older too.
	admits := func(owners []manifest.FieldWrite) bool {
		return slices.ContainsFunc(owners, isAuthors) && !slices.ContainsFunc(owners, isOlder)
	}
	return manifest.WriteFilter{Admits: admits, AdmitsUnowned: limit.Undated}
}

// IsApplied reports whether Flux or Argo CD is known to apply the folder.
func (f Folder) IsApplied() bool {
	if f.Format.Applied != nil {
		return *f.Format.Applied
	}
	return f.hasAppliers()
}

// hasAppliers reports whether an applier's path overlaps the folder, or the index has found an applier that reads the folder.
func (f Folder) hasAppliers() bool { return f.Appliers.ApplyFolder || f.Index.selection.isApplied }
