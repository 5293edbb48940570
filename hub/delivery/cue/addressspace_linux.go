//go:build !race

package cue

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// arenaSize is the step in which the Go runtime reserves address space for its heap.
	arenaSize = 64 << 20
	// runtimeSlack is address space for the runtime's own data and threads. It is too small for another arena.
	runtimeSlack = 48 << 20
)

// limitAddressSpace makes the kernel refuse the allocation that would take this process past a limit, in bytes. The runtime
// then ends the process before it has touched the memory. No poll could do that: one allocation may be gigabytes large,
// and the runtime does not interrupt the copy that fills it.
//
// The heap has one arena already, of which a random part is usable. So a limit of 512 MiB allows seven more.
func limitAddressSpace(limit int64) error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages int64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	arenas := (limit/8*7 + arenaSize - 1) / arenaSize
	size := uint64(pages*int64(os.Getpagesize()) + arenas*arenaSize + runtimeSlack) //nolint:gosec // Every term is positive.
	return unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: size, Max: size})
}
