package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Heap tells how much memory a process uses.
type Heap interface {
	// Used returns the memory in use. It includes the garbage that has not been collected yet.
	Used() int64
	// Collect returns once the garbage has been collected.
	Collect()
}

// GoHeap is the Heap of this process. It includes the goroutines' stacks and the runtime's own data.
type GoHeap struct{}

// Used implements Heap. It leaves out the free memory that the runtime has kept for new objects.
func (GoHeap) Used() int64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
	}
	metrics.Read(samples)
	used := samples[0].Value.Uint64()
	for _, free := range samples[1:] {
		used -= free.Value.Uint64()
	}
	return int64(used) //nolint:gosec // No process has 2^63 bytes.
}

// Collect implements Heap.
func (GoHeap) Collect() { runtime.GC() }

// GoLimit returns the memory limit of this process's Go runtime, which GOMEMLIMIT sets, or 0 if there is none.
func GoLimit() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	return 0
}

// IsNearlyFull reports whether the stacks, and the objects that the last collection has kept, take nine tenths of a limit.
// A limit of 0 is never reached.
func IsNearlyFull(limit int64) bool {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return limit > 0 && samples[0].Value.Uint64()+samples[1].Value.Uint64() > uint64(limit)/10*9
}
