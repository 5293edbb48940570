package gittarget

import (
	"context"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
)

// claimsFolder reports whether a target counts in a conflict over a folder. The target has to be valid, and its GitProvider
// has to have shown that it may push, so that nobody can block a repository to which they have no access.
// A target that has pushed keeps its claim when its credentials expire, so that its folder does not pass to someone else.
func (e eligibility) claimsFolder(target *v1alpha1.GitTarget) bool {
	if e.invalid != nil {
		return false
	}
	hasPushed := e.gitProvider.Status.EverWritable && target.Status.LastCommit != ""
	return e.writable() || hasPushed
}

// conflictSearch finds out which targets own the folders on one branch of one repository.
// A target owns its folder if it claims the folder, and no older target that owns an overlapping folder exists.
type conflictSearch struct {
	reader        client.Reader
	eligibilityOf func(context.Context, *v1alpha1.GitTarget) (eligibility, error)
	repository    string

	// ownsFolder has the result for each target that the search has visited.
	ownsFolder map[types.UID]bool
	// awaitsCheck is true if the search has met a target whose GitProvider has not had its first check.
	awaitsCheck bool
}

// olderOwners returns the older targets that own a folder which overlaps with the target's folder.
func (s *conflictSearch) olderOwners(ctx context.Context, target *v1alpha1.GitTarget) ([]*v1alpha1.GitTarget, error) {
	others, err := index.Overlapping(ctx, s.reader, target)
	if err != nil {
		return nil, err
	}
	var owners []*v1alpha1.GitTarget
	for _, other := range others {
		if policy.OldestFirst(other, target) > 0 {
			continue
		}
		if _, visited := s.ownsFolder[other.UID]; !visited {
			// The cache can change during the search, and with it the order of two targets. Marking the target as
			// visited before the recursion keeps such a change from causing an endless cycle.
			s.ownsFolder[other.UID] = false
			s.ownsFolder[other.UID], err = s.isOwner(ctx, other)
			if err != nil {
				return nil, err
			}
		}
		if s.ownsFolder[other.UID] {
			owners = append(owners, other)
		}
	}
	return owners, nil
}

// isOwner reports whether a target owns its folder in the repository of the search.
func (s *conflictSearch) isOwner(ctx context.Context, target *v1alpha1.GitTarget) (bool, error) {
	e, err := s.eligibilityOf(ctx, target)
	if err != nil || e.invalid != nil || repositoryOf(e.gitProvider) != s.repository {
		return false, err
	}
	if !e.claimsFolder(target) {
		// A suspended GitProvider is not checked, so there would be no end to waiting for it.
		if !conditions.Has(e.gitProvider, v1alpha1.WritableCondition) && !e.gitProvider.Spec.Suspend {
			s.awaitsCheck = true
		}
		return false, nil
	}
	owners, err := s.olderOwners(ctx, target)
	return len(owners) == 0, err
}

// repositoryOf returns a name for a GitProvider's repository that is the same for every spelling of its URL.
func repositoryOf(provider *v1alpha1.GitProvider) string {
	// The error is ignored, because a provider whose URL does not parse cannot push, and so has no conflict to lose.
	url, _ := git.ParseURL(provider.Spec.URL)
	return url.Repository()
}
