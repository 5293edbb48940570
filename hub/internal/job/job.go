// Package job runs the slow work of objects, so that no reconciler waits for a spoke or a registry.
// Each object has one goroutine at a time, and so delays no other.
package job

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Work runs until ctx ends or it is done. before is what the object's last work has reported, if any.
// What it reports must not change afterwards.
type Work[State any] func(ctx context.Context, before State, report func(State))

// Pool has the jobs of one kind. An Order is all that a job's work depends on.
type Pool[Order comparable, State any] struct {
	changed func(client.ObjectKey)

	mu   sync.Mutex
	jobs map[client.ObjectKey]*job[Order, State]
}

type job[Order comparable, State any] struct {
	order Order
	ctx   context.Context
	stop  context.CancelFunc
	done  chan struct{}
	state State
	// reported is false while the state is that of an earlier order.
	reported bool
}

// NewPool returns a Pool that calls changed, which must not block, after each report.
func NewPool[Order comparable, State any](changed func(client.ObjectKey)) *Pool[Order, State] {
	return &Pool[Order, State]{changed: changed, jobs: map[client.ObjectKey]*job[Order, State]{}}
}

// Ensure starts work, unless it runs for this order. Earlier work is cancelled, and has ended before this begins.
// It returns the last report, and whether that is for this order. The job lives no longer than ctx.
func (p *Pool[Order, State]) Ensure(ctx context.Context, name client.ObjectKey, order Order, work Work[State]) (_ State, reported bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.jobs[name]
	if previous != nil && previous.order == order && previous.ctx.Err() == nil {
		return previous.state, previous.reported
	}
	j := &job[Order, State]{order: order, done: make(chan struct{})}
	j.ctx, j.stop = context.WithCancel(ctx)
	p.jobs[name] = j
	if previous != nil {
		previous.stop()
		j.state = previous.state
	}
	go func(before State) {
		defer close(j.done)
		if previous != nil {
			<-previous.done
		}
		work(j.ctx, before, func(state State) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if j.ctx.Err() == nil {
				j.state, j.reported = state, true
				p.changed(name)
			}
		})
	}(j.state)
	return j.state, false
}

// Pause cancels an object's work, and keeps its last report for the next.
func (p *Pool[Order, State]) Pause(name client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j := p.jobs[name]; j != nil {
		j.stop()
	}
}

// Forget cancels an object's work.
func (p *Pool[Order, State]) Forget(name client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if j := p.jobs[name]; j != nil {
		j.stop()
		delete(p.jobs, name)
	}
}
