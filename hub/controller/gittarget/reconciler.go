// Package gittarget runs a mirror for each GitTarget that policy admits, and reports how far Git is behind the cluster.
// A target that policy stops admitting, or that loses its folder to an older target, loses its mirror at the next reconcile.
package gittarget

import (
	"context"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/mirror/hold"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// maxNamesInEvent keeps an Event that names objects within the API server's limit of 1024 bytes.
const maxNamesInEvent = 800

// acceptanceLifetime is how long after the acceptance of a cluster's id a target may be created and still take a folder over.
// A target that is created later, perhaps with a mistyped path, was not on anyone's mind at the time.
const acceptanceLifetime = 24 * time.Hour

// Reconciler reconciles GitTargets.
type Reconciler struct {
	Reader client.Reader
	// Writer sets the finalizers of the targets that have holds.
	Writer  client.Writer
	Holds   *hold.Keeper
	Sources *source.Observer
	Remotes *auth.Registry
	Keys    *sops.Keyring
	Mirrors *mirror.Mirrors
	Audit   *attribution.AuditRoutes
	// Gate admits the watches of each target, by the namespace and name of the target.
	Gate *memory.Gate
	// Heartbeat tells when a hub last ran the targets that this hub takes up.
	Heartbeat *shard.Heartbeat

	// Clusters receives the name of a ClusterProvider whose cluster's state has changed.
	Clusters *wake.Signal[string]
	// Checks receives the name of a GitProvider whose check of the Git host has a new result.
	Checks *wake.Signal[client.ObjectKey]
	// Targets receives the name of a GitTarget whose mirror's status, holds or encryption keys have changed.
	Targets  *wake.Signal[client.ObjectKey]
	Recorder events.EventRecorder

	gaps gapLogs
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	ofCluster := func(ctx context.Context, name string) []ctrl.Request { return r.targets(ctx, index.WithCluster(name)) }
	ofProvider := func(ctx context.Context, name client.ObjectKey) []ctrl.Request {
		return r.targets(ctx, index.WithGitProvider(name))
	}
	ofRule := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, rule client.Object) []ctrl.Request {
		return index.Named(ctx, index.TargetOf(rule))
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitTarget{}).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(r.overlapping), builder.WithPredicates(claimChanged)).
		Watches(&v1alpha1.WatchRule{}, ofRule).
		Watches(&v1alpha1.ClusterWatchRule{}, ofRule).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, p client.Object) []ctrl.Request {
			return ofCluster(ctx, p.GetName())
		})).
		Watches(&v1alpha1.ClusterPolicy{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.targets(ctx, index.Everything)
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.GitProvider{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, p client.Object) []ctrl.Request {
			return ofProvider(ctx, client.ObjectKeyFromObject(p))
		})).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, n client.Object) []ctrl.Request {
			return r.targets(ctx, client.InNamespace(n.GetName()))
		}), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.FleetTarget{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, fleet client.Object) []ctrl.Request {
			return r.targets(ctx, index.WithFleetTarget(client.ObjectKeyFromObject(fleet)))
		}), builder.WithPredicates(specPassedOn)).
		WatchesRawSource(r.Clusters.Source(ofCluster)).
		WatchesRawSource(r.Checks.Source(ofProvider)).
		WatchesRawSource(r.Targets.Source(index.Named)).
		WithOptions(reconcile.Options()).
		Complete(r.withEpoch(reconcile.NewLoop(mgr, r)))
}

// claimChanged passes the updates of a target that can change which target owns a folder.
var claimChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before := e.ObjectOld.(*v1alpha1.GitTarget)
	after := e.ObjectNew.(*v1alpha1.GitTarget)
	same := func(conditionType string) bool {
		return equality.Semantic.DeepEqual(conditions.Get(before, conditionType), conditions.Get(after, conditionType))
	}
	firstPush := before.Status.LastCommit == "" && after.Status.LastCommit != ""
	return firstPush || !same(v1alpha1.ValidatedCondition) || !same(v1alpha1.GitProviderReadyCondition)
}}

// targets returns a reconcile request for each GitTarget that the option selects.
func (r *Reconciler) targets(ctx context.Context, option client.ListOption) []ctrl.Request {
	return index.Requests(ctx, r.Reader, &v1alpha1.GitTargetList{}, option)
}

// overlapping returns a reconcile request for each other GitTarget whose folder overlaps with a target's folder.
func (r *Reconciler) overlapping(ctx context.Context, target client.Object) []ctrl.Request {
	others, err := index.Overlapping(ctx, r.Reader, target.(*v1alpha1.GitTarget))
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the targets to wake")
	}
	requests := make([]ctrl.Request, len(others))
	for i, other := range others {
		requests[i].NamespacedName = client.ObjectKeyFromObject(other)
	}
	return requests
}

// Reconcile implements reconcile.Reconciler. After an error, the target's mirror runs on with its last configuration.
func (r *Reconciler) Reconcile(ctx context.Context, target *v1alpha1.GitTarget) (reconcile.Result, error) {
	name := client.ObjectKeyFromObject(target)
	runBy, err := r.Sources.ShardOf(ctx, target)
	if err != nil {
		// It is not known which shard may write the target's status.
		return reconcile.KeepStatus, err
	}
	if runBy != r.Sources.Shard {
		r.stopMirroring(name)
		r.Holds.HandOver(name)
		r.gaps.set(target, targetGaps{otherShard: runBy})
		return reconcile.KeepStatus, nil
	}
	if target.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(target, v1alpha1.HoldsFinalizer) {
		return r.finalize(ctx, target)
	}
	gaps, err := r.gapLogOf(ctx, target)
	if err != nil {
		setNotObserved(target, err)
		return reconcile.StoreStatus, err
	}
	defer func() { target.Status.Gaps = gaps.Gaps() }()

	seen, err := r.observe(ctx, target)
	if err != nil {
		setNotObserved(target, err)
		return reconcile.StoreStatus, err
	}
	// At shutdown the clusters are disconnected. The mirror must not take that for a change of policy and drop its queued changes.
	if err := ctx.Err(); err != nil {
		return reconcile.KeepStatus, err
	}

	if seen.readsNamespaces && seen.Provider.Status.ClusterID != "" {
		r.Sources.Fleet.WatchNamespaces(name.String(), seen.Provider.Name, seen.Provider.Status.ClusterID)
	} else {
		r.Sources.Fleet.UnwatchNamespaces(name.String())
	}
	if seen.Cluster != nil && status.Requested(target) {
		seen.Cluster.Refresh()
	}
	r.admit(target, &seen)
	if seen.hasMirror() {
		config := r.mirrorConfig(target, seen, gaps)
		config.Epoch, err = r.configEpoch(ctx, target, seen.Provider)
		if err != nil {
			setNotObserved(target, err)
			return reconcile.StoreStatus, err
		}
		r.Mirrors.Apply(config)
		if config.Cluster != nil {
			r.Gate.Started(name.String(), config.Cluster.Progress)
		}
	} else {
		r.Mirrors.Remove(name)
	}

	seen.mirrored, seen.mirrorRunning = r.Mirrors.Status(name)
	if exposed := addExposed(target, seen.mirrored.ExposedObjects); len(exposed) > 0 {
		r.Recorder.Eventf(target, nil, corev1.EventTypeWarning, v1alpha1.CredentialsExposedReason, "Reconcile",
			"earlier commits have credentials of %s in the clear: rotate those credentials, since history is never rewritten",
			phrase.Cut(phrase.List(exposed, ", "), maxNamesInEvent))
	}
	setStatus(target, seen, time.Now())
	if err := r.keepHolds(ctx, target, seen); err != nil {
		setNotObserved(target, err)
		return reconcile.StoreStatus, err
	}
	return reconcile.StoreStatus, nil
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) {
	r.stopMirroring(name)
	r.Holds.Release(name)
}

// stopMirroring ends everything that runs for a target, except for its holds.
func (r *Reconciler) stopMirroring(name client.ObjectKey) {
	r.Mirrors.Remove(name)
	r.Gate.Release(name.String())
	r.Keys.Forget(name)
	r.gaps.forget(name)
	r.Sources.Fleet.UnwatchNamespaces(name.String())
}

// mirrorConfig returns the configuration for the mirror of a valid target.
func (r *Reconciler) mirrorConfig(target *v1alpha1.GitTarget, seen observation, gaps *mirror.GapLog) mirror.Config {
	provider := seen.gitProvider
	config := mirror.Config{
		Name:           client.ObjectKeyFromObject(target),
		UID:            target.UID,
		Created:        target.CreationTimestamp.Time,
		RequestedAt:    target.Annotations[meta.ReconcileRequestAnnotation],
		Gaps:           gaps,
		LastComparison: r.gaps.get(target).lastComparison,
		SourceConfig: mirror.SourceConfig{
			ClusterName: seen.Provider.Name,
			ClusterID:   seen.Provider.Status.ClusterID,
			View:        seen.view,
			Undecided:   seen.undecided,
			LacksLabels: seen.lacksLabels,
			Rules:       seen.rules,
			Omitted:     seen.omitted,
		},
		DestinationConfig: mirror.DestinationConfig{
			Remote:       seen.remote,
			Branch:       target.Spec.Branch,
			Path:         policy.Folder(target),
			Paused:       seen.paused(target),
			HostReady:    conditions.IsReady(provider),
			CommitWindow: provider.Spec.Push.CommitWindow.Duration,
			MaxDelay:     provider.Spec.Push.MaxDelay.Duration,
			Committer:    git.CommitIdentity(provider.Spec.Commit.Committer),
			Messages:     seen.messages,
			Format: &folder.DocumentFormat{
				Ignore: target.Spec.IgnoreFields, KeepStatus: target.Spec.KeepStatus, Plaintext: target.Spec.Plaintext,
				Applied: target.Spec.Applied, Encrypter: seen.encrypter,
			},
			Placement:     target.Spec.Placement,
			GitEdits:      target.Spec.GitEdits,
			Proposals:     proposalConfig(target, seen),
			HasPushed:     target.Status.LastCommit != "",
			Prune:         target.Spec.Prune.Mode,
			ApprovedPrune: target.Annotations[v1alpha1.ApprovePruneAnnotation],
			PruneHeld:     conditions.IsTrue(target, v1alpha1.PruneHeldCondition),
		},
	}
	if accepted := seen.Provider.Status.ClusterIDAcceptedAt; accepted != nil && target.CreationTimestamp.Sub(accepted.Time) < acceptanceLifetime {
		config.AcceptedAt = accepted.Time
	}
	if wanted := seen.Provider.Spec.Attribution; wanted.Enabled {
		config.Audit = r.Audit.Of(seen.Provider)
		config.AuthorKeys = attribution.ExtraKeys{Name: wanted.NameKey, Email: wanted.EmailKey}
	}
	if seen.Catalog != nil && !target.Spec.Suspend {
		config.Cluster = seen.Cluster
		config.Catalog = seen.Catalog
		config.IDConfirmed = seen.Cluster.State().ID == config.ClusterID && !spoke.IsFingerprint(config.ClusterID)
		config.Routes = seen.view.Routes(seen.Catalog)
	}
	return config
}
