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

// echoModule renders the objects in its values, in steps by the order of their keys.
var echoModule = fleet.Files{
	"cue.mod/module.cue": `module: "example.com/echo"`,
	"timoni.cue": `package main
values: steps: [string]: [...{...}]
timoni: apply: values.steps`,
}

// delivery is a fleet whose namespace may release to its spoke as the ServiceAccount "deployer".
type delivery struct {
	*fleet.Fleet
	t        *testing.T
	registry *fleet.Registry
	// mirror has the cluster, which is created, and the objects that would mirror it, which are not.
	mirror *fleet.Mirror
}

func newDelivery(t *testing.T, f *fleet.Fleet) delivery {
	t.Helper()
	d := delivery{Fleet: f, t: t, registry: fleet.NewRegistry(t, false), mirror: f.NewMirror("*")}
	d.mirror.Cluster.Spec.Delivery.AllowedNamespaces = fleet.Names(f.Name)
	f.Hub.Create(d.mirror.Kubeconfig, d.mirror.Cluster)
	addDeployer(f.Spoke, f.Name)
	d.push("echo", "1.0.0", echoModule)
	return d
}

// addDeployer gives it every right in its namespace.
func addDeployer(site fleet.Site, namespace string) {
	site.Run("-n", namespace, "create", "serviceaccount", "deployer")
	site.Run("-n", namespace, "create", "rolebinding", "deployer", "--clusterrole=cluster-admin", "--serviceaccount="+namespace+":deployer")
}

func (d delivery) push(repository, tag string, files fleet.Files) string {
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

// steps returns values for echoModule. Each step is objects in YAML's flow style, with commas between them.
func (d delivery) steps(steps ...string) *apiextensionsv1.JSON {
	d.t.Helper()
	lines := []string{"steps:"}
	for i, objects := range steps {
		lines = append(lines, fmt.Sprintf("  step-%d: [%s]", i, objects))
	}
	return valuesOf(d.t, strings.Join(lines, "\n"))
}

// cm is a ConfigMap for a step. Its actions are as "prune: disabled".
func cm(name, value string, actions ...string) string {
	for i := range actions {
		actions[i] = "action.timoni.sh/" + actions[i]
	}
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}}", name, strings.Join(actions, ", "), value)
}

// release returns one of echoModule, which is not created yet.
func (d delivery) release(name string, steps ...string) *v1alpha1.ModuleRelease {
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
func (d delivery) install(r *v1alpha1.ModuleRelease) *v1alpha1.ModuleRelease {
	d.t.Helper()
	d.Hub.Create(r)
	d.Hub.WaitForReady(r)
	return r
}

func aSecond() *metav1.Duration { return &metav1.Duration{Duration: time.Second} }

// configMapsIn returns those of a namespace, as "a=1 b=2".
func configMapsIn(site fleet.Site, namespace string) string {
	return strings.TrimSpace(site.Run("-n", namespace, "get", "configmaps", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.value} {end}"))
}

func (d delivery) has(configMaps string) {
	d.t.Helper()
	require.Equal(d.t, configMaps, configMapsIn(d.Spoke, d.Name))
}

func (d delivery) comesToHave(configMaps string) {
	d.t.Helper()
	fleet.Eventually(d.t, func() error {
		if got := configMapsIn(d.Spoke, d.Name); got != configMaps {
			return fmt.Errorf("the namespace has %q, not %q", got, configMaps)
		}
		return nil
	})
}

func (d delivery) waitUntilGone(objects ...string) {
	d.t.Helper()
	d.Hub.Run(append([]string{"-n", d.Name, "wait", "--for=delete", "--timeout=90s"}, objects...)...)
}

func (d delivery) inventory(r *v1alpha1.ModuleRelease) string {
	return d.Spoke.Run("-n", v1alpha1.InventoryNamespace, "get", "configmaps", "-o", fmt.Sprintf(`jsonpath={.items[?(@.data.release=="ModuleRelease/%s/%s")].data.objects}`, r.Namespace, r.Name))
}

func (d delivery) evaluations(purpose string) int {
	return int(fleet.Sum(metrics(d.t, d.Fleet), "tideway_module_evaluations_total", `namespace="`+d.Name+`"`, `purpose="`+purpose+`"`))
}

// writes records the hub's requests to the spoke that are no reads, as "who METHOD path". The function returns those since its last call.
func (d delivery) writes() func() []string {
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

// rolledOut reports a Deployment as rolled out, once it has this image.
func rolledOut(t *testing.T, site fleet.Site, namespace, name, image string) {
	t.Helper()
	site.Run("-n", namespace, "wait", "deployment/"+name, "--for=create", "--timeout=90s")
	site.Run("-n", namespace, "wait", "deployment/"+name, "--for=jsonpath={.spec.template.spec.containers[0].image}="+image, "--timeout=90s")
	require.NoError(t, site.ReportRolledOut(t.Context(), namespace, name))
}

func reasons(history []v1alpha1.Attempt) (all []string) {
	for _, attempt := range history {
		all = append(all, attempt.Version+" "+attempt.Reason)
	}
	return all
}
