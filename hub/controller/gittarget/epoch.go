package gittarget

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tideway.dev/tideway/hub/mirror"
)

type epochKey struct{}

// withEpoch notes the mirrors' epoch in the context of each reconcile. Reconcile itself would be too late for that, because
// the loop has read the GitTarget by then.
func (r *Reconciler) withEpoch(loop ctrlreconcile.Reconciler) ctrlreconcile.Func {
	return func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		return loop.Reconcile(context.WithValue(ctx, epochKey{}, r.Mirrors.Epoch()), request)
	}
}

// epochOf returns the epoch in which a reconcile began.
func epochOf(ctx context.Context) mirror.Epoch {
	epoch, _ := ctx.Value(epochKey{}).(mirror.Epoch)
	return epoch
}
