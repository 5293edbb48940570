package release

import (
	"context"
	"errors"
	"runtime"

	weighted "golang.org/x/sync/semaphore"

	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/memory"
)

// Each slot stands for the memory of one first try. So the slots add up to memory.EvaluationBudget.
const (
	totalSlots      = 4
	firstTrySlots   = 1
	fullMemorySlots = 2
)

// runFunc runs one evaluation in a child process, as cue.Limits.Run does.
type runFunc func(cue.Limits, context.Context, cue.EvalRequest) (*cue.EvalResult, error)

// evaluator decides when an evaluation runs, and with how much memory. All evaluations together stay within
// memory.EvaluationBudget, and one namespace never holds all the slots.
//
// Most modules need a fraction of the memory limit. So an evaluation is first tried with that fraction, and only one
// evaluation at a time runs with the full limit.
type evaluator struct {
	limits cue.Limits
	run    runFunc

	// An evaluation needs its namespace's own place or else the spare place, which all namespaces share.
	// So few evaluations of a namespace wait for the slots, and the namespaces take turns.
	ownPlaces  weakCache[semaphore]
	sparePlace semaphore
	// fullMemory admits the one evaluation that may wait for its slots, or run, with the full limit.
	fullMemory semaphore
	slots      *weighted.Weighted
}

func newEvaluator(limits cue.Limits, run runFunc) *evaluator {
	return &evaluator{
		limits: limits, run: run,
		sparePlace: make(semaphore, 1), fullMemory: make(semaphore, 1), slots: weighted.NewWeighted(totalSlots),
	}
}

// evaluate runs a namespace's evaluation as soon as it is its turn. skipFirstTry is for a module that is known to need the full
// limit.
func (e *evaluator) evaluate(ctx context.Context, namespace string, request cue.EvalRequest, skipFirstTry bool) (*cue.EvalResult, error) {
	ownPlace := e.ownPlaces.get(keyOf(cacheKey{}, namespace), func() *semaphore { return new(make(semaphore, 1)) })
	// If the pointer were collected during the evaluation, the namespace would get a second place.
	defer runtime.KeepAlive(ownPlace)
	place, err := acquireEither(ctx, *ownPlace, e.sparePlace)
	if err != nil {
		return nil, err
	}
	defer place.release()

	if !skipFirstTry {
		firstTry := e.limits
		firstTry.Memory = memory.FirstTry(e.limits.Memory)
		result, err := e.runInSlots(ctx, firstTrySlots, firstTry, request)
		if !errors.Is(err, cue.ErrOutOfMemory) || firstTry == e.limits {
			return result, err
		}
	}
	if err := e.fullMemory.acquire(ctx); err != nil {
		return nil, err
	}
	defer e.fullMemory.release()
	result, err := e.runInSlots(ctx, fullMemorySlots, e.limits, request)
	if err == nil {
		result.NeededFullMemory = true
	}
	return result, err
}

func (e *evaluator) runInSlots(ctx context.Context, slots int64, limits cue.Limits, request cue.EvalRequest) (*cue.EvalResult, error) {
	if err := e.slots.Acquire(ctx, slots); err != nil {
		return nil, err
	}
	defer e.slots.Release(slots)
	return e.run(limits, ctx, request)
}

// acquireEither waits for a place in one of two semaphores, and returns that semaphore. If both have a place, it takes the preferred.
func acquireEither(ctx context.Context, preferred, other semaphore) (semaphore, error) {
	select {
	case preferred <- struct{}{}:
		return preferred, nil
	default:
	}
	select {
	case preferred <- struct{}{}:
		return preferred, nil
	case other <- struct{}{}:
		return other, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
