package sourceref

import (
	"strings"

	"github.com/Masterminds/semver/v3"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// highestTag returns the tag with the highest version in a range. versions maps each tag to the text of its version.
//
// Of versions that differ only in their build metadata, Flux takes the one with the newest commit. That takes a clone, so
// highestTag takes the last one in the order of names.
func highestTag(versions map[string]string, wanted string) (string, error) {
	allowed, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", problem.New(v1alpha1.InvalidDeclarationReason, "%q is no range of versions: correct ref.semver", phrase.Line(wanted))
	}
	var (
		best    *semver.Version
		bestTag string
	)
	for tag, text := range versions {
		version, err := semver.NewVersion(text)
		// Flux ignores versions such as v1 and 1.2.
		if err != nil || strings.Count(text, ".") < 2 || !allowed.Check(version) {
			continue
		}
		if best == nil || version.GreaterThan(best) || version.Equal(best) && tag > bestTag {
			best, bestTag = version, tag
		}
	}
	if best == nil {
		return "", problem.New(v1alpha1.VersionNotFoundReason,
			"no tag matches %q: correct ref.semver, which takes pre-releases only if it has one itself, as in >=1.0.0-0", phrase.Line(wanted))
	}
	return bestTag, nil
}
