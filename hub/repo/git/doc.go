// Package git puts the writes to one branch into one line of commits.
// A change counts as recorded only once the remote has accepted it, and history is only added to.
//
// # Writing
//
// A WorkerPool has one worker for each branch. A Writer, such as the mirror of one GitTarget, registers with that
// worker and wakes it when there is something to commit. The writers that share a GitProvider form a credential group.
// Each group has a goroutine, which makes one push attempt at a time:
//
//  1. It asks the host for the tip of the branch, and fetches that commit if the branch has moved.
//  2. Each woken writer adds its commits to a PendingPush of its own. A plan that is slow goes on in the background,
//     and joins a later attempt.
//  3. Once the repository's push budget allows it, the group puts the finished plans on top of each other and pushes them.
//
// A writer changes only its own folder, and names the files outside that it has read, such as kustomize bases. Its plan
// stays good across the worker's pushes for other writers, unless those change the folder or one of these files. If anyone
// else has pushed, the writers plan again on the new tip. Only a slow plan with unchanged inputs is kept then, because
// it might otherwise never be pushed. If the host refuses the push, the group bisects the changes to find the refused
// one, and pushes the others.
//
// The groups of a branch take turns to fetch and to push, but do not wait long for a turn that makes no progress. They
// then race, and the host decides: it accepts a push only onto the tip on which that push was built.
//
// A worker has no work tree and keeps no history. It holds the trees of the tip in memory, builds commits on them,
// and sends a pack of only the new objects. The cost of a push therefore depends on the size of the change, not of
// the repository. Files stay on disk, and of a file that is too large to parse only the start is kept.
//
// All groups of a branch share the worker's clone. Step 1 uses the group's own credentials, so a writer only ever
// plans on a commit that the host has shown to those credentials.
//
// # Side branches
//
// A writer that proposes its changes adds no commit to the worker's branch. During its plan, it uses SideBranches to start
// branches from the tip, to merge later tips into them, and to remove them. Those branches too are only added to.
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
