package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// ReportedChange is one object that would change.
type ReportedChange struct {
	Action apply.Action `json:"action"`
	// Object is the object's kind, namespace and name.
	Object string `json:"object"`
	// Reason says why an object is kept.
	Reason string `json:"reason,omitempty"`
	// Layer is set for an object that Flux has applied. It names the Blueprint layer whose removal would delete the object.
	Layer string `json:"layer,omitempty"`
	// Fields holds the JSON pointers of the fields that an update would change.
	Fields []string `json:"fields,omitempty"`
	// Diff shows an update line by line. It is left out if the object may hold a value from a Secret.
	Diff string `json:"diff,omitempty"`
}

// bookkeepingFields are maintained by the cluster or by the hub, so a difference in them is not shown.
var bookkeepingFields = []string{
	"/status", "/metadata/generation", "/metadata/resourceVersion", "/metadata/uid", "/metadata/creationTimestamp",
	manifest.ChildPointer("/metadata/annotations", v1alpha1.AppliedAnnotation),
}

// describeChange turns the result of a dry run into what the user sees. hide removes secret values from the names of the object
// and its fields. The bookkeepingFields are removed from the change's two manifests in place.
func describeChange(change apply.PlannedChange, hide func(string) string) ReportedChange {
	described := ReportedChange{Action: change.Action, Object: hide(change.String()), Reason: hide(change.Reason)}
	if change.Before == nil {
		return described
	}
	manifest.Remove(change.Before, bookkeepingFields)
	manifest.Remove(change.After, bookkeepingFields)
	for _, field := range changedFields("", change.Before, change.After) {
		described.Fields = append(described.Fields, hide(field))
	}
	if !change.MayHoldSecretValues {
		before, after, _ := diff.HideCredentials(change.Before, change.After)
		described.Diff = diff.Unified(diff.YAML(before), diff.YAML(after))
	}
	return described
}

// changedFields returns the JSON pointers, at or below pointer, where two values differ. A list counts as one field.
func changedFields(pointer string, before, after manifest.Value) []string {
	if manifest.Equal(before, after) {
		return nil
	}
	beforeFields, beforeIsMap := before.(manifest.Fields)
	afterFields, afterIsMap := after.(manifest.Fields)
	if !beforeIsMap || !afterIsMap {
		return []string{pointer}
	}
	var pointers []string
	for _, key := range sets.List(sets.KeySet(beforeFields).Union(sets.KeySet(afterFields))) {
		pointers = append(pointers, changedFields(manifest.ChildPointer(pointer, key), beforeFields[key], afterFields[key])...)
	}
	return pointers
}
