package register

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/auditapi"
)

// AuditOptions are the arguments of tideway audit-config.
type AuditOptions struct {
	Name string
	// Dir is the local directory that the files are written to. NodeDir is where the user will put them on the control-plane nodes.
	Dir, NodeDir string
	// Sensitive are further types whose bodies must not be logged, as group/resource.
	Sensitive []string
	// Rotate replaces the token with which the API server posts to its audit route on the hub. The old token stays valid for Overlap.
	Rotate  bool
	Overlap time.Duration
}

// ConfigureAudit writes the audit policy and the webhook kubeconfig with which a cluster's API server sends audit events to the hub.
// It stores the webhook's token on the hub, and enables attribution if the cluster is already registered.
func (h *HubClient) ConfigureAudit(ctx context.Context, audit AuditOptions) (err error) {
	provider, err := h.findProvider(ctx, audit.Name)
	if err != nil {
		return err
	}
	ingress, err := h.readIngress(ctx, "audit event")
	if err != nil {
		return err
	}
	policy, err := auditPolicy(sensitiveTypesIn(ingress), audit.Sensitive)
	if err != nil {
		return err
	}

	hadWebhook := provider.Spec.Attribution.ByAdmission()
	route := provider.AuditRoute()
	secret, err := h.findSecret(ctx, auditapi.SecretName(route))
	if err != nil {
		return err
	}
	if exists(secret) && secret.Data[auditapi.TokenKey] == nil {
		return fmt.Errorf("the Secret %s/%s exists, and tideway audit-config has not made it: "+
			"set another spec.attribution.auditRoute", h.namespace, secret.Name)
	}

	var changes undoLog
	defer changes.rollBackOnError(ctx, &err)
	err = changes.createOrUpdate(ctx, h.client, secret, func() error {
		audit.ensureToken(secret)
		return nil
	})
	if err == nil && exists(provider) {
		err = changes.createOrUpdate(ctx, h.client, provider, func() error {
			provider.Spec.Attribution.Enabled = true
			provider.Spec.Attribution.Source = v1alpha1.AttributionAudit
			return nil
		})
	}
	if err != nil {
		return h.describeError(err)
	}
	webhook, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"tideway": {
			Server:                   ingress[agentapi.URLKey] + auditapi.Path + route,
			CertificateAuthorityData: []byte(ingress[auditapi.CAKey]),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"tideway": {Token: string(secret.Data[auditapi.TokenKey])}},
		Contexts:       map[string]*clientcmdapi.Context{"tideway": {Cluster: "tideway", AuthInfo: "tideway"}},
		CurrentContext: "tideway",
	})
	if err == nil {
		err = audit.writeFiles(policy, webhook)
	}
	if err != nil {
		return fmt.Errorf("write to --out: %w", err)
	}
	h.printLine("%s", audit.instructions(exists(provider)))
	if hadWebhook {
		h.printLine("The hub no longer uses the cluster's webhook. To remove it, run tideway join or tideway invite with --authors=false.")
	}
	return nil
}

// ensureToken puts a new token into an audit route's Secret if it has none, or if the user has asked to rotate the token.
func (a AuditOptions) ensureToken(secret *corev1.Secret) {
	current := secret.Data[auditapi.TokenKey]
	if len(current) > 0 && !a.Rotate {
		return
	}
	secret.Data = map[string][]byte{auditapi.TokenKey: []byte(rand.Text())}
	if len(current) > 0 && a.Overlap > 0 {
		secret.Data[auditapi.PreviousKey] = current
		secret.Data[auditapi.PreviousUntilKey] = time.Now().Add(a.Overlap).UTC().AppendFormat(nil, time.RFC3339)
	}
}

const policyFile, webhookFile = "policy.yaml", "webhook.kubeconfig"

func (a AuditOptions) writeFiles(policy, webhook []byte) error {
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return err
	}
	// The kubeconfig holds the token. Remove an existing file first, because WriteFile would keep that file's permissions.
	path := filepath.Join(a.Dir, webhookFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(a.Dir, policyFile), policy, 0o600), os.WriteFile(path, webhook, 0o600))
}

func (a AuditOptions) instructions(registered bool) string {
	nodeDir := strings.TrimSuffix(a.NodeDir, "/")
	text := fmt.Sprintf(`Copy %[1]s and %[2]s from %[3]s to %[4]s on every control-plane node, and start kube-apiserver with:

  --audit-policy-file=%[4]s/%[1]s
  --audit-webhook-config-file=%[4]s/%[2]s
  --audit-webhook-batch-max-wait=500ms
  --audit-webhook-initial-backoff=500ms
  --audit-webhook-truncate-enabled=true
  --audit-webhook-truncate-max-event-size=%[5]d
  --audit-webhook-truncate-max-batch-size=%[6]d

%[2]s holds the token for sending audit events: protect it like a private key.`,
		policyFile, webhookFile, a.Dir, nodeDir, auditapi.MaxBatch/4, auditapi.MaxBatch/2)
	if !registered {
		text += "\nThere is no ClusterProvider " + a.Name + " yet. Once there is, set its spec.attribution.enabled or run this again."
	}
	return text
}

// deleteAuditToken deletes the token of a ClusterProvider's audit route, unless another ClusterProvider shares the route.
// Otherwise a cluster that has left could send audit events for a later cluster with the same name.
func (h *HubClient) deleteAuditToken(ctx context.Context, leaving *v1alpha1.ClusterProvider) error {
	var providers v1alpha1.ClusterProviderList
	if err := h.client.List(ctx, &providers); err != nil {
		return err
	}
	shared := slices.ContainsFunc(providers.Items, func(other v1alpha1.ClusterProvider) bool {
		return other.Name != leaving.Name && other.AuditRoute() == leaving.AuditRoute()
	})
	if shared {
		return nil
	}
	secret := &corev1.Secret{}
	err := h.client.Get(ctx, client.ObjectKey{Namespace: h.namespace, Name: auditapi.SecretName(leaving.AuditRoute())}, secret)
	if err == nil && secret.Data[auditapi.TokenKey] != nil {
		err = h.client.Delete(ctx, secret)
	}
	return client.IgnoreNotFound(err)
}
