package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
)

func TestAPageNamesTheGapsAndUnpushedChangesOfItsTime(t *testing.T) {
	r := newMirrorRepo(t)
	stopped := []commitmsg.Gap{{From: second(100), To: second(200), Reason: "HubStopped"}}
	// An earlier release has made this commit.
	r.hubWith(commitmsg.Trailers{Origin: commitmsg.OriginSnapshot, UnobservedSince: second(10)}, 20, 20, "c=1")
	r.hubWith(commitmsg.Trailers{Target: "other/west", Gaps: []commitmsg.Gap{{From: second(0), To: second(900), Reason: "HubStopped"}}}, 900, 900)
	r.hubWith(commitmsg.Trailers{Gaps: stopped}, 1000, 1000, "a=1")
	r.hubWith(commitmsg.Trailers{Gaps: stopped}, 1100, 1100, "a=2")
	branch := r.open().Branch
	status := &v1alpha1.GitTargetStatus{
		LastCommit: r.git("Ada", 0, "rev-parse", "HEAD"), Pending: 2, PendingSince: new(metav1.NewTime(second(1500))),
		Gaps: []v1alpha1.Gap{
			{From: metav1.NewTime(second(100)), Reason: v1alpha1.GapHubStopped},
			{From: metav1.NewTime(second(2000)), Reason: v1alpha1.GapWatchInterrupted},
		},
	}
	branch.Statuses = map[string]TargetStatus{"east": {GitTargetStatus: status}}

	for why, c := range map[string]struct {
		query    Query
		gaps     string
		unpushed int
	}{
		"each gap is named once":                  {Query{}, "[2000 100 10]", 1},
		"a range without a change can have a gap": {Query{Since: second(150), Until: second(160)}, "[100]", 0},
		"a range between the gaps has none":       {Query{Since: second(201), Until: second(1499)}, "[]", 0},
		"an open gap lasts":                       {Query{Since: second(5000)}, "[2000]", 1},
		"a full page ends at its last entry":      {Query{Limit: 2, Until: second(1200)}, "[]", 0},
		"a filter hides no gap":                   {Query{Author: "nobody", Until: second(50)}, "[10]", 0},
	} {
		page := search(t, branch, c.query)
		starts := []int{}
		for _, gap := range page.Gaps {
			starts = append(starts, secondOf(gap.From))
		}
		require.Equal(t, c.gaps, fmt.Sprint(starts), why)
		require.Len(t, page.Unpushed, c.unpushed, why)
		require.Len(t, page.Warnings, min(len(starts), 1)+c.unpushed, why)
		require.Empty(t, page.ReadFailures(), why)
	}

	status.LastCommit = r.git("Ada", 0, "rev-parse", "HEAD^")
	require.Empty(t, search(t, branch, Query{}).Unpushed, "the status is older than the last push")

	unfetched := Branch{Source: NoCommits{}, Folders: branch.Folders, Statuses: map[string]TargetStatus{"east": {GitTargetStatus: status, Stopped: true}}}
	page := search(t, unfetched, Query{})
	require.Len(t, page.Unpushed, 1, "the status is known while the Git host is down")
	require.Len(t, page.Notes, 1)
}

func TestACloneTellsWhatItMayLack(t *testing.T) {
	origin := newMirrorRepo(t)
	clone := origin.clone()
	inspect := func() (Freshness, Branch) {
		location, err := git.Locate(clone.dir)
		require.NoError(t, err)
		opened := clone.open()
		return FreshnessOf(location, opened.Log), opened.Branch
	}
	origin.hub(100, "a=1")
	clone.person("Ada", 50, "README")
	freshness, branch := inspect()
	fetched := freshness.Upstream.FetchedAt
	require.Empty(t, freshness.Warnings(branch), "a clone that is ahead is not behind")
	require.Empty(t, freshness.Remark(time.Time{}, fetched.Add(time.Minute)))
	require.Contains(t, freshness.Remark(time.Time{}, fetched.Add(time.Hour)), "last fetched")
	require.Contains(t, freshness.Remark(second(1), second(2)), "last commit")

	status := &v1alpha1.GitTargetStatus{LastCommit: origin.git("Ada", 0, "rev-parse", "HEAD")}
	branch.Statuses = map[string]TargetStatus{"east": {GitTargetStatus: status}}
	require.Len(t, freshness.Warnings(branch), 1, "the hub names a commit that the clone lacks")

	clone.git("Ada", 0, "fetch")
	freshness, branch = inspect()
	require.Len(t, freshness.Warnings(branch), 1)
	clone.merge("Ada", 200, "origin/main")
	freshness, branch = inspect()
	require.Empty(t, freshness.Warnings(branch))
}
