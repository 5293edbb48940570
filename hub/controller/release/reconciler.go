// Package release reconciles ModuleReleases and Releases. It decides whether a release may run, starts a background job
// for it, and copies the job's reports into the status. The job of a release that may no longer run is cancelled at
// once, even in the middle of an apply.
//
// The path of a Release holds either a module or declarations of other releases. Until the path is known to hold a
// module, the Release's job only detects which of the two it holds, and needs no connection. Policy is checked before that job too.
package release

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/release/fluxsource"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/wake"
)

// releaseInputs is everything that a release's job depends on. A change of any field restarts the job.
type releaseInputs struct {
	uid types.UID
	// generation stands for the whole spec.
	generation int64
	// requestedAt is the value of the reconcile request annotation.
	requestedAt string
	// healthRequest is the annotation with which a bundle asks its child to watch its health.
	healthRequest string
	// artifact is the zero value for a ModuleRelease.
	artifact    module.Artifact
	destination release.Destination
	kubeVersion string
	// detectOnly is true if the job only finds out what a Release's path holds.
	detectOnly bool
	// retired is true while the parent no longer wants the release, so that a successor may take over its objects.
	// If the parent wants the release again, the restart makes it take the objects back at once.
	retired bool
	// orphan is true if the job of a deleted release leaves the objects. The deletion of the namespace can change that midway.
	orphan bool
}

// inputsOf returns the part of a job's inputs that comes from the release itself.
func inputsOf(object release.Deliverable) releaseInputs {
	token, _ := meta.ReconcileAnnotationValue(object.GetAnnotations())
	return releaseInputs{
		uid: object.GetUID(), generation: object.GetGeneration(), requestedAt: token, retired: release.IsRetired(object),
		healthRequest: object.GetAnnotations()[v1alpha1.HealthRequestAnnotation],
	}
}

// specOf returns the spec of a release's job. The child of a bundle reads its values from the bundle's revision.
func (r *reconciler[T]) specOf(object release.Deliverable) release.Spec {
	spec := release.SpecOf(object)
	spec.HealthRequest = release.HealthRequest{Generation: object.GetGeneration(), Until: release.HealthRequestOf(object)}
	if child, ok := object.(*v1alpha1.ModuleRelease); ok {
		bundle := revision.Owner{Kind: v1alpha1.BundleReleaseKind, Namespace: child.Namespace, Name: child.Labels[v1alpha1.BundleLabel]}
		spec.OpenRevision = r.deployer.RevisionOpener(bundle, child.Spec.Revision)
	}
	return spec
}

// reconciler reconciles either ModuleReleases or Releases, depending on T.
type reconciler[T release.Deliverable] struct {
	client   client.Client
	access   *delivery.ClusterAccess
	deployer *release.Deployer
	sources  *fluxsource.Watcher

	// lifetime ends the jobs, which outlive the reconciles that start them.
	lifetime context.Context
	jobs     *job.Pool[releaseInputs, release.DeliveryState]
	// reports receives the name of a release whenever its job reports.
	reports wake.Signal[client.ObjectKey]
}

// Setup adds the controllers of ModuleReleases and Releases to mgr. Their jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, access *delivery.ClusterAccess, deployer *release.Deployer) error {
	if err := indexDependencies(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	sources := fluxsource.NewWatcher(ctx, mgr.GetConfig())
	usingSource := func(ctx context.Context, source fluxsource.ChangedSource) []ctrl.Request {
		return index.Requests(ctx, mgr.GetClient(), &v1alpha1.ReleaseList{}, index.WithSource(source.Kind, source.Name))
	}
	moduleReleases := newReconciler[*v1alpha1.ModuleRelease](ctx, mgr.GetClient(), access, deployer, sources)
	releases := newReconciler[*v1alpha1.Release](ctx, mgr.GetClient(), access, deployer, sources)

	return errors.Join(
		moduleReleases.newController(mgr, &v1alpha1.ModuleRelease{}, &v1alpha1.ModuleReleaseList{}).
			Complete(reconcile.NewLoop(mgr, moduleReleases)),
		releases.newController(mgr, &v1alpha1.Release{}, &v1alpha1.ReleaseList{}).
			Watches(&v1alpha1.ModuleRelease{}, delivery.EnqueueParent(v1alpha1.DeclaredByLabel)).
			Watches(&v1alpha1.BundleRelease{}, delivery.EnqueueParent(v1alpha1.DeclaredByLabel)).
			Watches(&v1alpha1.ClusterProvider{}, withoutModule(mgr.GetClient()), builder.WithPredicates(delivery.SpecOrLabelsChanged)).
			WatchesRawSource(sources.Changes.Source(usingSource)).
			Complete(reconcile.NewLoop(mgr, releases)),
	)
}

// withoutModule reconciles the Releases that are not known to hold a module. Their permission may come from any ClusterProvider.
func withoutModule(reader client.Reader) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
		var releases v1alpha1.ReleaseList
		if err := reader.List(ctx, &releases, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot find the Releases to wake")
		}
		for i := range releases.Items {
			if r := &releases.Items[i]; r.Status.Contents != v1alpha1.ContentsModule {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(r)})
			}
		}
		return requests
	})
}

func newReconciler[T release.Deliverable](
	lifetime context.Context, c client.Client, access *delivery.ClusterAccess, deployer *release.Deployer, sources *fluxsource.Watcher,
) *reconciler[T] {
	r := &reconciler[T]{client: c, access: access, deployer: deployer, sources: sources, lifetime: lifetime}
	r.jobs = job.NewPool[releaseInputs, release.DeliveryState](r.reports.Notify)
	return r
}

// newController starts to build a controller with the watches that both kinds need.
func (r *reconciler[T]) newController(mgr ctrl.Manager, kind T, list client.ObjectList) *builder.Builder {
	// A change of a release matters in both directions of dependsOn: its dependents wait for it to become Ready, and
	// its dependencies, when they are being deleted, wait for it to be gone.
	related := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		changed := object.(release.Deliverable)
		requests := index.Requests(ctx, r.client, list.DeepCopyObject().(client.ObjectList), dependingOn(changed))
		for _, dependency := range release.Dependencies(changed) {
			if dependency.Kind == release.OwnerOf(kind).Kind {
				requests = append(requests, index.Named(ctx, keyOf(dependency))...)
			}
		}
		return requests
	})
	return r.access.NewController(mgr, kind, list).
		Watches(&v1alpha1.ModuleRelease{}, related).
		Watches(&v1alpha1.Release{}, related).
		WatchesRawSource(r.reports.Source(index.Named))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler[T]) Forget(name client.ObjectKey) { r.jobs.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	name := client.ObjectKeyFromObject(object)
	lookup, err := r.access.FindProvider(ctx, object)
	if err != nil {
		// The status may be another shard's to write.
		return reconcile.KeepStatus, err
	}
	if lookup.OtherShard {
		r.jobs.Forget(name)
		return reconcile.KeepStatus, nil
	}

	var seen observation
	if object.GetDeletionTimestamp() != nil {
		seen, err = r.finalize(ctx, object, lookup.Provider)
	} else {
		seen, err = r.deliver(ctx, object, lookup.Provider)
	}
	if seen.blocker != nil {
		r.jobs.Pause(name)
	}
	return setStatus(object, seen), err
}

// deliver makes sure that a release's job runs, if the release may run. provider is nil if it does not exist.
func (r *reconciler[T]) deliver(ctx context.Context, object release.Deliverable, provider *v1alpha1.ClusterProvider) (observation, error) {
	if object.GetSettings().Suspend {
		return r.suspend(ctx, object)
	}
	inputs, blocker, err := r.collectInputs(ctx, object, provider)
	if blocker != nil || err != nil {
		return observation{blocker: blocker}, err
	}
	if !inputs.detectOnly {
		hadFinalizer, err := delivery.AddFinalizer(ctx, r.client, object)
		if err != nil {
			return observation{}, err
		}
		if !hadFinalizer {
			return observation{keepStatus: true}, nil
		}
	}

	spec := r.specOf(object)
	spec.Detect = inputs.detectOnly
	spec.KubeVersion = inputs.kubeVersion
	sourced, hasSource := object.(*v1alpha1.Release)
	if hasSource {
		spec.Source = new(inputs.artifact.Module())
	}
	work := r.deployer.Deliver(spec, inputs.destination, *object.GetDeliveryStatus().DeepCopy())
	state, reported := r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(object), inputs, work)
	switch {
	case !reported:
		return observation{starting: "resolving and rendering"}, nil
	case inputs.detectOnly:
		return actOnContents(ctx, r.client, sourced, state)
	default:
		return observation{delivered: &state}, nil
	}
}

// suspend stops a release's job and, for a Release, suspends the children too.
func (r *reconciler[T]) suspend(ctx context.Context, object release.Deliverable) (observation, error) {
	// Stop the job first, so that it stops even if a child cannot be patched.
	r.jobs.Pause(client.ObjectKeyFromObject(object))
	if parent, ok := object.(*v1alpha1.Release); ok {
		if err := suspendChildren(ctx, r.client, parent); err != nil {
			return observation{}, err
		}
	}
	return observation{blocker: delivery.BlockedBySuspension()}, nil
}

// collectInputs checks a release's cluster, source and dependencies, in that order, and returns the first Blocker.
func (r *reconciler[T]) collectInputs(
	ctx context.Context, object release.Deliverable, provider *v1alpha1.ClusterProvider,
) (releaseInputs, *delivery.Blocker, error) {
	inputs := inputsOf(object)
	sourced, hasSource := object.(*v1alpha1.Release)
	inputs.detectOnly = hasSource && sourced.Status.Contents != v1alpha1.ContentsModule
	if inputs.detectOnly {
		if blocker, err := r.access.AdmitDetection(ctx, object, provider); blocker != nil || err != nil {
			return releaseInputs{}, blocker, err
		}
	} else {
		connection, blocker, err := r.access.Connect(ctx, object, object.GetSettings().ServiceAccountName, provider)
		if blocker != nil || err != nil {
			return releaseInputs{}, blocker, err
		}
		inputs.destination = connection.Destination
		inputs.kubeVersion = connection.KubeVersion
	}
	if hasSource {
		artifact, blocker, err := r.sources.Artifact(sourced)
		if blocker != nil || err != nil {
			return releaseInputs{}, blocker, err
		}
		inputs.artifact = artifact
	}
	if p := checkDependencies(ctx, r.client, object, inputs.artifact.Revision); p != nil {
		return releaseInputs{}, delivery.BlockedBy(p), nil
	}
	return inputs, nil, nil
}
