// Package e2e tests the tideway binary against real API servers and a real Git server. Package fleet provides the servers.
//
// By convention, f is the test's fleet.Fleet, and m is a fleet.Mirror: the hub objects that mirror the test's namespace on the
// spoke into the Git folder "east".
package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"tideway.dev/tideway/test/fleet"
)

func TestMain(m *testing.M) { fleet.Main(m) }

// conditioned is an object with status conditions, such as any of Tideway's kinds.
type conditioned = conditions.Getter

// setValue updates the key "value" of a ConfigMap.
func setValue(cluster fleet.TestCluster, configMap *corev1.ConfigMap, value string) {
	cluster.Update(configMap, func() { configMap.Data["value"] = value })
}

// editAndWaitForCommit gives a ConfigMap a new value, and waits until that value is in Git. By then the hub has also handled every earlier
// change of a ConfigMap in that namespace, so a test can go on to assert that something was not committed.
func editAndWaitForCommit(f *fleet.Fleet, configMap *corev1.ConfigMap) {
	value := "settled-" + rand.String(8)
	setValue(f.Spoke, configMap, value)
	f.Repo.WaitForText(fleet.File(configMap.Namespace, configMap.Name), value)
}

// configMaps creates n ConfigMaps in the test's namespace on the spoke, named item-00, item-01 and so on, each with the value
// "first". It returns the objects and their paths in Git.
func configMaps(f *fleet.Fleet, n int) (objects []*corev1.ConfigMap, files []string) {
	for i := range n {
		object := f.ConfigMap(fmt.Sprintf("item-%02d", i), "first")
		f.Spoke.Create(object)
		objects, files = append(objects, object), append(files, f.File(object.Name))
	}
	return objects, files
}

func widgetGroup(f *fleet.Fleet) string { return f.Name + ".example.com" }

// widgetCRD returns a CRD for the kind Widget, in an API group that is unique to the test. The first version is the storage
// version.
func widgetCRD(f *fleet.Fleet, versions ...string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + widgetGroup(f)},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: widgetGroup(f), Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "widgets", Kind: "Widget"},
		},
	}
	for i, version := range versions {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: i == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			},
		})
	}
	return crd
}

// applyWidget applies a Widget to the spoke, retrying until its CRD is served. It returns the Widget's path in Git.
func applyWidget(t *testing.T, f *fleet.Fleet, version, name, body string) string {
	t.Helper()
	manifest := fmt.Sprintf("apiVersion: %s/%s\nkind: Widget\nmetadata: {namespace: %s, name: %s}\n%s\n", widgetGroup(f), version, f.Name, name, body)
	fleet.Eventually(t, func() error {
		_, err := f.Spoke.Kubectl(t.Context(), manifest, "apply", "--validate=false", "-f", "-")
		return err
	})
	return fmt.Sprintf("east/%s/%s/widgets/%s.yaml", f.Name, widgetGroup(f), name)
}

// conditionMessage returns the message of one of the object's conditions.
func conditionMessage(object conditioned, conditionType string) string {
	return conditions.GetMessage(object, conditionType)
}

// pruneToken extracts from a PruneHeld message the annotation value that approves the held deletes.
func pruneToken(message string) string { return message[strings.LastIndex(message, "=")+1:] }

// metrics returns the hub's metrics page.
func metrics(t *testing.T, f *fleet.Fleet) string {
	t.Helper()
	page, err := fleet.Fetch(t.Context(), f.Operator.MetricsURL)
	require.NoError(t, err)
	return page
}
