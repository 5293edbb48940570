package register

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/credential"
)

const (
	readyPollInterval = 200 * time.Millisecond
	// failureGrace is how long Ready may stay False before the command stops expecting the hub to reach the cluster.
	failureGrace = 10 * time.Second
	// reprobeTime is how long Ready has to stay True for a cluster that the hub has reached before.
	// Such a ClusterProvider keeps its old Ready condition until the first probe with the new kubeconfig has ended.
	reprobeTime = 2 * time.Second
)

// waitForReady waits until the hub has reached a cluster with the new token, and keeps provider up to date meanwhile.
// It returns false at once if timeout is 0, or if the hub will not dial the cluster because it is suspended or not approved.
func (h *HubClient) waitForReady(
	ctx context.Context, provider *v1alpha1.ClusterProvider, token credential.Validity, timeout time.Duration,
) (bool, error) {
	if timeout == 0 || provider.Spec.Suspend || !provider.Spec.Approved() {
		return false, nil
	}
	var mustStayReady time.Duration
	if provider.Status.ClusterID != "" {
		mustStayReady = reprobeTime
	}
	var (
		started     = time.Now()
		statusSince = started
		// ready has an empty status while the ClusterProvider has no Ready condition.
		ready metav1.Condition
	)
	for backoff.Sleep(ctx, readyPollInterval, nil) {
		current, err := h.getProvider(ctx, provider.Name)
		if err != nil {
			return false, err
		}
		*provider = *current
		previous := ready.Status
		ready = *cmp.Or(apimeta.FindStatusCondition(provider.Status.Conditions, meta.ReadyCondition), &metav1.Condition{})
		if ready.Status != previous {
			statusSince = time.Now()
		}
		// The expiry in the status tells which token the hub uses.
		expiry := provider.Status.CredentialExpiresAt
		tokenInUse := !token.Known() || expiry != nil && expiry.Time.Equal(token.Until)
		timedOut := time.Since(started) > timeout
		switch {
		case ready.Status == metav1.ConditionTrue && tokenInUse && time.Since(statusSince) >= mustStayReady:
			return true, nil
		case ready.Status == metav1.ConditionFalse && (timedOut || time.Since(statusSince) > failureGrace):
			return false, fmt.Errorf("the hub cannot use the cluster: %s%s", ready.Message, fixFor(ready.Reason))
		case timedOut && ready.Status == metav1.ConditionUnknown:
			return false, fmt.Errorf("the cluster is not Ready after %s: %s", timeout, ready.Message)
		case timedOut:
			return false, fmt.Errorf("the hub has not answered in %s: check that it runs in namespace %s", timeout, h.namespace)
		}
	}
	return false, errors.New("interrupted")
}

// fixFor returns the advice to append to the message of a Ready condition with this reason, if there is any.
func fixFor(reason string) string {
	switch reason {
	case v1alpha1.ClusterUnreachableReason:
		return "; give the hub another address with --server, or use tideway invite"
	case v1alpha1.KubeConfigSecretNotFoundReason:
		return "; --namespace must be the hub's"
	default:
		return ""
	}
}

// printState tells the user the state of a registered cluster, and which command to run next.
func (h *HubClient) printState(provider *v1alpha1.ClusterProvider, ready bool) {
	switch {
	case ready:
		h.printLine("Cluster %s is Ready, with Kubernetes %s.", provider.Name, provider.Status.KubernetesVersion)
	case provider.Spec.Suspend:
		h.printLine("Cluster %s is registered, and suspended. To connect it, once any restore is done, run: tideway resume %[1]s", provider.Name)
	case !provider.Spec.Approved():
		h.printLine("Cluster %s is registered, and not approved. To connect it, run: tideway approve %[1]s", provider.Name)
	default:
		h.printLine("Cluster %s is registered.", provider.Name)
	}
	if duplicate := apimeta.FindStatusCondition(provider.Status.Conditions, v1alpha1.DuplicateClusterCondition); duplicate != nil {
		h.printLine("Warning: %s.", duplicate.Message)
	}
}
