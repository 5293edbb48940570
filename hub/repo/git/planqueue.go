package git

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// quickPlan is how long a call of Plan may take before the next writer's is started beside it.
const quickPlan = 100 * time.Millisecond

// planQueue runs the calls of Plan for one credential group, each in a goroutine of its own, so that a slow writer holds
// up no other. Quick plans run one after the other. The more slow plans are running, the longer the next one waits,
// so that a fleet that starts does not plan all its snapshots at once.
//
// The caller of each method holds the worker's mutex.
type planQueue struct {
	group *credentialGroup
	// waiting has the writers that are to plan on base, in order. The queue retains base for as long as there are any.
	waiting []*Registration
	base    *planBase
	// running and finished are sorted oldest first. A writer has at most one plan in the two lists.
	running, finished []*writerPlan
	// timer starts the next plan beside the running ones.
	timer *time.Timer
}

func (q *planQueue) isBusy() bool { return len(q.waiting) > 0 || len(q.running) > 0 }

// isPlanningOn reports whether a plan on base is running, or has yet to start.
func (q *planQueue) isPlanningOn(base *planBase) bool {
	return len(q.waiting) > 0 || slices.ContainsFunc(q.running, func(p *writerPlan) bool { return p.base == base })
}

// admit makes base what all waiting writers plan on, and adds the group's woken writers to the front of the queue.
// If includeIdle is true, it adds all other writers to the back.
//
// A woken writer that has a finished plan is admitted only if that plan was quick. A slow plan is pushed first,
// because a writer that is woken all the time would otherwise never push.
//
// If trialWriters is not empty, only those writers plan. The others stay woken, because the trial has no room for their changes.
func (q *planQueue) admit(base *planBase, includeIdle bool, trialWriters sets.Set[*Registration]) {
	g := q.group
	for _, plan := range slices.Clone(q.finished) {
		if !plan.holdsFor(base.revision, base.trial) {
			q.discard(plan)
		}
	}
	var front []*Registration
	for r := range g.woken {
		if r.plan == nil || r.planTime <= quickPlan {
			front = append(front, r)
			g.woken.Delete(r)
		}
	}
	slices.SortFunc(front, func(a, b *Registration) int { return cmp.Compare(a.planTime, b.planTime) })
	inFront := sets.New(front...)
	q.waiting = slices.Concat(front, slices.DeleteFunc(q.waiting, inFront.Has))

	if includeIdle {
		for r := range g.registered.Difference(sets.New(q.waiting...)) {
			if r.plan == nil {
				q.waiting = append(q.waiting, r)
			} else {
				g.wakeLocked(r)
			}
		}
	}
	if len(trialWriters) > 0 {
		q.deferWaiting(func(r *Registration) bool { return !trialWriters.Has(r) })
	}
	base.store.retain()
	q.releaseBase()
	q.base = base
	q.dispatch()
}

// deferWaiting takes the waiting writers that match out of the queue, and leaves them to the next call of admit.
func (q *planQueue) deferWaiting(matches func(*Registration) bool) {
	for _, r := range q.waiting {
		if matches(r) {
			q.group.woken.Insert(r)
		}
	}
	q.waiting = slices.DeleteFunc(q.waiting, matches)
}

// dispatch starts the next plan if it is time for that.
func (q *planQueue) dispatch() {
	if q.timer != nil {
		q.timer.Stop()
	}
	for len(q.waiting) > 0 {
		if count := len(q.running); count > 0 {
			if wait := time.Until(q.running[count-1].startedAt.Add(time.Duration(count) * quickPlan)); wait > 0 {
				q.timer = time.AfterFunc(wait, q.lockAndDispatch)
				return
			}
		}
		q.start(q.waiting[0])
		q.waiting = q.waiting[1:]
	}
	q.waiting = nil
	q.releaseBase()
}

func (q *planQueue) lockAndDispatch() {
	q.group.worker.mu.Lock()
	defer q.group.worker.mu.Unlock()
	q.dispatch()
}

// start has a writer plan. The new plan takes the place of a finished one.
func (q *planQueue) start(r *Registration) {
	q.removeFinished(r)
	q.group.woken.Delete(r)
	plan := &writerPlan{registration: r, base: q.base, startedAt: time.Now(), isRunning: true}
	r.plan = plan
	q.running = append(q.running, plan)
	plan.base.store.retain()
	unanswered, isStarving := r.unanswered, r.outdatedPlans >= maxTries
	go func() {
		if isStarving {
			r.writer.Failed(errPlansOutdated)
		}
		pending, err := plan.run(unanswered)
		plan.base.release()

		q.group.worker.mu.Lock()
		defer q.group.worker.mu.Unlock()
		plan.pending, plan.err, plan.isRunning = pending, err, false
		r.planTime = time.Since(plan.startedAt)
		q.running = slices.DeleteFunc(q.running, func(other *writerPlan) bool { return other == plan })
		q.putBack(plan)
		if plan.wokenAgain {
			q.group.wakeLocked(r)
		}
		q.dispatch()
		q.group.nudge.Send()
	}()
}

// take removes the finished plans from the queue. Their writers do not plan again before the next call of admit,
// whose base has whatever has been pushed of those plans.
func (q *planQueue) take() []*writerPlan {
	taken := q.finished
	q.finished = nil
	q.deferWaiting(func(r *Registration) bool { return r.plan != nil })
	q.dispatch()
	return taken
}

// putBack adds a plan to the finished ones, unless its writer has unregistered.
func (q *planQueue) putBack(plan *writerPlan) {
	if q.group.registered.Has(plan.registration) {
		q.finished = append(q.finished, plan)
	}
}

// discard drops a finished plan that no longer holds, and wakes its writer.
func (q *planQueue) discard(plan *writerPlan) {
	plan.countAsOutdated()
	q.removeFinished(plan.registration)
	q.group.wakeLocked(plan.registration)
}

func (q *planQueue) removeFinished(r *Registration) {
	if r.plan != nil {
		q.finished = slices.DeleteFunc(q.finished, func(plan *writerPlan) bool { return plan == r.plan })
		r.plan = nil
	}
}

// forget drops a writer that has unregistered.
func (q *planQueue) forget(r *Registration) {
	if r.plan != nil {
		r.plan.isVoid = true
	}
	q.removeFinished(r)
	q.waiting = slices.DeleteFunc(q.waiting, func(other *Registration) bool { return other == r })
	q.dispatch()
}

// clear drops the waiting writers and the finished plans. Running plans go on.
func (q *planQueue) clear() {
	for _, plan := range q.finished {
		plan.registration.plan = nil
	}
	q.finished, q.waiting = nil, nil
	q.dispatch()
}

func (q *planQueue) releaseBase() {
	if q.base != nil {
		q.base.release()
		q.base = nil
	}
}
