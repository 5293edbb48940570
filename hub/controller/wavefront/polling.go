package wavefront

import (
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/checks"
	"tideway.dev/tideway/hub/delivery/wavefront/poll"
)

const (
	// startupGrace is how long the first decision waits for every cluster and repository to answer. Without the wait,
	// they would count as unreachable after each restart of the hub.
	startupGrace = time.Minute
	// reconnectGrace is how long later decisions wait, which is enough to replace a connection.
	reconnectGrace = 3 * time.Second
)

// pollingState is what the reconciler keeps in memory for one Wavefront. Only the reconciles of that Wavefront use it,
// and they never overlap, so it needs no lock.
type pollingState struct {
	inputs pollInputs
	poller *poll.RefPoller
	checks *checks.Runner
	// stop ends the poller. The checks outlive it, so that a reconcile request does not start a soak again.
	stop  context.CancelFunc
	grace answerGrace
}

// pollInputs is everything that a poller depends on. A change of any field replaces the poller.
type pollInputs struct {
	uid types.UID
	// spec is spec.poll as text, which makes the struct comparable.
	spec string
	// requestedAt is the value of the reconcile request annotation. After a request, all repositories are listed at once.
	requestedAt string
}

// ensurePolling returns the state of a Wavefront. It starts a new poller for a new Wavefront, after a change of
// spec.poll, and on a reconcile request.
func (r *reconciler) ensurePolling(w *v1alpha1.Wavefront) *pollingState {
	token, _ := meta.ReconcileAnnotationValue(w.Annotations)
	inputs := pollInputs{uid: w.UID, spec: fmt.Sprint(w.Spec.Poll), requestedAt: token}
	name := w.Name

	r.mu.Lock()
	defer r.mu.Unlock()
	runner := checks.NewRunner(r.lifetime, r.client, r.secretNamespace, func() { r.wakeups.Notify(client.ObjectKey{Name: name}) })
	if current := r.states[name]; current != nil {
		if current.inputs == inputs {
			return current
		}
		current.stop()
		if current.inputs.uid == inputs.uid {
			runner = current.checks
		} else {
			current.checks.Stop()
		}
	}
	ctx, stop := context.WithCancel(r.lifetime)
	poller := poll.New(ctx, w.Spec.Poll, r.authOptions, r.secretNamespace, func(host string, failed, changed bool) {
		r.metrics.countListing(name, host, failed)
		if changed {
			r.wakeups.Notify(client.ObjectKey{Name: name})
		}
	})
	r.states[name] = &pollingState{inputs: inputs, poller: poller, checks: runner, stop: stop}
	return r.states[name]
}

// answerGrace holds decisions back for a limited time while a cluster or a repository has yet to give its first answer.
// The zero value allows startupGrace.
type answerGrace struct {
	// missingSince is zero while everything has answered.
	missingSince time.Time
	// decided is true once a decision has been let through.
	decided bool
}

// update records whether an answer is missing now. It reports whether the decision has to wait, and until when at most.
func (g *answerGrace) update(answerMissing bool, now time.Time) (deadline time.Time, wait bool) {
	if !answerMissing {
		*g = answerGrace{decided: true}
		return time.Time{}, false
	}
	if g.missingSince.IsZero() {
		g.missingSince = now
	}
	deadline = g.missingSince.Add(startupGrace)
	if g.decided {
		deadline = g.missingSince.Add(reconnectGrace)
	}
	if now.Before(deadline) {
		return deadline, true
	}
	g.decided = true
	return time.Time{}, false
}
