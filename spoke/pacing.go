package spoke

import (
	"context"
	"runtime"
	"sync"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// manyStreams is the number of streams above which a cluster's streams save requests at the price of some delay.
	manyStreams = 50
	// idCheckPause is the least time between two checks of the ID for those streams.
	idCheckPause = time.Second

	// gatheringTime lets all the streams that a GitTarget starts ask for the same place in the startQueue.
	gatheringTime = 20 * time.Millisecond
	// listsPerSecondAndCore is the pace of the startQueue, which counts at most maxPacedCores. At that pace the lists of ordinary
	// clusters take about half of those cores.
	listsPerSecondAndCore = 150
	maxPacedCores         = 4
	// maxStartPause limits how long the lists of one cluster hold up the next cluster.
	maxStartPause = 2 * time.Second
)

// startQueue spreads out the first lists of all clusters, which would otherwise run at the same time after a restart of the hub.
// Each cluster delays the next by a time that depends only on the number of its lists, so a cluster that hangs delays no other.
type startQueue struct {
	// head is full while the next cluster has to wait.
	head chan struct{}
}

func newStartQueue() *startQueue { return &startQueue{head: make(chan struct{}, 1)} }

// enter waits until the clusters that have come earlier have started. It returns false if ctx ends first.
func (q *startQueue) enter(ctx context.Context) bool {
	select {
	case q.head <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// leave lets the next cluster enter after the time that this many lists are given.
func (q *startQueue) leave(lists int) {
	pause := time.Duration(lists) * time.Second / time.Duration(listsPerSecondAndCore*min(runtime.GOMAXPROCS(0), maxPacedCores))
	time.AfterFunc(min(pause, maxStartPause), func() { <-q.head })
}

// waitForFirstList waits until a new stream may list, or until ctx ends.
func (c *Cluster) waitForFirstList(ctx context.Context) {
	_, _ = c.starting.join(ctx, func(closeBatch func() int) (struct{}, error) {
		entered := backoff.Sleep(c.ctx, gatheringTime, nil) && c.startQueue.enter(c.ctx)
		lists := closeBatch()
		if entered {
			c.startQueue.leave(lists)
		}
		return struct{}{}, nil
	})
}

func (c *Cluster) hasManyStreams() bool { return c.streamCount.Load() > manyStreams }

// verifiedConnectionInBatch is verifiedConnection with at most one request in each idCheckPause for all its callers.
// That request is made after the call, as it is without a batch.
func (c *Cluster) verifiedConnectionInBatch(ctx context.Context, id string) (*connection, error) {
	answer, err := c.checkingID.join(ctx, func(closeBatch func() int) (identifiedConnection, error) {
		pause := gatheringTime
		if last := c.idCheckedAt.Load(); last != nil {
			pause = max(pause, idCheckPause-time.Since(*last))
		}
		backoff.Sleep(c.ctx, pause, nil)
		c.idCheckedAt.Store(new(time.Now()))
		closeBatch()
		return c.identifyConnection(c.ctx)
	})
	if err != nil {
		return nil, err
	}
	return answer.verify(id)
}

// batcher lets the goroutines that arrive while a piece of work is being prepared share that work.
type batcher[T any] struct {
	mu sync.Mutex
	// open is the batch that still takes members, or nil.
	open *batch[T]
}

type batch[T any] struct {
	members int
	done    chan struct{}
	result  T
	err     error
}

// join returns the result of the open batch, and starts one with work if there is none. work must call closeBatch, which returns
// the number of members. Whoever joins after that is in the next batch.
func (b *batcher[T]) join(ctx context.Context, work func(closeBatch func() int) (T, error)) (result T, _ error) {
	b.mu.Lock()
	if b.open == nil {
		b.open = &batch[T]{done: make(chan struct{})}
		go b.run(b.open, work)
	}
	joined := b.open
	joined.members++
	b.mu.Unlock()

	select {
	case <-joined.done:
		return joined.result, joined.err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (b *batcher[T]) run(current *batch[T], work func(closeBatch func() int) (T, error)) {
	defer close(current.done)
	current.result, current.err = work(func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.open = nil
		return current.members
	})
}
