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

	// The worker's mutex guards the following fields.

	// plan is the writer's plan that is running, waits to be pushed or is being pushed. It is nil if there is none.
	plan *writerPlan
	// planTime is how long the writer's latest call of Plan took.
	planTime time.Duration
	// outdatedPlans counts the slow plans since the writer's last confirmed plan that the branch has outdated.
	outdatedPlans int
	// cancelAttempt cancels the push attempt that has taken the plan, and is nil if none has.
	cancelAttempt context.CancelFunc
	// unanswered holds the pushes since the writer's last confirmed plan that the host has not answered.
	unanswered unansweredPushes
}

// Wake asks the worker to call the writer's Plan.
func (r *Registration) Wake() {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	r.group.wakeLocked(r)
	r.group.nudge.Send()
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

// CancelPush keeps the writer's present plan from being pushed, and has the writer plan again instead.
// A push that the host has already received may still land.
func (r *Registration) CancelPush() {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	if r.plan != nil {
		r.plan.isVoid = true
	}
	if r.cancelAttempt != nil {
		r.cancelAttempt()
	}
}

// Unregister removes the writer from the branch, and cancels the running push attempt if the writer is part of it.
func (r *Registration) Unregister() {
	r.remove()
	r.CancelPush()
}
