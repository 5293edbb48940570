package manifest

import (
	"slices"
	"time"
)

// ScaleWrite is a write to an object's scale subresource.
type ScaleWrite struct {
	// Manager is the field manager of the write. It is empty for a scale to zero, which leaves no entry in managedFields.
	Manager string
	// Replicas is the resulting spec.replicas, as JSON.
	Replicas string
}

// recordLastChange sets the fields of facts that say when the object was last changed, and by which field managers.
// Writes to the status do not count. For an object without managedFields, the time is the creation time.
func (all managedFields) recordLastChange(facts *LiveFacts, object Fields) {
	// The times are RFC 3339 in UTC, so they can be compared as strings.
	latest := Get[string](object, "metadata", "creationTimestamp")
	for _, o := range all {
		if o.subresource == "status" {
			continue
		}
		if o.subresource == "scale" && !o.isAutoscaler() {
			facts.LastScale = &ScaleWrite{Manager: o.manager, Replicas: compactJSON(Get[Value](object, "spec", "replicas"))}
			if o.time == "" {
				continue
			}
		}
		switch {
		case o.time > latest, o.time == latest && facts.Manager == "":
			latest = o.time
			facts.Manager = o.manager
			facts.OtherManagers = nil
		case o.time == latest && o.manager != facts.Manager:
			facts.OtherManagers = append(facts.OtherManagers, facts.Manager)
			facts.Manager = o.manager
		}
	}
	facts.ChangedAt, _ = time.Parse(time.RFC3339, latest)
}

const (
	// maxEntryAge is the age beyond which an entry of managedFields cannot belong to a change that has just been seen.
	maxEntryAge = time.Minute
	// sameSecondAge is the age up to which a field manager may have written twice under one timestamp.
	sameSecondAge = 2 * time.Second
)

// ManagerSince returns the field manager behind a change that has just been seen, or "" if that is not certain.
// before holds the facts of the object's previous version.
//
// A write that only removes fields adds nothing to managedFields, and the newest entry then belongs to an earlier
// write. So an entry counts only if it is recent and was not already the newest in the previous version. The exception
// is a single manager's entry that is so fresh that the manager may have written twice within one second.
func (f LiveFacts) ManagerSince(before LiveFacts, now time.Time) string {
	if f.LastScale != nil && (before.LastScale == nil || *f.LastScale != *before.LastScale) {
		return f.LastScale.Manager
	}
	age := now.Sub(f.ChangedAt)
	if age > maxEntryAge || f.ChangedAt.Before(before.ChangedAt) {
		return ""
	}
	managers := append([]string{f.Manager}, f.OtherManagers...)
	if f.ChangedAt.Equal(before.ChangedAt) && (len(managers) > 1 || age > sameSecondAge) {
		managers = slices.DeleteFunc(managers, func(manager string) bool {
			return manager == before.Manager || slices.Contains(before.OtherManagers, manager)
		})
	}
	if len(managers) != 1 {
		return ""
	}
	return managers[0]
}
