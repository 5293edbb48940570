package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/test/fleet"
)

// startHubForAuthors starts a hub that treats NetworkPolicies as sensitive, and a private spoke without audit flags.
// The ingress's URL leads to a replica that does not lead, which is returned.
func startHubForAuthors(t *testing.T, f *fleet.Fleet) *fleet.Operator {
	t.Helper()
	address := f.FreeAddress()
	f.Upgrade("ingress: {enabled: true, url: 'https://" + address + "'}\nadditionalSensitiveResources: [networkpolicies]")
	f.Start("--attribution-grace=5s")
	f.UsePrivateSpoke()
	fleet.Eventually(t, func() error {
		published, err := f.Hub.Kubectl(t.Context(), "", "get", "-n", fleet.HubNamespace, "configmap/tideway-ingress", "-o", "jsonpath={.data.url}")
		if err == nil && published != "https://"+address {
			err = fmt.Errorf("the ingress is still %q", published)
		}
		return err
	})
	return f.StartReplica("--ingress-bind-address=" + address)
}

// mirrorRegistered mirrors resources of the cluster that has been registered under the test's name.
func mirrorRegistered(f *fleet.Fleet, resources ...string) *fleet.Mirror {
	m := f.NewMirror(resources...)
	f.Hub.Create(m.Credentials, m.Git, m.Rule, m.Target)
	f.Hub.WaitForReady(m.Rule, m.Target)
	return m
}

var webhookCalls = regexp.MustCompile(`apiserver_admission_webhook_request_total\{.*name="authors.tideway.dev".*\} (\d+)`)

// reviewsSent returns how often the spoke's API server has called the webhook for authors.
func reviewsSent(f *fleet.Fleet) (total int) {
	for _, match := range webhookCalls.FindAllStringSubmatch(f.Spoke.MustKubectl("get", "--raw", "/metrics"), -1) {
		count, _ := strconv.Atoi(match[1])
		total += count
	}
	return total
}

// waitForReviews writes to an object that is not mirrored, until the hub has received a review.
func waitForReviews(f *fleet.Fleet, provider *v1alpha1.ClusterProvider) {
	f.Hub.WaitUntil(provider, func() bool {
		f.Spoke.MustKubectl("create", "serviceaccount", "probe-"+rand.String(8), "-n", f.Name)
		return conditionMessage(provider, "Attributing") == "admission reviews arrive"
	})
}

// requireNarrowWebhook requires that the webhook of a hub that may read only the test's namespace receives nothing that it should not.
func requireNarrowWebhook(t *testing.T, f *fleet.Fleet) {
	t.Helper()
	f.Spoke.MustKubectl("create", "deployment", "quiet", "--image=web", "-n", f.Name)
	// The API server may still have an earlier version of the webhook.
	fleet.Eventually(t, func() error {
		before := reviewsSent(f)
		f.Spoke.MustShell(`
			kubectl -n $OWN create secret generic $NAME --from-literal=password=hunter2
			kubectl -n $OWN create configmap $NAME --dry-run=server
			kubectl -n $OWN patch deployment quiet --subresource=status -p '{"status": {"observedGeneration": 1}}'
			kubectl -n default create configmap $NAME
			kubectl create clusterrole $NAME --verb=get --resource=pods
			for kind in networking.k8s.io/v1:NetworkPolicy coordination.k8s.io/v1:Lease v1:Endpoints; do
				printf '{"apiVersion": "%s", "kind": "%s", "metadata": {"name": "%s"}}' ${kind%:*} ${kind#*:} $NAME | kubectl -n $OWN create -f -
			done`, "OWN="+f.Name, "NAME=unseen-"+rand.String(8))
		if sent := reviewsSent(f) - before; sent > 0 || before == 0 {
			return fmt.Errorf("the webhook has received %d further reviews after %d", sent, before)
		}
		return nil
	})
}

// requireWriteWithin requires that a write on the spoke can finish within a limit. It tries again, since the machine may be busy.
func requireWriteWithin(t *testing.T, f *fleet.Fleet, limit time.Duration) {
	t.Helper()
	fleet.Eventually(t, func() error {
		start := time.Now()
		require.NoError(t, f.Spoke.Client.Create(t.Context(), f.ConfigMap("timed-"+rand.String(8), "written")))
		if took := time.Since(start); took >= limit {
			return fmt.Errorf("the write took %s", took)
		}
		return nil
	})
}

// refuseMarkedConfigMaps installs a second webhook, which refuses every ConfigMap that contains the word "refused".
// The API server calls it at the same time as the webhook for authors.
func refuseMarkedConfigMaps(t *testing.T, f *fleet.Fleet) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) {
			allowed := !strings.Contains(string(review.Request.Object.Raw), "refused")
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed}
			assert.NoError(t, json.NewEncoder(w).Encode(review))
		}
	}))
	t.Cleanup(server.Close)
	f.Spoke.Create(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "refuser"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "refuser.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	})
	fleet.Eventually(t, func() error {
		if f.Spoke.Client.Create(t.Context(), f.ConfigMap("probe", "refused"), client.DryRunAll) == nil {
			return fmt.Errorf("the webhook at %s is not called yet", server.URL)
		}
		return nil
	})
}

// contend has a person change a shared ConfigMap 20 times, each time after a refused request and a dry run.
func contend(t *testing.T, f *fleet.Fleet, person fleet.TestCluster, name string) {
	t.Helper()
	patch := func(value string, options ...client.PatchOption) error {
		text := fmt.Appendf(nil, `{"data": {"value": %q}}`, value)
		return person.Client.Patch(t.Context(), f.ConfigMap("shared", ""), client.RawPatch(types.MergePatchType, text), options...)
	}
	for i := range 20 {
		assert.ErrorContains(t, patch("refused"), "denied")
		assert.NoError(t, patch("dry", client.DryRunAll))
		assert.NoError(t, patch(fmt.Sprint(name, "-", i)))
	}
}

func TestThreePeopleAreNamedOnAClusterWithoutAuditFlags(t *testing.T) {
	f := fleet.Alone(t)
	startHubForAuthors(t, f)
	f.Spoke.Create(f.ConfigMap("shared", "first"))
	refuseMarkedConfigMaps(t, f)
	f.MustTideway(joinArgs(t, f, "--authors", "--allowed-namespaces", f.Name)...)
	waitForReviews(f, mirrorRegistered(f, "configmaps", "deployments").Cluster)
	people := []fleet.TestCluster{f.Spoke.As("alice"), f.Spoke.As("bob"), f.Spoke.As("carol")}

	var (
		mu      sync.Mutex
		writers sync.WaitGroup
		want    = map[string][]string{}
		total   = 60
	)
	for writer := range 3 {
		writers.Go(func() { contend(t, f, people[writer], fleet.People[writer]) })
		writers.Go(func() {
			for n := writer * 5; n < writer*5+5; n++ {
				authors := makeTwentyChanges(t, f, people, n)
				// The webhook receives no Secret.
				delete(authors, fmt.Sprint("secret-", n))
				mu.Lock()
				for name, sequence := range authors {
					want[name], total = sequence, total+len(sequence)
				}
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	require.GreaterOrEqual(t, total, 300)
	setValue(people[0], f.ConfigMap("shared", ""), "alice-last")
	f.Repo.WaitForText(f.File("shared"), "alice-last")

	var got map[string][]string
	fleet.Eventually(t, func() error {
		got = authorsByFile(f)
		for name := range want {
			if strings.HasPrefix(name, "held-") {
				// The request for a held delete is recorded too, in the delete's commit or in one before it.
				got[name] = slices.Compact(got[name])
			}
			if len(got[name]) != len(want[name]) {
				return fmt.Errorf("%s has commits by %q, want %q", name, got[name], want[name])
			}
		}
		return nil
	})
	// Each value of the shared ConfigMap starts with the name of its writer. Its first commit is the snapshot.
	got["shared"] = got["shared"][1:]
	for _, match := range regexp.MustCompile(`(?m)^\+ +value: (\w+)-`).FindAllStringSubmatch(
		f.Repo.Git("log", "--reverse", "--patch", "--format=", "main", "--", f.File("shared")), -1) {
		want["shared"] = append(want["shared"], match[1])
	}
	require.Len(t, got["shared"], len(want["shared"]))
	var missed []string
	for name, sequence := range want {
		for i, author := range sequence {
			if got[name][i] == unresolved {
				missed = append(missed, fmt.Sprint(name, "#", i))
			} else {
				assert.Equal(t, author, got[name][i], "change %d of %s", i, name)
			}
		}
	}
	t.Logf("%d of %d changes have their author", total-len(missed), total)
	require.LessOrEqual(t, len(missed), total/100, missed)
}

// waitForAuthor waits until a file has a text, and requires the author of that commit.
func waitForAuthor(t *testing.T, f *fleet.Fleet, file, text, author string) {
	t.Helper()
	f.Repo.WaitForText(file, text)
	require.Equal(t, author, f.Repo.Log("%an", "-1", "--", file)[0], text)
}

func TestTheWebhookOfAJoinedClusterFromJoinToLeave(t *testing.T) {
	f := fleet.Alone(t)
	standby := startHubForAuthors(t, f)
	alice, bob := f.Spoke.As("alice"), f.Spoke.As("bob")
	webhook := "validatingwebhookconfiguration/tideway-" + f.Name
	token := func() string {
		return admissionapi.TokenIn(f.Spoke.MustKubectl("get", webhook, "-o", "jsonpath={.webhooks[0].clientConfig.url}"))
	}
	require.Contains(t, f.MustTideway(joinArgs(t, f, "--authors", "--dry-run")...), "failurePolicy: Ignore")
	f.MustTideway(joinArgs(t, f, "--authors", "--grant", f.Name)...)
	first := token()
	require.NotEmpty(t, first)
	builtIn := []string{"services", "deployments", "roles", "rolebindings", "cronjobs", "ingresses", "resourcequotas"}
	m := mirrorRegistered(f, append(builtIn, "horizontalpodautoscalers")...)
	waitForReviews(f, m.Cluster)

	// The mirror has the webhook, without its token.
	f.Hub.Create(m.ClusterRule("validatingwebhookconfigurations"))
	f.Repo.WaitForText("east/_cluster/admissionregistration.k8s.io/validatingwebhookconfigurations/tideway-"+f.Name+".yaml", admissionapi.Path)
	require.NotContains(t, f.Repo.History(), first)

	// What the API server fills in for each kind must not keep a review from matching the stored object.
	alice.MustShell(`for what in "service nodeport web --tcp=80" "deployment web --image=web" "role web --verb=get --resource=pods" \
		"rolebinding web --role=web --user=dana" "cronjob web --image=web --schedule=@daily" "ingress web --rule=a/=web:80" "quota web --hard=pods=1"
		do kubectl -n $OWN create $what; done`, "OWN="+f.Name)
	bob.MustKubectl("-n", f.Name, "label", strings.Join(builtIn, ","), "web", "team=shop")
	fleet.Eventually(t, func() error {
		got := slices.Sorted(slices.Values(authorsByFile(f)["web"]))
		if want := slices.Concat(slices.Repeat([]string{"alice"}, len(builtIn)), slices.Repeat([]string{"bob"}, len(builtIn))); !slices.Equal(got, want) {
			return fmt.Errorf("the authors are %q", got)
		}
		return nil
	})

	// An edit in another API version than the watch's, after a write to the status that no subscriber is told of.
	autoscaler := "east/" + f.Name + "/autoscaling/horizontalpodautoscalers/web.yaml"
	alice.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`, "-n", f.Name, "--validate=false")
	waitForAuthor(t, f, autoscaler, "maxReplicas: 5", "alice")
	alice.MustKubectl("-n", f.Name, "patch", "hpa", "web", "--subresource=status", "-p", `{"status": {"desiredReplicas": 2}}`)
	bob.MustKubectl("-n", f.Name, "patch", "horizontalpodautoscalers.v1.autoscaling", "web", "-p", `{"spec": {"maxReplicas": 7}}`)
	waitForAuthor(t, f, autoscaler, "maxReplicas: 7", "bob")

	// A new API group is blocked, until the command in the status adds the group to the role and to the webhook.
	f.Spoke.Create(widgetCRD(f, "v1"))
	widget := applyWidget(t, f, "v1", "small", "spec: {size: 1}")
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Resources = []string{"horizontalpodautoscalers", "widgets"} })
	f.RequestReconcile(m.Cluster)
	require.Equal(t, fmt.Sprintf("the hub's role lacks the API group %s: run tideway join %s --spoke-kubeconfig FILE", widgetGroup(f), f.Name),
		f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked"))
	f.MustTideway(joinArgs(t, f, "--only-namespaces", f.Name, "--secrets")...)
	require.Equal(t, first, token())
	requireNarrowWebhook(t, f)
	f.MustTideway("rotate", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	require.NotEqual(t, first, token())
	f.Repo.WaitForText(widget, "size: 1")
	bob.MustKubectl("-n", f.Name, "patch", "widget", "small", "--type=merge", "-p", `{"spec": {"size": 2}}`)
	waitForAuthor(t, f, widget, "size: 2", "bob")

	standby.Signal(syscall.SIGSTOP)
	requireWriteWithin(t, f, 2*time.Second)
	standby.Kill()
	for _, size := range []string{"3", "4", "5"} {
		bob.MustKubectl("-n", f.Name, "patch", "widget", "small", "--type=merge", "-p", `{"spec": {"size": `+size+`}}`)
	}
	waitForAuthor(t, f, widget, "size: 5", unresolved)
	f.Hub.WaitFor(m.Cluster, "Attributing", "False/WebhookSilent")

	f.MustTideway("leave", f.Name, "--yes")
	require.Empty(t, f.Spoke.MustKubectl("get", webhook, "--ignore-not-found"))
	require.Empty(t, f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "secret", admissionapi.SecretName(f.Name), "--ignore-not-found"))
}

func TestAnAgentAnswersReviewsAndPassesThemOn(t *testing.T) {
	f := fleet.Alone(t)
	standby := startHubForAuthors(t, f)
	proxy, address := fleet.NewProxy(t), f.FreeAddress()
	f.Spoke.InstallAgent(invite(t, f, f.Name, "--approve", "--allowed-namespaces", f.Name, "--only-namespaces", f.Name), proxy)
	agent := f.Spoke.StartAgent()
	m := mirrorRegistered(f, "configmaps")
	agent.Kill()

	// An agent that has enrolled gets the webhook without a new invite. The API server has no network on which to reach a Service.
	f.Spoke.InstallAgent(f.MustTideway("invite", f.Name, "--authors"), proxy)
	require.Equal(t, "tideway-agent", f.Spoke.MustKubectl("get", "validatingwebhookconfiguration/tideway-agent",
		"-o", "jsonpath={.webhooks[0].clientConfig.service.name}"))
	upgrade := "helm upgrade tideway-agent charts/tideway-agent -n tideway-system --reuse-values --set authors.url=https://" + address
	f.Spoke.MustShell(upgrade)
	f.Spoke.StartAgent("--webhook-bind-address=" + address)
	// A further upgrade has to keep the token and the certificate with which the agent runs.
	f.Spoke.MustShell(upgrade)
	waitForReviews(f, m.Cluster)
	f.Hub.WaitFor(m.Cluster, "Ready", "True")
	probe := f.ConfigMap("probe", "first")
	f.Spoke.Create(probe)
	editAndWaitForCommit(f, probe)

	object := f.ConfigMap("prices", "first")
	f.Spoke.As("alice").Create(object)
	waitForAuthor(t, f, f.File("prices"), "first", "alice")
	setValue(f.Spoke.As("bob"), object, "second")
	waitForAuthor(t, f, f.File("prices"), "second", "bob")
	requireNarrowWebhook(t, f)

	// A write that waited for the hub would take the whole second of the webhook's timeout.
	for _, replica := range []*fleet.Operator{f.Operator, standby} {
		replica.Signal(syscall.SIGSTOP)
		defer replica.Kill()
	}
	requireWriteWithin(t, f, time.Second)

	f.MustTideway("leave", f.Name, "--yes", "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	require.Empty(t, f.Spoke.MustKubectl("get", "validatingwebhookconfigurations", "-o", "name"))
}
