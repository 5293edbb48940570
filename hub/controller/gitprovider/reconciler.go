// Package gitprovider reconciles GitProviders. It passes each GitProvider to the auth.Registry, which checks the
// credentials in the background, and reports the latest check in the status. It never waits for a Git host.
package gitprovider

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
)

// Reconciler reconciles GitProviders.
type Reconciler struct {
	Remotes *auth.Registry
	// Shard is the shard of this replica. Every shard loads the credentials, because the GitTargets of every shard
	// push with them. Only the default shard writes the status.
	Shard shard.Name
	// Checks wakes the reconciler when Remotes has checked a GitProvider.
	Checks *wake.Signal[client.ObjectKey]
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitProvider{}).
		WatchesRawSource(r.Checks.Source(index.Named)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, r))
}

// Reconcile implements reconcile.Reconciler. It returns no error, because a failed check is retried by the registry.
func (r *Reconciler) Reconcile(_ context.Context, provider *v1alpha1.GitProvider) (reconcile.Result, error) {
	seen := r.observe(provider)
	if r.Shard != shard.Default {
		return reconcile.KeepStatus, nil
	}
	setStatus(provider, seen)
	return reconcile.StoreStatus, nil
}

// observe starts or updates the checks of a GitProvider, and returns their latest result.
func (r *Reconciler) observe(provider *v1alpha1.GitProvider) observation {
	remote, err := r.Remotes.Apply(provider)
	if err != nil {
		return observation{invalidURL: problem.From(err, v1alpha1.InvalidURLReason)}
	}
	return observation{url: remote.URL().String(), check: remote.Status()}
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) { r.Remotes.Remove(name) }
