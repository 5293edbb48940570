package module

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cuelabs.dev/go/oci/ociregistry"
	"cuelabs.dev/go/oci/ociregistry/ociref"
	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// parseVersion parses a tag as a full semantic version, and returns nil if the tag is something else. An OCI tag cannot
// contain a +, so by convention it has a _ in that place.
func parseVersion(tag string) *semver.Version {
	version, _ := semver.StrictNewVersion(strings.ReplaceAll(strings.TrimPrefix(tag, "v"), "_", "+"))
	return version
}

// resolve returns the tag and the digest that a reference stands for. If the reference has only a digest, the tag is empty. If
// the reference has both a version and a digest, they have to agree.
func (r registryRepository) resolve(ctx context.Context, ref v1alpha1.ModuleReference) (tag, sum string, err error) {
	if ref.Version == "" && ref.Digest != "" {
		return "", ref.Digest, nil
	}
	tag, err = r.chooseTag(ctx, cmp.Or(ref.Version, "*"))
	if err != nil {
		return "", "", err
	}
	// ResolveTag sends a HEAD request, which registries such as Docker Hub do not count against their limit on pulls.
	found, err := r.client.ResolveTag(ctx, r.name, r.tagPrefix+tag)
	if response, ok := errors.AsType[ociregistry.HTTPError](err); ok && response.StatusCode() == http.StatusNotFound {
		err = cmp.Or(r.explainMissingVersion(ctx, tag), err)
	}
	sum = found.Digest.String()
	if err == nil && ref.Digest != "" && sum != ref.Digest {
		err = problem.New(v1alpha1.DigestMismatchReason,
			"version %s of %s has the digest %s, not that in module.digest: check whether the tag was meant to move", tag, r.origin, sum)
	}
	return tag, sum, err
}

// moduleVersion returns the value for the module's moduleVersion tag. That is the module's OCI tag if the tag is a semantic
// version, or else the version annotation of the manifest, or else cue.DevelVersion.
func (r registryRepository) moduleVersion(ctx context.Context, m Module) (string, error) {
	version := parseVersion(m.Version)
	if version == nil {
		manifest, err := r.manifest(ctx, digest.Digest(m.Digest))
		if err != nil {
			return "", err
		}
		version = parseVersion(manifest.Annotations[ocispec.AnnotationVersion])
		if version == nil {
			return cue.DevelVersion, nil
		}
	}
	// Modules usually put the version into a label, and a label cannot contain a +.
	return strings.ReplaceAll(version.String(), "+", "_"), nil
}

// chooseTag returns the tag for wanted, which is an exact version, a range of versions, or a plain tag such as latest.
// Only a range takes a request to the registry.
func (r registryRepository) chooseTag(ctx context.Context, wanted string) (string, error) {
	tag := strings.ReplaceAll(wanted, "+", "_")
	if exact := parseVersion(wanted); exact != nil {
		if !r.hasMajor(exact) {
			return "", problem.New(v1alpha1.VersionNotFoundReason,
				"version %s does not have the major version that %s asks for: correct module.version or module.path", wanted, r.origin)
		}
		if r.isCUE {
			// The versions in a CUE registry always start with v.
			return "v" + strings.TrimPrefix(tag, "v"), nil
		}
		return tag, nil
	}
	allowed, err := semver.NewConstraint(wanted)
	switch {
	case err == nil:
		return r.highestTag(ctx, allowed, wanted)
	case ociref.IsValidTag(tag):
		return tag, nil
	default:
		return "", problem.New(v1alpha1.VersionNotFoundReason, "%q is neither a version, a range nor a tag: correct it", phrase.Line(wanted))
	}
}

// taggedVersion is a tag that is a semantic version. The tag is without the repository's tagPrefix.
type taggedVersion struct {
	tag     string
	version *semver.Version
}

// listVersions returns the versions in the repository, the highest first.
func (r registryRepository) listVersions(ctx context.Context) ([]taggedVersion, error) {
	tags, err := r.listTags(ctx)
	var versions []taggedVersion
	for _, fullTag := range tags {
		tag, hasPrefix := strings.CutPrefix(fullTag, r.tagPrefix)
		if version := parseVersion(tag); hasPrefix && version != nil && r.hasMajor(version) && ociref.IsValidTag(tag) {
			versions = append(versions, taggedVersion{tag: tag, version: version})
		}
	}
	slices.SortStableFunc(versions, func(a, b taggedVersion) int { return b.version.Compare(a.version) })
	return versions, err
}

// highestTag returns the tag of the highest version within a range. wanted is the range as the user wrote it.
func (r registryRepository) highestTag(ctx context.Context, allowed *semver.Constraints, wanted string) (string, error) {
	versions, err := r.listVersions(ctx)
	if err != nil {
		return "", err
	}
	for _, candidate := range versions {
		if allowed.Check(candidate.version) {
			return candidate.tag, nil
		}
	}
	return "", problem.New(v1alpha1.VersionNotFoundReason, "no version of %s matches %q%s", r.origin, wanted, wayOut(versions, allowed))
}

// explainMissingVersion returns the problem for an exact version that the repository has only under another tag, such as
// v1.2.3 or 1.2.3-0 for 1.2.3. It returns nil if there is no such tag, or if the tags cannot be listed.
func (r registryRepository) explainMissingVersion(ctx context.Context, tag string) error {
	wanted := parseVersion(tag)
	if wanted == nil || r.isCUE {
		return nil
	}
	versions, _ := r.listVersions(ctx)
	for _, candidate := range versions {
		if releaseOf(candidate.version).Equal(releaseOf(wanted)) && candidate.tag != tag {
			return problem.New(v1alpha1.VersionNotFoundReason,
				"%s has no tag %s, but it has %s: set module.version to that tag", r.origin, tag, candidate.tag)
		}
	}
	return nil
}

// wayOut continues the message about a range that none of the versions matches. versions has the highest first.
func wayOut(versions []taggedVersion, allowed *semver.Constraints) string {
	if len(versions) == 0 {
		return ", because none of its tags is a version such as 1.2.3: set module.version to a tag, such as latest"
	}
	for _, candidate := range versions {
		if allowed.Check(releaseOf(candidate.version)) {
			return fmt.Sprintf(", because a range skips pre-releases such as %s unless it names one: set module.version to %q, or to the range %q",
				candidate.tag, candidate.tag, "^"+candidate.version.String())
		}
	}
	return fmt.Sprintf(", and the highest is %s: correct module.version", versions[0].tag)
}

// releaseOf returns a version without its pre-release and its build metadata.
func releaseOf(version *semver.Version) *semver.Version {
	return semver.New(version.Major(), version.Minor(), version.Patch(), "", "")
}

// hasMajor reports whether a version has the major version that the module's path asks for, if the path asks for any.
func (r registryRepository) hasMajor(version *semver.Version) bool {
	return r.major == "" || strings.HasPrefix("v"+version.String(), r.major+".")
}
