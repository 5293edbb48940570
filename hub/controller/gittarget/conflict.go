package gittarget

import (
	"context"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
)

// claims reports whether a target counts in a conflict. It has to be authorized and have proved that it may push,
// so nobody can squat on another's repository. An expired token does not hand its folder to someone else.
func (s eligibility) claims(target *v1alpha1.GitTarget) bool {
	return s.invalid == nil && (s.writable() || s.gitProvider.Status.EverWritable && target.Status.LastCommit != "")
}

// conflictSearch finds out who has the folders on one branch of one repository.
type conflictSearch struct {
	*Reconciler
	repository string
	wins       map[types.UID]bool
	// undecided is true if an older target waits for its provider's first check.
	undecided bool
}

// rivals returns the older targets that overlap with target and have not lost their folder to a third.
func (c *conflictSearch) rivals(ctx context.Context, target *v1alpha1.GitTarget) ([]*v1alpha1.GitTarget, error) {
	others, err := index.Overlapping(ctx, c.Reader, target)
	if err != nil {
		return nil, err
	}
	var rivals []*v1alpha1.GitTarget
	for _, other := range others {
		if policy.Seniority(other, target) > 0 {
			continue
		}
		if _, known := c.wins[other.UID]; !known {
			// The cache may change meanwhile, and with it who is older. This entry ends any cycle.
			c.wins[other.UID] = false
			c.wins[other.UID], err = c.holds(ctx, other)
			if err != nil {
				return nil, err
			}
		}
		if c.wins[other.UID] {
			rivals = append(rivals, other)
		}
	}
	return rivals, nil
}

func (c *conflictSearch) holds(ctx context.Context, target *v1alpha1.GitTarget) (bool, error) {
	s, err := c.standingOf(ctx, target)
	if err != nil || s.invalid != nil || repositoryOf(s.gitProvider) != c.repository {
		return false, err
	}
	if !s.claims(target) {
		c.undecided = c.undecided || !conditions.Has(s.gitProvider, v1alpha1.WritableCondition) && !s.gitProvider.Spec.Suspend
		return false, nil
	}
	rivals, err := c.rivals(ctx, target)
	return len(rivals) == 0, err
}

func repositoryOf(provider *v1alpha1.GitProvider) string {
	// A URL that does not parse gives no repository, and so no rival.
	url, _ := git.ParseURL(provider.Spec.URL)
	return url.Repository()
}
