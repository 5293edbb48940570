package dashboard

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/historyindex"
)

// deepFrom is the depth from which a fetch counts as deep.
const deepFrom = 256

// indexer fills the index of one branch in the background. One worker makes the shallow fetches and another the deep
// ones, so that new commits never wait for months of history, be it of this branch or of another.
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
}

// indexWorker is the state of one of an indexer's goroutines.
type indexWorker struct {
	// woken is true if there may be work that the goroutine has not looked for yet.
	running, woken bool
	// err is why the last run has ended, or nil. After an error, the worker does not start again before retryAt.
	err     error
	retryAt time.Time
	// finishedTip is the last tip for which the worker has found nothing more to do.
	finishedTip git.ID
}

// indexState says how far the index of a branch is.
type indexState struct {
	view *historyindex.View
	// isCurrent is true if the view starts at the tip, and covers all folders.
	isCurrent bool
	// err is why the index is not getting any further.
	err error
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
		s.err = x.shallow.err
		// The shallow worker may yet index a new tip, whatever has happened to the deep one.
		if s.err == nil && x.shallow.finishedTip == x.tip {
			s.err = x.deep.err
		}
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
	for {
		x.mu.Lock()
		w.woken = false
		x.mu.Unlock()

		result, err := job.step()

		x.mu.Lock()
		// A fetch that fails late has cost the host a lot, and is not repeated soon.
		w.err, w.retryAt = err, time.Now().Add(max(failureFreshFor, 2*job.lastTook))
		if result != rangeAdded {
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
		w.running = err == nil && (result == rangeAdded || w.woken)
		goesOn := w.running
		x.mu.Unlock()
		if !goesOn {
			return
		}
	}
}

// stepResult says what a worker has found to do.
type stepResult int

const (
	indexComplete stepResult = iota
	otherWorkersRange
	rangeAdded
)

// indexJob is one run of a worker.
type indexJob struct {
	*indexer
	isDeep bool
	// fork is the deep worker's own fetcher, once it has needed one. Its scratch file goes when the run ends.
	fork *git.HistoryFetcher
	// lastTip is the tip at the last step, and lastTook is how long the last fetch has taken.
	lastTip  git.ID
	lastTook time.Duration
}

// step indexes the next range, if that is one for this worker.
func (j *indexJob) step() (_ stepResult, err error) {
	ctx, limit := j.provider.ctx, j.provider.fetches
	if j.isDeep {
		limit = j.provider.deepFetches
	}
	if err := limit.acquire(ctx); err != nil {
		return indexComplete, err
	}
	defer limit.release()
	// The files in a repository are a tenant's input, and must not be able to stop the hub.
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "Cannot index a branch")
			err = errors.New("the hub has failed to read a commit: see its log")
		}
	}()

	j.mu.Lock()
	tip, folders := j.tip, j.folders
	j.mu.Unlock()
	j.lastTip = tip
	if tip.IsZero() {
		return indexComplete, nil
	}
	missing, found := j.index.Next(tip, folders)
	switch {
	case !found:
		return indexComplete, nil
	case j.isDeep != (missing.Depth >= deepFrom):
		return otherWorkersRange, nil
	}
	err = j.add(missing)
	if errors.Is(err, git.ErrDamaged) {
		err = j.add(missing)
	}
	return rangeAdded, err
}

func (j *indexJob) add(missing historyindex.Range) (err error) {
	fetcher := j.fetcher
	if j.isDeep {
		if j.fork == nil {
			j.fork, err = j.fetcher.Fork(j.provider.ctx)
		}
		fetcher = j.fork
	}
	if err != nil {
		return err
	}
	began := time.Now()
	window, err := j.provider.fetch(fetcher, missing.From, missing.Depth)
	j.lastTook = time.Since(began)
	if err != nil {
		return err
	}
	return j.index.Add(j.provider.ctx, missing, window)
}
