package spoke

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/memory"
)

const (
	// The startQueue has room for listsPerCore first lists on each of up to maxQueueCores. A cluster takes the room of all its
	// lists, within bounds: a single list may be large, and no cluster may fill the queue.
	listsPerCore   = 300
	maxQueueCores  = 4
	minClusterRoom = 10
	maxClusterRoom = 200
	// A cluster gives up its room when its lists have brought nothing for maxSilence, and at the latest after maxStartTime.
	maxSilence   = 2 * time.Second
	maxStartTime = 30 * time.Second
)

// newStartQueue returns the queue that lets only a few clusters run their first lists at the same time. After a restart of the hub,
// all clusters would otherwise be listed at once, so slowly that the lists would time out.
func newStartQueue() *semaphore.Weighted {
	return semaphore.NewWeighted(int64(listsPerCore * min(runtime.GOMAXPROCS(0), maxQueueCores)))
}

// startingLists are the first lists of the streams that have left the start queue together.
type startingLists struct {
	remaining atomic.Int64
	allEnded  backoff.Nudge
}

// waitForFirstList waits until a new stream may list, or until ctx ends. The stream calls ended once, after its first attempt.
func (c *Cluster) waitForFirstList(ctx context.Context) (ended func()) {
	lists, err := c.starting.join(ctx, c.leaveStartQueue)
	if err != nil {
		return func() {}
	}
	return func() {
		if lists.remaining.Add(-1) == 0 {
			lists.allEnded.Send()
		}
	}
}

// leaveStartQueue is the work of a batch of new streams.
func (c *Cluster) leaveStartQueue(closeBatch func() int) (*startingLists, error) {
	backoff.Sleep(c.ctx, gatheringTime, nil)
	// A cluster has one batch at a time in the queue. Its other streams gather for the next batch meanwhile.
	c.inStartQueue <- struct{}{}
	streams := int64(closeBatch())
	room := min(max(streams, minClusterRoom), maxClusterRoom)
	c.waitsForOthers.Store(true)
	err := c.startQueue.Acquire(c.ctx, room)
	c.waitsForOthers.Store(false)
	if err != nil {
		<-c.inStartQueue
		return nil, err
	}
	lists := &startingLists{allEnded: backoff.NewNudge()}
	lists.remaining.Store(streams)
	go func() {
		defer func() { <-c.inStartQueue }()
		defer c.startQueue.Release(room)
		c.waitWhileListing(lists)
	}()
	return lists, nil
}

// waitWhileListing returns when the lists have ended, or when they hang or are slow, which must not delay other clusters.
func (c *Cluster) waitWhileListing(lists *startingLists) {
	for deadline := time.Now().Add(maxStartTime); time.Now().Before(deadline); {
		before := c.listProgress.Load()
		if !backoff.Sleep(c.ctx, maxSilence, lists.allEnded) || lists.remaining.Load() == 0 || c.listProgress.Load() == before {
			return
		}
	}
}

// Progress says whether any of the cluster's streams still waits for its list or its watch. A blocked stream does not count.
func (c *Cluster) Progress() memory.Progress {
	switch {
	case c.waitsForOthers.Load():
		return memory.Queued
	case c.countStreams()["replaying"] > 0:
		return memory.Loading
	default:
		return memory.Loaded
	}
}
