// Package history reads from Git who has changed which mirrored object, and when. Search merges the commits of several
// branches into one feed, for the dashboard and the command line. StateAt gives each object as it was at one time.
//
// A change counts at its own time, which the commit's trailers give, and not at the time of its commit. Merges and the
// clocks of other committers move none of the changes that a hub has recorded. Where the record has a gap, the answer says so.
// A change from a pull request keeps its time and its author through a merge, a rebase, and a squash that keeps the trailers.
//
// The package stores nothing. Search reads each branch from a Source, which is a Clone or the hub's index.
// It shows only what a commit does inside the folders that the caller names. It reports changes to objects and never
// the raw text of a file, so it can hide the values of sensitive objects.
package history
