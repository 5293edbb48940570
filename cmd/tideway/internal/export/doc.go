// Package export reads a folder of manifests or a cluster once, without a hub, to write the cluster into the folder or to
// compare the two. It uses the mirror's own code, so it sees the same objects as a mirror would.
//
// Whatever cannot be read is reported, and is never taken to be absent.
package export

// ProgressFunc is told how far a stage of a long task has come. It is called from one goroutine at a time.
type ProgressFunc func(stage string, done, total int)
