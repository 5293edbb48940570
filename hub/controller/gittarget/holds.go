package gittarget

import (
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror/hold"
	"tideway.dev/tideway/internal/phrase"
)

// releasePatience is how long the removal of a hold may fail before a deleted target stops waiting for it.
const releasePatience = time.Minute

// holdDuration returns how long a target's holds last. Zero means that the target may have none.
func holdDuration(target *v1alpha1.GitTarget, seen observation) time.Duration {
	// A GitProvider that is missing may be about to be created again, and the pull requests are still open.
	isAdmitted := seen.invalid == nil || seen.invalid.Reason == v1alpha1.ProviderNotFoundReason
	wanted := target.Spec.PullRequests
	if !isAdmitted || wanted == nil || wanted.Hold == nil || target.DeletionTimestamp != nil {
		return 0
	}
	return wanted.Hold.Duration
}

// applyHolds tells the Keeper which holds a target wants, and sets the status from its report.
// providerExists is false if the target's ClusterProvider does not exist.
func (r *Reconciler) applyHolds(
	ctx context.Context, target *v1alpha1.GitTarget, seen observation,
) (_ hold.Report, providerExists bool, _ error) {
	// The observation lacks the provider of a target that policy no longer admits, whose holds still have to be removed.
	provider := &v1alpha1.ClusterProvider{}
	name := string(target.Spec.ClusterProviderRef.Name)
	err := r.Reader.Get(ctx, client.ObjectKey{Name: name}, provider, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return hold.Report{}, false, fmt.Errorf("get ClusterProvider %s: %w", name, err)
	}
	spec := hold.Spec{
		Target:       client.ObjectKeyFromObject(target),
		Cluster:      name,
		ClusterID:    provider.Status.ClusterID,
		Duration:     holdDuration(target, seen),
		Wishes:       seen.mirrored.Proposals.Holds,
		Stored:       target.Status.Holds,
		HasFinalizer: controllerutil.ContainsFinalizer(target, v1alpha1.HoldsFinalizer),
	}
	if spec.Duration > 0 {
		spec.Scope = seen.HoldScope()
	}
	if target.Spec.Suspend {
		// A suspended target writes nothing new, and its holds last until they expire.
		spec.Wishes = hold.Wishes{}
	}
	report := r.Holds.Apply(spec)
	target.Status.Holds = report.Holds
	status.Warn(target, v1alpha1.HoldFailingCondition, report.Problem)
	return report, err == nil, nil
}

// keepHolds applies the holds of a running target, and gives the target its finalizer for as long as it has holds.
func (r *Reconciler) keepHolds(ctx context.Context, target *v1alpha1.GitTarget, seen observation) error {
	hadHolds := len(target.Status.Holds) > 0
	report, _, err := r.applyHolds(ctx, target, seen)
	if err != nil || target.DeletionTimestamp != nil {
		return err
	}
	return r.setFinalizer(ctx, target, hadHolds || len(report.Holds) > 0)
}

// finalize stops a deleted target and removes its holds. It lets the target go once they are gone, or cannot be removed.
func (r *Reconciler) finalize(ctx context.Context, target *v1alpha1.GitTarget) (reconcile.Result, error) {
	r.stopMirroring(client.ObjectKeyFromObject(target))
	report, providerExists, err := r.applyHolds(ctx, target, observation{})
	if err != nil {
		setNotObserved(target, err)
		return reconcile.StoreStatus, err
	}
	isHopeless := !providerExists || !report.FailingSince.IsZero() && time.Since(report.FailingSince) > releasePatience
	if len(report.Holds) > 0 && !isHopeless {
		status.Progressing(target, "removing "+phrase.Count(len(report.Holds), "hold")+" before the target is deleted")
		status.False(target, v1alpha1.CompleteCondition, status.Cause(target, meta.ReadyCondition))
		return reconcile.StoreStatus, nil
	}
	if len(report.Holds) > 0 {
		r.reportAbandoned(ctx, target, report.Holds)
	}
	return reconcile.KeepStatus, r.setFinalizer(ctx, target, false)
}

// reportAbandoned names the holds that outlive a target. A namespace that is being deleted takes no Event, so the log has them too.
func (r *Reconciler) reportAbandoned(ctx context.Context, target *v1alpha1.GitTarget, holds []v1alpha1.HeldObject) {
	names := make([]string, len(holds))
	for i, held := range holds {
		names[i] = hold.Describe(held)
	}
	log.FromContext(ctx).Info("Deleting a target whose holds cannot be removed", "objects", names)
	r.Recorder.Eventf(target, nil, corev1.EventTypeWarning, v1alpha1.HoldAbandonedReason, "Reconcile",
		"Flux may still skip %s: remove the annotation that %s names from each object",
		phrase.Cut(phrase.List(names, ", "), maxNamesInEvent), v1alpha1.HoldThroughAnnotation)
}

// setFinalizer adds or removes the finalizer on the API server, if the target is not as wanted already.
func (r *Reconciler) setFinalizer(ctx context.Context, target *v1alpha1.GitTarget, wanted bool) error {
	if controllerutil.ContainsFinalizer(target, v1alpha1.HoldsFinalizer) == wanted {
		return nil
	}
	changed := target.DeepCopy()
	if wanted {
		controllerutil.AddFinalizer(changed, v1alpha1.HoldsFinalizer)
	} else {
		controllerutil.RemoveFinalizer(changed, v1alpha1.HoldsFinalizer)
	}
	err := r.Writer.Patch(ctx, changed, client.MergeFromWithOptions(target, client.MergeFromWithOptimisticLock{}))
	// A target that has changed or is gone starts another reconcile.
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("set the finalizer for holds: %w", err)
	}
	return nil
}
