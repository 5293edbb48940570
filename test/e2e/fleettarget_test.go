package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func fleetTarget(f *fleet.Fleet) *v1alpha1.FleetTarget {
	return &v1alpha1.FleetTarget{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "all"}, Spec: v1alpha1.FleetTargetSpec{
		Template: v1alpha1.GitTargetTemplate{
			ProviderRef: v1alpha1.GitProviderReference{Name: "main"}, Branch: "main", Path: "{cluster}", IncludeNamespaces: new(false),
		},
		Rules: []v1alpha1.NamespacedResourceRule{{ResourceRule: v1alpha1.ResourceRule{Resources: []string{"configmaps"}}}},
	}}
}

func TestAFleetTargetFollowsTheClustersThatAPolicyGrants(t *testing.T) {
	f := fleet.For(t)
	team, own := f.Name+"-team", map[string]string{"fleet": f.Name}
	f.Spoke.Namespace(team, nil)
	prices := fleet.ConfigMap(team, "prices", "first")
	f.Spoke.Create(prices, f.ConfigMap("not-granted", "first"))
	m, all := f.NewMirror(), fleetTarget(f)
	m.Cluster.Labels, m.Cluster.Spec.AllowedNamespaces = own, nil
	second := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name + "-2", Labels: own}, Spec: *m.Cluster.Spec.DeepCopy()}
	all.Spec.ClusterSelector.MatchLabels = own
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, all)
	f.Hub.WaitFor(all, "Complete", "False/NothingSelected")
	file := func(cluster string) string { return cluster + "/" + team + "/configmaps/prices.yaml" }

	policy := &v1alpha1.ClusterPolicy{ObjectMeta: metav1.ObjectMeta{Name: f.Name}, Spec: v1alpha1.ClusterPolicySpec{
		ClusterSelector: metav1.LabelSelector{MatchLabels: own},
		Grants:          []v1alpha1.Grant{{Namespaces: *fleet.NamespacesNamed(f.Name), SourceNamespaces: *fleet.NamespacesNamed(team)}},
	}}
	f.Hub.Create(policy)
	f.Repo.WaitForFiles(file(f.Name))
	f.Hub.WaitUntil(m.Cluster, func() bool { return strings.Join(m.Cluster.Status.Policies, ",") == policy.Name })
	f.Hub.Create(second)
	f.Repo.WaitForFiles(file(f.Name), file(second.Name))
	f.Hub.WaitUntil(all, func() bool { return all.Status.CompleteClusters == 2 && all.Status.Objects == 2 })
	f.Hub.WaitUntil(policy, func() bool { return policy.Status.Clusters == 2 })
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "all-" + f.Name}}
	f.Hub.Get(target)
	require.Equal(t, v1alpha1.GitEditsRevert, target.Spec.GitEdits)
	require.EqualValues(t, 1, target.Generation, "what it keeps is not rewritten")

	f.Hub.Update(second, func() { second.Labels = nil })
	f.Hub.WaitUntil(all, func() bool { return all.Status.Clusters == 1 })
	f.Hub.MustKubectl("wait", "--for=delete", "-n", f.Name, "gittarget/all-"+second.Name, "--timeout="+fleet.WaitTimeout.String())
	setValue(f.Spoke, prices, "second")
	f.Repo.WaitForText(file(f.Name), "second")
	require.Contains(t, f.Repo.Read(file(second.Name)), "first")

	// Withdrawing the policy stops the mirror.
	f.Hub.Update(policy, func() { policy.Spec.Suspend = true })
	f.Link.WaitForWatches()
	f.Hub.WaitUntil(all, func() bool { return all.Status.Clusters == 0 })
	require.Len(t, f.Repo.Files(), 2)
}

func TestAFleetTargetGrantsNothingAndTakesOverNothing(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m, all := f.NewMirror("configmaps"), fleetTarget(f)
	m.Cluster.Labels = map[string]string{"fleet": f.Name}
	all.Spec.ClusterSelector.MatchLabels = m.Cluster.Labels
	all.Spec.ClusterRules = []v1alpha1.ClusterResourceRule{{ResourceRule: v1alpha1.ResourceRule{
		Resources: []string{"namespaces"}, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": f.Name}},
	}}}
	m.Target.Name = "all-" + f.Name
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, m.Target, all)
	require.Contains(t, f.Hub.WaitFor(all, "Stalled", "True/NameTaken"), "GitTarget all-"+f.Name)

	f.Hub.Delete(m.Target)
	f.Hub.WaitFor(all, "Stalled", "True/ClusterScopeNotGranted")
	own := strings.Replace(files[0], "east", f.Name, 1)
	f.Repo.WaitForFiles(own)

	f.Hub.Update(m.Cluster, func() {
		m.Cluster.Spec.Grants = []v1alpha1.Grant{{Namespaces: *fleet.NamespacesNamed(f.Name), ClusterScoped: true}}
	})
	f.Repo.WaitForFiles(own, f.Name+"/_cluster/namespaces/"+f.Name+".yaml")
	f.Hub.WaitFor(all, "Complete", "True")

	// Policy takes the cluster scope away by itself, even from a FleetTarget that its author has frozen.
	f.Hub.Update(all, func() {
		all.Spec.ClusterSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "In"}}
	})
	f.Hub.WaitFor(all, "Stalled", "True/InvalidSelector")
	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Grants = nil })
	f.Hub.WaitFor(&v1alpha1.ClusterWatchRule{ObjectMeta: metav1.ObjectMeta{Name: f.Name + ".all-" + f.Name}}, "Stalled", "True/GitTargetNamespaceNotAuthorized")

	f.Hub.Delete(all)
	f.Hub.MustKubectl("wait", "--for=delete", "-n", f.Name, "--timeout="+fleet.WaitTimeout.String(),
		"gittarget/all-"+f.Name, "watchrule/all-"+f.Name, "clusterwatchrule/"+f.Name+".all-"+f.Name)
	require.Len(t, f.Repo.Files(), 2)
}

func TestAFleetTargetReportsATargetThatTheAPIServerFailsToCreate(t *testing.T) {
	f := fleet.For(t)
	own := map[string]string{"fleet": f.Name}
	m, all := f.NewMirror(), fleetTarget(f)
	m.Cluster.Labels, all.Spec.ClusterSelector.MatchLabels = own, own
	second := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name + "-2", Labels: own}, Spec: *m.Cluster.Spec.DeepCopy()}
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, all)
	f.Hub.WaitUntil(all, func() bool { return all.Status.ReadyClusters == 1 })

	// The API server answers 500 when it cannot call a webhook, and the port of the health checks speaks no TLS.
	webhook := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: f.Name}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "down.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig:      admissionv1.WebhookClientConfig{URL: new("https://" + strings.TrimPrefix(f.Operator.HealthURL, "http://"))},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": f.Name}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{"tideway.dev"}, APIVersions: []string{"*"}, Resources: []string{"gittargets"}},
		}},
	}}}
	f.Hub.Create(webhook)
	fleet.Eventually(t, func() error {
		if err := f.Hub.Client.Create(t.Context(), m.Target.DeepCopy(), client.DryRunAll); !apierrors.IsInternalError(err) {
			return errors.Join(errors.New("the webhook is not in force yet"), err)
		}
		return nil
	})

	f.Hub.Create(second)
	require.Contains(t, f.Hub.WaitFor(all, "Ready", "False/ReconciliationFailed"), second.Name)
	require.EqualValues(t, 2, all.Status.Clusters)
	f.Hub.WaitFor(all, "Complete", "False")
	fleet.Eventually(t, func() error {
		if f.Hub.MustKubectl("get", "events", "-n", f.Name, "-o", "name", "--field-selector=type=Warning,reason=ReconciliationFailed") == "" {
			return errors.New("there is no Event yet")
		}
		return nil
	})

	f.Hub.Delete(webhook)
	f.Hub.WaitUntil(all, func() bool { return all.Status.ReadyClusters == 2 })
	f.Hub.WaitForReady(all)
}
