// Package blueprint reconciles Blueprints.
//
// A Blueprint that names one cluster is installed by a background job, under the same policy as a release. A fleet
// Blueprint has a cluster selector instead. Package fanout gives it a per-cluster Blueprint for each selected cluster,
// and it never touches a spoke itself.
package blueprint

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/shard"
)

// blueprintInputs is everything that a Blueprint's job depends on. A change of any field restarts the job.
type blueprintInputs struct {
	uid types.UID
	// generation stands for the whole spec.
	generation int64
	// requestedAt is the value of the reconcile request annotation.
	requestedAt string
	// healthRequest is the annotation with which a fleet Blueprint asks its child to watch its health.
	healthRequest string
	// clusterLabels are the ClusterProvider's labels as text. The spec can refer to their values.
	clusterLabels string
	destination   release.Destination
}

// preparedJob is a job that is ready to start, to either install or tear down a Blueprint.
type preparedJob struct {
	inputs blueprintInputs
	spec   blueprint.PlatformJob
}

type reconciler struct {
	client   client.Client
	access   *delivery.ClusterAccess
	deployer *release.Deployer
	// secrets reads from the API server, because the cache holds no Secrets of tenants.
	secrets client.Reader
	// fleets runs the Blueprints that have a cluster selector.
	fleets   *fanout.Reconciler[*v1alpha1.Blueprint]
	resolver blueprint.RevisionResolver

	// lifetime ends the jobs, which outlive the reconciles that start them.
	lifetime context.Context
	jobs     *job.Pool[blueprintInputs, blueprint.PlatformState]
	// reports receives the name of a Blueprint whenever its job reports.
	reports wake.Signal[client.ObjectKey]
}

// Setup adds the controller to mgr. Its background work ends with ctx.
func Setup(
	ctx context.Context, mgr ctrl.Manager, access *delivery.ClusterAccess, deployer *release.Deployer, hub fanout.Hub, sources blueprint.SourceResolver,
) error {
	r := &reconciler{
		client: mgr.GetClient(), access: access, deployer: deployer, secrets: hub.Secrets, lifetime: ctx,
		fleets:   fanout.NewReconciler[*v1alpha1.Blueprint](ctx, hub),
		resolver: blueprint.RevisionResolver{Sources: sources, Secrets: hub.Secrets},
	}
	r.jobs = job.NewPool[blueprintInputs, blueprint.PlatformState](r.reports.Notify)
	fleetBlueprints := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
		// A fleet Blueprint names no cluster, so the index lists it under the empty name.
		return index.Requests(ctx, r.client, &v1alpha1.BlueprintList{}, index.WithCluster(""))
	})
	controller := access.NewController(mgr, &v1alpha1.Blueprint{}, &v1alpha1.BlueprintList{})
	return r.fleets.Watch(controller, v1alpha1.BlueprintKind, &v1alpha1.Blueprint{}, v1alpha1.BlueprintLabel).
		Watches(&v1alpha1.Blueprint{}, fleetBlueprints, builder.WithPredicates(delivery.OnlyDeletions)).
		Watches(&v1alpha1.ClusterProvider{}, fleetBlueprints, builder.WithPredicates(delivery.ProviderChanged)).
		WatchesRawSource(r.reports.Source(index.Named)).
		Complete(reconcile.NewLoop(mgr, r))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) {
	r.jobs.Forget(name)
	r.fleets.Forget(name)
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.Blueprint) (reconcile.Result, error) {
	status.Warn(b, v1alpha1.ShortIntervalCondition, blueprint.ShortInterval(b.Spec))
	if b.Spec.ClusterSelector != nil {
		if r.access.Shard != shard.Default {
			// A selector can span all shards, so the default shard runs every fleet Blueprint.
			return reconcile.KeepStatus, nil
		}
		return r.fleets.Reconcile(ctx, blueprint.AsParent(b, r.client, r.resolver))
	}
	name := client.ObjectKeyFromObject(b)
	lookup, err := r.access.FindProvider(ctx, b)
	if err != nil {
		// The status may be another shard's to write.
		return reconcile.KeepStatus, err
	}
	if lookup.OtherShard {
		r.jobs.Forget(name)
		return reconcile.KeepStatus, nil
	}

	// The job starts from the status, so the status has to be reset first.
	resetForNewGeneration(b)
	var seen observation
	if b.DeletionTimestamp != nil {
		seen, err = r.finalize(ctx, b, lookup.Provider)
	} else {
		seen, err = r.deliver(ctx, b, lookup.Provider)
	}
	if seen.blocker != nil {
		r.jobs.Pause(name)
	}
	return setStatus(b, seen), err
}

// deliver makes sure that the job that installs a Blueprint runs, if it may. provider is nil if it does not exist.
func (r *reconciler) deliver(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) (observation, error) {
	prepared, blocker, err := r.prepareJob(ctx, b, provider)
	if blocker != nil || err != nil {
		return observation{blocker: blocker}, err
	}
	hadFinalizer, err := delivery.AddFinalizer(ctx, r.client, b)
	if err != nil {
		return observation{}, err
	}
	if !hadFinalizer {
		return observation{keepStatus: true}, nil
	}
	state, reported := r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(b), prepared.inputs, prepared.spec.Install())
	if !reported {
		return observation{starting: "reading the cluster"}, nil
	}
	return observation{report: &state}, nil
}

// finalize makes sure that the job that tears down a deleted Blueprint runs, and removes the finalizer once the job is
// done. provider is nil if it does not exist, and there is then no cluster to clean up.
func (r *reconciler) finalize(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) (observation, error) {
	name := client.ObjectKeyFromObject(b)
	if !controllerutil.ContainsFinalizer(b, v1alpha1.DeliveryFinalizer) || provider == nil {
		r.jobs.Forget(name)
		return r.removeFinalizer(ctx, b)
	}
	if b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyDelete {
		return r.orphan(ctx, b, provider)
	}
	mustOrphan, err := r.access.MustOrphan(ctx, v1alpha1.BlueprintKind, b)
	if err != nil {
		r.jobs.Pause(name)
		return observation{}, err
	}
	if mustOrphan {
		return r.orphan(ctx, b, provider)
	}
	if blocker, err := r.access.AwaitDeletionTurn(ctx, b); blocker != nil || err != nil {
		return observation{blocker: blocker}, err
	}
	prepared, blocker, err := r.prepareJob(ctx, b, provider)
	if blocker != nil || err != nil {
		return observation{blocker: blocker}, err
	}
	state, reported := r.jobs.Ensure(r.lifetime, name, prepared.inputs, prepared.spec.Teardown())
	switch {
	case !reported:
		return observation{starting: "deleting"}, nil
	case state.Problem == nil && state.Progress == "":
		return r.removeFinalizer(ctx, b)
	default:
		return observation{report: &state}, nil
	}
}

// orphan tries once to free a deleted Blueprint's objects for another Blueprint to adopt, and then removes the finalizer.
// Orphaning has to work without the cluster, so the attempt is skipped if there is no connection, whatever the reason.
func (r *reconciler) orphan(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) (observation, error) {
	name := client.ObjectKeyFromObject(b)
	connection, blocker, err := r.access.Connect(ctx, b, b.Spec.ServiceAccountName, provider)
	if blocker == nil && err == nil {
		inputs := blueprintInputs{uid: b.UID, generation: b.Generation, destination: connection.Destination}
		work := release.Orphan[blueprint.PlatformState](r.deployer, blueprint.OwnerOf(b), connection.Destination)
		_, done := r.jobs.Ensure(r.lifetime, name, inputs, work)
		if !done {
			return observation{starting: "deleting"}, nil
		}
	}
	r.jobs.Pause(name)
	return r.removeFinalizer(ctx, b)
}

func (r *reconciler) removeFinalizer(ctx context.Context, b *v1alpha1.Blueprint) (observation, error) {
	result, err := delivery.RemoveFinalizer(ctx, r.client, b)
	return observation{keepStatus: result == reconcile.KeepStatus}, err
}

// prepareJob returns the job of a Blueprint, or a Blocker if the Blueprint is suspended, is invalid or cannot write to
// its cluster.
func (r *reconciler) prepareJob(
	ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider,
) (preparedJob, *delivery.Blocker, error) {
	if b.Spec.Suspend {
		return preparedJob{}, delivery.BlockedBySuspension(), nil
	}
	if blocker, err := delivery.AsBlocker(blueprint.Validate(b)); blocker != nil || err != nil {
		return preparedJob{}, blocker, err
	}
	connection, blocker, err := r.access.Connect(ctx, b, b.Spec.ServiceAccountName, provider)
	if blocker != nil || err != nil {
		return preparedJob{}, blocker, err
	}
	desired, err := blueprint.Resolve(b, provider, connection.Destination.Account)
	if err != nil {
		blocker, err := delivery.AsBlocker(err)
		return preparedJob{}, blocker, err
	}

	token, _ := meta.ReconcileAnnotationValue(b.Annotations)
	jobSpec := blueprint.PlatformJob{
		Desired:          desired,
		Deployer:         r.deployer,
		Secrets:          r.secrets,
		Destination:      connection.Destination,
		ReconcileRequest: token,
		StoredStatus:     *b.Status.DeepCopy(),
		HealthRequest:    release.HealthRequest{Generation: b.Generation, Until: release.HealthRequestOf(b)},
	}
	// No revision reaches a child that is being deleted, but its teardown may need a Secret that has been corrected since.
	if b.DeletionTimestamp == nil {
		parent := revision.Owner{Kind: v1alpha1.BlueprintKind, Namespace: b.Namespace, Name: b.Labels[v1alpha1.BlueprintLabel]}
		jobSpec.OpenRevision = r.deployer.RevisionOpener(parent, b.Spec.Revision)
	}
	inputs := blueprintInputs{
		uid:           b.UID,
		generation:    b.Generation,
		requestedAt:   token,
		healthRequest: b.Annotations[v1alpha1.HealthRequestAnnotation],
		clusterLabels: labels.Set(provider.Labels).String(),
		destination:   connection.Destination,
	}
	return preparedJob{inputs: inputs, spec: jobSpec}, nil, nil
}
