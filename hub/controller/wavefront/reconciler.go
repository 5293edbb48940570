// Package wavefront reconciles Wavefronts. A pass reads only what watches and listings have brought, and hands its moves
// to each cluster's watch, so it waits for no spoke and no Git host.
package wavefront

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	delivery "tideway.dev/tideway/hub/controller/release"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

const (
	// In a large fleet something always changes, so changes are gathered for this long.
	gather = 500 * time.Millisecond
	// The first pass waits this long for the first answer of each cluster and repository, so that a restart resets no soak.
	// Later ones wait only for as long as it takes to connect again.
	firstPatience, patience = time.Minute, 3 * time.Second
)

type reconciler struct {
	delivery.Hub
	lifetime  context.Context
	hosts     auth.Options
	namespace string
	recorder  events.EventRecorder
	watches   *watches
	metrics   *collector

	// passes has the empty key for all Wavefronts.
	passes    wake.Signal[client.ObjectKey]
	alarms    wake.Alarms[client.ObjectKey]
	gathering atomic.Bool

	mu   sync.Mutex
	runs map[string]*run
}

// run is what is kept for one Wavefront. Only its own reconciles use it.
type run struct {
	order  order
	stop   context.CancelFunc
	poller *wavefront.Poller
	// waitingSince is zero unless something has yet to answer for the first time.
	waitingSince time.Time
	patience     time.Duration
}

type order struct {
	uid               types.UID
	poll, requestedAt string
}

// Setup adds the controller to mgr. Its watches and listings end with ctx. The credentials are in namespace.
func Setup(ctx context.Context, mgr ctrl.Manager, hub delivery.Hub, hosts auth.Options, namespace string) error {
	r := &reconciler{
		Hub: hub, lifetime: ctx, hosts: hosts, namespace: namespace,
		recorder: mgr.GetEventRecorder("tideway"), metrics: newCollector(), runs: map[string]*run{},
	}
	r.watches = &watches{lifetime: ctx, courier: hub.Courier, changed: r.changed, clusters: map[string]*watched{}}
	soon := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { r.changed(); return nil })
	edited := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return errors.Join(metrics.Registry.Register(r.metrics), ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Wavefront{}).
		Watches(&v1alpha1.Wavefront{}, soon, edited).
		Watches(&v1alpha1.RolloutApproval{}, soon).
		Watches(&v1alpha1.ClusterPolicy{}, soon, edited).
		Watches(&v1alpha1.ClusterProvider{}, soon).
		WatchesRawSource(hub.Clusters.Source(func(context.Context, string) []ctrl.Request { r.changed(); return nil })).
		WatchesRawSource(r.passes.Source(func(ctx context.Context, name client.ObjectKey) []ctrl.Request {
			if name.Name != "" {
				return index.Named(ctx, name)
			}
			return index.Requests(ctx, r.Client, &v1alpha1.WavefrontList{}, index.Everything)
		})).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r))))
}

func (r *reconciler) changed() {
	if r.gathering.CompareAndSwap(false, true) {
		time.AfterFunc(gather, func() {
			r.gathering.Store(false)
			r.passes.Notify(client.ObjectKey{})
		})
	}
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) {
	r.alarms.Set(&r.passes, name, time.Time{})
	r.metrics.forget(name.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if run := r.runs[name.Name]; run != nil {
		run.stop()
		delete(r.runs, name.Name)
	}
	if len(r.runs) == 0 {
		r.watches.keep(nil)
	}
}

// runOf lists anew for another spec.poll, and on a request.
func (r *reconciler) runOf(w *v1alpha1.Wavefront) *run {
	token, _ := meta.ReconcileAnnotationValue(w.Annotations)
	o, name := order{uid: w.UID, poll: fmt.Sprint(w.Spec.Poll), requestedAt: token}, w.Name
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.runs[name]; last != nil && last.order == o {
		return last
	} else if last != nil {
		last.stop()
	}
	ctx, stop := context.WithCancel(r.lifetime)
	r.runs[name] = &run{order: o, stop: stop, patience: firstPatience, poller: wavefront.NewPoller(ctx, w.Spec.Poll, r.hosts, r.namespace, func(host string, failed, changed bool) {
		r.metrics.listed(name, host, failed)
		if changed {
			r.passes.Notify(client.ObjectKey{Name: name})
		}
	})}
	return r.runs[name]
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, w *v1alpha1.Wavefront) error {
	name, deleting := client.ObjectKeyFromObject(w), w.DeletionTimestamp != nil
	switch {
	case shard.Wanted(w) != r.Shard:
		r.Forget(name)
		return status.ErrOtherShard
	case deleting && (w.Spec.DeletionPolicy == v1alpha1.UnpinPolicyOrphan || !controllerutil.ContainsFinalizer(w, v1alpha1.DeliveryFinalizer)):
		r.Forget(name)
		return rollout.LetGo(ctx, r.Client, w)
	case !deleting && w.Spec.Mode == v1alpha1.WavefrontModeEnforce:
		if err := rollout.Hold(ctx, r.Client, w); err != nil {
			return err
		}
	}
	run := r.runOf(w)
	in, connecting, err := r.observe(ctx, w)
	if err != nil {
		return err
	}
	in.Listings, in.Now = run.poller.Listings(), time.Now()
	decision, err := wavefront.Decide(in)
	if err != nil {
		status.Stalled(w, withWaysOut(w, problem.From(err, v1alpha1.InvalidSelectorReason)))
		return nil
	}
	run.poller.Follow(decision.Repositories)
	for repository := range decision.Repositories {
		_, listed := in.Listings[repository]
		connecting = connecting || !listed
	}
	if !connecting {
		run.waitingSince = time.Time{}
	} else if run.waitingSince.IsZero() {
		run.waitingSince = in.Now
	}
	if end := run.waitingSince.Add(run.patience); in.Now.Before(end) {
		r.alarms.Set(&r.passes, name, end)
		return status.AwaitNews(w, "reading the clusters and the repositories")
	}
	run.patience = patience
	if deleting && decision.OwnedSources == 0 && decision.Status.Counts.Unreachable == 0 {
		return rollout.LetGo(ctx, r.Client, w)
	}
	r.submit(w.DeepCopy(), decision.Moves)
	if len(decision.Moves) > 0 && (decision.RecheckAt.IsZero() || time.Until(decision.RecheckAt) > flux.RetryPause) {
		decision.RecheckAt = in.Now.Add(flux.RetryPause)
	}
	r.alarms.Set(&r.passes, name, decision.RecheckAt)
	if !decision.RecheckAt.IsZero() && time.Until(decision.RecheckAt) <= 0 {
		r.changed()
	}
	r.metrics.record(w.Name, decision)
	setStatus(w, decision)
	return nil
}

// observe also reports whether a cluster has yet to answer for the first time.
func (r *reconciler) observe(ctx context.Context, w *v1alpha1.Wavefront) (in wavefront.Input, connecting bool, _ error) {
	var (
		providers  v1alpha1.ClusterProviderList
		wavefronts v1alpha1.WavefrontList
		approvals  v1alpha1.RolloutApprovalList
	)
	policies, err := policy.ListPolicies(ctx, r.Client)
	if err := errors.Join(err, r.Client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &wavefronts, client.UnsafeDisableDeepCopy), r.Client.List(ctx, &approvals, client.UnsafeDisableDeepCopy)); err != nil {
		return in, false, fmt.Errorf("list the clusters, the Wavefronts and the approvals: %w", err)
	}
	wavefronts.Items = slices.DeleteFunc(wavefronts.Items, func(other v1alpha1.Wavefront) bool { return shard.Wanted(&other) != r.Shard })
	slices.SortFunc(wavefronts.Items, func(a, b v1alpha1.Wavefront) int { return strings.Compare(a.Name, b.Name) })
	in = wavefront.Input{Wavefront: w, Wavefronts: wavefronts.Items, Approvals: approvals.Items}
	reached := map[string]release.Destination{}
	for i := range providers.Items {
		provider := &providers.Items[i]
		if !policy.AllowsWavefront(provider, policies) {
			continue
		}
		c := wavefront.Cluster{Name: provider.Name, Labels: provider.Labels}
		cluster, _, err := r.Reach(provider)
		if other := shard.Of(provider); other != r.Shard {
			c.OtherShard, c.Unreachable = true, fmt.Sprintf("it is in the shard %s, and this Wavefront in %s", other, r.Shard)
		} else if p := problem.From(err, ""); p != nil {
			c.Unreachable, connecting = p.Message, connecting || p.Reason == meta.ProgressingReason
		} else {
			reached[c.Name] = release.Destination{Cluster: cluster, ClusterID: provider.Status.ClusterID}
		}
		in.Clusters = append(in.Clusters, c)
	}
	slices.SortFunc(in.Clusters, func(a, b wavefront.Cluster) int { return strings.Compare(a.Name, b.Name) })
	r.watches.keep(reached)
	for i := range in.Clusters {
		c := &in.Clusters[i]
		if c.Unreachable != "" {
			continue
		}
		watch, err := r.watches.get(c.Name)
		if err == nil {
			c.Snapshot, err = watch.Snapshot()
		}
		if err != nil {
			c.Unreachable, connecting = err.Error(), connecting || errors.Is(err, flux.ErrNotListed)
		}
	}
	return in, connecting, nil
}

func (r *reconciler) submit(w *v1alpha1.Wavefront, moves map[string][]flux.PinWrite) {
	for cluster, moves := range moves {
		watch, err := r.watches.get(cluster)
		if err != nil {
			continue
		}
		watch.Submit(moves, func(m flux.PinWrite) {
			reason, note := v1alpha1.PinnedReason, "is pinned at "+m.Commit
			if m.Commit == "" {
				reason, note = v1alpha1.UnpinnedReason, "is given back"
			}
			// Events that differ only in their note would be counted as one.
			r.recorder.Eventf(w, nil, corev1.EventTypeNormal, reason, phrase.Cut(wavefront.Short(m.Commit)+" "+cluster+" "+m.Source, 120),
				"on cluster %s, GitRepository %s %s", cluster, m.Source, note)
		})
	}
}
