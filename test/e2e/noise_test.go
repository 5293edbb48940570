package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "shop/web:1.0"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
`

// rollOut marks the namespace's Pods as running and ready, as a kubelet would, until the Deployment "web" has rolled out.
func rollOut(t *testing.T, f *fleet.Fleet) {
	t.Helper()
	fleet.Eventually(t, func() error {
		var pods corev1.PodList
		require.NoError(t, f.Spoke.Client.List(t.Context(), &pods, client.InNamespace(f.Name)))
		for i, pod := range pods.Items {
			if pod.Status.Phase != corev1.PodRunning {
				pod.Status = corev1.PodStatus{
					Phase: corev1.PodRunning, PodIP: fmt.Sprint("192.0.2.", i+1), QOSClass: pod.Status.QOSClass,
					Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
				}
				if err := f.Spoke.Client.Status().Update(t.Context(), &pod); err != nil {
					return err
				}
			}
		}
		status := f.Spoke.MustKubectl("rollout", "status", "deployment/web", "--watch=false", "-n", f.Name)
		if !strings.Contains(status, "successfully") {
			return errors.New(status)
		}
		return nil
	})
}

func TestWithControllersRunningOnlyPeopleMakeCommits(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke(fleet.WithAdmission)
	f.Spoke.RunControllers()
	f.Spoke.Apply(workload+`---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.web.v1, labels: {owner: helm}}
type: helm.sh/release.v1
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
`, "-n", f.Name)
	rollOut(t, f)
	m := f.NewMirror("*")
	f.Hub.Create(m.ClusterRule("*"))
	m.Start()
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Objects == 3 && m.Target.Status.Skipped == 2 })
	require.Regexp(t, `/sh.helm.release.v1.web.v1 .*/token$`, strings.Join(m.Target.Status.SkippedObjects, " "), "a restore needs both Secrets")
	deployment := "east/" + f.Name + "/apps/deployments/web.yaml"
	require.ElementsMatch(t, []string{"east/_cluster/namespaces/" + f.Name + ".yaml", deployment, "east/" + f.Name + "/services/web.yaml"}, f.Repo.Files())
	snapshot := len(f.Repo.Log("%s"))

	f.Spoke.MustKubectl("set", "image", "deployment/web", "web=shop/web:1.1", "-n", f.Name)
	rollOut(t, f)
	f.Repo.WaitForText(deployment, "shop/web:1.1")
	time.Sleep(time.Minute)
	require.Len(t, f.Repo.Log("%s"), snapshot+1, "a rollout is one commit, and a quiet minute none")
	require.Equal(t, "2\t2\t"+deployment+"\n", f.Repo.Git("diff", "--numstat", "main~", "main"), "the image changes, and its manager in the record")

	// The autoscaler raises the replicas to its minimum, which needs no metrics. From then on the file must omit spec.replicas.
	f.Spoke.MustKubectl("autoscale", "deployment/web", "--min=3", "--max=9", "-n", f.Name)
	f.Repo.WaitForText(deployment, "spec:\n  selector:")
	f.Spoke.MustKubectl("delete", "hpa", "web", "-n", f.Name)
	f.Spoke.MustKubectl("scale", "deployment/web", "--replicas=1", "-n", f.Name)
	f.Repo.WaitForText(deployment, "replicas: 1")

	f.Hub.Update(m.Rule, func() {
		m.Rule.Spec.Rules = append(m.Rule.Spec.Rules,
			v1alpha1.NamespacedResourceRule{ResourceRule: v1alpha1.ResourceRule{Resources: []string{"leases", "events"}}},
			v1alpha1.NamespacedResourceRule{ResourceRule: v1alpha1.ResourceRule{Resources: []string{"configmaps", "replicasets"}, IncludeGenerated: true}})
	})
	f.Hub.WaitForReady(m.Rule)
	files := strings.Join(f.Repo.Files(), "\n")
	for _, back := range []string{"/leases/leader.yaml", f.Name + "/events/", "/configmaps/kube-root-ca.crt.yaml", "/replicasets/web-"} {
		require.Contains(t, files, back)
	}
	require.NotContains(t, files, "events.k8s.io", "a type that two groups serve is written once")
}

func TestAnObjectThatStopsMatchingIsRetained(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 3)
	setLabels := func(object *corev1.ConfigMap, labels map[string]string) {
		f.Spoke.Update(object, func() { object.Labels = labels })
	}
	wanted := map[string]string{"mirror": "yes"}
	setLabels(objects[0], wanted)
	m := f.NewMirror("configmaps")
	m.Rule.Spec.Rules[0].Selector = &metav1.LabelSelector{MatchLabels: wanted}
	m.Target.Spec.Prune.Mode = v1alpha1.PruneAlways
	f.Repo.Commit("east/unlabelled.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: "+f.Name+"}}")
	m.Start()
	setLabels(objects[1], wanted)
	f.Repo.WaitForFiles("east/unlabelled.yaml", files[0], files[1])

	setLabels(objects[1], nil)
	setValue(f.Spoke, objects[1], "unselected")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Retention.RetainedDocuments == 1 && m.Target.Status.Objects == 1 })
	f.RequestReconcile(m.Target)
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, f.Repo.Read(files[1]), "first")

	f.Spoke.Delete(objects[1])
	f.Repo.WaitForFiles("east/unlabelled.yaml", files[0])
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Selector = nil })
	f.Repo.WaitForFiles(files[0], files[2])

	f.Hub.Update(m.Rule, func() {
		m.Rule.Spec.Rules[0].Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}
	})
	require.Contains(t, f.Hub.WaitFor(m.Rule, "Stalled", "True/InvalidSelector"), "spec.rules[0].selector")
	require.Len(t, f.Repo.Files(), 2)
}

func TestOperationsLimitWhatReachesGit(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("configmaps")
	m.Rule.Spec.Rules[0].Operations = []v1alpha1.Operation{"CREATE"}
	m.Start()
	objects, files := configMaps(f, 2)
	setValue(f.Spoke, objects[0], "second")
	f.Spoke.Delete(objects[1])

	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Skipped == 1 && m.Target.Status.Retention.RetainedDocuments == 1 })
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsSkipped")
	require.Equal(t, files, f.Repo.Files())
	require.Contains(t, f.Repo.Read(files[0]), "first")

	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Operations = []v1alpha1.Operation{"*"} })
	f.Repo.WaitForFiles(files[0])
	f.Repo.WaitForText(files[0], "second")
}

func TestADeleteIsInferredThoughTheDocumentLacksTheSelectedLabel(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	f.Spoke.Update(objects[0], func() { objects[0].Labels = map[string]string{"mirror": "yes"} })
	m := f.NewMirror("configmaps")
	m.Rule.Spec.Rules[0].Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"mirror": "yes"}}
	m.Target.Spec.IgnoreFields = []v1alpha1.IgnoredFields{{Kind: "ConfigMap", Paths: []string{"/metadata/labels"}}}
	m.Start()
	require.Equal(t, files, f.Repo.Files())

	f.Hub.Update(m.Target, func() { m.Target.Spec.Suspend = true })
	f.Link.WaitForWatches()
	f.Spoke.Delete(objects[0])
	f.Hub.Update(m.Target, func() { m.Target.Spec.Suspend = false })
	f.Repo.WaitForFiles()
}

func TestIgnoredFieldsMakeNoCommit(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.Target.Spec.IgnoreFields = []v1alpha1.IgnoredFields{
		{Kind: "ConfigMap", Paths: []string{"/metadata/annotations/example.com~1heartbeat", "/no/such/0"}},
		{Group: "apps", Kind: "*", Paths: []string{"/data"}},
	}
	m.Start()
	f.Spoke.Annotate(objects[0], "example.com/heartbeat", "1")
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), 2)
	require.NotContains(t, f.Repo.Read(files[0]), "annotations")

	f.Hub.Update(m.Target, func() { m.Target.Spec.IgnoreFields = nil })
	f.Repo.WaitForText(files[0], "example.com/heartbeat")
}

func TestIncludeNamespacesMirrorsOnlyTheWatchedOnesWhereReadable(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	m.Target.Spec.IncludeNamespaces = true
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Equal(t, files, f.Repo.Files())

	f.Spoke.Allow(f.Name, "", "namespaces")
	namespace := "east/_cluster/namespaces/" + f.Name + ".yaml"
	f.Repo.WaitForFiles(files[0], namespace)
	setNamespaceLabels(f.Spoke, f.Name, map[string]string{"team": "shop"})
	f.Repo.WaitForText(namespace, "  labels:\n    team: shop\n")
}
