//go:build !linux || race

package cue

import "errors"

// limitAddressSpace needs Linux. It cannot be used with the race detector, which maps several times the size of the heap.
func limitAddressSpace(int64) error { return errors.ErrUnsupported }
