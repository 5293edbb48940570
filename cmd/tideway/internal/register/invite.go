package register

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
)

// InviteOptions says how a cluster is invited.
type InviteOptions struct {
	Name string
	ProviderSettings
	SpokeAccess
	// TTL is how long the token lasts.
	TTL time.Duration
	// Approve skips the wait for tideway approve.
	Approve bool
	// Replace shuts out the agent that has enrolled, for that of a rebuilt cluster.
	Replace bool
	// Chart is where Helm finds the agent's chart.
	Chart string
}

// Invite registers a cluster that is to dial in, and returns the command that installs its agent.
func (h *HubClient) Invite(ctx context.Context, invite InviteOptions) (_ string, err error) {
	ingress, err := h.checkInvite(ctx, &invite)
	if err != nil {
		return "", err
	}
	var changes undoLog
	defer changes.rollBackOnError(ctx, &err)
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: invite.Name}}
	err = changes.createOrUpdate(ctx, h.client, provider, func() error {
		if !exists(provider) {
			provider.Spec.Agent, provider.Spec.Approval = &v1alpha1.Agent{}, v1alpha1.ApprovalPending
		}
		if invite.Approve {
			provider.Spec.Approval = v1alpha1.ApprovalApproved
		}
		provider.Spec.Suspend = provider.Spec.Suspend || invite.Replace
		invite.applyTo(provider, invite.SpokeAccess)
		return nil
	})
	token, expiry := rand.Text(), time.Now().Add(invite.TTL).UTC().Format(time.RFC3339)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: agentapi.SecretName(invite.Name)}}
	if err == nil {
		err = changes.createOrUpdate(ctx, h.client, secret, func() error {
			secret.Data = map[string][]byte{agentapi.TokenHashKey: agentapi.HashToken(token), agentapi.ExpiresAtKey: []byte(expiry)}
			invite.storeIn(secret)
			return nil
		})
	}
	if err == nil && invite.Replace {
		// Nobody knows the new cluster's id yet, so the first that answers is recorded.
		err = h.client.Status().Patch(ctx, provider, client.RawPatch(types.MergePatchType, []byte(`{"status": {"clusterID": null, "credentialExpiresAt": null}}`)))
	}
	if err != nil {
		return "", h.describeError(err)
	}

	h.printLine("Run this against cluster %s before %s. The token works once.\n", invite.Name, expiry)
	return invite.helmCommand(ingress, token), nil
}

// NextStep returns what is left to do once the agent of an invited cluster runs.
func (i InviteOptions) NextStep() string {
	switch {
	case i.Replace:
		return "Once the cluster holds what it should, run: tideway resume " + i.Name
	case i.Approve:
		return "The cluster is Ready once the agent has connected."
	default:
		return "Then run: tideway approve " + i.Name
	}
}

// checkInvite returns what the hub has published of its ingress, and completes the invite's access.
func (h *HubClient) checkInvite(ctx context.Context, invite *InviteOptions) (map[string]string, error) {
	if invite.TTL <= 0 {
		return nil, errors.New("--ttl must be positive")
	}
	provider, err := h.findProvider(ctx, invite.Name)
	if err != nil {
		return nil, err
	}
	secret, err := h.findSecret(ctx, agentapi.SecretName(invite.Name))
	if err != nil {
		return nil, err
	}
	var ingress corev1.ConfigMap
	if err := h.client.Get(ctx, client.ObjectKey{Namespace: h.namespace, Name: agentapi.IngressConfigMap}, &ingress); client.IgnoreNotFound(err) != nil {
		return nil, h.describeError(err)
	}
	switch {
	case ingress.Data[agentapi.URLKey] == "":
		return nil, fmt.Errorf("the hub in namespace %s has its ingress off, so no agent could reach it: set the chart's ingress.enabled and ingress.url", h.namespace)
	case invite.Replace && !exists(provider):
		return nil, fmt.Errorf("there is no cluster %s to replace: leave out --replace", invite.Name)
	case exists(provider) && provider.Spec.Agent == nil:
		return nil, fmt.Errorf("the name %s is taken by a cluster that is registered in another way: choose another, or run tideway leave %[1]s first", invite.Name)
	case exists(secret) && secret.Data[agentapi.TokenHashKey] == nil:
		return nil, fmt.Errorf("the Secret %s/%s exists, and tideway invite has not made it: choose another name for the cluster", h.namespace, secret.Name)
	case exists(provider) && secret.Data[agentapi.AgentKeyKey] != nil && !invite.Replace:
		return nil, fmt.Errorf("the name %s is taken by a cluster whose agent has enrolled: choose another, or add --replace to shut that agent out", invite.Name)
	}
	invite.SpokeAccess = invite.withDefaults(secret)
	return ingress.Data, nil
}

func (i InviteOptions) helmCommand(ingress map[string]string, token string) string {
	lines := []string{"helm upgrade --install tideway-agent " + shellQuote(i.Chart) + " --namespace tideway-system --create-namespace --reset-then-reuse-values"}
	set := func(flag, value string) { lines = append(lines, flag+" "+shellQuote(value)) }
	set("--set-string", "clusterName="+i.Name)
	set("--set-string", "hub.url="+ingress[agentapi.URLKey])
	set("--set-string", "hub.caPin="+ingress[agentapi.PinKey])
	set("--set-string", "token="+token)
	if image := ingress[agentapi.ImageKey]; strings.Contains(image, ":") {
		colon := strings.LastIndex(image, ":")
		set("--set-string", "image.repository="+image[:colon]+",image.tag="+image[colon+1:])
	}
	access, _ := json.Marshal(SpokeAccess{
		Namespaces: append([]string{}, i.Namespaces...), Secrets: i.Secrets, Write: i.Write, Deliver: append([]string{}, i.Deliver...), Wavefront: i.Wavefront,
	})
	set("--set-json", "access="+string(access))
	return strings.Join(lines, " \\\n  ")
}

var plainWord = regexp.MustCompile(`^[\w./:=@-]+$`)

// shellQuote makes text one word for a shell.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
