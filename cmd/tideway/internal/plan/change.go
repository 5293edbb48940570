package plan

import (
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// Change is one object that would change.
type Change struct {
	Action apply.Action `json:"action"`
	// Object is its kind, namespace and name.
	Object string `json:"object"`
	// Layer is the one that it goes with, for an object that Flux has applied.
	Layer string `json:"layer,omitempty"`
	// An update has Fields, as JSON pointers. It has a Diff too, unless the object or the values hold a secret.
	Fields []string `json:"fields,omitempty"`
	Diff   string   `json:"diff,omitempty"`
}

func show(change apply.Change, hide func(string) string) Change {
	shown := Change{Action: change.Action, Object: hide(change.String())}
	if change.Is == nil {
		return shown
	}
	for _, object := range []manifest.Fields{change.Is, change.Would} {
		manifest.Remove(object, []string{
			"/status", "/metadata/generation", "/metadata/resourceVersion", "/metadata/uid", "/metadata/creationTimestamp",
			manifest.Child("/metadata/annotations", v1alpha1.AppliedAnnotation),
		})
	}
	for _, field := range differences("", change.Is, change.Would) {
		shown.Fields = append(shown.Fields, hide(field))
	}
	if !change.Secretive {
		shown.Diff = diff.Diff(diff.YAML(change.Is), diff.YAML(change.Would))
	}
	return shown
}

// differences takes a list as a whole.
func differences(pointer string, is, would manifest.Value) (pointers []string) {
	a, aIsMap := is.(manifest.Fields)
	b, bIsMap := would.(manifest.Fields)
	if manifest.Equal(is, would) {
		return nil
	} else if !aIsMap || !bIsMap {
		return []string{pointer}
	}
	both := maps.Clone(a)
	maps.Copy(both, b)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		pointers = append(pointers, differences(manifest.Child(pointer, key), a[key], b[key])...)
	}
	return pointers
}
