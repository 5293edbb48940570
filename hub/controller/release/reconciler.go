// Package release reconciles ModuleReleases and Releases. It decides whether a release may run, hands it to a job,
// and reports what that has come to. A release that may no longer run is stopped at once, also in mid-apply.
package release

import (
	"cmp"
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Hub is what the reconcilers of both kinds work with.
type Hub struct {
	Client  client.Client
	Fleet   *spoke.Fleet
	Courier *release.Courier
	Shard   shard.Name
	// DefaultServiceAccount may be empty.
	DefaultServiceAccount string
	// Clusters is notified by Fleet.
	Clusters *wake.Signal[string]
}

// order is all that a job depends on. The generation stands for the spec.
type order struct {
	uid         types.UID
	generation  int64
	requestedAt string
	artifact    module.Artifact
	to          release.Destination
	kubeVersion string
	survey      bool
	// A release that is wanted again takes back at once what its successor has taken.
	retired bool
}

func orderOf(object release.Object) order {
	token, _ := meta.ReconcileAnnotationValue(object.GetAnnotations())
	return order{uid: object.GetUID(), generation: object.GetGeneration(), requestedAt: token, retired: release.IsRetired(object)}
}

// reconciler reconciles one of the kinds.
type reconciler[T release.Object] struct {
	Hub
	// lifetime is that of the jobs.
	lifetime context.Context
	sources  *sources
	jobs     *job.Pool[order, release.State]
	reports  wake.Signal[client.ObjectKey]
}

// Setup adds the controllers to mgr. Their jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, hub Hub) error {
	sources := newSources(ctx, mgr.GetConfig())
	modules := &reconciler[*v1alpha1.ModuleRelease]{Hub: hub, lifetime: ctx}
	releases := &reconciler[*v1alpha1.Release]{Hub: hub, lifetime: ctx, sources: sources}
	modules.jobs, releases.jobs = job.NewPool[order, release.State](modules.reports.Notify), job.NewPool[order, release.State](releases.reports.Notify)
	return errors.Join(
		indexDependencies(ctx, mgr.GetFieldIndexer()),
		modules.watch(mgr, &v1alpha1.ModuleRelease{}, &v1alpha1.ModuleReleaseList{}).Complete(reconcile.NewLoop(mgr, reconcile.Legacy(modules))),
		releases.watch(mgr, &v1alpha1.Release{}, &v1alpha1.ReleaseList{}).
			Watches(&v1alpha1.ModuleRelease{}, rollout.WakeParent(v1alpha1.DeclaredByLabel)).
			Watches(&v1alpha1.BundleRelease{}, rollout.WakeParent(v1alpha1.DeclaredByLabel)).
			WatchesRawSource(sources.changes.Source(func(ctx context.Context, s sourceName) []ctrl.Request {
				return index.Requests(ctx, hub.Client, &v1alpha1.ReleaseList{}, index.WithSource(s.kind, s.ObjectKey))
			})).
			Complete(reconcile.NewLoop(mgr, reconcile.Legacy(releases))),
	)
}

func (r *reconciler[T]) watch(mgr ctrl.Manager, kind T, list client.ObjectList) *builder.Builder {
	// A dependent waits for its dependency to be Ready, and a dependency for its dependents to be gone.
	neighbours := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		requests := index.Requests(ctx, r.Client, list.DeepCopyObject().(client.ObjectList), dependingOn(object.(release.Object)))
		for _, dependency := range release.Dependencies(object.(release.Object)) {
			if dependency.Kind == release.OwnerOf(kind).Kind {
				requests = append(requests, index.Named(ctx, keyOf(dependency))...)
			}
		}
		return requests
	})
	return r.Watch(mgr, kind, list).
		Watches(&v1alpha1.ModuleRelease{}, neighbours).
		Watches(&v1alpha1.Release{}, neighbours).
		WatchesRawSource(r.reports.Source(index.Named))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler[T]) Forget(name client.ObjectKey) { r.jobs.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler[T]) Reconcile(ctx context.Context, object T) error {
	name := client.ObjectKeyFromObject(object)
	provider, err := r.Claim(ctx, object)
	if errors.Is(err, status.ErrOtherShard) {
		r.jobs.Forget(name)
	}
	if err != nil {
		return err
	}
	if object.GetDeletionTimestamp() != nil {
		err = r.finalize(ctx, object, provider)
	} else {
		err = r.deliver(ctx, object, provider)
	}
	obstacle, blocked := errors.AsType[*problem.Problem](err)
	if !blocked {
		return err
	}
	r.jobs.Pause(name)
	if obstacle.Reason == meta.ProgressingReason {
		return status.AwaitNews(object, obstacle.Message)
	}
	SetProblem(object, obstacle)
	return nil
}

// deliver returns a *problem.Problem if the release cannot run now. provider may be nil.
func (r *reconciler[T]) deliver(ctx context.Context, object release.Object, provider *v1alpha1.ClusterProvider) (err error) {
	o, spec := orderOf(object), release.SpecOf(object)
	sourced, hasSource := object.(*v1alpha1.Release)
	if spec.Settings.Suspend {
		r.jobs.Pause(client.ObjectKeyFromObject(object))
		return cmp.Or[error](r.suspendChildren(ctx, sourced), errSuspended)
	}
	// What a Release needs of a cluster depends on what it finds.
	o.survey = hasSource && sourced.Status.Contents != v1alpha1.ContentsModule
	if !o.survey {
		o.to, o.kubeVersion, err = r.Destination(ctx, object, spec.Settings.ServiceAccountName, provider)
		if err != nil {
			return err
		}
	}
	if hasSource {
		o.artifact, err = r.sources.artifact(sourced)
		if err != nil {
			return err
		}
		spec.Source = new(o.artifact.Module())
	}
	if err := r.checkDependencies(ctx, object, o.artifact.Revision); err != nil {
		return err
	}
	if !o.survey {
		if err := rollout.Hold(ctx, r.Client, object); err != nil {
			return err
		}
	}
	spec.Survey, spec.KubeVersion = o.survey, o.kubeVersion
	state, reported := r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(object), o, r.Courier.Deliver(spec, o.to, *object.GetDeliveryStatus().DeepCopy()))
	if !reported {
		return status.AwaitNews(object, "resolving and rendering")
	}
	if o.survey {
		return r.follow(ctx, sourced, state)
	}
	setStatus(object, state)
	return nil
}
