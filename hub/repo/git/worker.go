package git

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// worker is what the credential groups of one branch share.
type worker struct {
	budget   *pushBudget
	pushes   *prometheus.CounterVec
	isLeader func() bool
	clone    *clone
	turns    turnQueue
	// ctx ends the groups. stop ends ctx.
	ctx  context.Context
	stop context.CancelFunc

	// mu guards the following fields, and most fields of the groups and their registrations.
	mu       sync.Mutex
	groups   map[Remote]*credentialGroup
	draining bool
}

func (p *WorkerPool) startWorker(ctx context.Context, branch string, budget *pushBudget) *worker {
	ctx, stop := context.WithCancel(ctx)
	w := &worker{
		budget: budget, pushes: p.pushes, isLeader: p.isLeader, clone: newClone(p.dataDir, branch),
		ctx: ctx, stop: stop, groups: map[Remote]*credentialGroup{},
	}
	context.AfterFunc(ctx, w.clone.close)
	return w
}

// register adds a writer to the credential group of its remote, and starts that group if there is none.
func (w *worker) register(remote Remote, writer Writer) *Registration {
	w.mu.Lock()
	defer w.mu.Unlock()
	group, ok := w.groups[remote]
	if !ok {
		group = w.startGroup(remote)
		w.groups[remote] = group
	}
	registration := &Registration{worker: w, group: group, writer: writer}
	group.registered.Insert(registration)
	return registration
}

// unregister removes a writer, and reports whether it was the worker's last one.
func (w *worker) unregister(registration *Registration) (wasLast bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	group := registration.group
	group.registered.Delete(registration)
	group.woken.Delete(registration)
	group.plans.forget(registration)
	if len(group.registered) == 0 {
		group.stop()
		delete(w.groups, group.remote)
		w.budget.forget(group)
	}
	return len(w.groups) == 0
}

func (w *worker) isDraining() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.draining
}

// drain tells the groups to push what their woken writers have and then to stop. Each channel is closed once its group has stopped.
func (w *worker) drain() (done []<-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draining = true
	for _, group := range w.groups {
		group.nudge.Send()
		done = append(done, group.done)
	}
	return done
}
