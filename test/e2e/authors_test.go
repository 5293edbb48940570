package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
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

// webhookCalls returns how often the spoke's API server has called the webhook for authors, and how many of those calls have failed.
// On a busy machine, any call may exceed the webhook's timeout of one second.
func webhookCalls(f *fleet.Fleet) (sent, failed int) {
	page, name := f.Spoke.MustKubectl("get", "--raw", "/metrics"), `name="`+admissionapi.WebhookName+`"`
	return int(fleet.SumMetric(page, "apiserver_admission_webhook_request_total", name)),
		int(fleet.SumMetric(page, "apiserver_admission_webhook_fail_open_count", name))
}

// waitForReviews writes to an object that is not mirrored, until the hub has received a review.
func waitForReviews(f *fleet.Fleet, provider *v1alpha1.ClusterProvider) {
	f.Hub.WaitUntil(provider, func() bool {
		f.Spoke.MustKubectl("create", "serviceaccount", "probe-"+rand.String(8), "-n", f.Name)
		return conditionMessage(provider, "Attributing") == "admission reviews arrive"
	})
}

// requireNarrowWebhook requires that the webhook of a hub that may read only the test's namespace receives that namespace,
// and nothing that it should not.
func requireNarrowWebhook(t *testing.T, f *fleet.Fleet) {
	t.Helper()
	// With a namespaceSelector, a failed lookup of the namespace would fail a write.
	require.Equal(t, "{}", f.Spoke.MustKubectl("get", "validatingwebhookconfigurations", "-o", "jsonpath={.items[*].webhooks[*].namespaceSelector}"))
	f.Spoke.MustKubectl("create", "deployment", "quiet", "--image=web", "-n", f.Name)
	// The API server may still have an earlier version of the webhook.
	fleet.Eventually(t, func() error {
		before, _ := webhookCalls(f)
		f.Spoke.MustShell(`
			kubectl -n $OWN create secret generic $NAME --from-literal=password=hunter2
			kubectl -n $OWN create configmap $NAME --dry-run=server
			kubectl -n $OWN patch deployment quiet --subresource=status -p '{"status": {"observedGeneration": 1}}'
			kubectl -n default create configmap $NAME
			kubectl label namespace $OWN $NAME=true
			kubectl create clusterrole $NAME --verb=get --resource=pods
			for kind in networking.k8s.io/v1:NetworkPolicy coordination.k8s.io/v1:Lease v1:Endpoints; do
				printf '{"apiVersion": "%s", "kind": "%s", "metadata": {"name": "%s"}}' ${kind%:*} ${kind#*:} $NAME | kubectl -n $OWN create -f -
			done`, "OWN="+f.Name, "NAME=unseen-"+rand.String(8))
		f.Spoke.Create(f.ConfigMap("seen-"+rand.String(8), "first"))
		if after, _ := webhookCalls(f); after != before+1 {
			return fmt.Errorf("the webhook has received %d reviews, want only the review of the last ConfigMap", after-before)
		}
		return nil
	})
}

// requireWriteWithinTwoSeconds requires that a write which calls the webhook can finish in two seconds, and that the webhook
// answers or times out as expected. It tries again, since the machine may be busy.
func requireWriteWithinTwoSeconds(t *testing.T, f *fleet.Fleet, answered bool) {
	t.Helper()
	fleet.Eventually(t, func() error {
		sentBefore, failedBefore := webhookCalls(f)
		start := time.Now()
		f.Spoke.Create(f.ConfigMap("timed-"+rand.String(8), "written"))
		took := time.Since(start)
		if sent, failed := webhookCalls(f); took >= 2*time.Second || sent == sentBefore || answered != (failed == failedBefore) {
			return fmt.Errorf("the write took %s, with %d calls of the webhook and %d failures", took, sent-sentBefore, failed-failedBefore)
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
		refusal := patch("refused")
		assert.Contains(t, fmt.Sprint(refusal), "denied")
		assert.NoError(t, errors.Join(patch("dry", client.DryRunAll), patch(fmt.Sprint(name, "-", i))))
	}
}

func TestThreePeopleAreNamedOnAClusterWithoutAuditFlags(t *testing.T) {
	f := fleet.Alone(t)
	standby := startHubForAuthors(t, f)
	f.Spoke.Create(f.ConfigMap("shared", "first"))
	refuseMarkedConfigMaps(t, f)
	f.MustTideway(joinArgs(t, f, "--authors", "--allowed-namespaces", f.Name)...)
	waitForReviews(f, mirrorRegistered(f, "configmaps", "deployments").Cluster)
	f.Repo.WaitForText(f.File("shared"), "first")
	// Once an edit has its author, the snapshots are over, and cannot take a later change along.
	probe := f.ConfigMap("probe", "first")
	f.Spoke.Create(probe)
	requireAuthor(t, f, f.File("probe"), "alice", func(n int) string {
		setValue(f.Spoke.As("alice"), probe, fmt.Sprint("edit-", n))
		return fmt.Sprint("edit-", n)
	})
	_, failedBefore := webhookCalls(f)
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

	// Every object but the shared ConfigMap ends with its delete.
	var got map[string][]string
	fleet.Eventually(t, func() error {
		got = authorsByFile(f)
		files := strings.Join(f.Repo.Files(), " ")
		for name := range want {
			if len(got[name]) < 2 || strings.Contains(files, "/"+name+".yaml") {
				return fmt.Errorf("%s has commits by %q, want %q", name, got[name], want[name])
			}
		}
		got = authorsByFile(f)
		return nil
	})
	// Each value of the shared ConfigMap starts with the name of its writer. Its first commit is the snapshot.
	got["shared"] = got["shared"][1:]
	for _, match := range regexp.MustCompile(`(?m)^\+ +value: (\w+)-`).FindAllStringSubmatch(
		f.Repo.Git("log", "--reverse", "--patch", "--format=", "main", "--", f.File("shared")), -1) {
		want["shared"] = append(want["shared"], match[1])
	}
	var missed, missedCreates int
	for name, sequence := range want {
		if strings.HasPrefix(name, "held-") && len(got[name]) > len(sequence) {
			// The request for a held delete is recorded too, in the delete's commit or in one before it.
			sequence = append(sequence, sequence[len(sequence)-1])
		}
		missed += requireNoWrongAuthor(t, name, sequence, got[name])
		if name != "shared" && got[name][0] == unresolved {
			missedCreates++
		}
	}
	_, failed := webhookCalls(f)
	failed -= failedBefore
	page, err := fleet.Fetch(t.Context(), standby.MetricsURL)
	require.NoError(t, err)
	dropped := int(fleet.SumMetric(page, "tideway_audit_requests_refused_total", `code="400"`) +
		fleet.SumMetric(page, "tideway_audit_requests_refused_total", `code="503"`))
	t.Logf("%d of %d changes have their author, after %d timeouts and %d dropped reviews", total-missed, total, failed, dropped)
	require.Less(t, failed+dropped, total/2, "the webhook does not work")
	if dropped > 0 {
		// A timeout has cut a review short. The hub then names nobody for the updates and deletes of the seconds around it.
		missed = missedCreates
	}
	require.LessOrEqual(t, missed-failed-dropped, total/100)
}

// requireNoWrongAuthor compares the authors of an object's commits with the people who have made its changes, and returns
// how many changes have no author. Several such changes in a row may share one commit.
func requireNoWrongAuthor(t *testing.T, name string, changes, commits []string) (missed int) {
	t.Helper()
	pattern, missed := "", len(changes)
	for _, author := range commits {
		if author == unresolved {
			pattern += `(\w+ )+`
		} else {
			pattern += regexp.QuoteMeta(author) + " "
			missed--
		}
	}
	require.Regexp(t, "^"+pattern+"$", strings.Join(changes, " ")+" ", "%s has commits by %q", name, commits)
	return missed
}

// checkAuthor returns an error unless a commit has the expected author. If it names another person, the test fails at once.
func checkAuthor(t *testing.T, got, want string) error {
	t.Helper()
	if got == want {
		return nil
	}
	require.NotContains(t, fleet.People, got, "the author is %s", want)
	return fmt.Errorf("the author is %s, want %s", got, want)
}

// requireAuthor repeats an edit until its commit has the author. A review may time out, the API server may still have an
// earlier token, and a snapshot may take the edit along. edit gets a new number each time, and returns a text of the edited file.
func requireAuthor(t *testing.T, f *fleet.Fleet, file, author string, edit func(n int) string) {
	t.Helper()
	n := 100
	fleet.Eventually(t, func() error {
		n++
		f.Repo.WaitForText(file, edit(n))
		return checkAuthor(t, f.Repo.Log("%an", "-1", "--", file)[0], author)
	})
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

	// No rule mirrors the webhook. A person's copy of it is mirrored without the token.
	rule := m.ClusterRule("validatingwebhookconfigurations")
	rule.Spec.Rules[0].IncludeGenerated = true
	copied := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "tideway-" + f.Name}}
	f.Spoke.Get(copied)
	copied.ObjectMeta, copied.Webhooks[0].Rules = metav1.ObjectMeta{Name: "copy"}, nil
	f.Spoke.Create(copied)
	f.Hub.Create(rule)
	f.Repo.WaitForText("east/_cluster/admissionregistration.k8s.io/validatingwebhookconfigurations/copy.yaml", admissionapi.WebhookName)
	require.NotContains(t, strings.Join(f.Repo.Files(), " "), "validatingwebhookconfigurations/tideway-")
	require.NotContains(t, f.Repo.History(), first)
	f.Spoke.MustKubectl("delete", "validatingwebhookconfiguration/copy")

	// What the API server fills in for each kind must not keep a review from matching the stored object.
	fleet.Eventually(t, func() error {
		name := "web-" + rand.String(8)
		waitForCommits := func(count int) (authors []string) {
			fleet.Eventually(t, func() error {
				authors = authorsByFile(f)[name]
				if len(authors) != count {
					return fmt.Errorf("the authors are %q, want %d", authors, count)
				}
				return nil
			})
			return authors
		}
		alice.MustShell(`for what in "service nodeport $NAME --tcp=80" "deployment $NAME --image=web" "role $NAME --verb=get --resource=pods" \
			"rolebinding $NAME --role=web --user=dana" "cronjob $NAME --image=web --schedule=@daily" "ingress $NAME --rule=a/=web:80" \
			"quota $NAME --hard=pods=1"
			do kubectl -n $OWN create $what; done`, "OWN="+f.Name, "NAME="+name)
		waitForCommits(len(builtIn))
		bob.MustKubectl("-n", f.Name, "label", strings.Join(builtIn, ","), name, "team=shop")
		var err error
		for i, author := range waitForCommits(2 * len(builtIn)) {
			err = errors.Join(err, checkAuthor(t, author, fleet.People[i/len(builtIn)]))
		}
		return err
	})

	// An edit in another API version than the watch's, after a write to the status that no subscriber is told of.
	autoscaler := "east/" + f.Name + "/autoscaling/horizontalpodautoscalers/web.yaml"
	alice.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`, "-n", f.Name, "--validate=false")
	f.Repo.WaitForText(autoscaler, "maxReplicas: 5")
	requireAuthor(t, f, autoscaler, "bob", func(n int) string {
		alice.MustKubectl("-n", f.Name, "patch", "hpa", "web", "--subresource=status", "-p", fmt.Sprintf(`{"status": {"desiredReplicas": %d}}`, n))
		bob.MustKubectl("-n", f.Name, "patch", "horizontalpodautoscalers.v1.autoscaling", "web", "-p", fmt.Sprintf(`{"spec": {"maxReplicas": %d}}`, n))
		return fmt.Sprint("maxReplicas: ", n)
	})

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
	size := 1
	resize := func(int) string {
		size++
		bob.MustKubectl("-n", f.Name, "patch", "widget", "small", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"size": %d}}`, size))
		return fmt.Sprint("size: ", size)
	}
	requireAuthor(t, f, widget, "bob", resize)

	standby.Signal(syscall.SIGSTOP)
	requireWriteWithinTwoSeconds(t, f, false)
	standby.Signal(syscall.SIGCONT)

	// Git does not show that someone has switched the webhook off, so the condition has to.
	f.Spoke.MustKubectl("patch", webhook, "--type=json", "-p", `[{"op": "remove", "path": "/webhooks/0/rules"}]`)
	f.Hub.WaitUntil(m.Cluster, func() bool {
		resize(0)
		return conditions.GetReason(m.Cluster, v1alpha1.AttributingCondition) == v1alpha1.WebhookSilentReason
	})
	f.Repo.WaitForText(widget, resize(0))
	require.Equal(t, unresolved, f.Repo.Log("%an", "-1", "--", widget)[0])

	// The webhook outlasts spec.attribution, and rotate and leave still have to find it.
	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Attribution = v1alpha1.Attribution{} })
	second := token()
	f.MustTideway("rotate", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	require.NotEqual(t, second, token())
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
	object := f.ConfigMap("prices", "first")
	f.Spoke.Create(object)
	for _, person := range []string{"alice", "bob"} {
		requireAuthor(t, f, f.File("prices"), person, func(n int) string {
			setValue(f.Spoke.As(person), object, fmt.Sprint(person, n))
			return fmt.Sprint(person, n)
		})
	}
	requireNarrowWebhook(t, f)

	// A write that waited for the hub would exceed the webhook's timeout.
	for _, replica := range []*fleet.Operator{f.Operator, standby} {
		replica.Signal(syscall.SIGSTOP)
		defer replica.Kill()
	}
	requireWriteWithinTwoSeconds(t, f, true)

	f.MustTideway("leave", f.Name, "--yes", "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	require.Empty(t, f.Spoke.MustKubectl("get", "validatingwebhookconfigurations", "-o", "name"))
}
