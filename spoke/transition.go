package spoke

import (
	"slices"
	"time"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/spoke/manifest"
)

// Transition says how a watch event has led to a version of an object. Attribution uses it to find the request behind the event.
type Transition struct {
	// From is the resourceVersion just before the event, also if no subscriber was told of that version.
	// It is empty for a new object.
	From string
	// Digest is set for an update of a type that the webhook for authors receives, if a subscriber has called SetDigests.
	Digest admissionapi.Digest
	// SameManifest is true if the event has left the manifest as it was, as a write to the status does.
	SameManifest bool
	// Managers are the field managers whose entries in managedFields the event has added or renewed. It is empty after a
	// write that only removes fields, and after a manager's second write within one second.
	Managers []string
	// DeletedFrom is the last resourceVersion before the object's deletion was requested, and DeletionSeen is when the watch
	// showed that request. Both are zero if the watch has not shown it.
	DeletedFrom  string
	DeletionSeen time.Time
}

// follow completes the Transition of an object that a watch event has just brought. previous is the cached version, or nil.
func (o *Object) follow(previous *Object, operation WatchOperation) {
	if o.Transition == nil || previous == nil || !o.mayFollow(previous) {
		return
	}
	t := o.Transition
	t.From = previous.ResourceVersion
	t.SameManifest = operation == Update && previous.YAML.Equal(o.YAML)
	t.Managers = newManagers(previous.LiveFacts, o.LiveFacts)
	switch {
	case previous.DeletionRequestedAt.IsZero() && (operation == Delete || !o.DeletionRequestedAt.IsZero()):
		t.DeletedFrom = previous.ResourceVersion
		t.DeletionSeen = time.Now()
	case previous.Transition != nil:
		t.DeletedFrom = previous.Transition.DeletedFrom
		t.DeletionSeen = previous.Transition.DeletionSeen
	}
}

// mayFollow reports whether o may be a later version of a cached object, and not another object with the same name.
func (o *Object) mayFollow(cached *Object) bool { return cached.NameOnly || cached.UID == o.UID }

func newManagers(before, after manifest.LiveFacts) []string {
	if after.Manager == "" || after.ChangedAt.Before(before.ChangedAt) {
		return nil
	}
	return slices.DeleteFunc(append([]string{after.Manager}, after.OtherManagers...), func(manager string) bool {
		return after.ChangedAt.Equal(before.ChangedAt) && (manager == before.Manager || slices.Contains(before.OtherManagers, manager))
	})
}

// sharingContentWith returns a copy of o that uses the memory of an earlier version with the same content.
func (o *Object) sharingContentWith(earlier *Object) *Object {
	latest := *o
	latest.YAML, latest.Record, latest.Labels = earlier.YAML, earlier.Record, earlier.Labels
	latest.schemas = earlier.schemas
	return &latest
}
