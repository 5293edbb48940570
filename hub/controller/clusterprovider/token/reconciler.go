// Package token renews the ServiceAccount tokens that tideway join has stored, each with itself.
// It is a controller of its own because it waits for spokes, which holds up nothing but other renewals.
package token

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
)

const (
	timeout = 10 * time.Second
	// A failed renewal is not urgent, and each makes an Event.
	retryInterval = time.Minute
	// kubeconfigKey is where tideway join puts the kubeconfig.
	kubeconfigKey = "value"
)

// Reconciler renews tokens.
type Reconciler struct {
	Client    client.Client
	Recorder  events.EventRecorder
	Namespace string
	// Clusters has only those that this shard dials.
	Clusters multicluster.Provider
}

// SetupWithManager adds the controller to mgr. A new token shows in its provider's status, which wakes it.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("token").For(&v1alpha1.ClusterProvider{}).WithOptions(reconcile.Options()).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	provider, secret := &v1alpha1.ClusterProvider{}, &corev1.Secret{}
	if err := r.Client.Get(ctx, request.NamespacedName, provider); err != nil || provider.Spec.KubeConfig == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: string(provider.Spec.KubeConfig.SecretRef.Name)}, secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if secret.Annotations[credential.ServiceAccountAnnotation] == "" || !conditions.IsTrue(provider, v1alpha1.ReachableCondition) {
		return ctrl.Result{}, nil
	}
	next, err := r.renew(ctx, provider, secret)
	if err != nil && ctx.Err() == nil {
		r.Recorder.Eventf(provider, nil, corev1.EventTypeWarning, v1alpha1.RenewalFailedReason, "Renew",
			"cannot renew the token: %s; run tideway join again if this lasts", phrase.Cause(err))
		next = retryInterval
	}
	return ctrl.Result{RequeueAfter: next}, nil
}

// renew returns when to look again.
func (r *Reconciler) renew(ctx context.Context, provider *v1alpha1.ClusterProvider, secret *corev1.Secret) (time.Duration, error) {
	cluster, err := r.Clusters.Get(ctx, multicluster.ClusterName(provider.Name))
	if err != nil {
		return retryInterval, nil //nolint:nilerr // It is another shard's, or this one has only just started.
	}
	current := cluster.GetConfig().BearerToken
	validity := credential.OfToken(current)
	if left := time.Until(validity.RenewAt()); left > 0 || !validity.Known() {
		return min(max(left, 0), time.Hour), nil
	}
	kubeconfig, err := clientcmd.Load(secret.Data[kubeconfigKey])
	if err != nil || len(kubeconfig.AuthInfos) != 1 {
		return 0, fmt.Errorf("the key %s of Secret %s is not a kubeconfig with one user", kubeconfigKey, secret.Name)
	}
	core, err := corev1client.NewForConfigAndClient(cluster.GetConfig(), cluster.GetHTTPClient())
	if err != nil {
		return 0, err
	}
	lifetime, err := time.ParseDuration(secret.Annotations[credential.LifetimeAnnotation])
	if err != nil {
		lifetime = validity.Until.Sub(validity.From)
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	namespace, name, _ := strings.Cut(secret.Annotations[credential.ServiceAccountAnnotation], "/")
	for _, user := range kubeconfig.AuthInfos {
		if user.Token != current {
			// The connection has yet to follow the Secret.
			return retryInterval, nil
		}
		issued, err := core.ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))},
		}, metav1.CreateOptions{})
		if err != nil {
			return 0, err
		}
		// A spoke must not be able to keep the hub renewing.
		user.Token = issued.Status.Token
		if time.Until(credential.OfToken(user.Token).RenewAt()) < retryInterval {
			return 0, errors.New("the cluster gives a token that is due for renewal at once: check its clock")
		}
	}
	secret.Data[kubeconfigKey], err = clientcmd.Write(*kubeconfig)
	if err == nil {
		err = r.Client.Update(ctx, secret)
	}
	if err == nil {
		log.FromContext(ctx).Info("Renewed the token")
	}
	return retryInterval, err
}
