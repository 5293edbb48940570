package mirror

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxComparedSize is the size of the largest manifest that erases compares field by field. Parsing happens under the
// target's mutex, so each state of a larger object is committed instead.
const maxComparedSize = 128 << 10

// maxStatesBetween is how many of the states that a window has combined are kept, to recognize a return to one of them.
const maxStatesBetween = 8

// accessGroups are the API groups whose objects decide who may do what. Even a brief state of such an object is evidence.
var accessGroups = []string{"rbac.authorization.k8s.io", "admissionregistration.k8s.io", "authorization.openshift.io"}

// needsEveryState reports whether a type's changes are neither combined nor sampled.
func needsEveryState(t *spoke.Type) bool { return slices.Contains(accessGroups, t.Group) }

// erases reports whether combining an object's next change with its pending change would leave no trace of the pending
// change, or of a part of it. A field that only gets another new value still shows as changed.
func erases(pending, next queuedChange) bool {
	state := pending.Object.YAML.Bytes()
	switch {
	case pending.Operation == spoke.Delete:
		return true
	case bytes.Equal(pending.base, state):
		// Only the recovery record has changed so far.
		return false
	case next.Operation == spoke.Delete:
		return true
	case pending.Object.YAML.Equal(next.Object.YAML):
		return false
	case needsEveryState(next.Type), max(len(pending.base), len(state), next.Object.YAML.Len()) > maxComparedSize:
		return true
	}
	// All these texts are Tideway's own output. The base is empty for a create.
	present, _ := manifest.Parse(state)
	last, _ := manifest.Parse(next.Object.YAML.Bytes())
	return slices.ContainsFunc(append([][]byte{pending.base}, pending.between...), func(text []byte) bool {
		before, _ := manifest.Parse(text)
		return reverts(before, present, last)
	})
}

// statesAfterBase returns the latest manifests that a pending change has gone through, its present one included.
// It drops the oldest until they fit maxStatesBetween and maxComparedSize, which bounds the work of erases.
func statesAfterBase(pending queuedChange) [][]byte {
	present := pending.Object.YAML.Bytes()
	if bytes.Equal(pending.base, present) {
		return nil
	}
	states := append(slices.Clone(pending.between), present)
	size := 0
	for i, state := range slices.Backward(states) {
		size += len(state)
		if len(states)-i > maxStatesBetween || size > maxComparedSize {
			return slices.Clone(states[i+1:])
		}
	}
	return states
}

// reverts reports whether some part of a value has changed from base to between, and has changed back in last.
func reverts(base, between, last manifest.Value) bool {
	if manifest.Equal(base, between) || manifest.Equal(between, last) {
		return false
	}
	if manifest.Equal(base, last) {
		return true
	}
	baseParts, betweenParts, lastParts := partsOf(base), partsOf(between), partsOf(last)
	for key := range sets.KeySet(baseParts).Union(sets.KeySet(betweenParts)) {
		if reverts(baseParts[key], betweenParts[key], lastParts[key]) {
			return true
		}
	}
	return false
}

// partsOf returns the fields of a map, or the items of a list by their names or else their positions.
func partsOf(value manifest.Value) manifest.Fields {
	list, isList := value.(manifest.List)
	if !isList {
		fields, _ := value.(manifest.Fields)
		return fields
	}
	parts := manifest.Fields{}
	for i, item := range list {
		fields, _ := item.(manifest.Fields)
		parts[cmp.Or(manifest.Get[string](fields, "name"), strconv.Itoa(i))] = item
	}
	return parts
}

// onlyRemovesLines reports whether after has no line that before lacks.
func onlyRemovesLines(before, after []byte) bool {
	for line := range bytes.Lines(after) {
		i := bytes.Index(before, line)
		if i < 0 {
			return false
		}
		before = before[i+len(line):]
	}
	return true
}
