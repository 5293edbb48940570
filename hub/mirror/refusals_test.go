package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

var refusedVersion = git.ChangeKey{Path: "a.yaml", Version: "1"}

func TestThePauseBeforeARefusedChangeIsTriedAgain(t *testing.T) {
	for why, c := range map[string]struct {
		// named has an entry for each refusal, which says whether the host has named the change.
		named []bool
		want  time.Duration
	}{
		"a guess is tried again soon":           {[]bool{false}, 30 * time.Second},
		"the pause doubles":                     {[]bool{false, false, false}, 2 * time.Minute},
		"the pause has a limit":                 {make([]bool, 100), time.Hour},
		"a named change is tried in the end":    {[]bool{true}, time.Hour},
		"a change that was named once is known": {[]bool{true, false}, time.Hour},
	} {
		var refusals hostRefusals
		for _, named := range c.named {
			refusals.add(refusedVersion, "not allowed", named, epoch)
		}
		require.Equal(t, epoch.Add(c.want), refusals.nextRetry(), why)
	}
}

func TestWhichPushSettlesARefusal(t *testing.T) {
	planned := func(version string) map[git.ChangeKey]string {
		return map[git.ChangeKey]string{{Path: "a.yaml"}: version}
	}
	withResync := planInput{resync: &resyncInput{}}
	for why, c := range map[string]struct {
		plan    pushPlan
		settled bool
	}{
		"a newer version was pushed":          {pushPlan{plannedAt: at(1), plannedVersions: planned("2")}, true},
		"the same version was left out again": {pushPlan{plannedAt: at(1), plannedVersions: planned("1")}, false},
		"the retry got through":               {pushPlan{plannedAt: at(30), plannedVersions: planned("1")}, true},
		"a resync no longer needs the change": {pushPlan{plannedAt: at(30), planInput: withResync}, true},
		"a resync before the retry is due":    {pushPlan{plannedAt: at(1), planInput: withResync}, false},
		"a push of other documents":           {pushPlan{plannedAt: at(30)}, false},
		"a partial push":                      {pushPlan{plannedVersions: planned("2"), postponed: map[manifest.Identity]uint64{{}: 1}}, false},
	} {
		var refusals hostRefusals
		refusals.add(refusedVersion, "not allowed", false, epoch)
		refusals.forgetSettled(&c.plan)
		require.Equal(t, c.settled, refusals.nextRetry().IsZero(), why)
	}
}

func TestOnlyAReconcileRequestForgetsANamedChange(t *testing.T) {
	var refusals hostRefusals
	refusals.add(refusedVersion, "a.yaml is not allowed", true, epoch)
	refusals.add(git.ChangeKey{Path: "b.yaml"}, "not allowed", false, epoch)

	require.True(t, refusals.forgetGuesses())
	require.False(t, refusals.forgetGuesses())
	refusals.resetOnRequest("")
	require.Contains(t, refusals.byChange, refusedVersion)
	refusals.resetOnRequest("now")
	require.Empty(t, refusals.byChange)
}
