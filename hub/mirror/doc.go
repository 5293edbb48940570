// Package mirror turns the changes on a cluster into commits, for each GitTarget.
//
// A change stays queued until the remote has accepted it, a later change has taken it in, or policy no longer admits it.
// Watch events do not cover a restart, a gap in a watch or someone else's commit. After those, a resync compares the
// whole folder with the cluster and commits the differences. The GapLog says when the cluster was not seen.
//
// # The way of a change
//
//  1. A typeWatch receives the event, and decideEvent says whether the event is mirrored.
//  2. With attribution, the change waits in the attributionQueue until the audit log names its author.
//  3. The sampler holds the change back if it is one more rewrite of a noisy object. Any other change joins the commitWindow
//     of its changeOrigin in the commitQueue. The window closes after a quiet period, at the longest delay, before a change
//     that would erase one of its changes, or when a CommitRequest in the requestList asks for it.
//  4. The branch's worker calls the branchWriter, which copies what is due into a planInput. A commitPlanner makes one
//     commit for each closed window, and one for each type in which a resync finds differences.
//  5. Once the remote has accepted the commits, their pushPlan is recorded and the changes leave the queue.
//
// # Pull requests
//
// A target with a ProposalConfig makes no commit on its branch. In step 4 the branchWriter runs a proposalRound instead. The
// round follows the target's pull requests on the host, plans each window in the draft of its author's request, and publishes
// the drafts. A change leaves the queue once the request's branch has it, or at once if its actor's changes are not proposed.
//
// # Locking
//
// Each mirror has one mutex. A target is the outside of that mutex, and its methods may be called from any goroutine.
// A targetState is the inside: target.lock is the way to reach it, and its methods neither lock nor do I/O.
// The targetState coordinates parts, such as the commitQueue, that know nothing of the target, its mutex or its timers.
// Planning works on a copy, so that no watch waits for a render or for a Git host.
package mirror
