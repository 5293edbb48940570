package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	trimInterval = 2 * time.Second
	// A burst allocates at least minBurst, and as much as is live. It is over when an interval allocates less than quietAllocation.
	minBurst        = 64 << 20
	quietAllocation = 8 << 20
)

// TrimAfterBursts gives the memory that a burst of work has left unused back to the system, until ctx ends. The Go runtime alone
// takes many minutes for that after the first lists of a fleet, because an idle hub hardly ever collects garbage.
func TrimAfterBursts(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var bursts burstDetector
	for backoff.Sleep(ctx, trimInterval, nil) {
		metrics.Read(samples)
		if bursts.hasEnded(samples[0].Value.Uint64(), samples[1].Value.Uint64()) {
			// A sync.Pool lets go of its buffers only at the second collection.
			runtime.GC()
			debug.FreeOSMemory()
		}
	}
}

// burstDetector holds the total bytes that had been allocated at the previous call of hasEnded, and at the end of the last burst.
type burstDetector struct{ previous, lastEnd uint64 }

// hasEnded takes the total bytes allocated and the bytes live after an interval, and reports whether a burst has just ended.
func (d *burstDetector) hasEnded(allocated, live uint64) bool {
	isQuiet := allocated-d.previous < quietAllocation
	d.previous = allocated
	if !isQuiet || allocated-d.lastEnd < max(minBurst, live) {
		return false
	}
	d.lastEnd = allocated
	return true
}
