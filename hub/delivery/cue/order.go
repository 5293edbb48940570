package cue

import (
	"bytes"
	"encoding/json"
	"slices"

	"tideway.dev/tideway/hub/delivery/values"
)

// valueOrder is the order in which a module sees the keys of its values.
type valueOrder int

const (
	// writtenOrder is the order in which Timoni presents the values. It decides what a module renders.
	writtenOrder valueOrder = iota
	// canonicalOrder has the keys of the defaults first, and then the given keys, sorted. It only decides how the JSON of
	// an object is spelled. Stored fingerprints are digests of that JSON, so this order must never change.
	canonicalOrder
)

// mergedFile returns the name of the file that Tideway adds to the package, with the given values merged over the defaults.
// CUE orders the fields of a struct by the names of the files that declare them. So the file for writtenOrder has a name
// that sorts like values.cue, which is where Timoni puts the values.
func (o valueOrder) mergedFile() string {
	if o == canonicalOrder {
		return "tideway-values.cue"
	}
	return "values.cue-tideway.cue"
}

// mergeKeys returns the keys of a map that both the defaults and the given values have.
func (o valueOrder) mergeKeys(defaults, given []string, topLevel bool) []string {
	if o == writtenOrder {
		return values.MergeKeys(defaults, given, topLevel)
	}
	added := slices.DeleteFunc(slices.Clone(given), func(key string) bool { return slices.Contains(defaults, key) })
	return slices.Concat(defaults, added)
}

// adoptCanonicalSpelling replaces each object in steps with its counterpart in canonical, if the two differ only in the order of
// their keys and the spelling of their numbers. So reordering a file of values changes a release's fingerprint only if it
// changes an object.
func adoptCanonicalSpelling(steps, canonical []ApplyStep) {
	for i, step := range steps[:min(len(steps), len(canonical))] {
		counterparts := canonical[i].Objects
		for j, object := range step.Objects[:min(len(step.Objects), len(counterparts))] {
			if sameMeaning(object, counterparts[j]) {
				step.Objects[j] = counterparts[j]
			}
		}
	}
}

func sameMeaning(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(values.Canonical(a), values.Canonical(b))
}
