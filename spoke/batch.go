package spoke

import (
	"context"
	"sync"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// manyStreams is the number of streams above which a cluster's streams save requests at the price of some delay.
	manyStreams = 50
	// idCheckPause is the least time between two checks of the ID for those streams.
	idCheckPause = time.Second
	// gatheringTime lets all the streams that start or wake together join the same batch.
	gatheringTime = 20 * time.Millisecond
)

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
