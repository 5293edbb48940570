package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// echoModule is a module that renders the objects given in values.steps. Each key of that map is an apply step, and the steps run
// in the order of their keys.
var echoModule = fleet.Files{
	"cue.mod/module.cue": `module: "example.com/echo"`,
	"timoni.cue": `package main
values: steps: [string]: [...{...}]
timoni: apply: values.steps`,
}

// deliveryFixture is a fleet with a registry that holds echoModule. The test's namespace may release to the spoke as the ServiceAccount
// "deployer".
type deliveryFixture struct {
	*fleet.Fleet
	t        *testing.T
	registry *fleet.Registry
	// mirror holds the ClusterProvider and its kubeconfig Secret, which are created, and the other objects of a mirror, which are
	// not.
	mirror *fleet.Mirror
}

func newDeliveryFixture(t *testing.T, f *fleet.Fleet) deliveryFixture {
	t.Helper()
	d := deliveryFixture{Fleet: f, t: t, registry: fleet.NewRegistry(t, false), mirror: f.NewMirror("*")}
	d.mirror.Cluster.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed(f.Name)
	f.Hub.Create(d.mirror.Kubeconfig, d.mirror.Cluster)
	addDeployer(f.Spoke, f.Name)
	d.push("echo", "1.0.0", echoModule)
	return d
}

// addDeployer creates the ServiceAccount "deployer", with every right in its namespace.
func addDeployer(cluster fleet.TestCluster, namespace string) {
	cluster.MustKubectl("-n", namespace, "create", "serviceaccount", "deployer")
	cluster.MustKubectl("-n", namespace, "create", "rolebinding", "deployer", "--clusterrole=cluster-admin", "--serviceaccount="+namespace+":deployer")
}

func (d deliveryFixture) push(repository, tag string, files fleet.Files) string {
	d.t.Helper()
	digest, err := d.registry.PushModule(d.t.Context(), repository, tag, files)
	require.NoError(d.t, err)
	return digest
}

func shopModule(t *testing.T) fleet.Files {
	t.Helper()
	files, err := fleet.ExampleModule()
	require.NoError(t, err)
	return files
}

func valuesOf(t *testing.T, text string) *apiextensionsv1.JSON {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	return &apiextensionsv1.JSON{Raw: raw}
}

// steps returns values for echoModule. Each step is a comma-separated list of objects in YAML's flow style.
func (d deliveryFixture) steps(steps ...string) *apiextensionsv1.JSON {
	d.t.Helper()
	lines := []string{"steps:"}
	for i, objects := range steps {
		lines = append(lines, fmt.Sprintf("  step-%d: [%s]", i, objects))
	}
	return valuesOf(d.t, strings.Join(lines, "\n"))
}

// cm returns a ConfigMap in YAML's flow style. Each action, such as "prune: disabled", becomes an annotation under
// action.timoni.sh/.
func cm(name, value string, actions ...string) string {
	for i := range actions {
		actions[i] = "action.timoni.sh/" + actions[i]
	}
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}}", name, strings.Join(actions, ", "), value)
}

// release returns a ModuleRelease of echoModule with these steps. It does not create the release.
func (d deliveryFixture) release(name string, steps ...string) *v1alpha1.ModuleRelease {
	d.t.Helper()
	r := &v1alpha1.ModuleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: name}, Spec: v1alpha1.ModuleReleaseSpec{
		ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(d.Name)},
		Module:             v1alpha1.ModuleReference{URL: d.registry.URL("echo"), Insecure: true},
		ReleaseSettings:    v1alpha1.ReleaseSettings{ServiceAccountName: "deployer"},
	}}
	if len(steps) > 0 {
		r.Spec.Values = d.steps(steps...)
	}
	return r
}

// install creates a release, and waits until it is Ready.
func (d deliveryFixture) install(r *v1alpha1.ModuleRelease) *v1alpha1.ModuleRelease {
	d.t.Helper()
	d.Hub.Create(r)
	d.Hub.WaitForReady(r)
	return r
}

func aSecond() *metav1.Duration { return &metav1.Duration{Duration: time.Second} }

// configMapsIn returns the ConfigMaps of a namespace as name=value pairs, such as "a=1 b=2".
func configMapsIn(cluster fleet.TestCluster, namespace string) string {
	return strings.TrimSpace(cluster.MustKubectl("-n", namespace, "get", "configmaps", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.value} {end}"))
}

// requireConfigMaps requires the test's namespace on the spoke to have exactly these ConfigMaps, in the format of configMapsIn.
func (d deliveryFixture) requireConfigMaps(configMaps string) {
	d.t.Helper()
	require.Equal(d.t, configMaps, configMapsIn(d.Spoke, d.Name))
}

// waitForConfigMaps waits until the test's namespace on the spoke has exactly these ConfigMaps, in the format of configMapsIn.
func (d deliveryFixture) waitForConfigMaps(configMaps string) {
	d.t.Helper()
	fleet.Eventually(d.t, func() error {
		if got := configMapsIn(d.Spoke, d.Name); got != configMaps {
			return fmt.Errorf("the namespace has %q, not %q", got, configMaps)
		}
		return nil
	})
}

func (d deliveryFixture) waitUntilGone(objects ...string) {
	d.t.Helper()
	d.Hub.MustKubectl(append([]string{"-n", d.Name, "wait", "--for=delete", "--timeout=90s"}, objects...)...)
}

// inventory returns the objects that the release's inventory on the spoke lists.
func (d deliveryFixture) inventory(r *v1alpha1.ModuleRelease) string {
	return d.Spoke.MustKubectl("-n", v1alpha1.InventoryNamespace, "get", "configmaps", "-o", fmt.Sprintf(`jsonpath={.items[?(@.data.release=="ModuleRelease/%s/%s")].data.objects}`, r.Namespace, r.Name))
}

// evaluations returns how often the hub has evaluated a module of the test's namespace for this purpose, according to its
// metrics.
func (d deliveryFixture) evaluations(purpose string) int {
	return int(fleet.SumMetric(metrics(d.t, d.Fleet), "tideway_module_evaluations_total", `namespace="`+d.Name+`"`, `purpose="`+purpose+`"`))
}

// recordWrites starts to record the hub's write requests to the spoke, except dry runs, as "USER METHOD PATH". USER is the impersonated
// user, and may be empty. Each call of the returned function gives the writes since the previous call.
func (d deliveryFixture) recordWrites() func() []string {
	var (
		mu   sync.Mutex
		seen []string
	)
	d.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			mu.Lock()
			seen = append(seen, r.Header.Get("Impersonate-User")+" "+r.Method+" "+r.URL.Path)
			mu.Unlock()
		}
		backend.ServeHTTP(w, r)
	})
	return func() (since []string) {
		mu.Lock()
		defer mu.Unlock()
		since, seen = seen, nil
		return since
	}
}

// reportRolledOut waits until a Deployment exists with this image, and then writes the status of a finished rollout.
func reportRolledOut(t *testing.T, cluster fleet.TestCluster, namespace, name, image string) {
	t.Helper()
	cluster.MustKubectl("-n", namespace, "wait", "deployment/"+name, "--for=create", "--timeout=90s")
	cluster.MustKubectl("-n", namespace, "wait", "deployment/"+name, "--for=jsonpath={.spec.template.spec.containers[0].image}="+image, "--timeout=90s")
	require.NoError(t, cluster.ReportRolledOut(t.Context(), namespace, name))
}

// historyReasons returns "VERSION REASON" for each attempt in a release's history.
func historyReasons(history []v1alpha1.Attempt) (all []string) {
	for _, attempt := range history {
		all = append(all, attempt.Version+" "+attempt.Reason)
	}
	return all
}
