// Package job runs the slow work of objects in the background, so that no reconciler waits for a spoke or a registry.
//
// Each object has a goroutine of its own, so one slow object delays no other. A job that replaces another starts only
// after the replaced job has returned, and a cancelled job can no longer report.
package job

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Work is the body of a job. It runs until ctx ends or it is done, and calls report whenever it has a new state.
//
// before is the last state that an earlier job of the same object has reported, or the zero State. Reconcilers read a
// reported state from other goroutines, so Work must not change the state afterwards.
type Work[State any] func(ctx context.Context, before State, report func(State))

// Pool holds the jobs of one kind, at most one for each object.
//
// Inputs is everything that a job's work depends on. When an object's Inputs change, its job is replaced.
type Pool[Inputs comparable, State any] struct {
	onReport func(client.ObjectKey)

	// mu guards jobs, and the state of each job.
	mu   sync.Mutex
	jobs map[client.ObjectKey]*job[Inputs, State]
}

type job[Inputs comparable, State any] struct {
	inputs Inputs
	ctx    context.Context
	stop   context.CancelFunc
	// done is closed when the work has returned.
	done chan struct{}

	state State
	// reported is false while state is still inherited from the previous job.
	reported bool
}

// NewPool returns an empty Pool. After each report, the Pool calls onReport with the name of the job's object.
// onReport must neither block nor call the Pool.
func NewPool[Inputs comparable, State any](onReport func(client.ObjectKey)) *Pool[Inputs, State] {
	return &Pool[Inputs, State]{onReport: onReport, jobs: map[client.ObjectKey]*job[Inputs, State]{}}
}

// Ensure starts work for an object, unless the object already has a job with these inputs that has not been cancelled.
// The object's previous job is cancelled, and has returned before work begins. The new job lives no longer than ctx.
//
// Ensure returns the object's last reported state, and whether the current job has reported it. If not, the state
// comes from an earlier job and says nothing about these inputs.
func (p *Pool[Inputs, State]) Ensure(ctx context.Context, name client.ObjectKey, inputs Inputs, work Work[State]) (_ State, reported bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.jobs[name]
	if previous != nil && previous.inputs == inputs && previous.ctx.Err() == nil {
		return previous.state, previous.reported
	}

	j := &job[Inputs, State]{inputs: inputs, done: make(chan struct{})}
	j.ctx, j.stop = context.WithCancel(ctx)
	p.jobs[name] = j
	if previous != nil {
		previous.stop()
		j.state = previous.state
	}
	inherited := j.state
	go func() {
		defer close(j.done)
		if previous != nil {
			<-previous.done
		}
		work(j.ctx, inherited, func(state State) { p.report(name, j, state) })
	}()
	return inherited, false
}

// report stores the state of a job, unless the job has been cancelled.
func (p *Pool[Inputs, State]) report(name client.ObjectKey, j *job[Inputs, State], state State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.ctx.Err() != nil {
		return
	}
	j.state = state
	j.reported = true
	p.onReport(name)
}

// Pause cancels an object's job. The job's last state is kept, and passed to the object's next job.
func (p *Pool[Inputs, State]) Pause(name client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j := p.jobs[name]; j != nil {
		j.stop()
	}
}

// Forget cancels an object's job and drops its state. A later job under the same name still waits for the forgotten job to return.
func (p *Pool[Inputs, State]) Forget(name client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	j := p.jobs[name]
	if j == nil {
		return
	}
	j.stop()
	var none State
	j.state = none
	go func() {
		<-j.done
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.jobs[name] == j {
			delete(p.jobs, name)
		}
	}()
}
