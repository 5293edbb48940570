package dashboard

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/problem"
)

func TestWhenAFetchCanBeReused(t *testing.T) {
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{UID: "target"}}
	target.Status.LastCommit = "new"
	failure := errors.New("no route")
	for name, c := range map[string]struct {
		age    time.Duration
		commit string
		err    error
		want   bool
	}{
		"it is recent and has the target's commit":                 {time.Second, "new", nil, true},
		"others may have pushed since":                             {freshFor, "new", nil, false},
		"the target has pushed since":                              {time.Second, "old", nil, false},
		"it began after the request, so another would add nothing": {-time.Second, "old", nil, true},
		"a recent failure spares the host":                         {time.Second, "old", failure, true},
		"an older failure is tried again":                          {failureFreshFor, "new", failure, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				at := time.Now().Add(-c.age)
				result := fetchResult{err: c.err, began: at, ended: at, progress: map[types.UID]string{"target": c.commit + "/0"}}
				require.Equal(t, c.want, result.isFresh([]*v1alpha1.GitTarget{target}, time.Now()))
			})
		})
	}
}

func TestHowLongARequestWaitsForARunningFetch(t *testing.T) {
	timeout := errors.New("timeout")
	for name, c := range map[string]struct {
		lastErr        error
		lastTook, wait time.Duration
		want           fetchState
	}{
		"a slow fetch is pending, and has not failed": {nil, time.Second, fetchWait, fetchState{pending: true}},
		"a host that failed quickly is waited for":    {timeout, time.Second, fetchWait, fetchState{pending: true}},
		"a host that failed slowly is not":            {timeout, time.Minute, 0, fetchState{err: timeout}},
		"a host that rejected the credentials is, however slowly": {
			&git.HostError{Denied: true}, time.Minute, fetchWait, fetchState{pending: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				ended := start.Add(-time.Hour)
				branch := &cachedBranch{fetchDone: make(chan struct{}), last: fetchResult{err: c.lastErr, began: ended.Add(-c.lastTook), ended: ended}}
				_, state := branch.read(t.Context(), nil)
				require.Equal(t, c.want, state)
				require.Equal(t, c.wait, time.Since(start))
			})
		})
	}
}

func TestOnlyLostCredentialsHideTheEarlierHistory(t *testing.T) {
	require.True(t, lostAccess(problem.New(v1alpha1.SecretMalformedReason, "bad")))
	require.True(t, lostAccess(&git.HostError{Denied: true}))
	require.False(t, lostAccess(&git.HostError{Message: "timeout"}))
}

func TestATargetShowsOnlyAFolderThatItOwns(t *testing.T) {
	for name, c := range map[string]struct {
		validated          metav1.ConditionStatus
		reason, lastCommit string
		want               bool
	}{
		"a valid target owns its folder":              {metav1.ConditionTrue, "", "", true},
		"an invalid target keeps what it has written": {metav1.ConditionFalse, "Other", "abc", true},
		"merely naming a folder is not enough":        {metav1.ConditionFalse, "Other", "", false},
		"the folder has gone to another target":       {metav1.ConditionFalse, v1alpha1.TargetConflictReason, "abc", false},
	} {
		t.Run(name, func(t *testing.T) {
			target := &v1alpha1.GitTarget{}
			target.Status.LastCommit = c.lastCommit
			target.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ValidatedCondition, Status: c.validated, Reason: c.reason}}
			require.Equal(t, c.want, ownsFolder(target))
		})
	}
}

func TestTheWarningsAboutManyBranchesStayFew(t *testing.T) {
	var targets []*v1alpha1.GitTarget
	for i := range 400 {
		targets = append(targets, &v1alpha1.GitTarget{Spec: v1alpha1.GitTargetSpec{Branch: strconv.Itoa(i / 2), Path: strconv.Itoa(i % 2)}})
	}
	set := &branchSet{branches: groupByBranch(targets)}
	require.Len(t, set.branches, 200)
	require.ElementsMatch(t, []string{"0", "1"}, slices.Collect(maps.Keys(set.branches[0].Folders)))

	for _, b := range set.branches {
		b.state.pending = true
	}
	warnings := set.allWarnings()
	require.Len(t, warnings, maxBranchWarnings+1)
	require.Contains(t, warnings[maxBranchWarnings], "190")
}

func TestActivityBuckets(t *testing.T) {
	now := time.Date(2030, 1, 2, 12, 10, 0, 0, time.UTC)
	start, width := bucketBounds(now.Add(-24*time.Hour), now)
	require.Equal(t, 30*time.Minute, width)
	laterStart, _ := bucketBounds(now.Add(time.Minute-24*time.Hour), now.Add(time.Minute))
	require.Equal(t, start, laterStart, "the bars must not shift between refreshes")

	buckets := newBuckets(start, width)
	countChanges(buckets, width, []history.Entry{
		{Time: now, Seen: now.Add(-3 * time.Second), Origin: "snapshot", CountByTime: map[time.Time]int{now: 1}},
		// This commit has changes of an earlier bucket too.
		{Time: now, Seen: now.Add(-time.Second), Origin: "event", CountByTime: map[time.Time]int{now: 2, now.Add(-20 * time.Minute): 16}},
		{Time: now, Seen: now.Add(-9 * time.Minute), Origin: "sampled", CountByTime: map[time.Time]int{now.Add(time.Hour): 4}},
		{Time: now, CountByTime: map[time.Time]int{start.Add(-time.Hour): 8}},
	})
	require.Equal(t, activityBucket{Start: start, Changes: 8}, buckets[0])
	require.Equal(t, activityBucket{Start: now.Add(-40 * time.Minute), Changes: 16}, buckets[activityBuckets-2])
	require.Equal(t, activityBucket{Start: now.Add(-10 * time.Minute), Changes: 7, DelaySeconds: 3}, buckets[activityBuckets-1])
}
