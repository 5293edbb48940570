// Package git serializes the writes to one branch.
// A change counts as recorded only once the remote has accepted it, and history is only added to.
//
// # Writing
//
// A WorkerPool runs one worker for each branch. A Writer, such as the mirror of one GitTarget, registers with that
// worker and wakes it when there is something to commit. The writers that share a GitProvider form a credential group.
// The worker makes one push attempt at a time, each for one group:
//
//  1. It asks the host for the tip of the branch, and fetches that commit if the branch has moved.
//  2. The group's writers add their commits to a PendingPush.
//  3. It pushes the commits, once the repository's push budget allows that.
//
// If someone else has pushed first, the writers plan again on the new tip. If the host refuses the push, the worker
// bisects the changes to find the refused one, and pushes the others.
//
// A worker has no work tree and keeps no history. It holds the trees of the tip in memory, builds commits on them,
// and sends a pack of only the new objects. The cost of a push therefore depends on the size of the change, not of
// the repository.
//
// All groups of a branch share the worker's copy of the tip. Step 1 uses the group's own credentials, so a writer
// only ever plans on a commit that the host has shown to those credentials.
//
// # Reading
//
// Readers do not go through a worker. They get a Log, either a part at a time from a host through a HistoryFetcher, or
// from a checkout on this machine through Location.Log. A Dir gives the files of one commit, and a Difference those that
// differ between two.
//
// # Merges and clocks
//
// The mainline is the series of commits that have been the tip of the branch. It does not follow first parents, because
// git pull puts the branch behind the second parent of its merge. A hub always builds on the tip, so at each merge the
// mainline takes the side that has commits of Tideway's which the other side lacks. Only the dates of Tideway's commits
// are trusted: they bound the dates of all commits in between.
package git
