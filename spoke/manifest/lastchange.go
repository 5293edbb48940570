package manifest

import (
	"slices"
	"time"
)

// ScaleWrite is a replica count and the field manager that has set it.
type ScaleWrite struct{ Manager, Replicas string }

// recordLastChange falls back on the creation time for an object without managedFields.
func (all managedFields) recordLastChange(facts *Facts, object Fields) {
	latest := Get[string](object, "metadata", "creationTimestamp")
	for _, o := range all {
		switch {
		case o.subresource == "scale" && !o.isAutoscaler():
			facts.LastScale = &ScaleWrite{Manager: o.manager, Replicas: compactJSON(Get[Value](object, "spec", "replicas"))}
			if o.time == "" {
				continue
			}
		case o.subresource == "status":
			continue
		}
		if o.time > latest || o.time == latest && facts.Manager == "" {
			latest, facts.Manager, facts.OtherManagers = o.time, o.manager, nil
		} else if o.time == latest && o.manager != facts.Manager {
			facts.Manager, facts.OtherManagers = o.manager, append(facts.OtherManagers, facts.Manager)
		}
	}
	facts.Changed, _ = time.Parse(time.RFC3339, latest)
}

// ManagerSince returns the field manager that has made a change which was seen just now, or "" if that cannot be told.
// A write that only removes fields leaves no trace in managedFields, so an entry has to be new to count.
func (f Facts) ManagerSince(before Facts, now time.Time) string {
	if f.LastScale != nil && (before.LastScale == nil || *f.LastScale != *before.LastScale) {
		return f.LastScale.Manager
	}
	managers := append([]string{f.Manager}, f.OtherManagers...)
	switch age := now.Sub(f.Changed); {
	case age > time.Minute, f.Changed.Before(before.Changed):
		return ""
	case f.Changed.Equal(before.Changed) && (len(managers) > 1 || age > 2*time.Second):
		managers = slices.DeleteFunc(managers, func(m string) bool { return m == before.Manager || slices.Contains(before.OtherManagers, m) })
	}
	if len(managers) != 1 {
		return ""
	}
	return managers[0]
}
