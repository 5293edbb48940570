package token

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/internal/credential"
)

// renewalPlan says whether to renew a token now, and how.
type renewalPlan struct {
	renew bool
	// checkAfter is the pause until the next check if renew is false. Zero means that no check is needed.
	checkAfter time.Duration

	// The following fields are set if renew is true.

	// account is the ServiceAccount on the spoke, and lifetime is how long the new token should last.
	account  types.NamespacedName
	lifetime time.Duration
	// kubeconfig is the content of the Secret, and user is its entry that holds the token.
	kubeconfig *clientcmdapi.Config
	user       *clientcmdapi.AuthInfo
}

// planRenewal decides what to do about the token that a cluster's connection uses. secret is the cluster's kubeconfig
// Secret. The error is for a renewal that is due but impossible.
func planRenewal(tokenInUse string, secret *corev1.Secret, now time.Time) (renewalPlan, error) {
	validity := credential.OfToken(tokenInUse)
	if !validity.Known() {
		return renewalPlan{}, nil
	}
	if left := validity.RenewAt().Sub(now); left > 0 {
		return renewalPlan{checkAfter: min(left, maxCheckInterval)}, nil
	}

	kubeconfig, err := clientcmd.Load(secret.Data[kubeconfigKey])
	if err != nil || len(kubeconfig.AuthInfos) != 1 {
		return renewalPlan{}, fmt.Errorf("the key %s of Secret %s is not a kubeconfig with one user", kubeconfigKey, secret.Name)
	}
	user := slices.Collect(maps.Values(kubeconfig.AuthInfos))[0]
	if user.Token != tokenInUse {
		// The Secret has a newer token already, and the connection is about to switch to it.
		return renewalPlan{checkAfter: retryInterval}, nil
	}

	lifetime, err := time.ParseDuration(secret.Annotations[credential.LifetimeAnnotation])
	if err != nil {
		lifetime = validity.Until.Sub(validity.From)
	}
	namespace, name, _ := strings.Cut(secret.Annotations[credential.ServiceAccountAnnotation], "/")
	account := types.NamespacedName{Namespace: namespace, Name: name}
	return renewalPlan{renew: true, account: account, lifetime: lifetime, kubeconfig: kubeconfig, user: user}, nil
}

// checkIssued refuses a new token that would be due for renewal within retryInterval, or that states no lifetime.
// Storing a token starts another reconcile, so a spoke that issued such tokens could keep the hub renewing without a pause.
func checkIssued(token string, now time.Time) error {
	if credential.OfToken(token).RenewAt().Sub(now) < retryInterval {
		return errors.New("the cluster gives a token that is due for renewal at once: check its clock")
	}
	return nil
}
