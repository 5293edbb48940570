package spoke

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
)

// StatusPaths is a set of JSON pointers into the status of one kind. It is a string so that a TypeRequest stays comparable.
type StatusPaths string

// pathSeparator cannot occur in the key of a status.
const pathSeparator = "\x00"

// StatusPathsOf returns the pointers that a GitTarget's spec.keepStatus has for a kind.
func StatusPathsOf(kept []v1alpha1.KeptStatus, kind schema.GroupKind) StatusPaths {
	var pointers []string
	for _, entry := range kept {
		if entry.Matches(kind) {
			pointers = append(pointers, entry.Paths...)
		}
	}
	slices.Sort(pointers)
	return StatusPaths(strings.Join(slices.Compact(pointers), pathSeparator))
}

func (p StatusPaths) pointers() []string {
	if p == "" {
		return nil
	}
	return strings.Split(string(p), pathSeparator)
}
