package module

import (
	"cmp"
	"context"
	"strings"

	"cuelabs.dev/go/oci/ociregistry/ociref"
	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const maxTags = 100_000

// parseVersion returns nil for a tag that is no full semantic version. A tag has _ in the place of +.
func parseVersion(tag string) *semver.Version {
	version, _ := semver.StrictNewVersion(strings.ReplaceAll(strings.TrimPrefix(tag, "v"), "_", "+"))
	return version
}

// resolve returns no tag for a reference that has only a digest.
func (r registryRepository) resolve(ctx context.Context, ref v1alpha1.ModuleReference) (tag, sum string, err error) {
	if ref.Version == "" && ref.Digest != "" {
		return "", ref.Digest, nil
	}
	tag, err = r.chooseTag(ctx, cmp.Or(ref.Version, "*"))
	if err != nil {
		return "", "", err
	}
	// A request for the headers alone does not count as a pull.
	found, err := r.client.ResolveTag(ctx, r.name, r.tagPrefix+tag)
	sum = found.Digest.String()
	if err == nil && ref.Digest != "" && sum != ref.Digest {
		err = problem.New(v1alpha1.DigestMismatchReason,
			"version %s of %s has the digest %s, not that in module.digest: check whether the tag was meant to move", tag, r.origin, sum)
	}
	return tag, sum, err
}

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
	// It ends up in a label, which cannot hold a +.
	return strings.ReplaceAll(version.String(), "+", "_"), nil
}

// chooseTag asks the registry only for a range.
func (r registryRepository) chooseTag(ctx context.Context, wanted string) (string, error) {
	allowed, notARange := semver.NewConstraint(wanted)
	switch tag, exact := strings.ReplaceAll(wanted, "+", "_"), parseVersion(wanted); {
	case exact != nil && !r.hasMajor(exact):
		return "", problem.New(v1alpha1.VersionNotFoundReason, "version %s is not one of %s: correct either", wanted, r.origin)
	case exact != nil && r.isCUE:
		return "v" + strings.TrimPrefix(tag, "v"), nil
	case exact != nil, notARange != nil && ociref.IsValidTag(tag):
		return tag, nil
	case notARange != nil:
		return "", problem.New(v1alpha1.VersionNotFoundReason, "%q is neither a version, a range nor a tag: correct it", phrase.Line(wanted))
	}
	var (
		best    *semver.Version
		bestTag string
		count   int
	)
	for full, err := range r.client.Tags(ctx, r.name, "") {
		if err != nil {
			return "", err
		} else if count++; count > maxTags {
			return "", problem.New(v1alpha1.LimitExceededReason, "%s has more than %d tags: name an exact version", r.origin, maxTags)
		}
		tag, ours := strings.CutPrefix(full, r.tagPrefix)
		if v := parseVersion(tag); ours && v != nil && r.hasMajor(v) && allowed.Check(v) && (best == nil || v.GreaterThan(best)) {
			best, bestTag = v, tag
		}
	}
	if best == nil {
		return "", problem.New(v1alpha1.VersionNotFoundReason, "no version of %s matches %q: check module.version", r.origin, wanted)
	}
	return bestTag, nil
}

func (r registryRepository) hasMajor(version *semver.Version) bool {
	return r.major == "" || strings.HasPrefix("v"+version.String(), r.major+".")
}
