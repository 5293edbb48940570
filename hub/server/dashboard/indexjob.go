package dashboard

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/historyindex"
)

const (
	// deepFrom is the depth, and the distance from the tip, from which a range is the deep worker's.
	deepFrom = 256
	// unfetchableFor is how long a range that cannot be fetched at any depth is left alone.
	unfetchableFor = time.Hour
)

// stepResult says what a worker has found to do.
type stepResult int

const (
	indexComplete stepResult = iota
	otherWorkersRange
	ownRange
)

// unfetchableRange is a range for which the same large download would only fail again.
type unfetchableRange struct {
	from  git.ID
	err   error
	until time.Time
}

// indexJob is one run of a worker.
type indexJob struct {
	*indexer
	isDeep bool
	// fork is the deep worker's own fetcher, once it has needed one.
	fork *git.HistoryFork
	// lastTip is the tip at the last step, and lastTook is how long the last fetch has taken.
	lastTip  git.ID
	lastTook time.Duration
}

func (j *indexJob) close() {
	if j.fork != nil {
		j.fork.Close()
	}
}

// step indexes the next range, if that is one for this worker.
func (j *indexJob) step() (result stepResult, err error) {
	ctx := j.provider.ctx
	// The files in a repository are a tenant's input, and must not be able to stop the hub.
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "Cannot index a branch")
			err = errors.New("the hub has failed to read a commit: see its log")
		}
	}()
	if j.isDeep {
		err = j.provider.limits.deepRanges.run(ctx, func() (err error) {
			result, err = j.deepStep()
			return err
		})
		return result, err
	}
	return j.shallowStep()
}

// shallowStep uses the tip's fetcher. It takes a place among the fetches only while it downloads.
func (j *indexJob) shallowStep() (result stepResult, _ error) {
	ctx, limits := j.provider.ctx, j.provider.limits
	var missing historyindex.Range
	err := limits.indexing.run(ctx, func() (err error) {
		missing, result, err = j.next()
		return err
	})
	if err != nil || result != ownRange {
		return result, err
	}
	return result, againIfDamaged(func() error {
		window, found := j.fetcher.Stored(ctx, missing.From, missing.Depth)
		if !found {
			err := limits.fetches.run(ctx, func() (err error) {
				window, err = j.fetch(j.fetcher, missing)
				return err
			})
			if err != nil {
				return j.handleFailure(missing, err)
			}
		}
		return limits.indexing.run(ctx, func() error { return j.index.Add(ctx, missing, window) })
	})
}

// deepStep uses the job's fork. It leaves no history in the scratch space, because the job may wait long for its next turn.
func (j *indexJob) deepStep() (stepResult, error) {
	ctx := j.provider.ctx
	missing, result, err := j.next()
	if err != nil || result != ownRange {
		return result, err
	}
	if j.fork == nil {
		j.fork, err = j.fetcher.Fork(ctx)
		if err != nil {
			return result, err
		}
	}
	defer j.fork.Trim()
	err = againIfDamaged(func() error {
		window, err := j.fetch(j.fork.HistoryFetcher, missing)
		if err != nil {
			return j.handleFailure(missing, err)
		}
		return j.index.Add(ctx, missing, window)
	})
	// A host that sends only tips has sent more than one range, and would have to send it all again.
	for err == nil {
		missing, result, err = j.next()
		if err != nil || result != ownRange {
			break
		}
		window, found := j.fork.Stored(ctx, missing.From, missing.Depth)
		if !found {
			break
		}
		err = j.index.Add(ctx, missing, window)
	}
	return result, err
}

// next returns the range that the index needs next. It fails if that range is known to be unfetchable.
func (j *indexJob) next() (historyindex.Range, stepResult, error) {
	j.mu.Lock()
	tip, folders, unfetchable := j.tip, j.folders, j.unfetchable
	j.mu.Unlock()
	j.lastTip = tip
	if tip.IsZero() {
		return historyindex.Range{}, indexComplete, nil
	}
	missing, found := j.index.Next(tip, folders)
	switch {
	case !found:
		return missing, indexComplete, nil
	case j.isDeep != (max(missing.Depth, missing.Newer) >= deepFrom):
		return missing, otherWorkersRange, nil
	case missing.From == unfetchable.from && time.Now().Before(unfetchable.until):
		return missing, ownRange, unfetchable.err
	default:
		return missing, ownRange, nil
	}
}

func (j *indexJob) fetch(fetcher *git.HistoryFetcher, missing historyindex.Range) (git.Window, error) {
	began := time.Now()
	defer func() { j.lastTook = time.Since(began) }()
	return j.provider.fetch(j.provider.ctx, fetcher, missing.From, missing.Depth)
}

// handleFailure takes note of a failed fetch. It returns nil if the next step will try a shallower range.
func (j *indexJob) handleFailure(missing historyindex.Range, err error) error {
	isTooLarge := errors.Is(err, git.ErrWindowTooLarge)
	if isTooLarge && j.index.Shrink(missing) {
		return nil
	}
	if isTooLarge || errors.Is(err, git.ErrNotOffered) {
		// The range is not fetched again soon, so the worker need not pause for long before it looks for new commits.
		j.lastTook = 0
		j.mu.Lock()
		defer j.mu.Unlock()
		j.unfetchable = unfetchableRange{from: missing.From, err: err, until: time.Now().Add(unfetchableFor)}
	}
	return err
}

// againIfDamaged calls work a second time if it has found a scratch file damaged, because a fetcher then starts afresh.
func againIfDamaged(work func() error) error {
	err := work()
	if errors.Is(err, git.ErrDamaged) {
		return work()
	}
	return err
}
