package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/test/fleet"
)

// blueprintFixture is a deliveryFixture for Blueprints. It has a private spoke on which the deployer is a cluster admin. The test starts
// Flux itself.
type blueprintFixture struct{ deliveryFixture }

func newBlueprintFixture(t *testing.T, f *fleet.Fleet) blueprintFixture {
	t.Helper()
	f.UsePrivateSpoke()
	p := blueprintFixture{newDeliveryFixture(t, f)}
	p.makeDeployerAdmin(p.Spoke)
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+p.Repo.ReadOnlyPassword)
	return p
}

func (p blueprintFixture) makeDeployerAdmin(cluster fleet.TestCluster) {
	cluster.MustKubectl("create", "clusterrolebinding", p.Name, "--clusterrole=cluster-admin", "--serviceaccount="+p.Name+":deployer")
}

// commitFolders commits a file NAME/all.yaml with the objects for each name. Unless tag is empty, it tags the commit.
func (p blueprintFixture) commitFolders(tag string, objects map[string][]string) {
	var pairs []string
	for name, list := range objects {
		pairs = append(pairs, name+"/all.yaml", strings.Join(list, "\n---\n"))
	}
	p.Repo.Commit(pairs...)
	if tag != "" {
		p.Repo.Git("tag", tag, p.Repo.Tip())
	}
}

// commitConfigMaps commits a folder for each name, holding one ConfigMap with that name and the given value. Unless tag is empty, it tags the
// commit.
func (p blueprintFixture) commitConfigMaps(tag, value string, names ...string) {
	objects := map[string][]string{}
	for _, name := range names {
		objects[name] = []string{cm(name, value)}
	}
	p.commitFolders(tag, objects)
}

// layers parses layers such as "dns dependsOn: [network]". The first word is the layer's name and folder. The rest, if any, is
// further fields in YAML's flow style.
func (p blueprintFixture) layers(all ...string) (layers []v1alpha1.Layer) {
	p.t.Helper()
	for _, text := range all {
		name, more, _ := strings.Cut(text, " ")
		l := v1alpha1.Layer{Name: v1alpha1.LayerName(name), Source: "main", Path: v1alpha1.SourcePath(name), TargetNamespace: v1alpha1.NamespaceName(p.Name), Timeout: "30s"}
		require.NoError(p.t, yaml.UnmarshalStrict([]byte("{"+more+"}"), &l))
		layers = append(layers, l)
	}
	return layers
}

// blueprint returns a Blueprint with these layers, whose source follows the branch main. It does not create the Blueprint.
func (p blueprintFixture) blueprint(name string, layers ...string) *v1alpha1.Blueprint {
	return &v1alpha1.Blueprint{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}, Spec: v1alpha1.BlueprintSpec{
		ClusterProviderRef: &v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(p.Name)}, ServiceAccountName: "deployer",
		Sources: []v1alpha1.BlueprintSource{{
			Name: "main", URL: p.Repo.URL, Ref: v1alpha1.SourceRef{Branch: "main"}, SecretRef: &v1alpha1.SecretReference{Name: "git"}, Interval: "1s",
		}},
		Kustomizations: p.layers(layers...), Interval: "1s", DeletionPolicy: v1alpha1.DeletionPolicyDelete,
	}}
}

// names returns the names of the objects of these kinds in the test's namespace on the spoke, separated by spaces.
func (p blueprintFixture) names(kinds string) string {
	return p.Spoke.MustKubectl("-n", p.Name, "get", kinds, "-o", "jsonpath={.items[*].metadata.name}")
}

// marker returns the ConfigMap on the spoke in which the hub records the Blueprint's state.
func (p blueprintFixture) marker(b *v1alpha1.Blueprint) *corev1.ConfigMap {
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.InventoryNamespace, Name: blueprint.OwnerOf(b).InventoryName()}}
	p.Spoke.Get(marker)
	return marker
}

func (p blueprintFixture) waitForMessage(b *v1alpha1.Blueprint, text string) string {
	p.t.Helper()
	p.Hub.WaitUntil(b, func() bool {
		return b.Status.ObservedGeneration == b.Generation && strings.Contains(conditionMessage(b, "Ready"), text)
	})
	return conditionMessage(b, "Ready")
}

// plan runs tideway plan and requires an exit status. It returns the output on one line, without the test's namespace.
func (p blueprintFixture) plan(status int, args ...string) string {
	p.t.Helper()
	return strings.Join(strings.Fields(strings.ReplaceAll(runWithStatus(p.t, p.Fleet, status, append([]string{"plan", "-n", p.Name}, args...)...), p.Name+"/", "")), " ")
}

// layerStates returns the state of each layer, such as "network=Ready dns=Waiting".
func layerStates(b *v1alpha1.Blueprint) string {
	var all []string
	for _, l := range b.Status.Layers {
		all = append(all, l.Name+"="+string(l.State))
	}
	return strings.Join(all, " ")
}

// testCRD returns a CRD with a status subresource, so that a test can decide when an object of that kind is ready.
func testCRD(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s}, spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]ss, kind: %[3]s},
		versions: [{name: v2, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), group, kind)
}
