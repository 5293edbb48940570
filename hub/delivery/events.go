package delivery

import (
	"context"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// EnqueueParent returns a handler that reconciles the parent of a changed child. The given label of the child holds
// the name of its parent, which is in the same namespace.
func EnqueueParent(label string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
		if name := child.GetLabels()[label]; name != "" {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: name}}}
		}
		return nil
	})
}

// OnlyDeletions drops create and update events. Parents watch the deletion of unrelated objects, because such an object
// may have had the name that a parent needs for a child.
var OnlyDeletions = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(event.UpdateEvent) bool { return false },
}

// ProviderChanged passes the events of a ClusterProvider that matter to a rollout: creation, deletion, and a change of
// the spec, the labels or the reason of Ready.
var ProviderChanged = predicate.Or[client.Object](
	predicate.GenerationChangedPredicate{},
	predicate.LabelChangedPredicate{},
	predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return readyReason(e.ObjectOld) != readyReason(e.ObjectNew) }},
)

func readyReason(provider client.Object) string {
	return conditions.GetReason(provider.(conditions.Getter), meta.ReadyCondition)
}
