package git

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASlowPlanOutlastsCommitsThatLeaveItsInputsAlone(t *testing.T) {
	for file, isPushed := range map[string]bool{"unrelated": true, "slow/theirs": false, "bases/web": false, "prod/kustomization.yaml": false} {
		t.Run(file, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newPoolFixture(t)
				slow := f.addWriter(f.host, "slow", 30*time.Second)
				slow.outsideFiles = []string{"bases/web"}
				slow.write("a")
				for range 10 {
					f.after(20 * time.Second)
					f.host.locked(func() { f.host.commit(file) })
				}
				require.Equal(t, isPushed, slices.Contains(f.files(), "slow/a"))
				require.Equal(t, !isPushed, slices.Contains(slow.told().failures, errPlansOutdated), "a writer that starves is told")

				f.after(5 * time.Minute)
				f.requireEachCommitOnce(t, 1)
			})
		})
	}
}

func TestAPlanIsMadeAgainIfAnotherWriterEditsItsBase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		slow := f.addWriter(f.host, "slow", 10*time.Second)
		slow.outsideFiles = []string{"bases/web"}
		slow.write("a")
		f.after(5 * time.Second)
		f.write("bases/web")
		f.after(10 * time.Second)
		require.NotContains(t, f.files(), "slow/a")
		f.after(10 * time.Second)
		require.Contains(t, f.files(), "slow/a")
	})
}

func TestTheBackoffGrowsWhileThePushesOfASlowPlanFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.refuse = func([]string) string { return "protected branch" }
		slow := f.addWriter(f.host, "slow", time.Second)
		slow.write("a")
		f.after(time.Minute)
		require.Less(t, f.pushes(), 12)
		f.host.locked(func() { require.Zero(t, f.host.reportedSuccesses) })
		slow.registration.Unregister()
		f.after(time.Minute)
	})
}

func TestABisectionDoesNotWaitForASlowWriterOutsideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		quick, slow := f.addWriter(f.host, "quick", 0), f.addWriter(f.host, "slow", 30*time.Second)
		f.host.refuse = func(files []string) string {
			if !slices.Contains(files, "quick/leak") {
				return ""
			}
			slow.write("a")
			return "declined"
		}
		quick.write("first")
		f.after(time.Minute)

		quick.waiting = []string{"a", "leak", "b"}
		quick.write("c")
		f.after(time.Second)
		require.Equal(t, []string{"leak"}, quick.told().refused)
		require.Contains(t, f.files(), "quick/c")
		f.after(5 * time.Minute)
		require.Contains(t, f.files(), "slow/a")
	})
}
