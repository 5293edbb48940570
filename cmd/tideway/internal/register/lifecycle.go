package register

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
)

// EditSpec patches the spec of a ClusterProvider, and prints "Cluster <name> is <state>."
func (h *HubClient) EditSpec(ctx context.Context, name, state string, edit func(*v1alpha1.ClusterProviderSpec)) error {
	provider, err := h.getProvider(ctx, name)
	if err != nil {
		return err
	}
	patch := client.MergeFrom(provider.DeepCopy())
	edit(&provider.Spec)
	if err := h.client.Patch(ctx, provider, patch); err != nil {
		return h.describeError(err)
	}
	h.printLine("Cluster %s is %s.", name, state)
	return nil
}

// namesJoinSecret reports whether a ClusterProvider takes its kubeconfig from a Secret with the name that tideway join uses.
func namesJoinSecret(provider *v1alpha1.ClusterProvider) bool {
	return provider.Spec.KubeConfig != nil && string(provider.Spec.KubeConfig.SecretRef.Name) == secretNameOf(provider.Name)
}

// joinedAccount returns the kubeconfig's Secret and the ServiceAccount of a cluster that tideway join has registered.
// The Secret is nil for a cluster that was registered in another way. If the user has named a spoke, it has to be that cluster.
func (h *HubClient) joinedAccount(
	ctx context.Context, provider *v1alpha1.ClusterProvider, spoke *SpokeClient,
) (*corev1.Secret, client.ObjectKey, error) {
	secret, err := h.findSecret(ctx, secretNameOf(provider.Name))
	if err != nil || secret.Annotations[clusterAnnotation] == "" || !namesJoinSecret(provider) {
		return nil, client.ObjectKey{}, err
	}
	if spoke != nil && spoke.id != secret.Annotations[clusterAnnotation] {
		return nil, client.ObjectKey{}, fmt.Errorf("the cluster at %s is not the one that has joined as %s: check the spoke's context",
			spoke.config.Host, provider.Name)
	}
	namespace, name, _ := strings.Cut(secret.Annotations[credential.ServiceAccountAnnotation], "/")
	return secret, client.ObjectKey{Namespace: namespace, Name: name}, nil
}

// Rotate invalidates every token of the hub's ServiceAccount on a spoke, and gives the hub and its webhook new tokens.
// It deletes and recreates the ServiceAccount, because whoever has stolen one token may have used it to request more.
func (h *HubClient) Rotate(ctx context.Context, spoke *SpokeClient, name string, timeout time.Duration) error {
	provider, err := h.getProvider(ctx, name)
	if err != nil {
		return err
	}
	secret, account, err := h.joinedAccount(ctx, provider, spoke)
	if err != nil {
		return err
	}
	if secret == nil {
		return fmt.Errorf("tideway join has not registered cluster %s: "+
			"give an agent a new key with tideway invite --replace, and any other cluster a new kubeconfig", name)
	}
	stored, err := clientcmd.Load(secret.Data[kubeconfigKey])
	lifetime, lifetimeErr := time.ParseDuration(secret.Annotations[credential.LifetimeAnnotation])
	if err != nil || lifetimeErr != nil || stored.Clusters[name] == nil {
		return fmt.Errorf("the Secret %s/%s is no longer as tideway join wrote it: run tideway join again", h.namespace, secret.Name)
	}
	// The old tokens cannot be brought back, so check with dry runs that the later steps are allowed.
	if err := h.client.Update(ctx, secret, client.DryRunAll); err != nil {
		return h.describeError(err)
	}
	if err := client.IgnoreAlreadyExists(spoke.client.Create(ctx, serviceAccount(account), client.DryRunAll)); err != nil {
		return spoke.describeError(err)
	}
	if err := client.IgnoreNotFound(spoke.client.Delete(ctx, serviceAccount(account))); err != nil {
		return spoke.describeError(err)
	}

	var token string
	err = spoke.describeError(spoke.client.Create(ctx, serviceAccount(account)))
	if err == nil {
		token, err = spoke.requestToken(ctx, account, lifetime)
	}
	if err == nil {
		storedAccess := SpokeAccess{}.withDefaults(secret)
		j := JoinOptions{Name: name, SpokeAccess: storedAccess, AccountNamespace: account.Namespace, TokenLifetime: lifetime}
		err = h.describeError(h.storeKubeconfig(ctx, &undoLog{}, spoke, j, stored.Clusters[name], token))
	}
	if err != nil {
		return fmt.Errorf("the old tokens have ended, and the hub has no new one: %w; run tideway rotate again", err)
	}
	if err := h.rotateWebhookToken(ctx, spoke, provider, account.Name); err != nil {
		return fmt.Errorf("the hub has a new token, but the webhook for authors has none: %w; run tideway rotate again", err)
	}
	ready, err := h.waitForReady(ctx, provider, credential.OfToken(token), timeout)
	if err == nil {
		h.printLine("The old tokens have ended.")
		h.printState(provider, ready)
	}
	return err
}

// Leave removes a cluster from the hub. The cluster's files stay in Git.
// spoke is nil if the user has not named the spoke. Otherwise Leave also deletes the hub's ServiceAccount and roles there.
// It deletes a joined cluster's webhook for authors in either case, if it can reach the cluster.
func (h *HubClient) Leave(ctx context.Context, spoke *SpokeClient, name string, confirm func(question string) error) error {
	provider, err := h.getProvider(ctx, name)
	if err != nil {
		return err
	}
	lacksSecret := conditions.GetReason(provider, v1alpha1.ValidatedCondition) == v1alpha1.KubeConfigSecretNotFoundReason
	if source := provider.Labels[v1alpha1.DiscoveredByLabel]; source != "" && !lacksSecret {
		return fmt.Errorf("cluster %s was discovered through %s, and would come back: "+
			"remove it there, or keep it out with tideway revoke %[1]s", name, source)
	}
	secret, account, err := h.joinedAccount(ctx, provider, spoke)
	switch {
	case err != nil:
		return err
	case secret == nil && !lacksSecret && namesJoinSecret(provider):
		// The hub has not reported the Secret as missing, so this command is probably looking in the wrong namespace.
		return fmt.Errorf("namespace %s has no Secret %s from tideway join: --namespace must be the hub's", h.namespace, secretNameOf(name))
	case provider.Spec.Agent != nil && spoke != nil && spoke.id != provider.Status.ClusterID:
		return fmt.Errorf("the cluster at %s is not the one whose agent has connected as %s: check the spoke's context", spoke.config.Host, name)
	case provider.Spec.Agent == nil && secret == nil && spoke != nil:
		return fmt.Errorf("the hub knows of no account that tideway join has made for cluster %s: leave out the spoke", name)
	}
	h.warnOfHolds(ctx, name)
	if err := confirm(fmt.Sprintf("Remove cluster %s, with its labels and policy?", name)); err != nil {
		return err
	}
	if err := h.client.Delete(ctx, provider, client.DryRunAll); err != nil {
		return h.describeError(err)
	}
	hasWebhook, err := h.mayHaveWebhook(ctx, provider)
	if err != nil {
		return err
	}
	if spoke != nil {
		if err := spoke.removeWebhook(ctx, cmp.Or(account.Name, agentWebhook), hasWebhook); err != nil {
			return err
		}
	}
	manualStep := ""
	switch {
	case provider.Spec.Agent != nil:
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: agentapi.SecretName(name)}}
		remains := "its agent"
		if hasWebhook && spoke == nil {
			remains = "its agent and the webhook for authors"
		}
		manualStep = " To remove " + remains + ", run there: helm uninstall tideway-agent --namespace tideway-system"
	case secret != nil && spoke == nil:
		remains := "Its account is still there; to remove that"
		kinds := "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
		if hasWebhook && !removeWebhookAsHub(ctx, secret, name, account.Name) {
			remains = "Its account and the webhook for authors are still there; to remove them"
			kinds += ",validatingwebhookconfigurations"
		}
		manualStep = fmt.Sprintf(" %s, run against it: kubectl delete %s -A -l %s=%s", remains, kinds, accountLabel, account.Name)
	case secret != nil:
		if err := spoke.pruneAccount(ctx, account, nil); err != nil {
			return err
		}
	case hasWebhook:
		manualStep = " The webhook for authors may still be there; to remove it, run against it: " +
			"kubectl delete validatingwebhookconfigurations -l " + accountLabel + "=" + JoinOptions{Name: name}.account().Name
	}
	// The ClusterProvider is deleted last, so that the command can be run again after a failure.
	if err := h.deleteWebhookToken(ctx, name); err != nil {
		return err
	}
	err = h.deleteAuditToken(ctx, provider)
	if err == nil && secret != nil {
		err = client.IgnoreNotFound(h.client.Delete(ctx, secret))
	}
	if err == nil {
		err = client.IgnoreNotFound(h.client.Delete(ctx, provider))
	}
	if err == nil {
		h.printLine("Cluster %s has left, and its files stay in Git.%s", name, manualStep)
	}
	return h.describeError(err)
}

// ApprovePrune shows the deletes that a cluster's GitTargets hold back, asks for confirmation, and approves them.
// The approval names the set of deletes that was shown, so it does not cover a set that has changed meanwhile.
func (h *HubClient) ApprovePrune(ctx context.Context, cluster string, confirm func(question string) error) error {
	if _, err := h.getProvider(ctx, cluster); err != nil {
		return err
	}
	var targets v1alpha1.GitTargetList
	if err := h.client.List(ctx, &targets); err != nil {
		return h.describeError(err)
	}
	held := slices.DeleteFunc(targets.Items, func(t v1alpha1.GitTarget) bool {
		return string(t.Spec.ClusterProviderRef.Name) != cluster || t.Status.HeldDeletes == nil
	})
	if len(held) == 0 {
		h.printLine("No target of cluster %s holds deletes.", cluster)
		return nil
	}
	for _, target := range held {
		deletes := target.Status.HeldDeletes
		h.printLine("%s/%s would remove %s from %s, because %s:",
			target.Namespace, target.Name, phrase.Count(int(deletes.Documents), "document"), target.Spec.Path, deletes.Cause)
		for _, object := range deletes.Objects {
			h.printLine("  %s", object)
		}
		if more := int(deletes.Documents) - len(deletes.Objects); more > 0 {
			h.printLine("  and %d more", more)
		}
	}
	if err := confirm("Remove them?"); err != nil {
		return err
	}
	for _, target := range held {
		patch := client.MergeFrom(target.DeepCopy())
		metav1.SetMetaDataAnnotation(&target.ObjectMeta, v1alpha1.ApprovePruneAnnotation, target.Status.HeldDeletes.Approval)
		if err := h.client.Patch(ctx, &target, patch); err != nil {
			return h.describeError(err)
		}
	}
	h.printLine("Released the deletes of %s.", phrase.Count(len(held), "target"))
	return nil
}
