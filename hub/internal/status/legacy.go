package status

import (
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
)

// These errors stand for reconcile.KeepStatus in the reconcilers that do not return a result yet.
var (
	ErrOtherShard = errors.New("another shard runs this object")
	ErrNoNews     = errors.New("there is nothing to report yet")
)

// AwaitNews is reconcile.Wait for those reconcilers.
func AwaitNews(object Conditioned, message string) error {
	if object.GetCommonStatus().ObservedGeneration == object.GetGeneration() && conditions.Has(object, meta.ReadyCondition) {
		return ErrNoNews
	}
	Progressing(object, message)
	return nil
}
