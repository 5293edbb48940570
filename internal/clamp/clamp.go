// Package clamp converts numbers to the narrower types of the API without overflow.
package clamp

import "math"

// Int32 returns n, or the nearest value that an int32 can hold.
func Int32(n int) int32 {
	return int32(max(min(n, math.MaxInt32), math.MinInt32)) //nolint:gosec // The value has just been clamped.
}
