package register

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/auditapi"
)

// agentWebhook is the name of the ValidatingWebhookConfiguration in the agent's chart.
const agentWebhook = "tideway-agent"

// sensitiveTypesIn returns the hub's sensitive types other than Secrets, from the settings of its ingress.
func sensitiveTypesIn(ingress map[string]string) []string {
	return strings.FieldsFunc(ingress[auditapi.SensitiveKey], func(r rune) bool { return r == ',' })
}

// planWebhook returns the webhook that a join installs, or nil if the cluster is to have none. It changes nothing.
func (h *HubClient) planWebhook(ctx context.Context, spoke *SpokeClient, j JoinOptions) (*authorsWebhook, error) {
	provider, err := h.findProvider(ctx, j.Name)
	if err != nil || !j.wantsWebhook(provider) {
		return nil, err
	}
	ingress, err := h.readIngress(ctx, "admission review")
	if err != nil {
		return nil, err
	}
	served, err := spoke.apiResources()
	if err != nil {
		return nil, err
	}
	return &authorsWebhook{
		name: j.account().Name, url: ingress[agentapi.URLKey] + admissionapi.Path + j.Name, ca: []byte(ingress[auditapi.CAKey]),
		namespaces: j.Namespaces, sensitive: sensitiveTypesIn(ingress), served: served,
	}, nil
}

// apiResources returns the resources of each API group of the spoke. It leaves out a group whose server does not answer.
func (s *SpokeClient) apiResources() (map[string][]metav1.APIResource, error) {
	types, err := discovery.NewDiscoveryClientForConfig(s.config)
	if err != nil {
		return nil, err
	}
	lists, err := types.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, s.describeError(err)
	}
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		group, _, hasGroup := strings.Cut(list.GroupVersion, "/")
		if !hasGroup {
			group = corev1.GroupName
		}
		served[group] = append(served[group], list.APIResources...)
	}
	return served, nil
}

// removalRights returns the role and the binding that let the hub's account delete its own webhook, and no other.
// With them, tideway leave needs no admin's kubeconfig to stop the spoke from sending its writes to the hub.
func removalRights(account client.ObjectKey) []client.Object {
	named := metav1.ObjectMeta{Name: account.Name + ":authors", Labels: map[string]string{accountLabel: account.Name}}
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{admissionv1.GroupName}, Resources: []string{"validatingwebhookconfigurations"},
			ResourceNames: []string{account.Name}, Verbs: []string{"get", "delete"},
		}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named,
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: named.Name},
		},
	}
}

// mayHaveWebhook reports whether a cluster has been given the webhook for authors. The webhook stays on the cluster when
// attribution is turned off or switched to audit events, and so does the Secret with the hash of its token on the hub.
func (h *HubClient) mayHaveWebhook(ctx context.Context, provider *v1alpha1.ClusterProvider) (bool, error) {
	secret, err := h.findSecret(ctx, admissionapi.SecretName(provider.Name))
	return secret.Data[agentapi.TokenHashKey] != nil || provider.Spec.Attribution.Source == v1alpha1.AttributionAdmission, err
}

// installWebhook creates or updates a joined cluster's webhook. It keeps the webhook's token if the hub accepts that token
// from this cluster. A cluster that was restored from a backup has the token of the cluster that it replaces, and gets a new one.
func (h *HubClient) installWebhook(ctx context.Context, changes *undoLog, spoke *SpokeClient, cluster string, webhook *authorsWebhook) error {
	secret, err := h.findSecret(ctx, admissionapi.SecretName(cluster))
	if err != nil {
		return err
	}
	stored, err := spoke.findWebhook(ctx, webhook.name)
	if err != nil {
		return spoke.describeError(err)
	}
	token := admissionapi.TokenIn(webhookURL(stored))
	isSameCluster := string(secret.Data[admissionapi.ClusterIDKey]) == spoke.id
	if !isSameCluster || !bytes.Equal(secret.Data[agentapi.TokenHashKey], agentapi.HashToken(token)) {
		token = newWebhookToken()
	}
	want := webhook.configuration(token)

	// An API server before Kubernetes 1.28 drops the conditions that keep sensitive types away from the webhook.
	trial := want.DeepCopy()
	trial.Name, trial.GenerateName = "", "tideway-"
	if err := spoke.client.Create(ctx, trial, client.DryRunAll); err != nil {
		return spoke.describeError(err)
	}
	if len(trial.Webhooks) == 0 || len(trial.Webhooks[0].MatchConditions) == 0 {
		return errors.New("the spoke does not support the matchConditions of webhooks: upgrade it to Kubernetes 1.28, or leave out --authors")
	}
	if err := h.storeWebhookToken(ctx, changes, cluster, spoke.id, token); err != nil {
		return err
	}
	return spoke.applyAccountObject(ctx, changes, want)
}

// newWebhookToken returns a token in lower case, which is what the path of a webhook allows.
func newWebhookToken() string { return strings.ToLower(rand.Text()) }

// storeWebhookToken stores the hash of a webhook's token on the hub, with the id of the cluster that has the token.
func (h *HubClient) storeWebhookToken(ctx context.Context, changes *undoLog, cluster, clusterID, token string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: admissionapi.SecretName(cluster)}}
	errForeignSecret := fmt.Errorf("the Secret %s/%s exists, and tideway join has not made it: choose another name for the cluster",
		secret.Namespace, secret.Name)
	err := changes.createOrUpdate(ctx, h.client, secret, func() error {
		if exists(secret) && secret.Data[agentapi.TokenHashKey] == nil {
			return errForeignSecret
		}
		secret.Data = map[string][]byte{agentapi.TokenHashKey: agentapi.HashToken(token), admissionapi.ClusterIDKey: []byte(clusterID)}
		return nil
	})
	if errors.Is(err, errForeignSecret) {
		return err
	}
	return h.describeError(err)
}

// rotateWebhookToken gives a joined cluster's webhook a new token, if the cluster has a webhook.
func (h *HubClient) rotateWebhookToken(ctx context.Context, spoke *SpokeClient, provider *v1alpha1.ClusterProvider, name string) error {
	if hasWebhook, err := h.mayHaveWebhook(ctx, provider); err != nil || !hasWebhook {
		return err
	}
	// The old token ends even if the webhook cannot be changed.
	token := newWebhookToken()
	if err := h.storeWebhookToken(ctx, &undoLog{}, provider.Name, spoke.id, token); err != nil {
		return err
	}
	stored, err := spoke.findWebhook(ctx, name)
	if err != nil || webhookURL(stored) == "" {
		return spoke.describeError(err)
	}
	stored.Webhooks[0].ClientConfig.URL = new(admissionapi.WithToken(webhookURL(stored), token))
	return spoke.describeError(spoke.client.Update(ctx, stored))
}

// uninstallWebhook removes the webhook of an earlier join, and then the hash of its token, which shows that there is a webhook.
func (h *HubClient) uninstallWebhook(ctx context.Context, spoke *SpokeClient, provider *v1alpha1.ClusterProvider, j JoinOptions) error {
	hasWebhook, err := h.mayHaveWebhook(ctx, provider)
	if err != nil {
		return err
	}
	if err := spoke.removeWebhook(ctx, j.account().Name, hasWebhook || j.Authors != nil); err != nil {
		return err
	}
	return h.deleteWebhookToken(ctx, j.Name)
}

// deleteWebhookToken makes the hub refuse the reviews of a joined cluster.
func (h *HubClient) deleteWebhookToken(ctx context.Context, cluster string) error {
	secret, err := h.findSecret(ctx, admissionapi.SecretName(cluster))
	if err != nil || secret.Data[agentapi.TokenHashKey] == nil {
		return err
	}
	return h.describeError(client.IgnoreNotFound(h.client.Delete(ctx, secret)))
}

// findWebhook reads a ValidatingWebhookConfiguration. The result is empty if there is none, and if it is not Tideway's.
func (s *SpokeClient) findWebhook(ctx context.Context, name string) (*admissionv1.ValidatingWebhookConfiguration, error) {
	stored := &admissionv1.ValidatingWebhookConfiguration{}
	err := s.client.Get(ctx, client.ObjectKey{Name: name}, stored)
	if err != nil || len(stored.Webhooks) != 1 || stored.Webhooks[0].Name != admissionapi.WebhookName {
		return &admissionv1.ValidatingWebhookConfiguration{}, client.IgnoreNotFound(err)
	}
	return stored, nil
}

// webhookURL returns the URL in the result of findWebhook, or "" if there is none.
func webhookURL(stored *admissionv1.ValidatingWebhookConfiguration) string {
	if len(stored.Webhooks) == 0 || stored.Webhooks[0].ClientConfig.URL == nil {
		return ""
	}
	return *stored.Webhooks[0].ClientConfig.URL
}

// removeWebhook deletes the webhook for authors, if there is one. Unless the webhook is expected, the user need not
// have the right to look for it.
func (s *SpokeClient) removeWebhook(ctx context.Context, name string, expected bool) error {
	stored, err := s.findWebhook(ctx, name)
	if apierrors.IsForbidden(err) && !expected {
		return nil
	}
	if err == nil && exists(stored) {
		err = client.IgnoreNotFound(s.client.Delete(ctx, stored))
	}
	return s.describeError(err)
}

// removeWebhookAsHub deletes a joined cluster's webhook with the hub's own token, and reports whether the webhook is gone.
// It takes only the address, the TLS settings and the token from the stored kubeconfig, and so runs no plugin.
func removeWebhookAsHub(ctx context.Context, kubeconfig *corev1.Secret, cluster, name string) bool {
	stored, err := clientcmd.Load(kubeconfig.Data[kubeconfigKey])
	if err != nil || stored.Clusters[cluster] == nil || stored.AuthInfos[cluster] == nil {
		return false
	}
	server := stored.Clusters[cluster]
	spoke, err := ConnectSpoke(ctx, &rest.Config{
		Host: server.Server, BearerToken: stored.AuthInfos[cluster].Token,
		TLSClientConfig: rest.TLSClientConfig{
			CAData: server.CertificateAuthorityData, ServerName: server.TLSServerName, Insecure: server.InsecureSkipTLSVerify,
		},
	})
	return err == nil && spoke.removeWebhook(ctx, name, true) == nil
}
