package blueprint

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	// transientErrorGrace is how long a run of transient errors is kept out of the status.
	transientErrorGrace = 30 * time.Second
	// intervalJitter keeps Blueprints with the same spec.interval from all reconciling at the same moment.
	intervalJitter = 0.05
)

// pollSchedule paces the reconciles of a Blueprint that is not Ready.
var pollSchedule = backoff.Schedule{First: 250 * time.Millisecond, Max: 5 * time.Second}

// PlatformState is what a Blueprint's job reports after a reconcile. At most one of Progress and Problem is set.
// If neither is set, the platform is Ready, or the teardown has finished.
type PlatformState struct {
	// Progress says what the job is waiting for.
	Progress string
	// Problem is a failure, or something that a person has to do, such as approving an upgrade.
	Problem *problem.Problem
	// Status is the Blueprint's new status. The job does not maintain its CommonStatus, which the controller has to replace.
	Status v1alpha1.BlueprintStatus
	// Health is the record of the platform's health, for the fleet Blueprint that may have created this Blueprint.
	Health release.HealthWatch
}

// PlatformJob holds the inputs of the job that delivers one Blueprint to one cluster, or tears it down there.
type PlatformJob struct {
	Desired  *DesiredPlatform
	Deployer *release.Deployer
	// Secrets reads the hub's Secrets. It must not be a cache.
	Secrets     client.Reader
	Destination release.Destination
	// OpenRevision is set for the child of a fleet Blueprint. It returns what the child reads in place of Secrets.
	OpenRevision func(context.Context) (*revision.Reader, error)
	// HealthRequest is what that fleet Blueprint wants to know about the child's health.
	HealthRequest release.HealthRequest
	// ReconcileRequest is the value of the Blueprint's reconcile request annotation. A new value makes Flux retry the failed layers.
	ReconcileRequest string
	// StoredStatus is the Blueprint's status when the job starts.
	StoredStatus v1alpha1.BlueprintStatus
}

// reconcileFunc acts on what one reconcile has observed. It updates status, which starts as the last reported one.
type reconcileFunc func(ctx context.Context, seen platformSnapshot, status *v1alpha1.BlueprintStatus) (stepResult, error)

// Install returns the work that installs the platform, upgrades it, and keeps it as the Blueprint declares it.
func (o PlatformJob) Install() job.Work[PlatformState] {
	return o.reconcileLoop("delivering a Blueprint", reconcileInstall)
}

// Teardown returns the work that removes the platform from the cluster.
func (o PlatformJob) Teardown() job.Work[PlatformState] {
	return o.reconcileLoop("deleting a Blueprint", reconcileTeardown)
}

// reconcileLoop returns work that reconciles until its context ends. The activity names the work in the report of a panic.
func (o PlatformJob) reconcileLoop(activity string, reconcile reconcileFunc) job.Work[PlatformState] {
	return func(ctx context.Context, previous PlatformState, report func(PlatformState)) {
		health := previous.Health.Resume(o.StoredStatus.Health, o.HealthRequest)
		pacer := newReconcilePacer(o.StoredStatus, o.Desired.spec.Interval.Duration())
		for ctx.Err() == nil {
			status := pacer.last.Status.DeepCopy()
			var result stepResult
			var began time.Time
			attempt := func() error {
				began = time.Now()
				status = pacer.last.Status.DeepCopy()
				seen, err := o.observe(ctx)
				if err != nil {
					return err
				}
				result, err = reconcile(ctx, seen, status)
				return err
			}
			err := o.Deployer.WhileLeading(ctx, func() error { return o.Destination.Cluster.CatchPanic(activity, attempt) })
			pause, reportable := pacer.record(*status, result, err)
			if reportable {
				health.Observe(began, pacer.last.Progress != "", pacer.last.Problem)
				pacer.last.Health = health
				report(pacer.last)
				pause = health.Pause(pause)
			}
			backoff.Sleep(ctx, pause, nil)
		}
	}
}

// observe connects to the cluster, and reads what every reconcile starts from.
func (o PlatformJob) observe(ctx context.Context) (platformSnapshot, error) {
	key, err := o.Deployer.DigestKey(ctx)
	if err != nil {
		return platformSnapshot{}, err
	}
	connection, err := o.Deployer.Open(ctx, o.Desired.owner, o.Destination)
	if err != nil {
		return platformSnapshot{}, err
	}
	secrets := o.Secrets
	if o.OpenRevision != nil && len(SecretNames(o.Desired.spec)) > 0 {
		secrets, err = o.OpenRevision(ctx)
		if err != nil {
			return platformSnapshot{}, err
		}
	}
	return observe(ctx, o.Desired, secrets, connection, key, o.ReconcileRequest)
}

// reconcilePacer decides what a job reports after each reconcile, and how long the job pauses before the next one.
type reconcilePacer struct {
	// interval is the pause while the Blueprint is Ready.
	interval time.Duration
	// last is the most recent state that was fit to report.
	last PlatformState
	// attempts is the position in pollSchedule.
	attempts int
	// transientSince is when the current run of transient errors began, or zero.
	transientSince time.Time
}

func newReconcilePacer(stored v1alpha1.BlueprintStatus, interval time.Duration) *reconcilePacer {
	return &reconcilePacer{interval: interval, last: PlatformState{Status: stored}, attempts: 1}
}

// record takes the outcome of a reconcile, and returns the pause before the next one. If reportable is true, p.last holds
// the new state. Otherwise the error is transient and recent, and the status that the reconcile has built is dropped.
func (p *reconcilePacer) record(status v1alpha1.BlueprintStatus, result stepResult, err error) (pause time.Duration, reportable bool) {
	p.attempts++
	if isTransient(err) {
		if p.transientSince.IsZero() {
			p.transientSince = time.Now()
		}
		if time.Since(p.transientSince) < transientErrorGrace {
			return pollSchedule.After(p.attempts), false
		}
	} else {
		p.transientSince = time.Time{}
	}

	previous := p.last
	p.last = PlatformState{Progress: result.progress, Problem: problem.From(err, v1alpha1.ApplyFailedReason), Status: status}
	switch {
	case err == nil && !result.waiting():
		p.last.Status.LastFailure = ""
		p.attempts = 1
		return wait.Jitter(p.interval, intervalJitter), true
	case err != nil && p.last.Problem.Reason != v1alpha1.ApprovalRequiredReason:
		p.last.Status.LastFailure = p.last.Problem.Reason
	case !sameMessage(previous, p.last):
		// The job waits for something new, so the cluster is changing and is worth another look soon.
		p.attempts = 1
	}
	return pollSchedule.After(p.attempts), true
}

// sameMessage reports whether two states wait for the same thing, or have the same problem.
func sameMessage(a, b PlatformState) bool {
	if a.Problem != nil && b.Problem != nil {
		return *a.Problem == *b.Problem
	}
	return a.Problem == b.Problem && a.Progress == b.Progress
}
