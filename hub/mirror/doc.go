// Package mirror keeps, for each target, what has changed and when it is due in Git.
//
// A change leaves the queue only when the remote has accepted it, when a later change has replaced it,
// or when policy no longer admits it. Whatever events cannot tell (a start, a gap, someone else's commit)
// is settled by a survey, which compares the whole folder with the cluster.
package mirror
