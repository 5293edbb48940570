package release

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/apply"
)

// orphanTimeout is short because orphaning is how users delete a release whose cluster does not answer.
const orphanTimeout = 10 * time.Second

// Deployer makes the background jobs that install, upgrade and uninstall releases. The reconcilers run those jobs in a job.Pool.
type Deployer struct {
	Builder *Builder
	// Revisions has the ConfigMaps and Secrets for the children of BundleReleases and fleet Blueprints.
	Revisions revision.Store
	// DigestKey returns the hub's secret key for fingerprints.
	DigestKey func(context.Context) ([]byte, error)
	// IsLeader reports whether this replica still holds its leader lease. It is asked before each write to a cluster.
	IsLeader func() bool
}

// Destination is the cluster that a release goes to, and the identity that acts there.
type Destination struct {
	Cluster *spoke.Cluster
	// ClusterID is the identity that the cluster must have. Nothing is written if another cluster answers at its address.
	ClusterID string
	// Account is the ServiceAccount to impersonate. If it is empty, the ClusterProvider's own rights are used.
	Account string
}

// Deliver returns the job that keeps a release on its cluster: it renders and syncs the release at each interval.
// With Spec.Detect, the job only finds out whether the source holds a module or declarations, and applies nothing.
// stored is the release's status on the hub. The job starts from stored unless an earlier job has left a newer status.
func (d *Deployer) Deliver(spec Spec, to Destination, stored v1alpha1.DeliveryStatus) job.Work[DeliveryState] {
	return func(ctx context.Context, previous DeliveryState, report func(DeliveryState)) {
		// The earlier job's cache entries are kept, so that an edit of the spec does not download and render needlessly.
		state := DeliveryState{Status: previous.Status, cachedRender: previous.cachedRender, cachedArchives: previous.cachedArchives}
		if state.Status == nil {
			state.Status = &stored
		}
		state.Health = previous.Health.Resume(stored.Health, spec.HealthRequest)
		j := &deliveryJob{deployer: d, spec: spec, to: to, state: state}
		var began time.Time
		j.report = func(DeliveryState) {
			j.state.Health.Observe(began, j.state.Progress != "", j.state.Problem)
			report(j.state)
		}
		interval := func() time.Duration { return j.state.Health.Pause(DurationOrDefault(spec.Settings.Interval)) }
		repeat(ctx, interval, func() error {
			history := j.state.Status.History
			err := d.WhileLeading(ctx, func() error {
				// An attempt that the lease has cut short does not belong in the history.
				j.state.Status = j.state.Status.DeepCopy()
				j.state.Status.History = history
				began = time.Now()
				return to.Cluster.CatchPanic("delivering", func() error { return j.attempt(ctx) })
			})
			j.state.Problem = problem.From(err, v1alpha1.ApplyFailedReason)
			j.state.Progress = ""
			j.report(j.state)
			return err
		})
	}
}

// Uninstall returns the job that deletes a release's objects. A reported state without a Problem means that they are gone.
func (d *Deployer) Uninstall(spec Spec, to Destination) job.Work[DeliveryState] {
	return func(ctx context.Context, _ DeliveryState, report func(DeliveryState)) {
		uninstall := func() error {
			applier, err := d.Open(ctx, spec.Owner, to)
			if err != nil {
				return err
			}
			return applier.Uninstall(ctx, d.Builder.ApplySettings(spec))
		}
		Repeat(ctx, defaultDuration, func() error {
			err := d.WhileLeading(ctx, func() error { return to.Cluster.CatchPanic("uninstalling", uninstall) })
			report(DeliveryState{Problem: problem.From(d.Builder.HideSecretNames(ctx, spec, err), v1alpha1.PruneFailedReason)})
			return err
		})
	}
}

// HideSecretNames redacts the message of a failed deletion, which may name an object that is named after a secret value.
// A deletion renders nothing, so the values have to be read just for this. If that fails, the message names no object.
func (b *Builder) HideSecretNames(ctx context.Context, spec Spec, deleteErr error) error {
	failure := problem.From(deleteErr, v1alpha1.PruneFailedReason)
	if failure == nil || failure.Reason != v1alpha1.PruneFailedReason || !usesSecretValues(spec.Settings) {
		return deleteErr
	}
	_, secrets, err := b.readValues(ctx, spec)
	if err != nil {
		return problem.New(failure.Reason,
			"an object is not gone yet. Its name is hidden because valuesFrom could not be read, and the name may be a secret value: "+
				"check the objects that the ConfigMap %s/%s on the cluster lists",
			v1alpha1.InventoryNamespace, spec.Owner.InventoryName())
	}
	return problem.New(failure.Reason, "%s", secrets.Hide(failure.Message))
}

// Orphan returns a job that tries once to mark an owner's inventory as orphaned, so that other releases may adopt the objects.
// The job reports the zero state whether or not it succeeds, so a cluster that is down cannot hold up a deletion.
func Orphan[S any](d *Deployer, owner apply.Owner, to Destination) job.Work[S] {
	return func(ctx context.Context, _ S, report func(S)) {
		// If this fails, a later release that wants the objects gets an OwnershipConflict, whose message says what to do.
		_ = d.WhileLeading(ctx, func() error {
			ctx, cancel := context.WithTimeout(ctx, orphanTimeout)
			defer cancel()
			applier, err := d.Open(ctx, owner, to)
			if err != nil {
				return err
			}
			return applier.Orphan(ctx)
		})
		var done S
		report(done)
	}
}

// WhileLeading runs one attempt of a job as soon as this replica holds its lease. If the attempt fails while the lease is not
// held, WhileLeading waits and runs the attempt again. So an outage of the hub's API server fails no release, and halts no rollout.
func (d *Deployer) WhileLeading(ctx context.Context, attempt func() error) error {
	for ctx.Err() == nil {
		if !d.IsLeader() {
			backoff.Sleep(ctx, shard.RetryPeriod, nil)
			continue
		}
		if err := attempt(); err == nil || d.IsLeader() {
			return err
		}
	}
	return ctx.Err()
}

// Open returns an Applier for an owner's objects at a destination. Open a new Applier for each attempt.
// The Applier carries on if the cluster's credential is renewed meanwhile.
func (d *Deployer) Open(ctx context.Context, owner apply.Owner, to Destination) (*apply.Applier, error) {
	config, transport, err := to.Cluster.FollowingTransport(ctx, to.ClusterID, d.Fence)
	if err != nil {
		return nil, problem.New(v1alpha1.ClusterNotReadyReason, "cannot reach the cluster: %v", err)
	}
	return apply.Open(config, transport, owner, to.Account)
}

// Fence returns a transport that refuses writes once this replica has lost its lease. Otherwise a replica that was paused,
// and has been replaced meanwhile, could overwrite the new leader's work with an old decision.
func (d *Deployer) Fence(next http.RoundTripper) http.RoundTripper {
	return shard.Fence(next, d.IsLeader, shard.Writes)
}

// RevisionOpener returns the function with which a child reads from its revision, or nil if ref is nil.
func (d *Deployer) RevisionOpener(parent revision.Owner, ref *v1alpha1.RevisionReference) func(context.Context) (*revision.Reader, error) {
	if ref == nil {
		return nil
	}
	ref = ref.DeepCopy()
	// A revision never changes, so a job reads it once, and not at each check of its health.
	var opened atomic.Pointer[revision.Reader]
	return func(ctx context.Context) (*revision.Reader, error) {
		if opened.Load() == nil {
			reader, err := d.Revisions.Open(ctx, d.Builder.reader, parent, *ref)
			if err != nil {
				return nil, err
			}
			opened.Store(reader)
		}
		return opened.Load(), nil
	}
}
