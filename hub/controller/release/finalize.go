package release

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// finalize returns a *problem.Problem if the deletion cannot go on now. provider may be nil.
func (r *reconciler[T]) finalize(ctx context.Context, object release.Object, provider *v1alpha1.ClusterProvider) error {
	name, spec := client.ObjectKeyFromObject(object), release.SpecOf(object)
	if !controllerutil.ContainsFinalizer(object, v1alpha1.DeliveryFinalizer) {
		r.jobs.Forget(name)
		return status.ErrNoNews
	}
	orphan := spec.Settings.DeletionPolicy == v1alpha1.DeletionPolicyOrphan
	if spec.Settings.Suspend && !orphan && provider != nil {
		return WithWayOut(problem.New(meta.SuspendedReason, "the deletion waits while the release is suspended: set spec.suspend to false"))
	}
	if dependent, leaving := r.leavingDependent(ctx, object); leaving && !orphan {
		return problem.New(v1alpha1.DependencyNotReadyReason, "waiting for %s %s to be deleted first", dependent.Kind, dependent.Name)
	}
	if sourced, ok := object.(*v1alpha1.Release); ok {
		if err := r.deleteChildren(ctx, sourced); err != nil {
			return err
		} else if sourced.Status.Contents == v1alpha1.ContentsDeclarations {
			return rollout.LetGo(ctx, r.Client, object)
		}
	}

	to, _, err := r.Destination(ctx, object, spec.Settings.ServiceAccountName, provider)
	switch obstacle, blocked := errors.AsType[*problem.Problem](err); {
	case provider == nil, blocked && orphan:
		r.jobs.Pause(name)
		return rollout.LetGo(ctx, r.Client, object)
	case blocked:
		return WithWayOut(obstacle)
	case err != nil:
		return err
	}
	o, work := orderOf(object), r.Courier.Uninstall(spec, to)
	o.to = to
	if orphan {
		work = release.Orphan[release.State](r.Courier, spec.Owner, to)
	}
	switch state, reported := r.jobs.Ensure(r.lifetime, name, o, work); {
	case !reported:
		return status.AwaitNews(object, "deleting")
	case state.Problem == nil:
		return rollout.LetGo(ctx, r.Client, object)
	default:
		SetProblem(object, WithWayOut(state.Problem))
	}
	return nil
}

// WithWayOut adds to what holds up a deletion how to do without it.
func WithWayOut(p *problem.Problem) *problem.Problem {
	if p.Reason == v1alpha1.DeletionSAMissingReason {
		return p
	}
	return problem.New(p.Reason, "%s; or set spec.deletionPolicy to Orphan, to leave the objects on the cluster", p.Message)
}
