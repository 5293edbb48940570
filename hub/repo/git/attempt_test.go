package git

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// poolFixture is a real WorkerPool with one writer, on a fakeHost whose branch has the file "base".
type poolFixture struct {
	host         *fakeHost
	pool         *WorkerPool
	writer       *fakeWriter
	registration *Registration
	lostLease    atomic.Bool
}

// newFakeHost returns a host whose branch has one commit.
func newFakeHost(t *testing.T) *fakeHost {
	t.Helper()
	url, err := ParseURL("https://git.invalid/fleet.git")
	require.NoError(t, err)
	host := &fakeHost{url: url, perMinute: 600, store: newObjectStore("")}
	host.refuse = func([]string) string { return "" }
	host.commit("base")
	return host
}

// newPoolFixture has to be called under synctest, where time.Sleep only moves a fake clock.
func newPoolFixture(t *testing.T) *poolFixture {
	t.Helper()
	host := newFakeHost(t)
	f := &poolFixture{host: host, writer: &fakeWriter{}}
	f.pool = NewWorkerPool(log.IntoContext(t.Context(), logr.Discard()), t.TempDir(), func() bool { return !f.lostLease.Load() })
	f.registration = f.pool.Register(host, "main", f.writer)
	f.writer.wake = f.registration.Wake
	return f
}

// write gives the writer files to commit, and waits until the worker is idle.
func (f *poolFixture) write(files ...string) {
	f.writer.mu.Lock()
	f.writer.waiting = append(f.writer.waiting, files...)
	f.writer.mu.Unlock()
	f.registration.Wake()
	synctest.Wait()
}

// after moves the clock, and waits until the worker is idle.
func (f *poolFixture) after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *poolFixture) files() (files []string) {
	f.host.locked(func() { files = f.host.filesAt(f.host.tip) })
	return files
}

func (f *poolFixture) pushes() (pushes int) {
	f.host.locked(func() { pushes = f.host.pushes })
	return pushes
}

// told returns a copy of what the worker has told the writer.
func (f *poolFixture) told() *fakeWriter { return f.writer.told() }

func (w *fakeWriter) told() *fakeWriter {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &fakeWriter{
		landed: slices.Clone(w.landed), refused: slices.Clone(w.refused), failures: slices.Clone(w.failures),
		pushed: slices.Clone(w.pushed), plans: w.plans,
	}
}

func TestALostRaceIsPlannedAgainOnTheOtherCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.locked(func() { f.host.races = maxTries - 1 })
		f.write("a")
		require.Equal(t, []string{"a", "base", "theirs"}, f.files())
		require.Empty(t, f.told().failures)
	})
}

func TestEndlessLostRacesBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.locked(func() { f.host.races = maxTries })
		f.write("a")
		require.Equal(t, maxTries, f.pushes())
		require.Len(t, f.told().failures, 1)
		f.after(time.Second)
		require.Contains(t, f.files(), "a")
	})
}

func TestChangesGatherWhileTheBudgetIsUsedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.perMinute = 1
		f.write("a")
		f.write("b")
		f.write("c")
		f.registration.Retry()
		f.after(59 * time.Second)
		require.Equal(t, []string{"a", "base"}, f.files())
		f.after(2 * time.Second)
		require.Equal(t, []string{"a", "b", "base", "c"}, f.files())
		require.Equal(t, 2, f.pushes())
		require.Empty(t, f.told().failures)
	})
}

func TestADrainDoesNotWaitForTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.perMinute = 1
		f.write("a")
		f.write("b")
		started := time.Now()
		f.pool.Drain(t.Context())
		require.Contains(t, f.files(), "b")
		require.Zero(t, time.Since(started))
	})
}

func TestAReplicaWithoutTheLeaseSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.lostLease.Store(true)
		f.write("a")
		f.after(2 * time.Minute)
		require.Zero(t, f.pushes())
		require.Empty(t, f.told().failures)
		f.lostLease.Store(false)
		f.after(time.Second)
		require.Contains(t, f.files(), "a")
	})
}

func TestARefusedFileIsSetAsideAndTheOthersArePushed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.refuse = func(files []string) string {
			if slices.Contains(files, "leak") {
				return "declined"
			}
			return ""
		}
		f.write("a", "leak", "b", "c")
		require.Equal(t, []string{"a", "b", "base", "c"}, f.files())
		require.Equal(t, []string{"leak"}, f.told().refused)
		require.Empty(t, f.told().failures)
	})
}

func TestABranchThatRefusesEverythingBlamesNoFile(t *testing.T) {
	for _, c := range []struct {
		name, reason string
		// emptyPushPasses is true for a host that refuses only pushes with new files.
		emptyPushPasses bool
		pushes          int
	}{
		{"the host says that the branch is protected", "protected branch", false, 1},
		{"the host refuses an empty push too", "declined", false, 2},
		{"the host refuses three samples", "declined", true, 2 + maxSamples},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newPoolFixture(t)
				f.host.refuse = func(files []string) string {
					if c.emptyPushPasses && len(files) == 1 {
						return ""
					}
					return c.reason
				}
				f.write("v", "w", "x", "y", "z")
				told := f.told()
				require.Empty(t, told.refused)
				require.Len(t, told.failures, 1)
				require.True(t, AsHostError(told.failures[0]).Protected)
				require.Equal(t, c.pushes, f.pushes())
			})
		})
	}
}

func TestAnUnansweredPushThatLandedIsNotMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.locked(func() { f.host.crashAfterPush = true })
		f.write("a")
		require.Len(t, f.told().failures, 1)
		f.host.locked(func() {
			f.host.commit("theirs")
			f.host.down = false
		})
		f.after(time.Second)
		require.Equal(t, []string{"a"}, f.told().landed)
		require.Equal(t, 1, f.pushes())
	})
}

func TestACancelledPushIsPlannedAgainWithoutABackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.locked(func() { f.host.hangs = true })
		f.write("a")
		f.host.locked(func() { f.host.hangs = false })
		f.registration.CancelPush()
		synctest.Wait()
		require.Contains(t, f.files(), "a")
		require.Empty(t, f.told().failures)
	})
}

func TestAWriterWhosePlanFailsLeavesNothingInThePush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		broken := &fakeWriter{waiting: []string{"half-done"}, planErr: errors.New("broken")}
		// The branch is new to the group, so the first attempt has both writers plan.
		f.pool.Register(f.host, "main", broken)
		f.write("a")
		require.Equal(t, []string{"a", "base"}, f.files())
		require.Empty(t, f.told().failures)
		broken.mu.Lock()
		defer broken.mu.Unlock()
		require.Equal(t, []error{broken.planErr}, broken.failures)
	})
}

func TestTheLastWriterToUnregisterStopsTheWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.host.locked(func() { f.host.hangs = true })
		f.write("a")
		f.registration.Unregister()
		f.registration.Unregister()
		<-f.registration.group.done
		require.Empty(t, f.pool.repositories)
		require.Empty(t, f.pool.registrations)
		require.Zero(t, f.pushes())
	})
}
