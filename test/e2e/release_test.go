package e2e

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestAReleaseFollowsItsRangeAndAFailedUpgradePrunesNothing(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	shop := shopModule(t)
	withImage := func(tag string, more string) fleet.Files {
		return shop.With(fleet.Files{"values.cue": strings.Replace(shop["values.cue"], `"1.0"`, `"`+tag+`"`, 1), "more.cue": "package main\n" + more})
	}
	d.push("shop", "1.0.0", shop)
	d.push("shop", "2.0.0", shop)
	d.push("shop", "1.9.0-rc.1", shop)
	first := d.push("shop", "1.1.0_build.5", withImage("1.1", `timoni: apply: banner: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: "banner", data: value: "sale"}]`))
	r := d.release("shop")
	r.Spec.Module.URL, r.Spec.Module.Version, r.Spec.Interval = d.registry.URL("shop"), "1.x", aSecond()
	d.Hub.Create(r)
	d.Hub.WaitUntil(r, func() bool {
		return strings.Contains(conditionMessage(r, "Ready"), "waiting for Deployment/"+d.Name+"/shop")
	})
	reportRolledOut(t, d.Spoke, d.Name, "shop", "shop/web:1.1")
	d.Hub.WaitForReady(r)
	require.Equal(t, []string{"1.1.0_build.5", first}, []string{r.Status.LastAppliedVersion, r.Status.LastAppliedDigest})
	require.Equal(t, "ConfigMap/ns/banner ConfigMap/ns/shop Deployment/ns/shop Service/ns/shop", strings.ReplaceAll(strings.Join(r.Status.Inventory.Objects, " "), d.Name, "ns"))
	require.Equal(t, "1.1.0_build.5", d.Spoke.MustKubectl("-n", d.Name, "get", "service/shop", "-o", `jsonpath={.metadata.labels.app\.kubernetes\.io/version}`))

	d.push("shop", "1.2.0", withImage("broken", ""))
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "applying 1.2.0; waiting") })
	d.Spoke.MustKubectl("-n", d.Name, "patch", "deployment/shop", "--subresource=status", "--type=merge", "-p",
		`{"status": {"observedGeneration": 2, "conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}}`)
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/HealthCheckFailed"), "Deployment/"+d.Name+"/shop has failed")
	require.Equal(t, first, r.Status.LastAppliedDigest)
	require.Contains(t, conditionMessage(r, "Ready"), "the upgrade to 1.2.0 has failed, and the last good version is 1.1.0_build.5")
	require.Contains(t, runWithStatus(t, d.Fleet, 1, "status", "-n", d.Name), "1.1.0_build.5 (1.2.0 fails)")
	d.requireConfigMaps("banner=sale shop=")

	d.push("shop", "1.2.1", withImage("1.2", ""))
	reportRolledOut(t, d.Spoke, d.Name, "shop", "shop/web:1.2")
	d.Hub.WaitUntil(r, func() bool { return r.Status.LastAppliedVersion == "1.2.1" })
	d.requireConfigMaps("shop=")
	require.Equal(t, []string{"1.2.1 Succeeded", "1.2.0 HealthCheckFailed", "1.1.0_build.5 Succeeded"}, historyReasons(r.Status.History))
	require.Empty(t, r.Status.FailingVersion)

	// The release does not stay Ready while it waits for its timeout.
	d.Spoke.MustKubectl("-n", d.Name, "patch", "deployment/shop", "--subresource=status", "--type=merge", "-p", `{"status": {"availableReplicas": 0, "readyReplicas": 0}}`)
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "Unknown"), "to become healthy again")

	d.Hub.Delete(r)
	d.waitUntilGone("modulerelease/shop")
	require.Empty(t, d.Spoke.MustKubectl("-n", d.Name, "get", "configmaps,deployments,services", "-o", "name")+d.inventory(r))
}

func TestOnlyWhatHasLeftAndMayGoIsPruned(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.Spoke.MustKubectl("create", "clusterrolebinding", d.Name, "--clusterrole=cluster-admin", "--serviceaccount="+d.Name+":deployer")
	group := widgetGroup(d.Fleet)
	definition := func(kind, annotations string) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s, annotations: {%[4]s}}, spec: {group: %[2]s, scope: Namespaced,
			names: {plural: %[1]ss, kind: %[3]s}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, strings.ToLower(kind), group, kind, annotations)
	}
	r := d.install(d.release("all", strings.Join([]string{
		fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {name: one}}", group), definition("Widget", ""), definition("Gadget", "action.timoni.sh/prune: enabled"),
		fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s-extra}}", d.Name),
		cm("stays", "1"), cm("goes", "1"), cm("kept", "1", "prune: disabled"), cm("given", "1"), cm("once", "1", "one-off: enabled"),
	}, ",")))
	d.Spoke.MustKubectl("-n", d.Name, "annotate", "configmap/given", v1alpha1.ReleaseAnnotation+"-")

	for _, broken := range []string{"steps: {}", "steps: {a: 1}"} {
		d.Hub.Update(r, func() { r.Spec.Values = valuesOf(t, broken) })
		d.Hub.WaitFor(r, "Stalled", "True")
		d.requireConfigMaps("given=1 goes=1 kept=1 once=1 stays=1")
	}
	d.Hub.Update(r, func() { r.Spec.Values = d.steps(cm("stays", "2") + "," + cm("once", "2", "one-off: enabled")) })
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("given=1 kept=1 once=1 stays=2")
	require.Empty(t, d.Spoke.MustKubectl("-n", d.Name, "get", "widgets."+group, "-o", "name")+d.Spoke.MustKubectl("get", "--ignore-not-found", "crd/gadgets."+group))
	require.Equal(t, "Active", d.Spoke.MustKubectl("get", "namespace/"+d.Name+"-extra", "-o", "jsonpath={.status.phase}"))
	require.EqualValues(t, 2, r.Status.Inventory.Count)

	d.Hub.Update(r, func() { r.Spec.Values, r.Spec.Prune = d.steps(cm("new", "1")), new(false) })
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("given=1 kept=1 new=1 once=1 stays=2")

	// The hub creates a target namespace that does not exist.
	d.Hub.Update(r, func() { r.Spec.TargetNamespace, r.Spec.Prune = v1alpha1.NamespaceName(d.Name+"-target"), nil })
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("given=1 kept=1 once=1 stays=2")
	require.Equal(t, "new=1", configMapsIn(d.Spoke, d.Name+"-target"))
}

func TestAnImmutableObjectIsReplacedOnlyWhenForcedAndValid(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	frozen := func(key, value string, actions ...string) string {
		return strings.NewReplacer("kind:", "immutable: true, kind:", "value:", key+":").Replace(cm("frozen", value, actions...))
	}
	r := d.install(d.release("frozen", frozen("value", "1")))
	for _, c := range []struct{ object, cause string }{
		{frozen("value", "2"), "set the annotation action.timoni.sh/force"},
		{frozen("no key", "2", "force: enabled"), "a valid config key"},
	} {
		d.Hub.Update(r, func() { r.Spec.Values = d.steps(c.object) })
		require.Contains(t, d.Hub.WaitFor(r, "Ready", "False"), c.cause)
		d.requireConfigMaps("frozen=1")
	}
	d.Hub.Update(r, func() { r.Spec.Values = d.steps(frozen("value", "2", "force: enabled")) })
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("frozen=2")
}

func TestAStepWaitsForTheOneBeforeByTheModulesOwnChecks(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.push("echo", "1.1.0", echoModule.With(fleet.Files{"health.cue": `package main
timoni: healthChecks: {
	everything: {group: "", #object: {...}, current: false}
	maps: {
		group: *"" | string, kind: "ConfigMap"
		#object: {...}
		inProgress: #object.data.busy == "yes"
		failed:     #object.data.state == "broken"
		current:    #object.data.state == "up" || #object.data.state == "broken"
	}
}`}))
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`
	r := d.release("steps", cm("first", "1")+","+cm("unawaited", "1", "wait: disabled"), job, cm("last", "1", "wait: disabled"))
	r.Spec.Timeout = aSecond()
	d.Hub.Create(r)
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/HealthCheckFailed"), "/first is not ready after 1s")
	set := func(data string) {
		d.Spoke.MustKubectl("-n", d.Name, "patch", "configmap/first", "-p", `{"data": `+data+`}`)
	}
	set(`{"state": "broken"}`)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "/first has failed") })
	set(`{"busy": "yes"}`)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "/first is not ready") })
	require.Empty(t, d.Spoke.MustKubectl("-n", d.Name, "get", "jobs", "-o", "name"))

	set(`{"state": "up", "busy": "no"}`)
	d.Hub.Update(r, func() { r.Spec.Interval = aSecond() })
	d.Spoke.MustKubectl("-n", d.Name, "wait", "--for=create", "job/migrate", "--timeout=90s")
	status := func(fields string) {
		d.Spoke.MustKubectl("-n", d.Name, "patch", "job/migrate", "--subresource=status", "--type=merge", "-p", `{"status": {"startTime": "2026-01-01T00:00:00Z", `+fields+`}}`)
	}
	status(`"active": 1`)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "Job in progress") })
	d.requireConfigMaps("first=1 unawaited=1")
	status(`"active": 0, "succeeded": 1, "completionTime": "2026-01-01T00:00:01Z", "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`)
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("first=1 last=1 unawaited=1")
}

func TestAJobThatDeletesItselfAtOnceIsJudgedByHowItEnded(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	const start = `{"status": {"startTime": "2026-01-01T00:00:00Z", `
	ends := map[string]string{
		"fails":    start + `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]}}`,
		"succeeds": start + `"succeeded": 1, "completionTime": "2026-01-01T00:00:01Z", "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`,
	}
	ends["retried"] = ends["succeeds"]
	var runs, tries atomic.Int32
	d.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		switch name := path.Base(r.URL.Path); {
		case r.Method == http.MethodPatch && name == "retried":
			runs.Add(1)
		case r.Method == http.MethodPatch && name == "not a name":
			tries.Add(1)
		case r.Method == http.MethodGet && ends[name] != "":
			// Finish and delete the Job just before the hub reads it, as a TTL of zero would.
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: name}}
			if d.Spoke.Client.Status().Patch(r.Context(), job, client.RawPatch(types.MergePatchType, []byte(ends[name]))) == nil {
				_ = d.Spoke.Client.Delete(r.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground))
			}
		}
		backend.ServeHTTP(w, r)
	})
	jobOf := func(name string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: ` + name + `},
			spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`
	}
	release := func(name string) *v1alpha1.ModuleRelease { return d.release(name, jobOf(name), cm("after-"+name, "1")) }
	failing := release("fails")
	d.Hub.Create(failing)
	require.Contains(t, d.Hub.WaitFor(failing, "Ready", "False/HealthCheckFailed"), "has failed: Job Failed")
	d.install(release("succeeds"))
	d.requireConfigMaps("after-succeeds=1")

	// A Job that has succeeded must not run again each time a later step is retried.
	retried := d.release("retried", jobOf("retried"), cm("not a name", "1"))
	d.Hub.Create(retried)
	fleet.Eventually(t, func() error {
		if n := tries.Load(); n < 3 {
			return fmt.Errorf("the later step has been tried %d times", n)
		}
		return nil
	})
	require.EqualValues(t, 1, runs.Load())
}

func TestDriftIsCorrectedWhileTheRegistryIsDown(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	ranged, pinned := d.release("ranged", cm("ranged", "1")), d.release("pinned", cm("pinned", "1"))
	pinned.Spec.Module.Version, pinned.Spec.Module.Digest = "0.1.0", d.push("echo", "0.1.0", echoModule)
	for _, r := range []*v1alpha1.ModuleRelease{ranged, pinned} {
		r.Spec.Interval, r.Spec.DriftPolicy = aSecond(), v1alpha1.DriftPolicyCorrect
		d.install(r)
	}
	d.registry.Kill()
	d.Hub.WaitFor(ranged, "Ready", "False/FetchFailed")
	d.Spoke.Delete(d.ConfigMap("ranged", ""), d.ConfigMap("pinned", ""))
	d.waitForConfigMaps("pinned=1 ranged=1")
	d.Hub.WaitFor(pinned, "Ready", "True")
}

func TestDriftIsReportedOrCorrectedAndNothingElseIsWritten(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	writes := d.recordWrites()
	opaque := `{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {a: "1"}}`
	r := d.release("drift", cm("a", "1")+","+cm("b", "1")+","+cm("c", "1")+","+opaque)
	r.Spec.Interval = aSecond()
	d.install(r)
	for _, write := range writes() {
		require.Regexp(t, "^ P.*/namespaces(/tideway-system/configmaps.*)?$|^system:serviceaccount:"+d.Name+":deployer ", write, "only the inventory is written as the provider")
	}

	d.Spoke.MustKubectl("-n", d.Name, "label", "configmap/c", "added=by-hand")
	setValue(d.Spoke, d.ConfigMap("a", ""), "by-hand")
	d.Hub.WaitFor(r, "Drifted", "True")
	d.Hub.WaitFor(r, "Ready", "True")
	require.Contains(t, runWithStatus(t, d.Fleet, 1, "status", d.Name), "DriftDetected")
	d.Spoke.Delete(d.ConfigMap("b", ""))
	drifted := fmt.Sprintf("ConfigMap/%s/a, ConfigMap/%[1]s/b", d.Name)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Drifted"), ": "+drifted+";") })
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/HealthCheckFailed"), "/b has been deleted")
	d.RequestReconcile(r)
	d.requireConfigMaps("a=by-hand c=1")
	require.Empty(t, writes())
	require.Contains(t, runWithStatus(t, d.Fleet, 1, "status", d.Name), "HealthCheckFailed")
	require.InDelta(t, 1, fleet.SumMetric(metrics(t, d.Fleet), "tideway_release_drifted", `namespace="`+d.Name+`"`), 0)

	d.Hub.Update(r, func() { r.Spec.DriftPolicy = v1alpha1.DriftPolicyCorrect })
	d.waitForConfigMaps("a=1 b=1 c=1")
	d.Hub.WaitFor(r, "Drifted", "False/NoDrift")
	require.Len(t, writes(), 2)
	require.Equal(t, 1, d.evaluations("render"))
	require.Equal(t, []string{"1.0.0 Succeeded", "1.0.0 HealthCheckFailed", "1.0.0 Succeeded"}, historyReasons(r.Status.History))
}

func TestACrashDuringApplyLeaksNothing(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	d := newDeliveryFixture(t, f)
	r := d.install(d.release("crash", cm("old", "1")))
	var crash sync.Once
	crashed := make(chan struct{})
	d.Link.Intercept(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		backend.ServeHTTP(w, request)
		if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/half") {
			crash.Do(func() { f.Operator.Kill(); close(crashed) })
		}
	})
	d.Hub.Update(r, func() { r.Spec.Values = d.steps(cm("half", "1"), cm("never", "1")) })
	<-crashed
	d.requireConfigMaps("half=1 old=1")

	// Change the values again, so that the next hub never sees the spec that created "half". It must prune that ConfigMap all the
	// same.
	d.Hub.Update(r, func() { r.Spec.Values = d.steps(cm("new", "1")) })
	d.Hub.MustKubectl("delete", "lease", "--all", "-n", fleet.HubNamespace)
	f.Start()
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("new=1")

	writes := d.recordWrites()
	f.Stop()
	before := r.DeepCopy()
	f.Start()
	d.RequestReconcile(r)
	require.Empty(t, writes(), "a restart is no change")
	require.Equal(t, before.Status.Conditions, r.Status.Conditions)
	require.Equal(t, before.Status.History, r.Status.History)

	// With its cluster gone, a release is orphaned.
	d.Hub.Delete(d.mirror.Cluster)
	d.Hub.WaitFor(r, "Stalled", "True/ClusterProviderNotFound")
	d.Hub.Delete(r)
	d.waitUntilGone("modulerelease/crash")
	d.requireConfigMaps("new=1")
}

func TestAnotherReleasesObjectIsAConflictUntilItIsGivenUp(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.Spoke.Create(d.ConfigMap("shared", "nobody's"))
	d.Spoke.MustKubectl("-n", d.Name, "label", "configmap/shared", "by=hand")
	owner := d.install(d.release("owner", strings.Replace(cm("shared", "owner's"), "metadata: {", "metadata: {labels: {former: owner}, ", 1)))
	rival := d.release("rival", cm("own", "1"), cm("shared", "rival's"))
	rival.Spec.Interval = aSecond()
	d.Hub.Create(rival)
	require.Contains(t, d.Hub.WaitFor(rival, "Stalled", "True/OwnershipConflict"), "belongs to ModuleRelease/"+d.Name+"/owner")
	d.requireConfigMaps("shared=owner's")

	d.Hub.Update(owner, func() { owner.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	d.Hub.Delete(owner)
	d.Hub.WaitForReady(rival)
	d.requireConfigMaps("own=1 shared=rival's")
	require.JSONEq(t, `{"by": "hand"}`, d.Spoke.MustKubectl("-n", d.Name, "get", "configmap/shared", "-o", "jsonpath={.metadata.labels}"))

	// Make two releases race: both find the object missing, and then both try to create it.
	var both sync.WaitGroup
	var first sync.Map
	both.Add(2)
	d.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/raced") {
			if _, again := first.LoadOrStore(r.URL.Query().Get("fieldManager"), true); !again {
				both.Done()
				both.Wait()
			}
		}
		backend.ServeHTTP(w, r)
	})
	racers := []*v1alpha1.ModuleRelease{d.release("a", cm("raced", "a")), d.release("b", cm("raced", "b"))}
	d.Hub.Create(racers[0], racers[1])
	d.Spoke.MustKubectl("-n", d.Name, "wait", "--for=create", "configmap/raced", "--timeout=90s")
	winner := d.Spoke.MustKubectl("-n", d.Name, "get", "configmap/raced", "-o", "jsonpath={.data.value}")
	for _, r := range racers {
		if r.Name != winner {
			d.Hub.WaitFor(r, "Ready", "False/OwnershipConflict")
			require.NotContains(t, historyReasons(r.Status.History), "1.0.0 Succeeded")
		}
	}
	d.requireConfigMaps("own=1 raced=" + winner + " shared=rival's")
}

func TestAnInstanceOfTimoniIsTakenOverAndAReleaseNeedNotWait(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.Spoke.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {value: old, dropped: old}}`, "-n", d.Name, "--server-side", "--field-manager=timoni")
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: endless}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`
	r := d.release("hasty", job, cm("a", "new"))
	r.Spec.Wait = new(false)
	d.install(r)
	require.JSONEq(t, `{"value": "new"}`, d.Spoke.MustKubectl("-n", d.Name, "get", "configmap/a", "-o", "jsonpath={.data}"))
	for metric, label := range map[string]string{"tideway_release_ready": `release="hasty"`, "tideway_release_info": `version="1.0.0"`} {
		fleet.Eventually(t, func() error {
			if sum := fleet.SumMetric(metrics(t, d.Fleet), metric, `namespace="`+d.Name+`"`, label); sum != 1 {
				return fmt.Errorf("%s is %v", metric, sum)
			}
			return nil
		})
	}
}

func TestDependenciesComeFirstAndGoLast(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	needs := func(name v1alpha1.ObjectName) []v1alpha1.ReleaseReference {
		return []v1alpha1.ReleaseReference{{Name: name}}
	}
	web, db := d.release("web", cm("web", "1")), d.release("db", cm("db", "1"))
	web.Spec.DependsOn, db.Spec.DependsOn, web.Spec.Timeout = needs("db"), needs("web"), aSecond()
	d.Hub.Create(web)
	require.Contains(t, d.Hub.WaitFor(web, "Ready", "False/DependencyNotReady"), "db, which does not exist")
	d.Hub.Create(db)
	require.Contains(t, d.Hub.WaitFor(web, "Stalled", "True/DependencyCycle"), "web -> db -> web")
	d.Hub.WaitFor(db, "Stalled", "True/DependencyCycle")
	d.requireConfigMaps("")

	d.Hub.Update(db, func() { db.Spec.DependsOn = nil })
	d.Hub.WaitForReady(web)
	d.Spoke.MustKubectl("-n", d.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	d.Hub.Delete(web, db)
	require.Regexp(t, "example.com/slow.*Orphan", d.Hub.WaitFor(web, "Ready", "False/PruneFailed"))
	require.Contains(t, d.Hub.WaitFor(db, "Ready", "False"), "web to be deleted first")
	d.requireConfigMaps("db=1 web=1")
	d.Spoke.MustKubectl("-n", d.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": null}}`)
	d.waitUntilGone("modulerelease/db")
	d.requireConfigMaps("")
}

func TestAReleaseShowsInTheMirrorOnceWithNoLoop(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	d := newDeliveryFixture(t, f)
	m := d.mirror
	m.Rule.Spec.Rules[0].Resources = []string{"configmaps"}
	d.Hub.Update(m.Cluster, func() { m.WatchAll(fleet.NamespacesNamed(d.Name, v1alpha1.InventoryNamespace)) })
	marks, _ := configMaps(f, 1)
	d.Hub.Create(m.Credentials, m.Git, m.Rule, m.Target)
	d.Hub.WaitForReady(m.Rule, m.Target)

	r := d.release("mirrored", cm("prices", "1"))
	r.Spec.Interval, r.Spec.DriftPolicy = aSecond(), v1alpha1.DriftPolicyCorrect
	d.install(r)
	for range 3 {
		d.RequestReconcile(r)
	}
	editAndWaitForCommit(f, marks[0])
	require.ElementsMatch(t, []string{f.File(marks[0].Name), f.File("prices")}, f.Repo.Files())
	require.Len(t, f.Repo.Log("%H", "--", f.File("prices")), 1)
	require.NotContains(t, f.Repo.Read(f.File("prices")), v1alpha1.ReleaseAnnotation)
}
