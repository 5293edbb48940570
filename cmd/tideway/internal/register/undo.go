package register

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/internal/phrase"
)

// undoLog changes objects, and remembers how to undo each change.
type undoLog struct{ undo []func(context.Context) error }

// createOrUpdate reads the stored object into object, calls mutate, and stores the result if it is new or has changed.
// After a conflict it starts again from the caller's original object, so mutate has to set every field that matters.
func (l *undoLog) createOrUpdate(ctx context.Context, c client.Client, object client.Object, mutate func() error) error {
	original := object.DeepCopyObject()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		// Get decodes on top of the fields that are already set, so drop what an earlier attempt has left.
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(original.DeepCopyObject()).Elem())
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
			return err
		}
		before := object.DeepCopyObject().(client.Object)
		if err := mutate(); err != nil {
			return err
		}
		if !exists(before) {
			if err := c.Create(ctx, object); err != nil {
				return err
			}
			l.undo = append(l.undo, func(ctx context.Context) error { return client.IgnoreNotFound(c.Delete(ctx, before)) })
			return nil
		}
		if equality.Semantic.DeepEqual(before, object) {
			return nil
		}
		// The patch reverts only the fields that mutate has changed, so other writers' later changes survive.
		revert := client.MergeFrom(object.DeepCopyObject().(client.Object))
		if err := c.Update(ctx, object); err != nil {
			return err
		}
		l.undo = append(l.undo, func(ctx context.Context) error { return c.Patch(ctx, before, revert) })
		return nil
	})
}

// keep makes the changes so far final: a later error does not undo them.
func (l *undoLog) keep() { l.undo = nil }

// rollBackOnError undoes the changes, newest first, if *err is set, and adds the outcome to that error.
// It is meant to be deferred, and also works after an interrupt has cancelled ctx.
func (l *undoLog) rollBackOnError(ctx context.Context, err *error) {
	if *err == nil || len(l.undo) == 0 {
		return
	}
	var firstFailure error
	for _, undo := range slices.Backward(l.undo) {
		undoErr := undo(context.WithoutCancel(ctx))
		firstFailure = cmp.Or(firstFailure, undoErr)
	}
	if firstFailure != nil {
		*err = fmt.Errorf("%w; and not all of the registration could be taken back: %s", *err, phrase.Cause(firstFailure))
	} else {
		*err = fmt.Errorf("%w; the registration was taken back", *err)
	}
}
