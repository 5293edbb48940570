package dashboard

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/historyindex"
)

// indexer fills the index of one branch in the background. A shallow worker indexes the latest commits and a deep
// worker the others, so that new commits never wait for months of history, be it of this branch or of another.
type indexer struct {
	provider *cachedProvider
	index    *historyindex.Index
	// fetcher is the one that follows the tip.
	fetcher *git.HistoryFetcher

	mu sync.Mutex
	// tip is zero while the branch is missing or may not be read.
	tip git.ID
	// folders is replaced, and never modified.
	folders       sets.Set[string]
	shallow, deep indexWorker
	unfetchable   unfetchableRange
}

// indexWorker is the state of one of an indexer's goroutines.
type indexWorker struct {
	// woken is true if there may be work that the goroutine has not looked for yet.
	running, woken bool
	// err is why the last run has ended, or nil. After an error, the worker does not start again before retryAt.
	err     error
	retryAt time.Time
	// took is how long the last fetch has taken.
	took time.Duration
	// finishedTip is the last tip for which the worker has found nothing more to do.
	finishedTip git.ID
}

// failure returns the error that a request has to report instead of waiting for the worker, and whether the worker is
// trying again. A request waits for the next attempt after a quick failure, but not after a slow one.
func (w *indexWorker) failure() (isRetrying bool, _ error) {
	isRetrying = w.err != nil && (w.running || time.Now().After(w.retryAt))
	if isRetrying && w.took < fetchWait {
		return false, nil
	}
	return isRetrying, w.err
}

// indexState says how far the index of a branch is.
type indexState struct {
	view *historyindex.View
	// isCurrent is true if the view starts at the tip, and covers all folders.
	isCurrent bool
	// err is why the index is not getting any further, and isRetrying is true if another attempt is under way even so.
	err        error
	isRetrying bool
}

// isGrowing reports whether waiting will bring more commits.
func (s indexState) isGrowing() bool {
	return s.view != nil && s.err == nil && (!s.isCurrent || !s.view.IsComplete())
}

func newIndexer(provider *cachedProvider, index *historyindex.Index, fetcher *git.HistoryFetcher) *indexer {
	return &indexer{provider: provider, index: index, fetcher: fetcher}
}

func (x *indexer) setTip(tip git.ID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.tip = tip
}

func (x *indexer) isRunning() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.shallow.running || x.deep.running
}

// state returns what the index has for the mirrored folders of the branch, and starts the work on whatever it lacks.
func (x *indexer) state(folders sets.Set[string]) indexState {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.folders = folders
	s := indexState{view: x.index.View()}
	for folder := range folders {
		if !s.view.Covers(folder) {
			s.view = &historyindex.View{}
			break
		}
	}
	s.isCurrent = s.view.Tip() == x.tip
	if s.isGrowing() {
		x.wakeLocked(&x.shallow)
		w := &x.shallow
		// The shallow worker may yet index a new tip, whatever has happened to the deep one.
		if w.err == nil && w.finishedTip == x.tip {
			w = &x.deep
		}
		s.isRetrying, s.err = w.failure()
	}
	return s
}

// wakeLocked makes a worker look for work, unless it has only just failed.
func (x *indexer) wakeLocked(w *indexWorker) {
	w.woken = true
	if !w.running && (w.err == nil || time.Now().After(w.retryAt)) {
		w.running = true
		go x.run(w)
	}
}

// run indexes until the next range is the other worker's, there is none, or something fails.
func (x *indexer) run(w *indexWorker) {
	job := indexJob{indexer: x, isDeep: w == &x.deep}
	defer job.close()
	for {
		x.mu.Lock()
		w.woken = false
		x.mu.Unlock()

		result, err := job.step()

		x.mu.Lock()
		// A fetch that fails late has cost the host a lot, and is not repeated soon.
		w.err, w.took = err, job.lastTook
		w.retryAt = time.Now().Add(max(failureFreshFor, 2*w.took))
		if result != ownRange {
			w.finishedTip = job.lastTip
		}
		switch {
		case result == indexComplete && err == nil:
			x.shallow.err, x.deep.err = nil, nil
		case result == otherWorkersRange && job.isDeep:
			x.wakeLocked(&x.shallow)
		case result == otherWorkersRange:
			x.wakeLocked(&x.deep)
		}
		w.running = err == nil && (result == ownRange || w.woken)
		goesOn := w.running
		x.mu.Unlock()
		if !goesOn {
			return
		}
	}
}
