package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const unresolved = "unknown (attribution unresolved)"

// startAuditedHub starts a hub with its ingress and its webhook, and a private spoke that posts audit events to the hub. If standby is
// set, the events go to a second replica, which does not lead. It returns the path of the spoke's audit log.
func startAuditedHub(f *fleet.Fleet, standby bool, flags ...string) string {
	listen := configureAuditedHub(f)
	if !standby {
		flags = append(flags, listen...)
	}
	f.Start(flags...)
	log := f.UseAuditedSpoke()
	if standby {
		f.StartReplica(listen...)
	}
	return log
}

// configureAuditedHub turns on the hub's ingress and its webhook, and returns the flags with which a replica serves them.
func configureAuditedHub(f *fleet.Fleet) []string {
	ingress, webhook := f.FreeAddress(), f.FreeAddress()
	f.Upgrade(fmt.Sprintf("ingress: {enabled: true, url: 'https://%s'}\nwebhook: {url: 'https://%s'}", ingress, webhook))
	return []string{"--ingress-bind-address=" + ingress, "--webhook-bind-address=" + webhook}
}

func attributedMirror(f *fleet.Fleet, resources ...string) *fleet.Mirror {
	m := f.NewMirror(resources...)
	m.Cluster.Spec.Attribution = v1alpha1.Attribution{Enabled: true, NameKey: "example.com/name", EmailKey: "example.com/email"}
	return m
}

// authorsByFile returns who has changed each file, oldest first.
func authorsByFile(f *fleet.Fleet) map[string][]string {
	authors, author := map[string][]string{}, ""
	for line := range strings.Lines(f.Repo.Git("log", "--reverse", "--no-renames", "--name-only", "--format=by %an", "main")) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "by "); ok {
			author = name
		} else if strings.HasSuffix(name, ".yaml") && !strings.HasPrefix(filepath.Base(name), ".") {
			name, _, _ = strings.Cut(filepath.Base(name), ".")
			authors[name] = append(authors[name], author)
		}
	}
	return authors
}

// makeTwentyChanges makes 20 changes of many sorts, with the three people taking turns. It returns the expected authors of each object's
// changes, oldest first. The number n makes the objects' names unique.
func makeTwentyChanges(t *testing.T, f *fleet.Fleet, people []fleet.TestCluster, n int) map[string][]string {
	t.Helper()
	// This function runs outside the test's goroutine, so it must use assert instead of require.
	check := func(err error) { assert.NoError(t, err) }
	ctx, turn, authors := t.Context(), n, map[string][]string{}
	// change runs do as the current person. If nothing is set, the next person then runs it. That request changes nothing in Git,
	// so its sender must not become an author.
	change := func(do, nothing func(client.Client) error, objects ...client.Object) {
		check(do(people[turn%3].Client))
		for _, object := range objects {
			authors[object.GetName()] = append(authors[object.GetName()], fleet.People[turn%3])
		}
		turn++
		if nothing != nil {
			check(nothing(people[turn%3].Client))
		}
	}
	create := func(object client.Object) {
		change(func(c client.Client) error { return c.Create(ctx, object) }, nil, object)
	}
	patch := func(object client.Object, text string, options ...client.PatchOption) func(client.Client) error {
		return func(c client.Client) error {
			return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(text)), options...)
		}
	}
	remove := func(object client.Object, options ...client.DeleteOption) func(client.Client) error {
		return func(c client.Client) error { return c.Delete(ctx, object, options...) }
	}
	name := func(what string) string { return fmt.Sprint(what, "-", n) }

	plain := f.ConfigMap(name("plain"), "created")
	create(plain)
	plain.Data["value"] = "updated"
	update := func(c client.Client) error { return c.Update(ctx, plain) }
	change(update, update, plain)
	change(patch(plain, `{"data": {"value": "patched"}}`), patch(plain, `{"data": {"value": "patched"}}`), plain)
	change(func(c client.Client) error {
		return c.Apply(ctx, corev1apply.ConfigMap(plain.Name, f.Name).WithData(map[string]string{"more": "applied"}))
	}, patch(plain, `{"data": {"value": "dry"}}`, client.DryRunAll), plain)
	change(patch(plain, `{"data": {"more": null}}`), remove(plain, client.DryRunAll), plain)
	turn++
	change(remove(plain), func(c client.Client) error { return client.IgnoreNotFound(remove(plain)(c)) }, plain)

	held := f.ConfigMap(name("held"), "created")
	held.Finalizers = []string{"example.com/hold"}
	create(held)
	change(remove(held), remove(held), held)
	check(patch(held, `{"metadata": {"finalizers": null}}`)(people[(turn+1)%3].Client))

	var group []client.Object
	for range 2 {
		generated := f.ConfigMap("", "created")
		generated.GenerateName, generated.Labels = name("generated")+"-", map[string]string{"group": name("g")}
		create(generated)
		group = append(group, generated)
	}
	change(func(c client.Client) error {
		return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(f.Name), client.MatchingLabels{"group": name("g")})
	}, nil, group...)

	web := &appsv1.Deployment{}
	web.Namespace, web.Name = f.Name, name("web")
	check(json.Unmarshal([]byte(`{"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}}}`), &web.Spec))
	create(web)
	for _, replicas := range []int32{3, 5, 4} {
		scale := func(c client.Client) error {
			return c.SubResource("scale").Update(ctx, web.DeepCopy(), client.WithSubResourceBody(&autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}))
		}
		change(scale, scale, web)
	}
	change(remove(web), nil, web)

	secret := &corev1.Secret{StringData: map[string]string{"password": "hunter2"}}
	secret.Namespace, secret.Name = f.Name, name("secret")
	create(secret)
	change(patch(secret, `{"stringData": {"password": "hunter3"}}`), nil, secret)
	change(patch(secret, `{"metadata": {"finalizers": ["example.com/hold"]}}`, client.DryRunAll), nil)
	change(remove(secret), nil, secret)
	return authors
}

func TestThreePeopleMakeThreeHundredInterleavedChanges(t *testing.T) {
	f := fleet.Alone(t)
	startAuditedHub(f, false, "--attribution-grace=10s")
	m := attributedMirror(f, "configmaps", "deployments", "secrets")
	encryptFor(m, newIdentity(t))
	m.Start()
	people := []fleet.TestCluster{f.Spoke.As("alice"), f.Spoke.As("bob"), f.Spoke.As("carol")}

	var (
		mu      sync.Mutex
		writers sync.WaitGroup
		want    = map[string][]string{}
		total   int
	)
	for writer := range 3 {
		writers.Go(func() {
			for n := writer * 5; n < writer*5+5; n++ {
				authors := makeTwentyChanges(t, f, people, n)
				mu.Lock()
				for name, sequence := range authors {
					want[name], total = sequence, total+len(sequence)
				}
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	require.Equal(t, 300, total)
	got := map[string][]string{}
	fleet.Eventually(t, func() error {
		if f.Repo.Tip() != "" {
			got = authorsByFile(f)
		}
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
	require.Contains(t, metrics(t, f), fmt.Sprintf("tideway_attributions_total{result=\"resolved\",route=%q} %d\n", f.Name, total-len(missed)))
	require.NotContains(t, f.Repo.History(), "hunter")
}

// Audit events that reach a standby replica must still give commits their authors. When the events stop arriving, commits must go
// on, with an unresolved author.
func TestEventsCountAtAStandbyAndTheMirrorOutlastsTheirLoss(t *testing.T) {
	f := fleet.Alone(t)
	startAuditedHub(f, true)
	objects, files := configMaps(f, 4)
	m := attributedMirror(f, "configmaps").Start()
	require.Equal(t, []string{"Tideway"}, f.Repo.Log("%an"), "a snapshot is the committer's")
	last := func(format string) string { return f.Repo.Log(format, "-1")[0] }

	f.Spoke.As("alice").MustKubectl("-n", f.Name, "patch", "configmap", objects[0].Name, "-p", `{"data": {"value": "by hand"}}`,
		"--as=dana", "--as-group=system:masters", "--as-user-extra=example.com/email=dana@example.com",
		"--as-user-extra=example.com/name=Dana <d> Tideway-User: root")
	f.Repo.WaitForText(files[0], "by hand")
	require.Equal(t, "Dana d Tideway-User: root <dana@example.com>", last("%an <%ae>"))
	require.True(t, strings.HasSuffix(last("%(trailers)"), "Tideway-User: dana\nTideway-Impersonator: alice\nTideway-Field-Manager: kubectl-patch"), last("%B"))
	f.Hub.WaitFor(m.Cluster, "Attributing", "True")

	// Rotate the audit token with no overlap. The spoke's API server still sends the old token, so the hub refuses its events.
	f.MustTideway("audit-config", f.Name, "--out", t.TempDir(), "--rotate", "--overlap=0")
	fleet.Eventually(t, func() error {
		editAndWaitForCommit(f, objects[0])
		if last("%an") != unresolved {
			return fmt.Errorf("the author is %s", last("%an"))
		}
		return nil
	})
	for _, object := range objects {
		setValue(f.Spoke.As("bob"), object, "unheard")
	}
	f.Hub.WaitFor(m.Cluster, "Attributing", "False/AuditRouteSilent")
	for _, file := range files {
		f.Repo.WaitForText(file, "unheard")
	}
	require.NotContains(t, f.Repo.Log("%an"), "bob")
	f.Hub.WaitForReady(m.Cluster, m.Target)
}

func TestTheAuditIngressRefusesBadRequests(t *testing.T) {
	f := fleet.Alone(t)
	address := f.FreeAddress()
	f.Upgrade("ingress: {enabled: true, url: 'https://" + address + "'}\nadditionalSensitiveResources: [vaults]")
	f.Start("--ingress-bind-address=" + address)
	m := f.NewMirror("configmaps").Start()
	configure := func(name string, flags ...string) *rest.Config {
		dir := t.TempDir()
		fleet.Eventually(t, func() error {
			_, err := f.Tideway(append([]string{"audit-config", name, "--out", dir, "--sensitive=example.com/vaults"}, flags...)...)
			return err
		})
		require.Contains(t, fleet.ReadFile(t, filepath.Join(dir, "policy.yaml")), "vaults/*")
		config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "webhook.kubeconfig"))
		require.NoError(t, err)
		return config
	}
	own, foreign := configure(f.Name), configure("not-yet")
	f.Hub.WaitFor(m.Cluster, "Attributing", "Unknown/AwaitingAuditEvents")
	_, err := f.Tideway("audit-config", f.Name, "--out", t.TempDir())
	require.ErrorContains(t, err, "--sensitive GROUP/vaults")

	poster, err := rest.HTTPClientFor(rest.AnonymousClientConfig(own))
	require.NoError(t, err)
	post := func(url, token string, body io.Reader) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Expect", "100-continue")
		response, err := poster.Do(request)
		if err != nil {
			return 0
		}
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	const empty = `{"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": []}`
	answers := func(want int, url, token, body string) {
		t.Helper()
		fleet.Eventually(t, func() error {
			if got := post(url, token, bytes.NewBufferString(body)); got != want {
				return fmt.Errorf("the status is %d, want %d", got, want)
			}
			return nil
		})
	}
	answers(http.StatusOK, own.Host, own.BearerToken, empty)
	answers(http.StatusUnauthorized, own.Host, "", empty)
	answers(http.StatusUnauthorized, own.Host, foreign.BearerToken, empty)
	answers(http.StatusNotFound, own.Host+"x", own.BearerToken, empty)
	answers(http.StatusNotFound, foreign.Host, foreign.BearerToken, empty)
	answers(http.StatusBadRequest, own.Host, own.BearerToken, empty[:20])
	answers(http.StatusRequestEntityTooLarge, own.Host, own.BearerToken, strings.Replace(empty, "[]", "[{}"+strings.Repeat(",{}", 10_000)+"]", 1))
	answers(http.StatusRequestEntityTooLarge, own.Host, own.BearerToken, empty+strings.Repeat(" ", 16<<20))

	require.Equal(t, own.BearerToken, configure(f.Name).BearerToken)
	rotated := configure(f.Name, "--rotate")
	answers(http.StatusOK, own.Host, rotated.BearerToken, empty)
	answers(http.StatusOK, own.Host, own.BearerToken, empty)

	// Requests whose bodies never end use up the number of concurrent requests that one cluster may send.
	var flood sync.WaitGroup
	stalled, release := io.Pipe()
	for range 12 {
		flood.Go(func() { post(own.Host, own.BearerToken, io.NopCloser(stalled)) })
	}
	answers(http.StatusTooManyRequests, own.Host, own.BearerToken, empty)
	objects, _ := configMaps(f, 1)
	editAndWaitForCommit(f, objects[0])
	require.NoError(t, release.Close())
	flood.Wait()
	require.Contains(t, metrics(t, f), fmt.Sprintf("tideway_audit_requests_refused_total{code=\"401\",route=%q} 2\n", f.Name))

	f.MustTideway("leave", f.Name, "--yes")
	require.NotContains(t, f.Hub.MustKubectl("get", "secrets", "-n", fleet.HubNamespace), "audit-"+f.Name)
}

func TestWithoutAuditEventsACommitNamesTheTool(t *testing.T) {
	f := fleet.For(t)
	f.Mirror("deployments")
	file := "east/" + f.Name + "/apps/deployments/web.yaml"
	for _, step := range []struct{ manager, text, command string }{
		{"kubectl-create", "web:1", "create deployment web --image=web:1"},
		{"kubectl-set", "web:2", "set image deployment/web web=web:2"},
		{"kubectl", "replicas: 3", "scale deployment web --replicas=3"},
		{"helm", "team: a", "label deployment web team=a --field-manager=helm"},
		{"kubectl", "replicas: 4", "scale deployment web --replicas=4"},
	} {
		f.Spoke.MustKubectl(append(strings.Fields(step.command), "-n", f.Name)...)
		f.Repo.WaitForText(file, step.text)
		require.Equal(t, strings.Split(step.manager, "-")[0]+" (user unknown) "+step.manager, f.Repo.Log("%an %(trailers:valueonly,key=Tideway-Field-Manager)", "-1")[0], step.command)
	}
}

// While Git is down, a wider rule adds an object to the mirror, and alice then edits that object. Adding the file must be
// Tideway's commit, and only the edit hers.
func TestWhatNoEventHasBroughtIsNotCreditedToTheNextAuthor(t *testing.T) {
	f := fleet.Alone(t)
	startAuditedHub(f, false, "--attribution-grace=10s")
	objects, files := configMaps(f, 2)
	f.Spoke.Update(objects[0], func() { objects[0].Labels = map[string]string{"mirrored": "yes"} })
	m := attributedMirror(f, "configmaps")
	m.Rule.Spec.Rules[0].Selector = &metav1.LabelSelector{MatchLabels: objects[0].Labels}
	m.Start()

	f.Repo.Down()
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Selector = nil })
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Objects == 2 })
	setValue(f.Spoke.As("alice"), objects[1], "edited")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending >= 2 })
	f.Repo.Up()
	f.Repo.WaitForText(files[1], "edited")
	require.Equal(t, []string{"Tideway", "alice"}, f.Repo.Log("%an", "--", files[1]))
}

func TestSecretsHaveAuthorsThoughTheirBodiesAreNeverLogged(t *testing.T) {
	f := fleet.Alone(t)
	log := startAuditedHub(f, false, "--attribution-grace=5s")
	m := attributedMirror(f, "secrets")
	encryptFor(m, newIdentity(t))
	m.Start()
	alice, bob := f.Spoke.As("alice"), f.Spoke.As("bob")

	generated, _ := secret(f, "", "hunter2")
	generated.GenerateName, generated.Labels = "generated-", map[string]string{"group": "a"}
	held, _ := secret(f, "held", "hunter2")
	held.Finalizers = []string{"example.com/hold"}
	alice.Create(generated)
	bob.Create(held)
	alice.Delete(held)
	commits := func(n int) {
		fleet.Eventually(t, func() error {
			if f.Repo.Tip() == "" || len(f.Repo.Log("%an")) < n {
				return fmt.Errorf("there are fewer than %d commits", n)
			}
			return nil
		})
	}
	commits(3)
	bob.Update(held, func() { held.Finalizers = nil })
	require.NoError(t, bob.Client.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(f.Name), client.MatchingLabels(generated.Labels)))
	commits(5)
	require.Equal(t, map[string][]string{generated.Name: {"alice", "bob"}, "held": {"bob", "alice", "alice"}}, authorsByFile(f))

	alice.MustKubectl("create", "serviceaccount", "robot", "-n", f.Name)
	token := strings.TrimSpace(alice.MustKubectl("create", "token", "robot", "-n", f.Name))
	require.NoError(t, alice.Client.Create(t.Context(), &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}))
	events := fleet.ReadFile(t, log)
	require.Contains(t, events, `"name":"held"`)
	for _, value := range []string{"hunter2", encoded("hunter2"), token} {
		require.NotContains(t, events, value)
	}
}
