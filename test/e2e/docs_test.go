package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/test/fleet"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// yamlExamples returns the YAML code blocks of a Markdown page as one multi-document stream.
func yamlExamples(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	var stream strings.Builder
	for _, block := range yamlBlock.FindAllSubmatch(text, -1) {
		stream.WriteString("---\n" + string(block[1]))
	}
	return stream.String()
}

func TestEveryExampleInTheDocsApplies(t *testing.T) {
	f := fleet.For(t)
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	kinds, err := filepath.Glob("../../docs/kinds/*.md")
	require.NoError(t, err)

	var all strings.Builder
	for _, page := range append(pages, kinds...) {
		all.WriteString(yamlExamples(t, page))
	}
	manifests := regexp.MustCompile(`(?m)^  namespace: .*`).ReplaceAllString(all.String(), "  namespace: "+f.Name)
	manifests = strings.ReplaceAll(manifests, "\n  name: ", "\n  name: "+f.Name+"-")
	require.Greater(t, strings.Count(manifests, "\nkind: "), 10)
	f.Hub.Apply(manifests, "--dry-run=server", "--validate=strict")
}

// bothContexts returns the path of a kubeconfig whose current context is the hub, and whose context "east" is the spoke.
func bothContexts(t *testing.T, f *fleet.Fleet) string {
	t.Helper()
	contexts := f.Hub.Kubeconfig()
	contexts.Clusters["east"] = f.Spoke.Kubeconfig().Clusters["default"]
	contexts.Contexts["east"] = &clientcmdapi.Context{Cluster: "east", AuthInfo: "default"}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*contexts, kubeconfig))
	return kubeconfig
}

var guideStep = regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```")

// followGuide runs the code blocks of a guide in order. It applies each YAML block to the hub and then calls applied. It runs each
// shell block with $TOKEN set to token, and returns the output of the shell blocks.
func followGuide(t *testing.T, f *fleet.Fleet, guide, token string, applied func()) string {
	t.Helper()
	var out strings.Builder
	for _, block := range guideStep.FindAllStringSubmatch(guide, -1) {
		if block[1] == "yaml" {
			f.Hub.Apply(block[2])
			applied()
		} else {
			out.WriteString(f.Hub.MustShell(block[2], "TOKEN="+token, "KUBECONFIG="+bothContexts(t, f)))
		}
	}
	return out.String()
}

func TestGettingStartedLeadsToACommit(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade("")
	f.Start()
	f.UsePrivateSpoke()
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	// Skip the guide's first step, because the hub is already running. The namespace exists too.
	_, guide, _ := strings.Cut(fleet.ReadFile(t, "../../docs/getting-started.md"), "## 2.")
	guide = strings.NewReplacer("kubectl create namespace platform", "", "https://git.example.com/platform/fleet.git", f.Repo.URL,
		"platform", f.Name, "condition=Complete", "condition=Complete --timeout=90s").Replace(guide)

	followGuide(t, f, guide, f.Repo.Password, func() {})
	require.Subset(t, f.Repo.Files(), []string{"clusters/" + f.File("prices"), "clusters/east/_cluster/namespaces/" + f.Name + ".yaml"})
}

func TestTheGuideToDeliveringLeadsToARelease(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	d := deliveryFixture{Fleet: f, t: t, registry: fleet.NewRegistry(t, false)}
	d.push("shop", "1.0.0", shopModule(t))
	// The namespace already exists. The role admin is empty here, because no controller aggregates it, so cluster-admin stands
	// in.
	guide := strings.NewReplacer("kubectl create namespace shop", "", "examples/shop", "examples/shop", "oci://registry.example.com/modules/shop", d.registry.URL("shop")+"\n    insecure: true",
		"--clusterrole=admin", "--clusterrole=cluster-admin", "shop", f.Name, "env=prod", "test="+f.Name, "join east", "join "+f.Name, "name: east", "name: "+f.Name,
		"replicas: 2", "replicas: 1", "condition=Ready", "condition=Ready --timeout=90s").Replace(fleet.ReadFile(t, "../../docs/delivering.md"))
	out := followGuide(t, f, guide, "", func() { reportRolledOut(t, f.Spoke, f.Name, f.Name, "shop/web:1.0") })
	require.Regexp(t, f.Name+" +Healthy +1.0.0", out)
}

func TestTheGuideToPlatformsLeadsToAPlatform(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Spoke.RunFluxControllers()
	f.Repo.Edit(func(dir string) { require.NoError(t, os.CopyFS(dir, os.DirFS("../../examples/platform"))) })
	f.Repo.Git("tag", "v1", f.Repo.Tip())
	guide := strings.NewReplacer("kubectl create namespace infra", "", "https://git.example.com/infra/edge.git", f.Repo.URL, "infra", f.Name,
		"env=prod", "test="+f.Name, "env: prod", "test: "+f.Name, "join east", "join "+f.Name, "10m", "90s").Replace(fleet.ReadFile(t, "../../docs/platforms.md"))
	out := followGuide(t, f, guide, f.Repo.ReadOnlyPassword, func() {
		f.Spoke.MustKubectl("wait", "--for=create", "namespace/ingress", "--timeout=90s")
		reportRolledOut(t, f.Spoke, "ingress", "controller", "busybox:1.37")
	})
	require.Regexp(t, "(?s)edge +Healthy +edge@v1.*run +Kustomization.*Gateway/ingress/public.*Deployment/ingress/controller.*Namespace/ingress.*Secret/ingress/cloud", out)
	require.Equal(t, f.Name+".example.com", f.Spoke.MustKubectl("-n", "ingress", "get", "gateway/public", "-o", "jsonpath={.spec.hostname}"))

	module := fleet.Files{
		"cue.mod/module.cue": `module: "cue.example"` + "\nlanguage: version: \"v0.17.0\"", "flux.cue": regexp.MustCompile("(?s)```cue\n(.*?)```").FindStringSubmatch(guide)[1],
		"flux.yaml": "---\n# Flux\n---\n" + f.Spoke.MustKubectl("get", "crd/kustomizations.kustomize.toolkit.fluxcd.io", "-o", "yaml") + "\n---\n" + cm("last", "1"),
	}
	require.Equal(t, 2, strings.Count(f.MustTideway("render", module.Write(t)), "---\napiVersion"))
}

func TestTheGuideToTheDashboardGivesATokenThatSeesEverything(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Mirror("configmaps")
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(fleet.ReadFile(t, "../../docs/dashboard.md"))[1]
	words := strings.Fields(f.Hub.MustShell(strings.ReplaceAll(script, "viewer", f.Name)))
	dashboardClient{t: t, url: f.Operator.DashboardURL, token: words[len(words)-1]}.waitFor("changes?cluster="+f.Name, "prices")
}

func TestEveryExampleOfValuesInTheDocsInstalls(t *testing.T) {
	f := fleet.For(t)
	var pages strings.Builder
	for _, name := range []string{"install", "registering", "dashboard"} {
		pages.WriteString(fleet.ReadFile(t, "../../docs/"+name+".md"))
	}
	blocks := regexp.MustCompile("(?s)```yml\n(.*?)```").FindAllStringSubmatch(pages.String(), -1)
	require.Len(t, blocks, 5)
	for _, block := range blocks {
		f.Hub.MustShell(`manifests=$(printf %s "$VALUES" | helm template tideway charts/tideway-hub -n tideway-system --set crds.install=false --values -)
			printf %s "$manifests" | kubectl apply --dry-run=server --validate=strict -f -`, "VALUES="+block[1])
	}
}
