package spoke

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/memory"
)

// Limits are the limits that the hub's operator chooses, in bytes.
type Limits struct {
	// ClusterSize limits the objects that are kept of each cluster.
	ClusterSize int64
	// HubMemory is the memory of the hub's process, or 0 for no limit. While that is nearly full, no large cluster grows.
	HubMemory int64
}

// These limits keep one cluster from exhausting the hub. docs/operations.md states them.
const (
	// DefaultMaxClusterSize is how many bytes of objects the hub keeps of one cluster, unless it is told otherwise.
	DefaultMaxClusterSize = 256 << 20
	// largeClusterSize is the size up to which a cluster may grow even while the hub's memory is nearly full.
	largeClusterSize = 32 << 20
	// maxObjectSize limits the JSON of one object. etcd stores objects of 1.5 MiB.
	maxObjectSize = 32 << 20
	// Other answers are decoded into structs, which can take fifty times the size of their JSON. maxAnswerSize is enough for the
	// discovery of maxTypes, and maxTypedSize limits what is decoded so in a list or a watch.
	maxAnswerSize = 8 << 20
	maxErrorSize  = 1 << 20
	maxTypedSize  = 64 << 10
	// maxObjectValues limits the values in one object, each of which takes far more memory decoded than as JSON.
	maxObjectValues = 1 << 20
	// maxIndentation limits the spaces in the YAML of one object. A megabyte of JSON can need gigabytes of them.
	maxIndentation = 32 << 20
	// maxUnreadBytes limits the parts of answers that have arrived from one cluster, and are not converted yet.
	maxUnreadBytes = 128 << 20
	// maxListPages limits a list whose items the hub discards, and which would therefore reach no other limit.
	maxListPages = 2000
	// maxTypes and maxStreams limit the types that a cluster serves, and the watches that the hub opens there.
	maxTypes   = 10_000
	maxStreams = 10_000
	// largeObjectSize is the size from which a cluster's objects are converted one at a time.
	largeObjectSize = 256 << 10
)

// limitRetries are the pauses of a stream that has exceeded a limit. They are long, because each attempt reads up to the limit.
var limitRetries = backoff.Schedule{First: 15 * time.Second, Max: 5 * time.Minute, Jitter: 0.2}

// limitError says that a cluster has exceeded a limit.
type limitError string

func (e limitError) Error() string { return string(e) }

func isOverLimit(err error) bool {
	_, ok := errors.AsType[limitError](err)
	return ok
}

var (
	errTooMuchAtOnce  = limitError(fmt.Sprintf("the server sends more than %d MiB of objects at once", maxUnreadBytes>>20))
	errHubIsFull      = limitError("the hub's memory is nearly full, and this cluster is large: narrow the rules, or raise the hub's memory limit")
	errListTooLong    = limitError(fmt.Sprintf("the list goes on for more than %d pages", maxListPages))
	errTooManyTypes   = limitError(fmt.Sprintf("the cluster serves more than %d types", maxTypes))
	errTooManyStreams = limitError(fmt.Sprintf("the rules need more than %d watches on this cluster: let the hub list all namespaces at once", maxStreams))
)

// memoryBudget is the memory that the hub spends on one cluster.
type memoryBudget struct {
	// cached counts the objects in the typeCaches, and listed those in the lists that are under way. They are separate because a
	// list replaces cached objects.
	cached, listed byteCount
	// unread counts the bytes that a responseMeter holds.
	unread *byteCount
	// convertingLarge is held while a large object is decoded and converted. That may take a request for an aggregated server, so
	// each typeServer has its own.
	convertingLarge [unknownServer + 1]sync.Mutex
}

func newMemoryBudget(limits Limits) *memoryBudget {
	full := limitError(fmt.Sprintf("the watched objects of this cluster exceed %d MiB: narrow the rules, or raise the hub's --max-cluster-size", limits.ClusterSize>>20))
	return &memoryBudget{
		cached: byteCount{limit: limits.ClusterSize, exceeded: full, hubMemory: limits.HubMemory},
		listed: byteCount{limit: limits.ClusterSize, exceeded: full, hubMemory: limits.HubMemory},
		unread: newUnreadCount(),
	}
}

func newUnreadCount() *byteCount {
	return &byteCount{limit: maxUnreadBytes, exceeded: errTooMuchAtOnce}
}

// beginConverting waits until an object with this much JSON may be converted. The caller calls end afterwards.
func (b *memoryBudget) beginConverting(size int, server typeServer) (end func()) {
	if size < largeObjectSize {
		return func() {}
	}
	b.convertingLarge[server].Lock()
	return b.convertingLarge[server].Unlock
}

// byteCount is a number of bytes that has a limit.
type byteCount struct {
	used     atomic.Int64
	limit    int64
	exceeded limitError
	// hubMemory is Limits.HubMemory. Several clusters can fill the hub although each keeps its own limit.
	hubMemory int64
}

// check returns an error if the count cannot grow by this many bytes. It may always shrink.
func (c *byteCount) check(growth int64) error {
	used := c.used.Load()
	// The hub's memory is looked at only once in each MiB.
	entersNextMiB := (used+growth)>>20 > used>>20
	switch {
	case growth > 0 && growth > c.limit-used:
		return c.exceeded
	case entersNextMiB && used+growth > largeClusterSize && memory.IsNearlyFull(c.hubMemory):
		return errHubIsFull
	default:
		return nil
	}
}
