// Package gitprovider starts the checks of each GitProvider, and reports what they find.
package gitprovider

import (
	"context"
	"path"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
)

// Reconciler reconciles GitProviders.
type Reconciler struct {
	Remotes *auth.Registry
	// Every shard needs the credentials, and the default one reports on them.
	Shard shard.Name
	// Checks is notified by Remotes.
	Checks *wake.Signal[client.ObjectKey]
}

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.GitProvider{}).
		WatchesRawSource(r.Checks.Source(index.Named)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r)))
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(_ context.Context, provider *v1alpha1.GitProvider) error {
	host, err := r.Remotes.Apply(provider)
	if r.Shard != shard.Default {
		return status.ErrOtherShard
	}
	if invalid := problem.From(err, v1alpha1.InvalidURLReason); invalid != nil {
		status.Stalled(provider, invalid)
		return nil
	}
	check := host.Status()
	setWritable(provider, check)
	if check.Checked {
		provider.Status.SigningPublicKey = check.SigningPublicKey
	}

	switch invalid := validate(provider); {
	case provider.Spec.Suspend:
		status.Suspended(provider)
	case invalid != nil:
		status.Stalled(provider, invalid)
	case !check.Checked && !status.Pending(provider):
		// A hub that has just started has no news until its first check.
	case !check.Checked:
		status.Progressing(provider, "checking "+host.URL().String())
	case check.Failure == nil:
		status.Ready(provider, "can push to "+host.URL().String())
	case check.Denied || check.Failure.Reason == v1alpha1.SecretMalformedReason:
		status.Stalled(provider, check.Failure)
	default:
		status.Retrying(provider, check.Failure)
	}
	return nil
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) { r.Remotes.Remove(name) }

func validate(provider *v1alpha1.GitProvider) *problem.Problem {
	for _, glob := range provider.Spec.AllowedBranches {
		if _, err := path.Match(glob, ""); err != nil {
			return problem.New(v1alpha1.BranchNotAllowedReason,
				"%q in spec.allowedBranches is not a glob, so it allows nothing: close its brackets", glob)
		}
	}
	_, err := commitmsg.Parse(provider.Spec.Commit.Message)
	return problem.From(err, v1alpha1.CommitConfigInvalidReason)
}

// setWritable keeps the last verdict through an outage, so that the provider's targets keep their folders.
func setWritable(provider *v1alpha1.GitProvider, check auth.Status) {
	switch last := conditions.Get(provider, v1alpha1.WritableCondition); {
	case check.Checked && check.Failure == nil:
		provider.Status.EverWritable = true
		status.True(provider, v1alpha1.WritableCondition, "the host lets these credentials push")
	case check.Denied:
		status.False(provider, v1alpha1.WritableCondition, check.Failure)
	case last != nil && (last.Status != metav1.ConditionUnknown || !check.Checked):
		status.Set(provider, v1alpha1.WritableCondition, last.Status, last.Reason, last.Message)
	case check.Checked:
		status.Set(provider, v1alpha1.WritableCondition, metav1.ConditionUnknown, check.Failure.Reason, check.Failure.Message)
	}
}
