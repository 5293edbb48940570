// Package token renews the ServiceAccount tokens that tideway join has stored on the hub. Each token is used to request
// its own successor from the spoke.
//
// Renewal has its own controller because it waits for spokes. A spoke that does not answer therefore delays only other
// renewals, and not the reconciles of ClusterProviders.
package token

import (
	"context"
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
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
)

const (
	requestTimeout = 10 * time.Second
	// retryInterval is the pause after a renewal, or after a failure. It is long because most of a token's lifetime
	// remains when its renewal is due, and because every failure makes an Event.
	retryInterval = time.Minute
	// maxCheckInterval is the longest pause between two looks at a token.
	maxCheckInterval = time.Hour
	// kubeconfigKey is the key of the Secret under which tideway join stores the kubeconfig.
	kubeconfigKey = "value"
)

// Reconciler renews the token in the kubeconfig Secret of a ClusterProvider.
type Reconciler struct {
	Client   client.Client
	Recorder events.EventRecorder
	// Namespace is the hub's own namespace, which holds the Secrets.
	Namespace string
	// Clusters holds only the clusters that this shard is connected to, so each token is renewed by one shard.
	Clusters multicluster.Provider
	// IsLeader reports whether this replica may write now.
	IsLeader func() bool
}

// SetupWithManager adds the controller to mgr. It need not watch Secrets: a new token changes status.credentialExpiresAt
// of its ClusterProvider, and that starts a reconcile.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("token").For(&v1alpha1.ClusterProvider{}).WithOptions(reconcile.Options()).Complete(r)
}

// Reconcile renews the token of a reachable cluster if the renewal is due. A failure is reported as an Event on the
// ClusterProvider, whose status belongs to another controller.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	provider := &v1alpha1.ClusterProvider{}
	if err := r.Client.Get(ctx, request.NamespacedName, provider); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if provider.Spec.KubeConfig == nil {
		return ctrl.Result{}, nil
	}
	secret := &corev1.Secret{}
	secretKey := client.ObjectKey{Namespace: r.Namespace, Name: string(provider.Spec.KubeConfig.SecretRef.Name)}
	if err := r.Client.Get(ctx, secretKey, secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	renewable := secret.Annotations[credential.ServiceAccountAnnotation] != ""
	if !renewable || !conditions.IsTrue(provider, v1alpha1.ReachableCondition) {
		return ctrl.Result{}, nil
	}
	if !r.IsLeader() {
		return ctrl.Result{RequeueAfter: retryInterval}, nil
	}
	spoke, err := r.Clusters.Get(ctx, multicluster.ClusterName(provider.Name))
	if err != nil {
		//nolint:nilerr // Another shard runs the cluster, or this replica has only just started and is not connected yet.
		return ctrl.Result{RequeueAfter: retryInterval}, nil
	}

	plan, err := planRenewal(spoke.GetConfig().BearerToken, secret, time.Now())
	if err == nil && !plan.renew {
		return ctrl.Result{RequeueAfter: plan.checkAfter}, nil
	}
	if err == nil {
		err = r.renew(ctx, spoke, secret, plan)
	}
	if err != nil && ctx.Err() == nil {
		r.Recorder.Eventf(provider, nil, corev1.EventTypeWarning, v1alpha1.RenewalFailedReason, "Renew",
			"cannot renew the token: %s; run tideway join again if this lasts", phrase.Cause(err))
	}
	return ctrl.Result{RequeueAfter: retryInterval}, nil
}

// renew requests a new token from the spoke, and stores it in the Secret.
func (r *Reconciler) renew(ctx context.Context, spoke cluster.Cluster, secret *corev1.Secret, plan renewalPlan) error {
	core, err := corev1client.NewForConfigAndClient(spoke.GetConfig(), spoke.GetHTTPClient())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(plan.lifetime.Seconds()))},
	}
	issued, err := core.ServiceAccounts(plan.account.Namespace).CreateToken(ctx, plan.account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if err := checkIssued(issued.Status.Token, time.Now()); err != nil {
		return err
	}

	plan.user.Token = issued.Status.Token
	secret.Data[kubeconfigKey], err = clientcmd.Write(*plan.kubeconfig)
	if err != nil {
		return err
	}
	if err := r.Client.Update(ctx, secret); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Renewed the token")
	return nil
}
