package blueprint

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// defaultSourceInterval is the schema's default. A stored Blueprint does not show whether its author has written it.
	defaultSourceInterval = "1m"
	// pinnedInterval replaces the default for a Git source with a commit, whose whole history Flux clones at each interval.
	// Such a fetch can find nothing new, and Flux fetches at once when the commit changes.
	pinnedInterval = 24 * time.Hour
	// shortInterval is the interval below which a Git source with a commit gets a warning.
	shortInterval = 30 * time.Minute
	// frozenInterval keeps Flux from following a tag that is fetched by its name when the tag moves.
	frozenInterval = 10 * 365 * 24 * time.Hour
)

// tagCommitAnnotation is on a GitRepository that fetches a tag by its name, and holds the commit that the tag has to be at.
const tagCommitAnnotation = "tideway.dev/tag-commit"

// resolvedFor returns what a source's ref stands for in the Blueprint's revision. It is the zero value if the Blueprint has
// no revision, or if the revision does not decide where the source is.
func (d *DesiredPlatform) resolvedFor(source v1alpha1.BlueprintSource) v1alpha1.ResolvedSource {
	i := slices.IndexFunc(d.resolved, func(resolved v1alpha1.ResolvedSource) bool { return resolved.Name == source.Name })
	if i < 0 || !NeedsResolving(source) {
		return v1alpha1.ResolvedSource{}
	}
	return d.resolved[i]
}

// resolvedTag returns the Git tag that the Blueprint's revision has resolved for a source, or "".
func (d *DesiredPlatform) resolvedTag(source v1alpha1.BlueprintSource) string {
	resolved := d.resolvedFor(source)
	if resolved.Commit == "" {
		return ""
	}
	if tag, isTag := strings.CutPrefix(sourceref.FullName(source.Ref), "refs/tags/"); isTag {
		return tag
	}
	return resolved.Tag
}

// verifiesTag reports whether Flux checks the signature of a source's tag. Flux cannot do that for a source with a commit.
func verifiesTag(source v1alpha1.BlueprintSource) bool {
	return source.Verify != nil && strings.HasPrefix(source.Verify.Mode, string(sourcev1.ModeGitTag))
}

// isPinnedToCommit reports whether a source's GitRepository has, or is to get, a commit in its ref.
func isPinnedToCommit(spec v1alpha1.BlueprintSpec, source v1alpha1.BlueprintSource) bool {
	if sourceKind(source) != gitKind || verifiesTag(source) {
		return false
	}
	return !NeedsResolving(source) || spec.Revision != nil || spec.ClusterSelector != nil
}

// sourceInterval returns how often Flux fetches a source.
func sourceInterval(spec v1alpha1.BlueprintSpec, source v1alpha1.BlueprintSource) time.Duration {
	interval := cmp.Or(source.Interval, defaultSourceInterval)
	// In a fleet Blueprint it is the hub that looks for new commits, at the source's own interval.
	resolvedByHub := NeedsResolving(source) && (spec.Revision != nil || spec.ClusterSelector != nil)
	if (interval == defaultSourceInterval || resolvedByHub) && isPinnedToCommit(spec, source) {
		return pinnedInterval
	}
	return interval.Duration()
}

// ShortInterval returns the warning for a Blueprint that makes Flux clone a whole history often, or nil.
func ShortInterval(spec v1alpha1.BlueprintSpec) *problem.Problem {
	var names []string
	for _, source := range spec.Sources {
		if isPinnedToCommit(spec, source) && sourceInterval(spec, source) < shortInterval {
			names = append(names, source.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return problem.New(v1alpha1.ShortIntervalReason,
		"Flux clones the whole history of a pinned source at each interval, which is under 30m for %s: remove the source's interval",
		phrase.List(names, ", "))
}

// sourceObject returns the GitRepository or the OCIRepository for a source.
func (d *DesiredPlatform) sourceObject(source v1alpha1.BlueprintSource) *unstructured.Unstructured {
	switch {
	case sourceKind(source) == ociKind:
		return d.object(ociKind, d.namespace, source.Name, d.ociRepository(source))
	case verifiesTag(source) && d.resolvedTag(source) != "":
		return d.sourceObjectByTag(source)
	default:
		return d.object(gitKind, d.namespace, source.Name, d.gitRepository(source))
	}
}

// sourceObjectByTag returns a GitRepository that fetches the revision's tag by its name, because Flux cannot fetch it by its
// commit. Flux fetches it only when the hub asks, and judgeSource checks the commit.
func (d *DesiredPlatform) sourceObjectByTag(source v1alpha1.BlueprintSource) *unstructured.Unstructured {
	repository := d.gitRepository(source)
	repository.Annotations = map[string]string{tagCommitAnnotation: d.resolvedFor(source).Commit}
	repository.Spec.Reference = &sourcev1.GitRepositoryRef{Tag: d.resolvedTag(source)}
	repository.Spec.Interval.Duration = frozenInterval
	return d.object(gitKind, d.namespace, source.Name, repository)
}

func (d *DesiredPlatform) gitRepository(source v1alpha1.BlueprintSource) *sourcev1.GitRepository {
	spec := sourcev1.GitRepositorySpec{
		URL:       source.URL,
		Provider:  source.Provider,
		SecretRef: copyReference(source.SecretRef, credentialsName(source.Name)),
		Interval:  metav1.Duration{Duration: sourceInterval(d.spec, source)},
	}
	if ref := d.gitRef(source); ref != (sourcev1.GitRepositoryRef{}) {
		spec.Reference = &ref
	}
	if source.Verify != nil {
		spec.Verification = &sourcev1.GitRepositoryVerification{
			Mode:      cmp.Or(sourcev1.GitVerificationMode(source.Verify.Mode), sourcev1.ModeGitHEAD),
			SecretRef: meta.LocalObjectReference{Name: verificationName(source.Name)},
		}
	}
	return &sourcev1.GitRepository{ObjectMeta: metav1.ObjectMeta{Labels: source.Labels}, Spec: spec}
}

// gitRef returns the ref of a GitRepository. Next to a commit, a branch limits what Flux clones, and a name appears in the revision.
func (d *DesiredPlatform) gitRef(source v1alpha1.BlueprintSource) sourcev1.GitRepositoryRef {
	ref, commit := source.Ref, d.resolvedFor(source).Commit
	if commit == "" {
		return sourcev1.GitRepositoryRef{Branch: ref.Branch, Tag: ref.Tag, SemVer: ref.SemVer, Name: ref.Name, Commit: ref.Commit}
	}
	if tag := d.resolvedTag(source); tag != "" {
		return sourcev1.GitRepositoryRef{Tag: tag, Name: "refs/tags/" + tag, Commit: commit}
	}
	if branch, isBranch := strings.CutPrefix(sourceref.FullName(ref), "refs/heads/"); isBranch {
		return sourcev1.GitRepositoryRef{Branch: branch, Name: ref.Name, Commit: commit}
	}
	return sourcev1.GitRepositoryRef{Name: ref.Name, Commit: commit}
}

func (d *DesiredPlatform) ociRepository(source v1alpha1.BlueprintSource) *sourcev1.OCIRepository {
	spec := sourcev1.OCIRepositorySpec{
		URL:           source.URL,
		Provider:      source.Provider,
		SecretRef:     copyReference(source.SecretRef, credentialsName(source.Name)),
		CertSecretRef: copyReference(source.CertSecretRef, certificatesName(source.Name)),
		Interval:      metav1.Duration{Duration: sourceInterval(d.spec, source)},
		Insecure:      source.Insecure,
	}
	if resolved := d.resolvedFor(source); resolved.Digest != "" {
		spec.Reference = &sourcev1.OCIRepositoryRef{Tag: cmp.Or(resolved.Tag, source.Ref.Tag), Digest: resolved.Digest}
	} else if source.Ref != (v1alpha1.SourceRef{}) {
		spec.Reference = &sourcev1.OCIRepositoryRef{Tag: source.Ref.Tag, SemVer: source.Ref.SemVer, Digest: source.Ref.Digest}
	}
	if verify := source.Verify; verify != nil {
		spec.Verify = &sourcev1.OCIRepositoryVerification{
			Provider:             cmp.Or(verify.Provider, "cosign"),
			SecretRef:            copyReference(verify.SecretRef, verificationName(source.Name)),
			TrustedRootSecretRef: copyReference(verify.TrustedRootSecretRef, trustedRootName(source.Name)),
		}
		for _, identity := range verify.MatchOIDCIdentity {
			spec.Verify.MatchOIDCIdentity = append(spec.Verify.MatchOIDCIdentity, sourcev1.OIDCIdentityMatch(identity))
		}
	}
	return &sourcev1.OCIRepository{ObjectMeta: metav1.ObjectMeta{Labels: source.Labels}, Spec: spec}
}

// copyReference returns a reference to the named copy on the spoke, or nil if the Blueprint names no original.
func copyReference(original *v1alpha1.SecretReference, name string) *meta.LocalObjectReference {
	if original == nil {
		return nil
	}
	return &meta.LocalObjectReference{Name: name}
}
