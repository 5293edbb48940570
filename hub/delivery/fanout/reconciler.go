package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/checks"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/policy"
)

// Hub is what a Reconciler needs of the hub.
type Hub struct {
	// Client reads from the cache. Secrets reads from the API server, because the cache holds no Secrets of tenants.
	Client    client.Client
	Secrets   client.Reader
	Revisions revision.Store
	// DigestKey returns the hub's secret key for the ids of revisions.
	DigestKey func(context.Context) ([]byte, error)
	// MustOrphan reports whether a deleted parent has to leave everything on the clusters, whatever its policy says.
	MustOrphan func(ctx context.Context, kind string, parent client.Object) (bool, error)
}

// Reconciler reconciles the parents of one kind.
type Reconciler[C Child] struct {
	hub Hub
	// lifetime ends the jobs and the checks, which outlive the reconciles that start them.
	lifetime context.Context
	// jobs find the latest revision of each parent.
	jobs *job.Pool[resolveInputs, resolved]
	// wakeups receives the name of a parent whenever its job or one of its checks reports, or its alarm rings.
	wakeups wake.Signal[client.ObjectKey]
	alarms  wake.Alarms[client.ObjectKey]

	mu     sync.Mutex
	states map[client.ObjectKey]*parentState
}

// parentState is what a Reconciler keeps in memory for one parent. Only the reconciles of that parent use it, and they
// never overlap, so it needs no lock.
type parentState struct {
	uid     types.UID
	started time.Time
	checks  *checks.Runner
	// revisions caches the stored revisions without their inputs, keyed by id.
	revisions map[string]*revision.Revision
	// kept are the revisions that were left in the store when it was last pruned.
	kept sets.Set[string]
	// refused has the revision whose children the API server has last refused, for each cluster.
	refused map[string]string
	// recoveringUntil is set for each cluster that was failing when it got its revision. No failure is blamed on the revision before then.
	recoveringUntil map[string]time.Time
}

// NewReconciler returns a Reconciler whose background work ends with lifetime.
func NewReconciler[C Child](lifetime context.Context, hub Hub) *Reconciler[C] {
	r := &Reconciler[C]{hub: hub, lifetime: lifetime, states: map[client.ObjectKey]*parentState{}}
	r.jobs = job.NewPool[resolveInputs, resolved](r.wakeups.Notify)
	return r
}

// Watch adds to the controller of a kind the watches of what all parents depend on besides the clusters: their children,
// their approvals and their background work.
func (r *Reconciler[C]) Watch(controller *builder.Builder, kind string, child client.Object, label string) *builder.Builder {
	approved := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		if ref := object.(*v1alpha1.ReleaseApproval).Spec.ReleaseRef; ref.Kind == kind {
			return index.Named(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: string(ref.Name)})
		}
		return nil
	})
	return controller.
		Watches(child, delivery.EnqueueParent(label)).
		Watches(&v1alpha1.ReleaseApproval{}, approved).
		WatchesRawSource(r.wakeups.Source(index.Named))
}

// Forget stops whatever runs for a parent.
func (r *Reconciler[C]) Forget(name client.ObjectKey) {
	r.jobs.Forget(name)
	r.alarms.Set(&r.wakeups, name, time.Time{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.states[name]; state != nil {
		state.checks.Stop()
		delete(r.states, name)
	}
}

func (r *Reconciler[C]) stateOf(parent client.Object) *parentState {
	name := client.ObjectKeyFromObject(parent)
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.states[name]; state != nil {
		if state.uid == parent.GetUID() {
			return state
		}
		state.checks.Stop()
	}
	r.states[name] = &parentState{
		uid: parent.GetUID(), started: time.Now(), revisions: map[string]*revision.Revision{},
		refused: map[string]string{}, recoveringUntil: map[string]time.Time{},
		checks: checks.NewRunner(r.lifetime, r.hub.Secrets, name.Namespace, func() { r.wakeups.Notify(name) }),
	}
	return r.states[name]
}

// wakeAt reconciles a parent again at a time, or never for the zero time.
func (r *Reconciler[C]) wakeAt(name client.ObjectKey, when time.Time) {
	r.alarms.Set(&r.wakeups, name, when)
	if !when.IsZero() && time.Until(when) <= 0 {
		// The time has passed during this reconcile, and an alarm for the past does not fire.
		r.wakeups.Notify(name)
	}
}

// Reconcile takes a parent's rollout or deletion one step further, and sets the parent's status.
func (r *Reconciler[C]) Reconcile(ctx context.Context, parent Parent[C]) (reconcile.Result, error) {
	f, err := r.observe(ctx, parent)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if f.object.GetDeletionTimestamp() != nil {
		f.pause()
		return f.finalize(ctx)
	}
	hadFinalizer, err := delivery.AddFinalizer(ctx, r.hub.Client, f.object)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if !hadFinalizer {
		return reconcile.KeepStatus, nil
	}
	return f.rollOut(ctx)
}

// observe reads a parent's clusters, children and approvals from the cache, and the revisions of its children from the store.
func (r *Reconciler[C]) observe(ctx context.Context, parent Parent[C]) (*fleet[C], error) {
	var (
		providers v1alpha1.ClusterProviderList
		approvals v1alpha1.ReleaseApprovalList
	)
	object, settings := parent.Object(), parent.Settings()
	tenant, policies, policyErr := policy.LookupTenant(ctx, r.hub.Client, object.GetNamespace())
	children, childrenErr := parent.Children(ctx)
	err := errors.Join(
		policyErr,
		childrenErr,
		r.hub.Client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.hub.Client.List(ctx, &approvals, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy),
	)
	if err != nil {
		return nil, fmt.Errorf("list the clusters, the children and the approvals: %w", err)
	}
	f := &fleet[C]{
		reconciler: r, state: r.stateOf(object), parent: parent, object: object, settings: settings,
		owner:    revision.Owner{Kind: settings.Kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		selected: parent.Select(providers.Items, tenant, policies),
		children: map[string][]C{},
		approvals: slices.DeleteFunc(approvals.Items, func(a v1alpha1.ReleaseApproval) bool {
			return a.Spec.ReleaseRef.Kind != settings.Kind || string(a.Spec.ReleaseRef.Name) != object.GetName()
		}),
	}
	slices.SortFunc(children, func(a, b C) int { return strings.Compare(a.GetName(), b.GetName()) })
	for _, child := range children {
		f.children[child.GetClusterName()] = append(f.children[child.GetClusterName()], child)
	}
	return f, f.loadRevisions(ctx)
}
