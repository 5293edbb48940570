package reconcile

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/status"
)

type legacyReconciler[T status.Conditioned] interface {
	Reconcile(ctx context.Context, object T) error
	Forget(name client.ObjectKey)
}

type legacy[T status.Conditioned] struct{ legacyReconciler[T] }

// Legacy adapts a reconciler that does not return a Result yet.
func Legacy[T status.Conditioned](r legacyReconciler[T]) Reconciler[T] { return legacy[T]{r} }

func (l legacy[T]) Reconcile(ctx context.Context, object T) (Result, error) {
	err := l.legacyReconciler.Reconcile(ctx, object)
	if errors.Is(err, status.ErrOtherShard) || errors.Is(err, status.ErrNoNews) {
		return KeepStatus, nil
	}
	return StoreStatus, err
}
