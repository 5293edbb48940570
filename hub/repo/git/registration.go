package git

import (
	"context"
	"time"
)

// Registration ties a Writer to the worker of a branch. Its methods are safe for concurrent use, and none waits for the host.
type Registration struct {
	worker *worker
	group  *credentialGroup
	writer Writer
	// remove takes the registration out of the pool. Only its first call has an effect.
	remove func()
	// cancelAttempt cancels the push attempt that the writer is part of, and is nil between attempts.
	// The worker's mutex guards it.
	cancelAttempt context.CancelFunc
}

// Wake asks the worker to call the writer's Plan.
func (r *Registration) Wake() {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	if r.group.registered.Has(r) {
		r.group.woken.Insert(r)
		r.worker.nudge.Send()
	}
}

// Retry is like Wake, and also ends the backoff after a failed push attempt. It does not shorten a wait for the push budget.
func (r *Registration) Retry() {
	r.worker.mu.Lock()
	if r.group.failures > 0 {
		r.group.notBefore = time.Time{}
	}
	r.worker.mu.Unlock()
	r.Wake()
}

// CancelPush cancels the running push attempt if the writer is part of it. The attempt's writers then plan again.
// A push that the host has already received may still land.
func (r *Registration) CancelPush() {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	if r.cancelAttempt != nil {
		r.cancelAttempt()
	}
}

// Unregister removes the writer from the branch, and cancels the running push attempt if the writer is part of it.
func (r *Registration) Unregister() {
	r.remove()
	r.CancelPush()
}
