package mirror

import "time"

// resyncDelay is how long a resync waits for lists that are still under way, so that one push carries all of them.
const resyncDelay = 2 * time.Second

// migrationDelay is how long after connecting to its cluster a target waits for lists before it adds recovery records to an
// older folder. The migration is meant to be one commit, but a list that hangs must not hold up the other types for good.
const migrationDelay = 5 * time.Minute

// resyncTracker says whether a target's folder has to be compared with the cluster.
//
// Requests for a resync are numbered, and one resync answers every request that was made before its plan.
// A request that arrives while a resync is being pushed is therefore not lost.
type resyncTracker struct {
	// These are the numbers of the latest request that was made, that was handed to the worker, and that was answered
	// by a push. done <= released <= requested.
	requested, released, done uint64

	// listedObjects counts the new and changed objects that lists have found, and that no resync has pushed yet.
	listedObjects int
	// listedSince is when the first of those objects was found.
	listedSince time.Time
}

// request asks for a resync, and returns the number of the request.
func (r *resyncTracker) request() uint64 {
	r.requested++
	return r.requested
}

// unreleased reports whether a request has not been handed to the worker yet.
func (r *resyncTracker) unreleased() bool { return r.released < r.requested }

// release hands every request so far to the worker.
func (r *resyncTracker) release() { r.released = r.requested }

// due reports whether the worker's next plan has to include a resync.
func (r *resyncTracker) due() bool { return r.done < r.released }

// outstanding reports whether any request, released or not, has not been answered by a push.
func (r *resyncTracker) outstanding() bool { return r.done < r.requested }

// addListed counts the new and changed objects that a list has found.
func (r *resyncTracker) addListed(objects int, now time.Time) {
	if r.listedObjects == 0 && objects > 0 {
		r.listedSince = now
	}
	r.listedObjects += objects
}

// finish records that a resync is on the remote. The resync was planned at plannedAt, when the latest request had the
// given number and listedObjects objects were waiting.
func (r *resyncTracker) finish(number uint64, listedObjects int, plannedAt time.Time) {
	r.done = max(r.done, number)
	r.released = max(r.released, r.done)
	r.listedObjects = max(r.listedObjects-listedObjects, 0)
	// Any objects that remain were listed after the plan.
	r.listedSince = plannedAt
}
