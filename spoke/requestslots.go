package spoke

import (
	"context"
	"sync"
	"time"
)

const (
	// concurrentRequests is how many lists the streams of one cluster run at the same time, and how many watches they open.
	// An API server answers 429 when a few hundred requests of one user are waiting.
	concurrentRequests = 12
	// maxSlotTime is when a request stops counting, so that types that hang do not hold up the others.
	maxSlotTime = 3 * time.Second
)

// requestSlots limits the requests that are under way.
type requestSlots chan struct{}

func newRequestSlots() requestSlots { return make(requestSlots, concurrentRequests) }

// take waits for a slot. The caller calls release when its request has ended.
func (s requestSlots) take(ctx context.Context) (release func(), _ error) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-s })
	timer := time.AfterFunc(maxSlotTime, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}
