package mirror

import (
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

// eventAction is what a mirror does about one watch event.
type eventAction int

const (
	// ignoreEvent is for an event that affects neither Git nor the status.
	ignoreEvent eventAction = iota
	// commitEvent queues the event for a commit.
	commitEvent
	// countEvent is for an event that is not written, and affects only the counts in the status.
	countEvent
	// resyncEvent is for an event that the rules do not mirror. Git keeps what it has, and a resync counts the difference.
	resyncEvent
)

// decideEvent says what to do about a watch event. previous is the object's earlier state, or nil if none was known.
func decideEvent(event folder.Change, previous *folder.LiveObject, route *policy.Route, remote *remoteState) eventAction {
	isDelete := event.Operation == spoke.Delete
	isUpdate := event.Operation == spoke.Update
	selected := isSelected(event.LiveObject)
	wasSelected := previous != nil && isSelected(previous)

	if isDelete && remote.retained.Has(event.Identity()) && route.OperationsIfDeselected(event.Object).Has(spoke.Delete) {
		// The document stayed in Git when the rules stopped selecting the object, and now the object is really gone.
		return commitEvent
	}
	if !selected && !wasSelected {
		return ignoreEvent
	}
	if isUpdate && wasSelected && event.Operations == previous.Operations && event.Object.YAML.Equal(previous.Object.YAML) {
		// The manifest is the same. A new recovery record is written only into a document that is up to date otherwise.
		if event.Object.Record == previous.Object.Record || remote.skipped.Has(event.Identity()) || remote.diverged.Has(event.Identity()) {
			return ignoreEvent
		}
		if event.Operations.Has(spoke.Update) {
			return commitEvent
		}
	}

	// An update that makes an object match a rule's selector counts as a create.
	mirrored := event.Operations.Has(event.Operation) || isUpdate && !wasSelected && event.Operations.Has(spoke.Create)
	switch {
	case mirrored && (isDelete || event.HasManifest()):
		return commitEvent
	case mirrored:
		// Only the object's name is known, because the object is sensitive and the target has no encryption key.
		return countEvent
	case isUpdate && selected && remote.skipped.Has(event.Identity()):
		// The object counts as skipped already, so a resync would find nothing new.
		return countEvent
	default:
		return resyncEvent
	}
}

// isSelected reports whether any rule selects an item.
func isSelected(item *folder.LiveObject) bool { return item.Operations != 0 }

// beginsDeletion reports whether an event is the update by which a watch shows a delete that a finalizer holds back.
func beginsDeletion(event folder.Change, previous *folder.LiveObject) bool {
	return event.Operation == spoke.Update && previous != nil &&
		previous.Object.DeletionRequestedAt.IsZero() && !event.Object.DeletionRequestedAt.IsZero()
}
