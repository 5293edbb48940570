package sourceref

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	// defaultBranch is what Flux follows without a ref, whatever the repository's HEAD is.
	defaultBranch = "master"
)

func (r Resolver) resolveGit(ctx context.Context, source v1alpha1.BlueprintSource, secret *corev1.Secret) (v1alpha1.ResolvedSource, error) {
	url, err := git.ParseURL(source.URL)
	if err != nil {
		return v1alpha1.ResolvedSource{}, problem.New(v1alpha1.InvalidURLReason, "%v: correct its url", err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	refs, err := r.Git.ListRefs(ctx, url, secret)
	if err != nil {
		return v1alpha1.ResolvedSource{}, err
	}
	return chooseCommit(refs, source.Ref)
}

// FullName returns the full name of the Git ref that Flux follows, in Flux's order of precedence and without regard to a
// commit. It returns "" for a range of versions.
func FullName(ref v1alpha1.SourceRef) string {
	switch {
	case ref.Name != "":
		return strings.TrimSuffix(ref.Name, "^{}")
	case ref.Tag != "":
		return tagPrefix + ref.Tag
	case ref.SemVer != "":
		return ""
	default:
		return branchPrefix + cmp.Or(ref.Branch, defaultBranch)
	}
}

// chooseCommit returns what ref stands for. refs has the commit of each of the repository's refs, with the tags peeled.
func chooseCommit(refs map[string]string, ref v1alpha1.SourceRef) (v1alpha1.ResolvedSource, error) {
	if name := FullName(ref); name != "" {
		if refs[name] == "" {
			return v1alpha1.ResolvedSource{}, problem.New(v1alpha1.VersionNotFoundReason,
				"the repository has no %s: push it, or correct the source's ref", phrase.Line(name))
		}
		return v1alpha1.ResolvedSource{Commit: refs[name]}, nil
	}
	versions := map[string]string{}
	for name := range refs {
		if tag, isTag := strings.CutPrefix(name, tagPrefix); isTag {
			versions[tag] = tag
		}
	}
	tag, err := highestTag(versions, ref.SemVer)
	return v1alpha1.ResolvedSource{Tag: tag, Commit: refs[tagPrefix+tag]}, err
}
