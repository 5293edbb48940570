package git

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// fakeProvider is another GitProvider for a fakeHost, on whose way to the host things can go wrong.
type fakeProvider struct {
	*fakeHost
	// hangsAt is the stage at which the provider hangs: credentials, listing, fetch, push or reply.
	hangsAt string
	healed  atomic.Bool
	// latency is added to every request.
	latency time.Duration
}

func (p *fakeProvider) hang(ctx context.Context, stage string) error {
	if p.hangsAt != stage || p.healed.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	<-ctx.Done()
	return ctx.Err()
}

func (p *fakeProvider) Access(ctx context.Context, _ bool) (RepoAccess, error) {
	return RepoAccess{URL: p.url, Credentials: Credentials{HTTP: &http.Client{Transport: p}}}, p.hang(ctx, "credentials")
}

func (p *fakeProvider) RoundTrip(request *http.Request) (*http.Response, error) {
	stage := "listing"
	if request.Method == http.MethodPost {
		stage = map[bool]string{true: "push", false: "fetch"}[strings.HasSuffix(request.URL.Path, "/git-receive-pack")]
	}
	if err := p.hang(request.Context(), stage); err != nil {
		return nil, err
	}
	select {
	case <-time.After(p.latency):
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
	response, err := p.fakeHost.RoundTrip(request)
	if stage == "push" && err == nil {
		err = p.hang(request.Context(), "reply")
	}
	return response, err
}

// folderWriter is a registered fakeWriter with a folder of its own.
type folderWriter struct {
	*fakeWriter
	registration *Registration
}

func (f *poolFixture) addWriter(remote Remote, dir string, planTime time.Duration) folderWriter {
	w := folderWriter{fakeWriter: &fakeWriter{dir: dir, planTime: planTime}}
	w.registration = f.pool.Register(remote, "main", w.fakeWriter)
	w.wake = w.registration.Wake
	return w
}

func (w folderWriter) write(file string) {
	w.mu.Lock()
	w.waiting = append(w.waiting, file)
	w.mu.Unlock()
	w.registration.Wake()
}

// requireEachCommitOnce checks that the branch has this many commits of writers, all for different files and in the order of their dates.
func (f *poolFixture) requireEachCommitOnce(t *testing.T, count int) {
	t.Helper()
	var messages []string
	var latest time.Time
	for _, commit := range f.host.history() {
		if commit.Message == "" {
			continue
		}
		require.True(t, commit.ByTideway, "the trailer names the committer date")
		require.False(t, commit.Committed.Before(latest))
		latest = commit.Committed
		messages = append(messages, strings.Fields(commit.Message)[0])
	}
	require.Len(t, messages, count)
	require.Len(t, sets.New(messages...), count)
}

func TestProvidersThatHangHoldUpNoOther(t *testing.T) {
	// Each push that lands without a reply makes the others lose a race, so there the wait grows with the number of providers.
	for stage, count := range map[string]int{"credentials": 3, "listing": 3, "fetch": 3, "push": 3, "reply": 1} {
		t.Run(stage, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newPoolFixture(t)
				healthy := f.addWriter(f.host, "healthy", 0)
				// The first fetch of a branch follows other rules.
				f.write()
				var providers []*fakeProvider
				var hanging []folderWriter
				for i := range count {
					providers = append(providers, &fakeProvider{fakeHost: f.host, hangsAt: stage})
					hanging = append(hanging, f.addWriter(providers[i], fmt.Sprint("hanging-", i), 0))
				}
				// The rounds span two timeouts and retries.
				const rounds = 70
				for i := range rounds {
					f.host.locked(func() { f.host.commit("theirs") })
					for _, w := range hanging {
						w.write(fmt.Sprint(i))
					}
					synctest.Wait()
					healthy.write(fmt.Sprint(i))
					f.after(2*time.Second + time.Millisecond)
					require.Contains(t, f.files(), fmt.Sprint("healthy/", i))
				}
				require.Empty(t, healthy.told().failures)

				for _, provider := range providers {
					provider.healed.Store(true)
				}
				f.after(5 * time.Minute)
				f.requireEachCommitOnce(t, (count+1)*rounds)
			})
		})
	}
}

func TestAPushThatLandedIsRecognizedBehindVeryManyCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		provider := &fakeProvider{fakeHost: f.host, hangsAt: "reply"}
		hanging, busy := f.addWriter(provider, "hanging", 0), f.addWriter(f.host, "busy", 0)
		hanging.write("a")
		synctest.Wait()
		provider.healed.Store(true)
		for i := range MaxHistory + 10 {
			busy.write(fmt.Sprint(i))
		}
		f.after(2 * stallTimeout)
		require.Equal(t, []string{"a"}, hanging.told().landed)
		f.requireEachCommitOnce(t, MaxHistory+11)
	})
}

func TestProvidersDoNotRace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		const providers = 30
		for i := range providers {
			f.addWriter(&fakeProvider{fakeHost: f.host, latency: 100 * time.Millisecond}, fmt.Sprint(i), 0).write("a")
		}
		f.after(20 * time.Second)
		f.requireEachCommitOnce(t, providers)
		require.Equal(t, providers, f.pushes())
		f.host.locked(func() { require.Equal(t, 1, f.host.fetches) })
	})
}

func TestProvidersDoNotAllFetchTheWholeBranchFromASlowHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		const providers = 30
		for i := range providers {
			f.addWriter(&fakeProvider{fakeHost: f.host, latency: 1200 * time.Millisecond}, fmt.Sprint(i), 0).registration.Wake()
		}
		f.after(20 * time.Second)
		f.host.locked(func() { require.LessOrEqual(t, f.host.fetches, 3) })
		f.pool.Drain(t.Context())
	})
}

func TestAtAStartEachProviderThatHangsInItsFetchCostsASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		for i := range 3 {
			f.addWriter(&fakeProvider{fakeHost: f.host, hangsAt: "fetch"}, fmt.Sprint(i), 0).write("a")
		}
		synctest.Wait()
		f.write("a")
		f.after(3 * time.Second)
		require.Contains(t, f.files(), "a")
	})
}

func TestAStalledFetchIsNotFollowedByALargerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{fakeHost: newFakeHost(t)}
		access, err := provider.Access(t.Context(), false)
		require.NoError(t, err)
		c := newClone("", "main")
		fetchLatest(t, c, access)
		provider.commit("theirs")
		provider.hangsAt = "fetch"
		started := time.Now()
		_, err = c.fetch(t.Context(), access, c.current, nil)
		require.ErrorContains(t, err, "no answer in time")
		require.Equal(t, stallTimeout, time.Since(started))
	})
}

func TestASlowProviderGetsItsPushThroughBesideABusyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		busy := f.addWriter(f.host, "busy", 0)
		slow := f.addWriter(&fakeProvider{fakeHost: f.host, latency: 1200 * time.Millisecond}, "slow", 0)
		slow.write("a")
		for i := range 150 {
			busy.write(fmt.Sprint(i))
			f.after(300 * time.Millisecond)
		}
		require.Contains(t, f.files(), "slow/a")
	})
}

func TestASlowPlanHoldsUpNoOtherWriterAndIsNotRepeated(t *testing.T) {
	for _, ownProvider := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newPoolFixture(t)
			var remote Remote = f.host
			if ownProvider {
				remote = &fakeProvider{fakeHost: f.host}
			}
			quick, slow := f.addWriter(f.host, "clusters/quick", 0), f.addWriter(remote, "clusters/slow", 30*time.Second)
			slow.write("a")
			for i := range 32 {
				slow.write(fmt.Sprint("later-", i))
				quick.write(fmt.Sprint(i))
				f.after(time.Second)
				require.Contains(t, f.files(), fmt.Sprint("clusters/quick/", i))
			}
			require.Contains(t, f.files(), "clusters/slow/a")

			f.after(5 * time.Minute)
			f.requireEachCommitOnce(t, 65)
			onBranch := sets.New[ID]()
			for _, commit := range f.host.history() {
				onBranch.Insert(commit.ID)
			}
			require.True(t, onBranch.HasAll(slow.told().pushed...), "the writer learns the IDs that its commits have got")
		})
	}
}

func TestASlowPlanIsMadeAgainIfItNoLongerHolds(t *testing.T) {
	for name, interfere := range map[string]func(*poolFixture, folderWriter){
		"someone else commits":    func(f *poolFixture, _ folderWriter) { f.host.locked(func() { f.host.commit("theirs") }) },
		"the writer cancels it":   func(_ *poolFixture, slow folderWriter) { slow.registration.CancelPush() },
		"another writer edits it": func(f *poolFixture, _ folderWriter) { f.write("slow/other") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newPoolFixture(t)
				slow := f.addWriter(f.host, "slow", 10*time.Second)
				slow.write("a")
				f.after(5 * time.Second)
				interfere(f, slow)
				f.after(10 * time.Second)
				require.NotContains(t, f.files(), "slow/a")
				f.after(10 * time.Second)
				require.Contains(t, f.files(), "slow/a")
				require.Equal(t, 2, slow.told().plans)
			})
		})
	}
}

func TestSlowPlansStartGraduallyAndAnEditGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		quick := f.addWriter(f.host, "quick", 0)
		var slow []folderWriter
		for i := range 100 {
			slow = append(slow, f.addWriter(f.host, fmt.Sprint(i), 5*time.Second))
			slow[i].write("a")
		}
		f.after(4 * time.Second)
		started := 0
		for _, w := range slow {
			started += w.told().plans
		}
		require.LessOrEqual(t, started, 10)
		quick.write("a")
		f.after(2 * time.Second)
		require.Contains(t, f.files(), "quick/a")
		f.after(5 * time.Minute)
		f.requireEachCommitOnce(t, 101)
	})
}

func TestADrainWaitsForASlowPlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newPoolFixture(t)
		f.addWriter(f.host, "slow", 10*time.Second).write("a")
		f.pool.Drain(t.Context())
		require.Contains(t, f.files(), "slow/a")
	})
}

func TestHowLongOthersWaitForAPushThatHasLostARace(t *testing.T) {
	snapshot := pushSize{packed: 100 << 20, whole: 100 << 20}
	require.Equal(t, 20*time.Second, allowanceAfter(10*time.Second, 1, snapshot), "a large push gets the time that it needs")
	require.Zero(t, allowanceAfter(30*time.Second, maxTries, pushSize{packed: 1000}), "a provider that hangs gets none")
	require.Equal(t, 1500*time.Millisecond, nextPatience(minPatience, time.Minute), "one large push makes no group patient")
	require.Equal(t, minPatience, nextPatience(maxPatience, time.Millisecond))
}

func TestOnlyImpatientGroupsOvertakeALongTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue turnQueue
		started := time.Now()
		queue.take(t.Context(), minPatience, 0)
		large := patienceFor(minPatience, pushSize{packed: 20 << 20})
		waited := make(chan time.Duration)
		for _, patience := range []time.Duration{large, large, minPatience, minPatience} {
			go func() {
				turn := queue.take(t.Context(), patience, 0)
				waited <- time.Since(started)
				time.Sleep(3 * time.Second)
				turn.end()
			}()
			synctest.Wait()
		}
		require.Equal(t, []time.Duration{time.Second, time.Second, time.Second, 4 * time.Second}, []time.Duration{<-waited, <-waited, <-waited, <-waited})
		time.Sleep(time.Minute)
	})
}
