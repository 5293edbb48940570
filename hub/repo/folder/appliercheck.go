package folder

import (
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// applierLag is how long after a change of an applier Flux or Argo CD may still be applying the state before it.
const applierLag = time.Minute

// refuseUnreadable is the refusal for an object whose applier cannot be read.
func refuseUnreadable(name string) error {
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
		"%s applies it, and neither the cluster nor the repository shows for certain how: let the hub list and watch that kind and its sources, "+
			"or set spec.applied to false if nothing applies the folder", name)
}

// appliedFromElsewhere returns the name of what applies an object that has no document, if a document in the folder would be a
// copy of something that Tideway does not render. It returns "" if the object may get a document.
func (f Folder) appliedFromElsewhere(live *LiveObject) string {
	ix := f.Index
	if f.KeepsRecords || !ix.selection.isApplied {
		return ""
	}
	name := spoke.ApplierOf(live.Object)
	if release := live.Object.Labels[manifest.HelmReleaseNameLabel]; name == "" && release != "" {
		return "HelmRelease " + live.Object.Labels[manifest.HelmReleaseNamespaceLabel] + "/" + release
	}
	facts := ix.factsOf(name)
	// An applier leaves behind what it no longer renders, unless it prunes.
	isLeftover := live.Seen == "" && live.Object.FromGit()
	switch {
	case name == "", facts.role == roleUnreadable:
		return ""
	case facts.role == roleAbsent && !live.Object.FromGit():
		return ""
	case facts.role == roleRendered && !facts.hasOtherSources && !isLeftover && !ix.leavesOutObjects(name):
		return ""
	default:
		return name
	}
}

// leavesOutObjects reports whether the applier of a name may apply objects that its builds lack.
func (ix *Index) leavesOutObjects(name string) bool {
	for _, b := range ix.builds {
		if b.Applier != nil && b.Applier.Name == name && b.LeavesOut() {
			return true
		}
	}
	return false
}

// isAsApplied reports whether no person has changed an object since a tool has applied it.
func isAsApplied(object *spoke.Object) bool {
	hasNamedScaler := object.LastScale != nil && !object.ScaledToZero()
	return object.FromGit() || slices.Contains([]string{"", "helm-controller", "kube-controller-manager"}, object.Manager) && !hasNamedScaler
}

// checkNewDocument refuses a first document for an object that an applier may apply from somewhere else.
func (f Folder) checkNewDocument(live *LiveObject) error {
	if name := f.appliedFromElsewhere(live); name != "" {
		return refusal(v1alpha1.WriteBoundaryRefusedReason,
			"%s applies it from something that Tideway does not render in this folder: make the change there, or leave the object out of the WatchRule", name)
	}
	if name := spoke.ApplierOf(live.Object); !f.KeepsRecords && name != "" && f.Index.factsOf(name).role == roleUnreadable {
		return refuseUnreadable(name)
	}
	return nil
}

// checkApplier reports whether an edit is wanted, given what applies its object. It refuses an edit that would be a guess.
func (p *planBuilder) checkApplier(edit *pendingEdit) (wanted bool, _ error) {
	ix := p.Index
	if p.KeepsRecords {
		return true, nil
	}
	name := spoke.ApplierOf(edit.Object)
	if edit.Operation != spoke.Delete && ix.mayBeFromEarlierApplier(name, edit.Change) {
		p.Diverged = append(p.Diverged, edit.Identity())
		return false, nil
	}
	if edit.doc == nil {
		return true, nil
	}
	facts := ix.factsOf(name)
	switch {
	case name == "", facts.role == roleRendered && edit.doc.isApplied():
		return true, nil
	case facts.role == roleUnreadable:
		return false, refuseUnreadable(name)
	case edit.Operation == spoke.Delete && ix.formerAppliers.Has(name):
		// The applier has pruned the object, because the applier has changed or has been deleted.
		return false, nil
	case facts.role == roleUnrenderable:
		return false, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"%s applies it, and cannot be rendered because %s: make the change in Git", name, facts.why)
	case facts.role == roleAbsent || !ix.selection.isApplied:
		return true, nil
	case edit.Operation == spoke.Delete:
		return false, nil
	default:
		return false, refusal(v1alpha1.WriteBoundaryRefusedReason,
			"%s applies it, but not from %s: make the change in what that object applies", name, edit.doc.FileLine)
	}
}

// mayBeFromEarlierApplier reports whether the applier of a name has written an object's state so soon after the applier has
// changed that it may still have used its earlier options.
func (ix *Index) mayBeFromEarlierApplier(name string, c Change) bool {
	changedAt, hasChanged := ix.appliers.ChangedAt[name]
	return hasChanged && ix.formerAppliers.Has(name) && c.mayBeAppliers() && !c.SeenAt.IsZero() && c.SeenAt.Sub(changedAt) < applierLag
}

// mayBeAppliers reports whether Flux or Argo CD may have made all of a change. A scale and a removal leave no time in
// managedFields, so the applier's entry is still the latest after them.
func (c Change) mayBeAppliers() bool {
	if !c.Object.FromGit() || c.Before == nil {
		return c.Object.FromGit()
	}
	was, is := c.Before.LastScale, c.Object.LastScale
	wasScaled := is != nil && (was == nil || *was != *is)
	return c.Object.ChangedAt.After(c.Before.ChangedAt) && !wasScaled
}

// mayInferDelete reports whether a missing object says anything about a document. It does not if the document
// may be applied under another name, or if the folder is applied without the document.
func (ix *Index) mayInferDelete(doc *indexedDocument) bool {
	if doc.isApplied() {
		return true
	}
	return doc.marked || !ix.selection.hasUnreadable && !ix.appliers.Unknown && len(ix.selection.rendered) == 0
}
