package release

import (
	"path"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
)

// MatchesAny reports whether one of the patterns matches a name.
func MatchesAny(patterns []v1alpha1.NamePattern, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern v1alpha1.NamePattern) bool {
		// The schema admits no pattern that is malformed.
		matches, _ := path.Match(string(pattern), name)
		return matches
	})
}
