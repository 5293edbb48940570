package mirror

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

func TestFindLandedPlan(t *testing.T) {
	var (
		first, olderHead, newerHead      = git.ID{1}, git.ID{2}, git.ID{3}
		pushedTree, olderTree, newerTree = git.ID{10}, git.ID{20}, git.ID{30}

		older = &pushPlan{commits: []plannedCommit{{id: first}, {id: olderHead}}, head: olderHead, folderTree: olderTree}
		newer = &pushPlan{commits: []plannedCommit{{id: first}, {id: newerHead}}, head: newerHead, folderTree: newerTree}
	)
	for why, c := range map[string]struct {
		onBranch     []git.ID
		tree, pushed git.ID
		want         *pushPlan
	}{
		"nothing has landed":                        {tree: pushedTree, pushed: pushedTree},
		"the latest plan has landed":                {onBranch: []git.ID{first, newerHead}, want: newer},
		"a slow host has taken an older plan":       {onBranch: []git.ID{first, olderHead}, want: older},
		"only the folder shows the push":            {tree: newerTree, pushed: pushedTree, want: newer},
		"a plan that restores the folder is unseen": {tree: newerTree, pushed: newerTree},
		"a rewound push counts as the oldest plan":  {onBranch: []git.ID{first}, want: older},
	} {
		onBranch := func(id git.ID) bool { return slices.Contains(c.onBranch, id) }
		require.Same(t, c.want, findLandedPlan([]*pushPlan{newer, older}, onBranch, c.tree, c.pushed), why)
	}

	twin := &pushPlan{commits: newer.commits, head: newerHead, folderTree: olderTree}
	for _, landed := range []*pushPlan{older, twin} {
		onBranch := func(id git.ID) bool { return id == landed.head }
		found := findLandedPlan([]*pushPlan{twin, older}, onBranch, olderTree, pushedTree)
		require.Same(t, landed, found, "of two plans with the same tree, the one on the branch has landed")
	}
}

func TestTheReasonForAFailedPush(t *testing.T) {
	for want, err := range map[string]error{
		v1alpha1.PushFailedReason:         errors.New("timeout"),
		v1alpha1.BranchProtectedReason:    fmt.Errorf("push: %w", &git.HostError{Rejected: true, Protected: true}),
		v1alpha1.UnsupportedContentReason: fmt.Errorf("read: %w", folder.ErrUnusable),
	} {
		require.Equal(t, want, pushProblem(err).Reason)
	}
}
