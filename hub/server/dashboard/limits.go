package dashboard

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// limits bound the memory, the scratch space and the CPU that reading from Git takes. Each kind of work has a limit of
// its own, so that short work never waits for long work.
type limits struct {
	// fetches is for fetching the tips and the latest commits, and indexing is for adding those commits to an index.
	fetches, indexing limit
	// deepRanges is for fetching and indexing earlier commits.
	deepRanges limit
	// diffs is for fetching one earlier commit and reading its diffs.
	diffs limit
}

// newLimits returns the limits of a replica. Each GitProvider needs its own copy from forProvider.
func newLimits() limits {
	return limits{fetches: newLimit(12, 4), indexing: newLimit(4, 2), deepRanges: newLimit(4, 1), diffs: newLimit(6, 2)}
}

func (l limits) forProvider() limits {
	for _, limit := range []*limit{&l.fetches, &l.indexing, &l.deepRanges, &l.diffs} {
		limit.provider = semaphore.NewWeighted(limit.perProvider)
	}
	return l
}

// limit admits work once both its GitProvider and the replica have room. One GitProvider gets only a share, so that a
// slow Git host leaves room for the others.
type limit struct {
	provider, replica *semaphore.Weighted
	perProvider       int64
}

func newLimit(perReplica, perProvider int64) limit {
	return limit{replica: semaphore.NewWeighted(perReplica), perProvider: perProvider}
}

// run waits for room, and then calls work.
func (l limit) run(ctx context.Context, work func() error) error {
	if err := l.provider.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.provider.Release(1)
	if err := l.replica.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.replica.Release(1)
	return work()
}
