package commitrequest

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/mirror"
)

// mirrorReport is what the target's mirror says about one request.
type mirrorReport struct {
	running bool
	// outcome is zero if the mirror is not running, or has not been given the request yet.
	outcome mirror.RequestOutcome
}

// answeredByPush reports whether the request has closed a window and has finished. Nothing about the target can change that outcome.
func (m mirrorReport) answeredByPush() bool {
	foundNoWindow := m.outcome.Reason == v1alpha1.NoWindowInGraceReason || m.outcome.Reason == v1alpha1.WindowMismatchReason
	return m.outcome.Finished() && !foundNoWindow
}

// observation is a request's GitTarget and that target's providers. An object that does not exist is nil.
type observation struct {
	targetName      string
	target          *v1alpha1.GitTarget
	clusterProvider *v1alpha1.ClusterProvider
	gitProvider     *v1alpha1.GitProvider
}

// confirmedOutcome returns the outcome to store for a request.
//
// The caches of the different kinds lag independently. A request can be in the cache before the suspension, the resume
// or the creation that came just before it. So an outcome that ends the request because of the target, or for lack of
// a window, is decided again from the API server's own objects.
func (r *Reconciler) confirmedOutcome(ctx context.Context, target client.ObjectKey, report mirrorReport) (mirror.RequestOutcome, error) {
	if report.answeredByPush() {
		return report.outcome, nil
	}
	cached, err := observe(ctx, r.Client, target)
	if err != nil {
		return mirror.RequestOutcome{}, err
	}
	if outcome := decideOutcome(cached, report); !outcome.Finished() {
		return outcome, nil
	}
	live, err := observe(ctx, r.APIReader, target)
	if err != nil {
		return mirror.RequestOutcome{}, err
	}
	return decideOutcome(live, report), nil
}

func observe(ctx context.Context, reader client.Reader, targetName client.ObjectKey) (observation, error) {
	seen := observation{targetName: targetName.Name}
	var err error
	seen.target, err = getOptional[v1alpha1.GitTarget](ctx, reader, "GitTarget", targetName)
	if err != nil || seen.target == nil {
		return seen, err
	}
	clusterName := client.ObjectKey{Name: string(seen.target.Spec.ClusterProviderRef.Name)}
	seen.clusterProvider, err = getOptional[v1alpha1.ClusterProvider](ctx, reader, "ClusterProvider", clusterName)
	if err != nil {
		return seen, err
	}
	seen.gitProvider, err = getOptional[v1alpha1.GitProvider](ctx, reader, "GitProvider", index.ProviderOf(seen.target))
	return seen, err
}

// getOptional returns an object, or nil if the object does not exist.
func getOptional[K any, T interface {
	*K
	client.Object
}](ctx context.Context, reader client.Reader, kind string, name client.ObjectKey) (T, error) {
	object := T(new(K))
	err := reader.Get(ctx, name, object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get %s %s: %w", kind, name.Name, err)
	}
	return object, nil
}

// decideOutcome returns the outcome of a request that no push has answered. The request fails if its target is missing,
// suspended or barred from pushing. Otherwise the mirror's own outcome holds.
func decideOutcome(seen observation, report mirrorReport) mirror.RequestOutcome {
	if seen.target == nil {
		return failure("GitTarget %s does not exist in this namespace", seen.targetName)
	}
	if report.outcome.WindowClosed {
		// The window has the request's message already, and is pushed as soon as the target pushes again.
		return report.outcome
	}
	if cause := suspension(seen, report.running); cause != "" {
		return failure("GitTarget %s is not mirroring: %s", seen.targetName, cause)
	}

	pausedByFault := report.outcome.Paused && conditions.IsFalse(seen.target, meta.ReadyCondition)
	stalled := !report.running && conditions.IsStalled(seen.target)
	if (pausedByFault || stalled) && statusIsReliable(seen.target) {
		return failure("GitTarget %s is not mirroring: %s", seen.targetName, conditions.GetMessage(seen.target, meta.ReadyCondition))
	}
	return report.outcome
}

// suspension says which spec.suspend stops the target, or returns "" if none does.
// It reads the specs, because a target's status reports a suspension only some time later.
func suspension(seen observation, mirrorRunning bool) string {
	// A tenant learns nothing about a cluster that its target may not use.
	mayUseCluster := mirrorRunning || conditions.IsTrue(seen.target, v1alpha1.ValidatedCondition)
	switch {
	case seen.target.Spec.Suspend:
		return "it is suspended: set its spec.suspend to false, and create a new request"
	case seen.clusterProvider != nil && seen.clusterProvider.Spec.Suspend && mayUseCluster:
		return fmt.Sprintf("ClusterProvider %s is suspended: have a cluster admin resume it, and create a new request",
			seen.clusterProvider.Name)
	case seen.gitProvider != nil && seen.gitProvider.Spec.Suspend:
		return fmt.Sprintf("GitProvider %s is suspended: set its spec.suspend to false, and create a new request", seen.gitProvider.Name)
	default:
		return ""
	}
}

// statusIsReliable reports whether the Ready condition of a target that is not suspended may be used to fail a request.
// It may not if the status is for an older spec, still reports a suspension that has ended, or reports an error of
// the target's reconciler, which is going to be retried.
func statusIsReliable(target *v1alpha1.GitTarget) bool {
	reason := conditions.GetReason(target, meta.ReadyCondition)
	current := target.Status.ObservedGeneration == target.Generation
	return current && reason != meta.SuspendedReason && reason != meta.ReconciliationFailedReason
}

func failure(format string, args ...any) mirror.RequestOutcome {
	return mirror.RequestOutcome{Reason: v1alpha1.FinalizeFailedReason, Message: fmt.Sprintf(format, args...)}
}
