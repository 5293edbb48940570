package blueprint

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	// While nothing changes, the pause between the visits of a Blueprint that is not Ready grows from the first to the second.
	firstPause, slowestPause = 250 * time.Millisecond, 5 * time.Second
	// tolerance is how long an error that may pass is kept out of the status.
	tolerance = 30 * time.Second
)

// State is what a Blueprint's work has come to.
type State struct {
	// Progress says what the job is waiting for. The Blueprint is Ready, or gone, once both Progress and Problem are unset.
	Progress string
	// Problem is a failure, or something that a person has to do.
	Problem *problem.Problem
	// Status is without its common part.
	Status v1alpha1.BlueprintStatus
}

// Order is the work on one Blueprint.
type Order struct {
	*Design
	Courier *release.Courier
	// Secrets reads those of the hub, and must not be a cache.
	Secrets client.Reader
	To      release.Destination
	// Request is the Blueprint's last, and Stored its status.
	Request string
	Stored  v1alpha1.BlueprintStatus
}

// Up keeps the platform up.
func (o Order) Up() job.Work[State] { return o.repeat("delivering a Blueprint", (*visit).up) }

// Down takes it down.
func (o Order) Down() job.Work[State] { return o.repeat("deleting a Blueprint", (*visit).down) }

func (o Order) repeat(doing string, work func(*visit, context.Context) error) job.Work[State] {
	return func(ctx context.Context, _ State, report func(State)) {
		// troubled is when the passing errors began.
		last, troubled := State{Status: o.Stored}, time.Time{}
		for pause := firstPause; ctx.Err() == nil; backoff.Sleep(ctx, pause, nil) {
			status := last.Status.DeepCopy()
			err := o.To.Cluster.Guard(doing, func() error { return o.visit(ctx, status, work) })
			pause = min(2*pause, slowestPause)
			if !passes(err) {
				troubled = time.Time{}
			} else if troubled = cmp.Or(troubled, time.Now()); time.Since(troubled) < tolerance {
				continue
			}
			state := State{Problem: problem.From(err, v1alpha1.ApplyFailedReason), Status: *status}
			switch p := state.Problem; {
			case p == nil:
				pause, state.Status.LastFailure = wait.Jitter(o.spec.Interval.Duration(), 0.05), ""
			case p.Reason != meta.ProgressingReason && p.Reason != v1alpha1.ApprovalRequiredReason:
				state.Status.LastFailure = p.Reason
			case last.Problem == nil || *last.Problem != *p:
				pause = firstPause
			}
			last = state
			report(state)
		}
	}
}

func (o Order) visit(ctx context.Context, status *v1alpha1.BlueprintStatus, work func(*visit, context.Context) error) error {
	key, err := o.Courier.DigestKey(ctx)
	if err != nil {
		return err
	}
	site, err := o.Courier.Open(ctx, o.owner, o.To)
	if err != nil {
		return err
	}
	v, err := o.open(ctx, o.Secrets, site, status)
	if err != nil {
		return err
	}
	v.key, v.request = key, o.Request
	return work(v, ctx)
}

// passes reports whether an error may be gone at the next try: the server has not answered, is busy, or has met a race.
func passes(err error) bool {
	if answer, answered := errors.AsType[*apierrors.StatusError](err); answered {
		code := answer.Status().Code
		return code == http.StatusConflict || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered || err != nil && reasonOf(err) == ""
}
