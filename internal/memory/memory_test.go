package memory

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func TestContainerLimit(t *testing.T) {
	for why, c := range map[string]struct {
		cgroup string
		files  map[string]string
		want   int64
	}{
		"no cgroups":              {},
		"v2 in a container":       {"0::/\n", map[string]string{"memory.max": "2048\n"}, 2048},
		"v2 without a limit":      {"0::/\n", map[string]string{"memory.max": "max\n"}, 0},
		"v2 with a lower parent":  {"0::/pod/hub\n", map[string]string{"pod/hub/memory.max": "9", "pod/memory.max": "7"}, 7},
		"v1 beside an empty v2":   {"5:cpu:/a\n4:memory:/b\n0::/\n", map[string]string{"memory/b/memory.limit_in_bytes": "5"}, 5},
		"v1 mounted at its group": {"4:memory:/kubepods/hub\n", map[string]string{"memory/memory.limit_in_bytes": "5"}, 5},
		"v1 without a limit":      {"4:memory:/\n", map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712"}, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}}
		for name, text := range c.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		require.Equal(t, c.want, ContainerLimit(root), why)
	}
}

func TestDivide(t *testing.T) {
	for why, c := range map[string]struct {
		// The sizes are in MiB.
		container, goLimit, evaluation int64
		wantHub, wantEvaluation        int64
	}{
		"no limit":                            {0, 0, 512, 0, 512},
		"only GOMEMLIMIT":                     {0, 300, 512, 300, 512},
		"only the chart's container":          {2048, 0, 512, 1152, 512},
		"a lower GOMEMLIMIT holds":            {2048, 1000, 512, 1000, 512},
		"one that leaves no room does not":    {2048, 2048, 512, 1152, 512},
		"a larger container goes to the hub":  {8192, 0, 512, 6912, 512},
		"smaller evaluations leave it more":   {2048, 0, 64, 1664, 64},
		"an evaluation has to fit":            {1024, 0, 4096, 576, 256},
		"a tiny container still runs the hub": {256, 0, 512, 96, 64},
	} {
		got := Divide(Limits{Container: c.container * mib, Go: c.goLimit * mib, Evaluation: c.evaluation * mib})
		require.Equal(t, []int64{c.wantHub * mib, c.wantEvaluation * mib}, []int64{got.Hub, got.Evaluation}, why)
	}
}

func TestTheHeapCountsWhatIsHeldAndForgetsItOnceCollected(t *testing.T) {
	held := make([]byte, 64*mib)
	GoHeap{}.Collect()
	with := GoHeap{}.Used()
	runtime.KeepAlive(held)
	GoHeap{}.Collect()
	require.InDelta(t, 64*mib, with-GoHeap{}.Used(), 8*mib)
}

// fakeHub runs clusters behind a Gate. The memory of a cluster arrives at the end of its time to load.
type fakeHub struct {
	gate *Gate

	mu                  sync.Mutex
	live, garbage, peak int64
	collections         int
	clusters            map[string]*fakeCluster
	// startQueue has room for the clusters that may load at the same time.
	startQueue chan struct{}
}

type fakeCluster struct {
	request  Request
	cost     int64
	loadTime time.Duration
	verdict  Verdict
	progress Progress
}

func startFakeHub(t *testing.T, limit int64) *fakeHub {
	t.Helper()
	h := &fakeHub{live: 20 * mib, clusters: map[string]*fakeCluster{}, startQueue: make(chan struct{}, 10_000)}
	h.gate = NewGate(ForMirrors(limit), h, func(name string) { go h.reconcile(name) })
	go func() { _ = h.gate.Start(t.Context()) }()
	return h
}

func (h *fakeHub) Used() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.live + h.garbage
}

func (h *fakeHub) Collect() {
	h.locked(func() {
		h.garbage = 0
		h.collections++
	})
}

func (h *fakeHub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// add registers count targets at once, named prefix0, prefix1 and so on. Each has a cluster of its own, unless prefix is "shared".
func (h *fakeHub) add(prefix string, count int, cost int64, loadTime time.Duration) {
	for i := range count {
		name := fmt.Sprint(prefix, i)
		c := &fakeCluster{request: Request{Name: name, Cluster: name, Created: time.Now()}, cost: cost, loadTime: loadTime}
		if prefix == "shared" {
			c.request.Cluster = prefix
		}
		h.locked(func() { h.clusters[name] = c })
		h.reconcile(name)
		synctest.Wait()
	}
}

func (h *fakeHub) reconcile(name string) {
	var c *fakeCluster
	h.locked(func() { c = h.clusters[name] })
	if c == nil {
		return
	}
	verdict := h.gate.Admit(c.request)
	var before Verdict
	h.locked(func() { before, c.verdict = c.verdict, verdict })
	if verdict != Admitted || before == Admitted {
		return
	}
	go h.load(c)
	h.gate.Started(name, func() (progress Progress) {
		h.locked(func() { progress = c.progress })
		return progress
	})
}

func (h *fakeHub) load(c *fakeCluster) {
	h.startQueue <- struct{}{}
	h.locked(func() { c.progress = Loading })
	time.AfterFunc(c.loadTime, func() {
		h.locked(func() {
			c.progress = Loaded
			h.live += c.cost
			h.peak = max(h.peak, h.live)
		})
		<-h.startQueue
	})
}

// after lets time pass, and counts the clusters with each verdict.
func (h *fakeHub) after(d time.Duration) map[Verdict]int {
	time.Sleep(d)
	synctest.Wait()
	counts := map[Verdict]int{}
	h.locked(func() {
		for _, c := range h.clusters {
			counts[c.verdict]++
		}
	})
	return counts
}

func TestClustersThatComeAtOnceFillTheHubButDoNotOverfillIt(t *testing.T) {
	for _, c := range []struct {
		cost     int64
		loadTime time.Duration
	}{{7, time.Second}, {7, 20 * time.Second}, {41, 3 * time.Second}, {200, 3 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			h := startFakeHub(t, 1152*mib)
			h.add("c", 500, c.cost*mib, c.loadTime)
			counts := h.after(10 * time.Minute)
			require.Equal(t, 500, counts[Admitted]+counts[Declined], c)
			require.InDelta(t, ForMirrors(1152*mib).Threshold, h.peak, float64(max(c.cost, 8)*mib), c)
		})
	}
}

func TestTinyClustersAllStartSoonEvenBehindClustersThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 1152*mib)
		h.add("hung", 4, 0, time.Hour)
		h.add("tiny", 1000, mib/2, 200*time.Millisecond)
		require.Equal(t, map[Verdict]int{Admitted: 1004}, h.after(30*time.Second))
		require.Zero(t, h.collections)
	})
}

func TestClustersThatWaitForEachOtherDoNotCountAsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 1152*mib)
		h.startQueue = make(chan struct{}, 3)
		h.add("tiny", 200, mib/2, 100*time.Millisecond)
		h.add("large", 100, 40*mib, 3*time.Second)
		require.LessOrEqual(t, h.after(10 * time.Minute)[Admitted], 200+20+16+3)
	})
}

func TestManyTargetsOfOneSlowClusterDeclineNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 1152*mib)
		h.add("shared", 200, 0, time.Hour)
		h.add("other", 1, mib, time.Second)
		h.after(5 * time.Minute)
		require.Equal(t, Admitted, h.gate.Admit(Request{Name: "other0", Cluster: "other0"}))
	})
}

func TestGarbageDeclinesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 100*mib)
		h.locked(func() { h.garbage = 80 * mib })
		h.add("c", 1, mib, time.Second)
		require.Equal(t, map[Verdict]int{Waiting: 1}, h.after(0))
		require.Equal(t, map[Verdict]int{Admitted: 1}, h.after(100*time.Millisecond))
	})
}

func TestTheOldestDeclinedClusterStartsOnceThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 100*mib)
		h.add("running", 2, 25*mib, time.Second)
		h.after(time.Minute)
		h.add("young", 1, 25*mib, time.Second)
		h.locked(func() {
			h.clusters["old"] = &fakeCluster{request: Request{Name: "old", Cluster: "old"}, cost: 25 * mib, loadTime: time.Second}
		})
		h.reconcile("old")
		require.Equal(t, map[Verdict]int{Admitted: 2, Declined: 2}, h.after(10*time.Minute))
		require.Less(t, h.collections, 30, "a full hub seldom collects")

		h.locked(func() {
			delete(h.clusters, "running0")
			h.live -= 25 * mib
			h.garbage += 25 * mib
		})
		h.gate.Release("running0")
		require.Equal(t, map[Verdict]int{Admitted: 2, Declined: 1}, h.after(5*time.Second))
		require.False(t, h.gate.Declines("old"))
		require.True(t, h.gate.Declines("young0"))

		h.locked(func() { delete(h.clusters, "young0") })
		h.gate.Release("young0")
		require.False(t, h.gate.Declines("young0"))
	})
}

func TestWithoutALimitEverythingStartsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startFakeHub(t, 0)
		h.add("c", 100, 1000*mib, time.Hour)
		require.Equal(t, map[Verdict]int{Admitted: 100}, h.after(0))
	})
}
