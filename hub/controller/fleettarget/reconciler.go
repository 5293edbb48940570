// Package fleettarget creates and updates a GitTarget and its rules for each cluster that a FleetTarget selects.
// They are ordinary objects under the same policy as any other, so a FleetTarget grants nothing by itself.
package fleettarget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// gatheringTime lets the changes of many targets and rules share one reconcile, which has to look at every cluster.
const gatheringTime = 250 * time.Millisecond

// Reconciler reconciles FleetTargets.
type Reconciler struct{ Client client.Client }

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	in := func(namespace func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return index.Requests(ctx, r.Client, &v1alpha1.FleetTargetList{}, client.InNamespace(namespace(object)))
		})
	}
	all := in(func(client.Object) string { return "" })
	enqueueParent := func(object client.Object, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
		if name, managed := index.FleetTargetOf(object); managed {
			queue.AddAfter(ctrl.Request{NamespacedName: name}, gatheringTime)
		}
	}
	parent := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			enqueueParent(e.Object, queue)
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			enqueueParent(e.ObjectOld, queue)
			enqueueParent(e.ObjectNew, queue)
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			enqueueParent(e.Object, queue)
		},
	}
	// The deletion of any target or rule may free a name that a FleetTarget needs.
	gone := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false },
	})
	changed := builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	b := ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.FleetTarget{}).
		Watches(&v1alpha1.ClusterProvider{}, all, changed).
		Watches(&v1alpha1.ClusterPolicy{}, all, changed).
		Watches(&corev1.Namespace{}, in(client.Object.GetName), changed)
	for _, kind := range []client.Object{&v1alpha1.GitTarget{}, &v1alpha1.WatchRule{}, &v1alpha1.ClusterWatchRule{}} {
		b = b.Watches(kind, parent).Watches(kind, in(client.Object.GetNamespace), gone)
	}
	// The targets and rules have no owner reference, so the garbage collector does not delete them with the FleetTarget.
	loop := reconcile.NewLoop(mgr, r)
	return b.WithOptions(reconcile.Options()).Complete(ctrlreconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		if apierrors.IsNotFound(r.Client.Get(ctx, request.NamespacedName, &v1alpha1.FleetTarget{})) {
			return ctrl.Result{}, r.prune(ctx, request.NamespacedName, nil)
		}
		return loop.Reconcile(ctx, request)
	}))
}

// Forget implements reconcile.Reconciler. Nothing runs for a FleetTarget itself.
func (r *Reconciler) Forget(client.ObjectKey) {}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, fleet *v1alpha1.FleetTarget) (reconcile.Result, error) {
	// A selector that does not parse matches nothing. Stop here, or a typo would delete the targets of every cluster.
	if invalid := problem.From(policy.ValidateClusterSelector(fleet.Spec.ClusterSelector), v1alpha1.InvalidSelectorReason); invalid != nil {
		status.Stalled(fleet, invalid)
		status.False(fleet, v1alpha1.CompleteCondition, invalid)
		return reconcile.StoreStatus, nil
	}
	var providers v1alpha1.ClusterProviderList
	tenant, policies, err := policy.LookupTenant(ctx, r.Client, fleet.Namespace)
	if err == nil {
		err = r.Client.List(ctx, &providers, client.UnsafeDisableDeepCopy)
	}
	if err != nil {
		err = fmt.Errorf("find the selected clusters: %w", err)
		status.False(fleet, v1alpha1.CompleteCondition, reconcile.Failure(err))
		return reconcile.StoreStatus, err
	}
	name := client.ObjectKeyFromObject(fleet)
	mirrors := mirrorsOf(fleet, providers.Items, tenant, policies)
	var errs []error
	for i := range mirrors {
		errs = append(errs, r.ensure(ctx, name, &mirrors[i]))
	}
	errs = append(errs, r.prune(ctx, name, mirrors))
	setStatus(fleet, mirrors)
	return reconcile.StoreStatus, errors.Join(errs...)
}

type objectID struct {
	kind reflect.Type
	name string
}

func idOf(object client.Object) objectID { return objectID{reflect.TypeOf(object), object.GetName()} }

// prune deletes the targets and rules of a FleetTarget that are not among mirrors. Their files in Git stay.
func (r *Reconciler) prune(ctx context.Context, fleet client.ObjectKey, mirrors []clusterMirror) error {
	wanted := sets.New[objectID]()
	for _, m := range mirrors {
		for _, object := range m.objects {
			wanted.Insert(idOf(object))
		}
	}
	for _, list := range []client.ObjectList{&v1alpha1.ClusterWatchRuleList{}, &v1alpha1.WatchRuleList{}, &v1alpha1.GitTargetList{}} {
		err := r.Client.List(ctx, list, index.WithFleetTarget(fleet), client.UnsafeDisableDeepCopy)
		if err == nil {
			err = apimeta.EachListItem(list, func(item runtime.Object) error {
				if wanted.Has(idOf(item.(client.Object))) {
					return nil
				}
				return client.IgnoreNotFound(r.Client.Delete(ctx, item.DeepCopyObject().(client.Object)))
			})
		}
		if err != nil {
			return fmt.Errorf("delete the targets and rules of clusters that are no longer selected: %w", err)
		}
	}
	return nil
}

// ensure creates or updates the target and the rules of one cluster, and puts the stored objects into m.
// The caller must not change those, which may be the cache's own. ensure never takes over an object that the FleetTarget does not manage.
func (r *Reconciler) ensure(ctx context.Context, fleet client.ObjectKey, m *clusterMirror) error {
	for i, want := range m.objects {
		stored := reflect.New(reflect.TypeOf(want).Elem()).Interface().(client.Object)
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(want), stored, client.UnsafeDisableDeepCopy)
		switch parent, _ := index.FleetTargetOf(stored); {
		case apierrors.IsNotFound(err):
			stored = want
			err = r.Client.Create(ctx, want)
		case err != nil:
			return fmt.Errorf("get the target and rules of cluster %s: %w", m.cluster, err)
		case parent != fleet:
			m.denied = problem.New(v1alpha1.NameTakenReason, "%s %s exists and does not belong to this FleetTarget: delete it, or rename the FleetTarget",
				reflect.TypeOf(want).Elem().Name(), want.GetName())
			// Leave out the remaining rules, which would otherwise act on someone else's target.
			m.objects = m.objects[:i]
			return nil
		case !hasSpec(stored, want):
			stored = stored.DeepCopyObject().(client.Object)
			copySpec(stored, want)
			err = r.Client.Update(ctx, stored)
		}
		switch {
		case apierrors.IsInvalid(err) || apierrors.IsForbidden(err):
			m.denied = problem.New(v1alpha1.TargetInvalidReason, "%s", phrase.Cause(err))
			return nil
		case apierrors.IsAlreadyExists(err):
			// The cache is behind, and wakes the FleetTarget when it has caught up.
			return nil
		case err != nil:
			// This includes a conflict, so that the status does not claim a generation that an object does not follow yet.
			return fmt.Errorf("write the target and rules of cluster %s: %w", m.cluster, err)
		}
		m.objects[i] = stored
	}
	return nil
}

// hasSpec reports whether copySpec would leave a stored object as it is. It runs for every cluster whenever one target's status changes.
func hasSpec(stored, want client.Object) bool {
	for key, value := range want.GetAnnotations() {
		if has, ok := stored.GetAnnotations()[key]; !ok || has != value {
			return false
		}
	}
	switch want := want.(type) {
	case *v1alpha1.GitTarget:
		return equality.Semantic.DeepEqual(&stored.(*v1alpha1.GitTarget).Spec, &want.Spec)
	case *v1alpha1.WatchRule:
		return equality.Semantic.DeepEqual(&stored.(*v1alpha1.WatchRule).Spec, &want.Spec)
	case *v1alpha1.ClusterWatchRule:
		return equality.Semantic.DeepEqual(&stored.(*v1alpha1.ClusterWatchRule).Spec, &want.Spec)
	default:
		return false
	}
}

// copySpec gives a stored object the spec and the annotations of want. Other annotations, such as an approval to prune, stay.
func copySpec(stored, want client.Object) {
	switch want := want.(type) {
	case *v1alpha1.GitTarget:
		stored.(*v1alpha1.GitTarget).Spec = want.Spec
	case *v1alpha1.WatchRule:
		stored.(*v1alpha1.WatchRule).Spec = want.Spec
	case *v1alpha1.ClusterWatchRule:
		stored.(*v1alpha1.ClusterWatchRule).Spec = want.Spec
	}
	if len(want.GetAnnotations()) > 0 {
		annotations := map[string]string{}
		maps.Copy(annotations, stored.GetAnnotations())
		maps.Copy(annotations, want.GetAnnotations())
		stored.SetAnnotations(annotations)
	}
}
