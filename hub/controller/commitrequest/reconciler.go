// Package commitrequest hands CommitRequests to the mirrors of their GitTargets, in the order of their creation, and
// reports what has come of each request.
//
// A request's status is final once Ready is True or False. So an error of the reconciler never shows in the status,
// and a request ends without a commit only after the API server itself, and not a cache, has confirmed the target's state.
package commitrequest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
)

// Reconciler reconciles CommitRequests.
type Reconciler struct {
	// Client reads from the hub's cache.
	Client client.Client
	// APIReader reads from the API server.
	APIReader client.Reader
	Sources   *source.Observer
	Mirrors   *mirror.Mirrors
	// CaptureRequester is true if the hub serves the admission webhook that records who has created a request.
	CaptureRequester bool
	// TTL is how long a request is kept after it has finished.
	TTL time.Duration
	// Targets receives the name of a GitTarget whose mirror's status has changed.
	Targets *wake.Signal[client.ObjectKey]

	// expiries notifies expired when the TTL of a finished request ends.
	expiries wake.Alarms[client.ObjectKey]
	expired  wake.Signal[client.ObjectKey]
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	ofTarget := func(ctx context.Context, target client.ObjectKey) []ctrl.Request {
		return index.Requests(ctx, r.Client, &v1alpha1.CommitRequestList{}, index.WithTarget(target))
	}
	// Each reconcile gives the mirror the target's whole list of requests. With a single worker, an older list cannot
	// arrive after a newer list.
	options := reconcile.Options()
	options.MaxConcurrentReconciles = 1
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.CommitRequest{}).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, target client.Object) []ctrl.Request {
			return ofTarget(ctx, client.ObjectKeyFromObject(target))
		})).
		WatchesRawSource(r.Targets.Source(ofTarget)).
		WatchesRawSource(r.expired.Source(index.Named)).
		WithOptions(options).
		Complete(reconcile.NewLoop(mgr, r))
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request *v1alpha1.CommitRequest) (reconcile.Result, error) {
	targetName := client.ObjectKey{Namespace: request.Namespace, Name: string(request.Spec.TargetRef.Name)}
	target, ours, err := r.Sources.LookupTarget(ctx, targetName)
	if err != nil || !ours {
		return reconcile.KeepStatus, err
	}
	if request.Finished() {
		if err := r.deleteAfterTTL(ctx, request); err != nil {
			// The outcome is final, and an error must not replace it.
			return reconcile.KeepStatus, err
		}
	} else if err := r.advance(ctx, request, targetName, target); err != nil {
		return reconcile.StoreUnfinished, err
	}
	return reconcile.StoreStatus, nil
}

// advance hands an unfinished request to the mirror, and sets the request's status. target is nil if it does not exist.
func (r *Reconciler) advance(
	ctx context.Context, request *v1alpha1.CommitRequest, targetName client.ObjectKey, target *v1alpha1.GitTarget,
) error {
	request.Status.CreatedRevision = createdRevision(request)
	request.Status.Branch = ""
	if target != nil {
		request.Status.Branch = target.Spec.Branch
	}
	if err := r.checkRequester(ctx, request); err != nil {
		return err
	}

	var unfinished v1alpha1.CommitRequestList
	if err := r.Client.List(ctx, &unfinished, index.WithTarget(targetName), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the requests of GitTarget %s: %w", targetName, err)
	}
	outcomes, running := r.Mirrors.SetRequests(targetName, specsInOrder(unfinished.Items))

	outcome, err := r.confirmedOutcome(ctx, targetName, mirrorReport{running: running, outcome: outcomes[request.UID]})
	if err != nil {
		return err
	}
	setOutcome(request, outcome)
	return nil
}

// createdRevision returns the first resourceVersion of a request. Until the status has recorded that value, nothing
// has changed the request, so its current resourceVersion is the first.
func createdRevision(request *v1alpha1.CommitRequest) string {
	return cmp.Or(request.Status.CreatedRevision, request.ResourceVersion)
}

// specsInOrder sorts a target's unfinished requests by their creation, and returns what the mirror needs of each.
// The result ends before the first request whose AuthorAttributed condition is not stored yet. That request's
// requester is not settled, and no later request may pass it.
func specsInOrder(requests []v1alpha1.CommitRequest) (specs []mirror.RequestSpec) {
	slices.SortFunc(requests, func(a, b v1alpha1.CommitRequest) int {
		// The API server gives out only well-formed resourceVersions, so the comparison cannot fail.
		order, _ := resourceversion.CompareResourceVersion(createdRevision(&a), createdRevision(&b))
		return order
	})
	for i := range requests {
		request := &requests[i]
		if !conditions.Has(request, v1alpha1.AuthorAttributedCondition) {
			break
		}
		spec := mirror.RequestSpec{
			Name:    request.Name,
			UID:     request.UID,
			Message: request.Spec.Message,
			Created: request.CreationTimestamp.Time,
			Delay:   time.Duration(request.Spec.CloseDelaySeconds) * time.Second,
		}
		if conditions.IsTrue(request, v1alpha1.AuthorAttributedCondition) {
			spec.Username = request.Spec.RequestedBy
		}
		specs = append(specs, spec)
	}
	return specs
}

// deleteAfterTTL deletes a finished request if its TTL has passed, and otherwise sets an alarm for that time.
func (r *Reconciler) deleteAfterTTL(ctx context.Context, request *v1alpha1.CommitRequest) error {
	name := client.ObjectKeyFromObject(request)
	expiry := conditions.GetLastTransitionTime(request, meta.ReadyCondition).Add(r.TTL)
	r.Mirrors.WithdrawRequest(name)
	r.expiries.Set(&r.expired, name, expiry)
	if time.Now().Before(expiry) {
		return nil
	}
	err := r.Client.Delete(ctx, request, client.Preconditions{UID: &request.UID})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the finished request: %w", err)
	}
	return nil
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) {
	r.Mirrors.WithdrawRequest(name)
	// The zero time cancels the alarm.
	r.expiries.Set(&r.expired, name, time.Time{})
}
