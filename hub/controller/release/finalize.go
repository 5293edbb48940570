package release

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/internal/problem"
)

// finalize takes the deletion of a release one step further. It waits for the dependents that are being deleted too,
// deletes the children, uninstalls the objects, and then removes the finalizer. provider is nil if it does not exist.
func (r *reconciler[T]) finalize(ctx context.Context, object release.Deliverable, provider *v1alpha1.ClusterProvider) (observation, error) {
	if !controllerutil.ContainsFinalizer(object, v1alpha1.DeliveryFinalizer) {
		r.jobs.Forget(client.ObjectKeyFromObject(object))
		return observation{keepStatus: true}, nil
	}
	object, err := r.withEffectivePolicy(ctx, object)
	if err != nil {
		r.jobs.Pause(client.ObjectKeyFromObject(object))
		return observation{}, err
	}
	if settings := object.GetSettings(); settings.DeletionPolicy != v1alpha1.DeletionPolicyOrphan {
		if settings.Suspend && provider != nil {
			p := problem.New(meta.SuspendedReason, "the deletion waits while the release is suspended: set spec.suspend to false")
			return blockedBy(delivery.WithOrphanHint(p)), nil
		}
		if blocker, err := r.access.AwaitDeletionTurn(ctx, object); blocker != nil || err != nil {
			return observation{blocker: blocker}, err
		}
		if dependent, found := findDeletingDependent(ctx, r.client, object); found {
			return blockedBy(problem.New(v1alpha1.DependencyNotReadyReason,
				"waiting for %s %s to be deleted first", dependent.Kind, dependent.Name)), nil
		}
	}
	if parent, ok := object.(*v1alpha1.Release); ok {
		remaining, err := deleteAllChildren(ctx, r.client, parent)
		if err != nil {
			return observation{}, err
		}
		if remaining != nil {
			return blockedBy(remaining), nil
		}
		if parent.Status.Contents == v1alpha1.ContentsDeclarations {
			// The Release itself has put nothing on a cluster.
			return r.removeFinalizer(ctx, object)
		}
	}
	return r.uninstall(ctx, object, provider)
}

// withEffectivePolicy returns a deleted release as it is, or a copy with the deletion policy Orphan if the release must orphan.
func (r *reconciler[T]) withEffectivePolicy(ctx context.Context, object release.Deliverable) (release.Deliverable, error) {
	if object.GetSettings().DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		return object, nil
	}
	mustOrphan, err := r.access.MustOrphan(ctx, release.OwnerOf(object).Kind, object)
	if !mustOrphan {
		return object, err
	}
	orphaning := object.DeepCopyObject().(release.Deliverable)
	orphaning.GetSettings().DeletionPolicy = v1alpha1.DeletionPolicyOrphan
	return orphaning, nil
}

// uninstall runs the job that deletes a release's objects from its cluster or, under the deletion policy Orphan, frees
// the objects for another release to adopt. It removes the finalizer once the job has succeeded.
func (r *reconciler[T]) uninstall(ctx context.Context, object release.Deliverable, provider *v1alpha1.ClusterProvider) (observation, error) {
	name := client.ObjectKeyFromObject(object)
	spec := r.specOf(object)
	orphan := spec.Settings.DeletionPolicy == v1alpha1.DeletionPolicyOrphan

	connection, blocker, err := r.access.Connect(ctx, object, spec.Settings.ServiceAccountName, provider)
	switch {
	case provider == nil, blocker != nil && orphan:
		// Without a provider there is no cluster to clean up. Orphaning has to work without the cluster too.
		r.jobs.Pause(name)
		return r.removeFinalizer(ctx, object)
	case blocker != nil:
		return observation{blocker: blocker.WithOrphanHint()}, nil
	case err != nil:
		return observation{}, err
	}

	inputs := inputsOf(object)
	inputs.destination = connection.Destination
	inputs.orphan = orphan
	work := r.deployer.Uninstall(spec, connection.Destination)
	if orphan {
		work = release.Orphan[release.DeliveryState](r.deployer, spec.Owner, connection.Destination)
	}
	state, reported := r.jobs.Ensure(r.lifetime, name, inputs, work)
	switch {
	case !reported:
		return observation{starting: "deleting"}, nil
	case state.Problem != nil:
		return observation{uninstallProblem: state.Problem}, nil
	default:
		return r.removeFinalizer(ctx, object)
	}
}

func (r *reconciler[T]) removeFinalizer(ctx context.Context, object release.Deliverable) (observation, error) {
	result, err := delivery.RemoveFinalizer(ctx, r.client, object)
	return observation{keepStatus: result == reconcile.KeepStatus}, err
}
