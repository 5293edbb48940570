// Package historyindex keeps on disk what the commits of a branch have done to the objects in its mirrored folders, so
// that the hub can search months of history without holding the commits in memory or fetching them again.
//
// The index is only a cache. Whatever part of it vanishes or is damaged is noticed, and read from Git again. It has the
// commits' messages and the objects' names, but no object's content, and it is encrypted. It does not know who may read
// what: a reader names the folders that it may see.
//
// # Use
//
// A Store opens the Index of a branch. The Index does not fetch. Next names a Range of commits that it lacks, the caller
// fetches that Range and passes it to Add, and so on until Next finds nothing. A Range that is too large to fetch goes to
// Shrink instead. View returns at any time what has been indexed so far, as a history.Source.
//
// # Segments
//
// An Index consists of segments, each a file that never changes. A segment has the commits from its top commit down to
// just before another commit, in the order of git.Log.Commits, and names that next commit. The history of a branch is
// the chain of segments that starts at its tip. New commits therefore need one new segment that leads to the previous
// tip. A rewritten branch leads past the segments that no longer belong to it, and a lost segment leaves a hole in the
// chain, which is filled in the same way. Small segments are joined, so that the chain stays short.
package historyindex
