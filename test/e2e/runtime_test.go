package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/test/fleet"
)

// The first rule has the hub write what it would have written for "*" before it knew these objects.
func TestTheDocumentsOfRuntimeObjectsLeaveTheFolder(t *testing.T) {
	f := fleet.For(t)
	crd := widgetCRD(f, "v1")
	crd.Name, crd.Spec.Group, crd.Spec.Names.Plural, crd.Spec.Names.Kind = "reports.openreports.io", "openreports.io", "reports", "Report"
	lock := metav1.ObjectMeta{Namespace: f.Name, Name: "lock", Annotations: map[string]string{"control-plane.alpha.kubernetes.io/leader": "{}"}}
	f.Spoke.Create(crd, &corev1.ConfigMap{ObjectMeta: lock}, f.ConfigMap("prices", "one"))
	report := &unstructured.Unstructured{}
	report.SetAPIVersion("openreports.io/v1")
	report.SetKind("Report")
	report.SetNamespace(f.Name)
	report.SetName("scan")
	fleet.Eventually(t, func() error { return f.Spoke.Client.Create(t.Context(), report) })
	m := f.NewMirror("configmaps", "reports")
	item := &m.Rule.Spec.Rules[0]
	item.APIGroups, item.IncludeGenerated = []string{"", "openreports.io"}, true
	m.Create()
	f.Repo.WaitForFiles(f.File("lock"), f.File("prices"), "east/"+f.Name+"/openreports.io/reports/scan.yaml")

	f.Hub.Update(m.Rule, func() {
		item := &m.Rule.Spec.Rules[0]
		item.Resources, item.IncludeGenerated = []string{"*"}, false
	})
	f.Repo.WaitForFiles(f.File("prices"))
	f.Hub.WaitFor(m.Target, "Complete", "True")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Retention.RetainedDocuments == 0 })
}
