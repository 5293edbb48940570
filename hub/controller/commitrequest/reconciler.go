// Package commitrequest hands CommitRequests to their targets' mirrors in order, and reports what has come of each.
package commitrequest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
)

// Reconciler reconciles CommitRequests.
type Reconciler struct {
	Client client.Client
	// Live is no cache.
	Live    client.Reader
	Sources *source.Observer
	Mirrors *mirror.Mirrors
	// Capture is true if the hub serves the admission webhook.
	Capture bool
	// TTL is how long a request is kept after it has finished.
	TTL time.Duration
	// Targets is notified by Mirrors.
	Targets *wake.Signal[client.ObjectKey]

	due    wake.Signal[client.ObjectKey]
	alarms wake.Alarms[client.ObjectKey]
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	ofTarget := func(ctx context.Context, target client.ObjectKey) []ctrl.Request {
		return index.Requests(ctx, r.Client, &v1alpha1.CommitRequestList{}, index.WithTarget(target))
	}
	// With one worker, a mirror never gets an older list of requests after a newer one.
	options := reconcile.Options()
	options.MaxConcurrentReconciles = 1
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.CommitRequest{}).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, target client.Object) []ctrl.Request {
			return ofTarget(ctx, client.ObjectKeyFromObject(target))
		})).
		WatchesRawSource(r.Targets.Source(ofTarget)).
		WatchesRawSource(r.due.Source(index.Named)).
		WithOptions(options).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r)))
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request *v1alpha1.CommitRequest) error {
	name, target := client.ObjectKey{Namespace: request.Namespace, Name: string(request.Spec.TargetRef.Name)}, &v1alpha1.GitTarget{}
	err := r.Client.Get(ctx, name, target)
	missing := apierrors.IsNotFound(err)
	switch {
	case missing && r.Sources.Shard != shard.Default:
		return status.ErrOtherShard
	case missing:
	case err != nil:
		return fmt.Errorf("get GitTarget %s: %w", name, err)
	default:
		if err := r.Sources.Claim(ctx, target); err != nil {
			return err
		}
	}
	if request.Finished() {
		return r.cleanUp(ctx, request)
	}
	request.Status.CreatedRevision, request.Status.Branch = revisionOf(request), target.Spec.Branch
	if err := r.attribute(ctx, request); err != nil {
		return err
	}
	line, err := r.line(ctx, name)
	if err != nil {
		return err
	}
	outcomes, running := r.Mirrors.SetRequests(name, line)
	switch outcome := outcomes[request.UID]; {
	case outcome.Reason != "":
		setOutcome(request, outcome)
	case missing:
		fail(request, "GitTarget %s does not exist in this namespace", name.Name)
	case outcome.Paused && conditions.IsFalse(target, meta.ReadyCondition), !running && conditions.IsStalled(target):
		fail(request, "GitTarget %s is not mirroring: %s", name.Name, conditions.GetMessage(target, meta.ReadyCondition))
	default:
		setOutcome(request, outcome)
	}
	return nil
}

func revisionOf(request *v1alpha1.CommitRequest) string {
	return cmp.Or(request.Status.CreatedRevision, request.ResourceVersion)
}

// attribute decides once whether the name in a request can be believed.
func (r *Reconciler) attribute(ctx context.Context, request *v1alpha1.CommitRequest) error {
	const condition = v1alpha1.AuthorAttributedCondition
	if conditions.Has(request, condition) {
		return nil
	}
	if !r.Capture {
		status.False(request, condition, problem.New(v1alpha1.AuthorCaptureDisabledReason, "the hub's admission webhook is off, so the requester is not known"))
		return nil
	}
	requester, err := requesterOf(ctx, r.Live, request)
	switch {
	case err != nil:
		return fmt.Errorf("look for the admission policy: %w", err)
	case requester == "":
		status.False(request, condition, problem.New(v1alpha1.CommitterFallbackReason, "admission has not recorded the requester: was the hub running when the request was created?"))
	default:
		status.Set(request, condition, metav1.ConditionTrue, v1alpha1.AttributedFromAdmissionReason, "admission has recorded the requester")
	}
	return nil
}

// line returns a target's unfinished requests in order, up to the first whose requester has not been stored yet.
func (r *Reconciler) line(ctx context.Context, target client.ObjectKey) (line []mirror.RequestSpec, _ error) {
	var list v1alpha1.CommitRequestList
	if err := r.Client.List(ctx, &list, index.WithTarget(target), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the requests of GitTarget %s: %w", target, err)
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.CommitRequest) int {
		order, _ := resourceversion.CompareResourceVersion(revisionOf(&a), revisionOf(&b))
		return order
	})
	for _, item := range list.Items {
		if !conditions.Has(&item, v1alpha1.AuthorAttributedCondition) {
			break
		}
		request := mirror.RequestSpec{
			Name: item.Name, UID: item.UID, Message: item.Spec.Message,
			Created: item.CreationTimestamp.Time, Delay: time.Duration(item.Spec.CloseDelaySeconds) * time.Second,
		}
		if conditions.IsTrue(&item, v1alpha1.AuthorAttributedCondition) {
			request.Username = item.Spec.RequestedBy
		}
		line = append(line, request)
	}
	return line, nil
}

func (r *Reconciler) cleanUp(ctx context.Context, request *v1alpha1.CommitRequest) error {
	name, end := client.ObjectKeyFromObject(request), conditions.GetLastTransitionTime(request, meta.ReadyCondition).Add(r.TTL)
	r.Mirrors.WithdrawRequest(name)
	r.alarms.Set(&r.due, name, end)
	if time.Now().Before(end) {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, request, client.Preconditions{UID: &request.UID}))
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) {
	r.Mirrors.WithdrawRequest(name)
	r.alarms.Set(&r.due, name, time.Time{})
}
