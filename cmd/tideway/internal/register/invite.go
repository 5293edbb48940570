package register

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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

// InviteOptions are the arguments of tideway invite.
type InviteOptions struct {
	Name string
	ProviderSettings
	SpokeAccess
	// TTL is how long the agent has to enroll with the token.
	TTL time.Duration
	// Approve approves the cluster at once, so that nobody has to run tideway approve.
	Approve bool
	// Replace locks out the enrolled agent, so that the agent of a rebuilt cluster can enroll. The cluster is left suspended.
	Replace bool
	// Chart is where Helm finds the agent's chart.
	Chart string
}

// Invite registers a cluster whose agent will dial the hub, and returns the Helm command that installs the agent.
// That command holds a one-time token, of which the hub stores only the hash. The user's next step follows the command.
func (h *HubClient) Invite(ctx context.Context, invite InviteOptions) (_ string, err error) {
	ingress, previous, err := h.checkInvite(ctx, invite)
	if err != nil {
		return "", err
	}
	if previous.Data[agentapi.AgentKeyKey] != nil && invite.setsOnlyAuthors() {
		switch provider, err := h.findProvider(ctx, invite.Name); {
		case err != nil:
			return "", err
		case exists(provider):
			return h.switchAuthors(ctx, invite, ingress)
		}
	}
	invite.SpokeAccess = invite.withDefaults(previous)

	var changes undoLog
	defer changes.rollBackOnError(ctx, &err)
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: invite.Name}}
	err = changes.createOrUpdate(ctx, h.client, provider, func() error {
		if !exists(provider) {
			provider.Spec.Agent = &v1alpha1.Agent{}
			provider.Spec.Approval = v1alpha1.ApprovalPending
		}
		if invite.Approve {
			provider.Spec.Approval = v1alpha1.ApprovalApproved
		}
		provider.Spec.Suspend = provider.Spec.Suspend || invite.Replace
		invite.applyTo(provider, invite.SpokeAccess)
		return nil
	})
	token := rand.Text()
	expiry := time.Now().Add(invite.TTL).UTC().Format(time.RFC3339)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: agentapi.SecretName(invite.Name)}}
	if err == nil {
		err = changes.createOrUpdate(ctx, h.client, secret, func() error {
			secret.Data = map[string][]byte{agentapi.TokenHashKey: agentapi.HashToken(token), agentapi.ExpiresAtKey: []byte(expiry)}
			invite.storeIn(secret)
			return nil
		})
	}
	if err == nil && invite.Replace {
		// The rebuilt cluster's id is not known yet. Clear the old id, so that the hub records the id of the first cluster that answers.
		forgetCluster := []byte(`{"status": {"clusterID": null, "credentialExpiresAt": null}}`)
		err = h.client.Status().Patch(ctx, provider, client.RawPatch(types.MergePatchType, forgetCluster))
	}
	if err != nil {
		return "", h.describeError(err)
	}

	h.printLine("Run this against cluster %s before %s. The token works once.\n", invite.Name, expiry)
	return invite.helmCommand(ingress, token, provider.Spec.Attribution.ByAdmission()) + "\n\n" + invite.nextStep(), nil
}

// setsOnlyAuthors reports whether --authors is the only flag that says something about the cluster.
// Only such an invite may name a cluster whose agent has enrolled, so that a name that is taken by mistake changes no policy.
func (i InviteOptions) setsOnlyAuthors() bool {
	onlyAuthors := InviteOptions{Name: i.Name, TTL: i.TTL, Chart: i.Chart, ProviderSettings: ProviderSettings{Authors: i.Authors}}
	return i.Authors != nil && reflect.DeepEqual(i, onlyAuthors)
}

// switchAuthors turns attribution by admission on or off for a cluster whose agent has enrolled.
// It returns the Helm command that adds, updates or removes the webhook. The agent keeps its key.
func (h *HubClient) switchAuthors(ctx context.Context, invite InviteOptions, ingress map[string]string) (string, error) {
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: invite.Name}}
	err := new(undoLog).createOrUpdate(ctx, h.client, provider, func() error {
		invite.applyTo(provider, invite.SpokeAccess)
		return nil
	})
	if err != nil {
		return "", h.describeError(err)
	}
	h.printLine("Cluster %s has an agent already. Run this against that cluster.\n", invite.Name)
	return invite.helmCommand(ingress, "", *invite.Authors), nil
}

// nextStep tells the user what is left to do once the invited cluster's agent runs.
func (i InviteOptions) nextStep() string {
	switch {
	case i.Replace:
		return "Once the cluster's objects are restored, run: tideway resume " + i.Name
	case i.Approve:
		return "The cluster is Ready once the agent has connected."
	default:
		return "Then run: tideway approve " + i.Name
	}
}

// checkInvite refuses an invite that is invalid or would take another cluster's name. It changes nothing.
// It returns the settings of the hub's ingress, and the Secret of an earlier invite, which is empty if there was none.
func (h *HubClient) checkInvite(ctx context.Context, invite InviteOptions) (map[string]string, *corev1.Secret, error) {
	if invite.TTL <= 0 {
		return nil, nil, errors.New("--ttl must be positive")
	}
	provider, err := h.findProvider(ctx, invite.Name)
	if err != nil {
		return nil, nil, err
	}
	secret, err := h.findSecret(ctx, agentapi.SecretName(invite.Name))
	if err != nil {
		return nil, nil, err
	}
	ingress, err := h.readIngress(ctx, "agent")
	if err != nil {
		return nil, nil, err
	}
	switch {
	case invite.Replace && !exists(provider):
		return nil, nil, fmt.Errorf("there is no cluster %s to replace: leave out --replace", invite.Name)
	case exists(provider) && provider.Spec.Agent == nil:
		return nil, nil, errRegisteredOtherwise(invite.Name)
	case exists(secret) && secret.Data[agentapi.TokenHashKey] == nil:
		return nil, nil, fmt.Errorf("the Secret %s/%s exists, and tideway invite has not made it: choose another name for the cluster",
			h.namespace, secret.Name)
	case exists(provider) && secret.Data[agentapi.AgentKeyKey] != nil && !invite.Replace && !invite.setsOnlyAuthors():
		return nil, nil, fmt.Errorf("the name %s is taken by a cluster whose agent has enrolled: "+
			"choose another, or add --replace to shut that agent out", invite.Name)
	}
	return ingress, secret, nil
}

// readIngress returns the data of the ConfigMap in which the hub publishes the URL and the CA of its ingress.
// It fails if the ingress is off. neededBy names what would connect to the ingress, for that error's message.
func (h *HubClient) readIngress(ctx context.Context, neededBy string) (map[string]string, error) {
	var ingress corev1.ConfigMap
	err := h.client.Get(ctx, client.ObjectKey{Namespace: h.namespace, Name: agentapi.IngressConfigMap}, &ingress)
	if client.IgnoreNotFound(err) != nil {
		return nil, h.describeError(err)
	}
	if ingress.Data[agentapi.URLKey] == "" {
		return nil, fmt.Errorf("the hub in namespace %s has its ingress off, so no %s could reach it: "+
			"set the chart's ingress.enabled and ingress.url", h.namespace, neededBy)
	}
	return ingress.Data, nil
}

// helmCommand returns the shell command that installs or upgrades the agent's chart, with or without the webhook for authors.
// Without a token, the command upgrades an installed agent, and keeps its identity and its access.
func (i InviteOptions) helmCommand(ingress map[string]string, token string, authors bool) string {
	lines := []string{"helm upgrade tideway-agent " + shellQuote(i.Chart) + " --namespace tideway-system --reset-then-reuse-values"}
	set := func(flag, value string) { lines = append(lines, flag+" "+shellQuote(value)) }
	if token != "" {
		lines[0] = "helm upgrade --install tideway-agent " + shellQuote(i.Chart) +
			" --namespace tideway-system --create-namespace --reset-then-reuse-values"
		set("--set-string", "clusterName="+i.Name)
		set("--set-string", "hub.url="+ingress[agentapi.URLKey])
		set("--set-string", "hub.caPin="+ingress[agentapi.PinKey])
		set("--set-string", "token="+token)
		// The chart gets empty lists rather than null, which would tell Helm to delete the value.
		access := i.SpokeAccess
		access.Namespaces = append([]string{}, access.Namespaces...)
		access.Deliver = append([]string{}, access.Deliver...)
		accessJSON, _ := json.Marshal(access)
		set("--set-json", "access="+string(accessJSON))
	}
	if image := ingress[agentapi.ImageKey]; strings.Contains(image, ":") {
		colon := strings.LastIndex(image, ":")
		set("--set-string", "image.repository="+image[:colon]+",image.tag="+image[colon+1:])
	}
	// The value is set even if it is false, because the command reuses the values of the last install.
	sensitive, _ := json.Marshal(append([]string{}, sensitiveTypesIn(ingress)...))
	set("--set-json", fmt.Sprintf("authors.enabled=%t,authors.sensitive=%s", authors, sensitive))
	return strings.Join(lines, " \\\n  ")
}

var plainWord = regexp.MustCompile(`^[\w./:=@-]+$`)

// shellQuote quotes text, if necessary, so that a POSIX shell reads it as one literal word.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
