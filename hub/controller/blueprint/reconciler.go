// Package blueprint reconciles Blueprints. One for a cluster is handed to a job, under the same policy as a release.
// One with a selector keeps such a Blueprint for each of its clusters, and never touches a spoke itself.
package blueprint

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	delivery "tideway.dev/tideway/hub/controller/release"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// order is all that a job depends on. The generation stands for the spec.
type order struct {
	uid                        types.UID
	generation                 int64
	requestedAt, clusterLabels string
	to                         release.Destination
}

type reconciler struct {
	delivery.Hub
	secrets client.Reader
	// lifetime is that of the jobs.
	lifetime context.Context
	jobs     *job.Pool[order, blueprint.State]
	reports  wake.Signal[client.ObjectKey]
}

// Setup adds the controller to mgr. Its jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, hub delivery.Hub) error {
	r := &reconciler{Hub: hub, secrets: mgr.GetAPIReader(), lifetime: ctx}
	r.jobs = job.NewPool[order, blueprint.State](r.reports.Notify)
	selecting := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
		return index.Requests(ctx, r.Client, &v1alpha1.BlueprintList{}, index.WithCluster(""))
	})
	return hub.Watch(mgr, &v1alpha1.Blueprint{}, &v1alpha1.BlueprintList{}).
		Watches(&v1alpha1.Blueprint{}, rollout.WakeParent(v1alpha1.BlueprintLabel)).
		Watches(&v1alpha1.Blueprint{}, selecting, builder.WithPredicates(rollout.NameFreed)).
		Watches(&v1alpha1.ClusterProvider{}, selecting, builder.WithPredicates(rollout.ClusterChanged)).
		WatchesRawSource(r.reports.Source(index.Named)).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r)))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) { r.jobs.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.Blueprint) error {
	name := client.ObjectKeyFromObject(b)
	if b.Spec.ClusterSelector != nil {
		return r.spread(ctx, b)
	}
	provider, err := r.Claim(ctx, b)
	if errors.Is(err, status.ErrOtherShard) {
		r.jobs.Forget(name)
	}
	if err != nil {
		return err
	}
	// A new generation has all the time again, and what has failed may have been fixed.
	if b.Status.ObservedGeneration != b.Generation {
		b.Status.Deadline = nil
		for i, l := range b.Status.Layers {
			if l.State == v1alpha1.LayerFailed {
				b.Status.Layers[i].State, b.Status.Layers[i].Message = v1alpha1.LayerProgressing, ""
			}
		}
	}
	deleting := b.DeletionTimestamp != nil
	if deleting {
		err = r.finalize(ctx, b, provider)
	} else {
		err = r.deliver(ctx, b, provider)
	}
	obstacle, blocked := errors.AsType[*problem.Problem](err)
	if !blocked {
		return err
	}
	r.jobs.Pause(name)
	if obstacle.Reason == meta.ProgressingReason {
		return status.AwaitNews(b, obstacle.Message)
	}
	setProblem(b, obstacle)
	return nil
}

var errSuspended = problem.New(meta.SuspendedReason, "suspended: set spec.suspend to false to resume")

// deliver returns a *problem.Problem if the Blueprint cannot run now. provider may be nil.
func (r *reconciler) deliver(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) error {
	o, work, err := r.orderOf(ctx, b, provider)
	if err != nil {
		return err
	}
	if err := rollout.Hold(ctx, r.Client, b); err != nil {
		return err
	}
	state, reported := r.jobs.Ensure(r.lifetime, client.ObjectKeyFromObject(b), o, work.Up())
	if !reported {
		return status.AwaitNews(b, "reading the cluster")
	}
	setStatus(b, state)
	return nil
}

// finalize is like deliver.
func (r *reconciler) finalize(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) error {
	name := client.ObjectKeyFromObject(b)
	if !controllerutil.ContainsFinalizer(b, v1alpha1.DeliveryFinalizer) || provider == nil {
		r.jobs.Forget(name)
		return rollout.LetGo(ctx, r.Client, b)
	}
	if b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyDelete {
		to, _, err := r.Destination(ctx, b, b.Spec.ServiceAccountName, provider)
		if err == nil {
			orphan := release.Orphan[blueprint.State](r.Courier, blueprint.OwnerOf(b), to)
			if _, done := r.jobs.Ensure(r.lifetime, name, order{uid: b.UID, generation: b.Generation, to: to}, orphan); !done {
				return status.AwaitNews(b, "deleting")
			}
		}
		r.jobs.Pause(name)
		return rollout.LetGo(ctx, r.Client, b)
	}
	o, work, err := r.orderOf(ctx, b, provider)
	if err != nil {
		return err
	}
	switch state, reported := r.jobs.Ensure(r.lifetime, name, o, work.Down()); {
	case !reported:
		return status.AwaitNews(b, "deleting")
	case state.Problem == nil && state.Progress == "":
		return rollout.LetGo(ctx, r.Client, b)
	default:
		setStatus(b, state)
		return nil
	}
}

func (r *reconciler) orderOf(ctx context.Context, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) (o order, work blueprint.Order, err error) {
	if b.Spec.Suspend {
		return o, work, errSuspended
	} else if err := blueprint.Validate(b); err != nil {
		return o, work, err
	}
	work = blueprint.Order{Courier: r.Courier, Secrets: r.secrets, Stored: *b.Status.DeepCopy()}
	work.To, _, err = r.Destination(ctx, b, b.Spec.ServiceAccountName, provider)
	if err != nil {
		return o, work, err
	}
	work.Request, _ = meta.ReconcileAnnotationValue(b.Annotations)
	work.Design, err = blueprint.DesignFor(b, provider, work.To.Account)
	return order{uid: b.UID, generation: b.Generation, requestedAt: work.Request, clusterLabels: labels.Set(provider.Labels).String(), to: work.To}, work, err
}

func setStatus(b *v1alpha1.Blueprint, state blueprint.State) {
	common := b.Status.CommonStatus
	state.Status.DeepCopyInto(&b.Status)
	b.Status.CommonStatus = common
	switch {
	case state.Progress != "":
		status.Progressing(b, state.Progress)
	case state.Problem == nil:
		status.Ready(b, phrase.Count(len(b.Status.Layers), "layer")+" ready, from "+phrase.Line(b.Status.LastAppliedVersion))
	case state.Problem.Reason == meta.ProgressingReason:
		status.Progressing(b, state.Problem.Message)
	default:
		setProblem(b, state.Problem)
	}
}

func setProblem(b *v1alpha1.Blueprint, p *problem.Problem) {
	if b.DeletionTimestamp == nil {
		delivery.SetProblem(b, p)
	} else if p = delivery.WithWayOut(p); p.Reason == v1alpha1.ClusterNotReadyReason {
		status.Stalled(b, p)
	} else {
		delivery.SetProblem(b, p)
	}
}
