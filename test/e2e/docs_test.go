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

// examples returns the manifests of a page as one stream.
func examples(t *testing.T, page string) string {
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
		all.WriteString(examples(t, page))
	}
	manifests := regexp.MustCompile(`(?m)^  namespace: .*`).ReplaceAllString(all.String(), "  namespace: "+f.Name)
	manifests = strings.ReplaceAll(manifests, "\n  name: ", "\n  name: "+f.Name+"-")
	require.Greater(t, strings.Count(manifests, "\nkind: "), 10)
	f.Hub.Apply(manifests, "--dry-run=server", "--validate=strict")
}

func TestGettingStartedLeadsToACommit(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade("")
	f.Start()
	f.UsePrivateSpoke()
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	contexts := f.Hub.Kubeconfig()
	contexts.Clusters["east"] = f.Spoke.Kubeconfig().Clusters["default"]
	contexts.Contexts["east"] = &clientcmdapi.Context{Cluster: "east", AuthInfo: "default"}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*contexts, kubeconfig))
	// The hub runs already, and the namespace exists.
	_, guide, _ := strings.Cut(fleet.ReadFile(t, "../../docs/getting-started.md"), "## 2.")
	guide = strings.NewReplacer("kubectl create namespace platform", "", "https://git.example.com/platform/fleet.git", f.Repo.URL,
		"platform", f.Name, "condition=Complete", "condition=Complete --timeout=90s").Replace(guide)

	for _, block := range regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		if block[1] == "yaml" {
			f.Hub.Apply(block[2])
		} else {
			f.Hub.Sh(block[2], "TOKEN="+f.Repo.Password, "KUBECONFIG="+kubeconfig)
		}
	}
	require.Subset(t, f.Repo.Files(), []string{"clusters/" + f.File("prices"), "clusters/east/_cluster/namespaces/" + f.Name + ".yaml"})
}

func TestTheGuideToTheDashboardGivesATokenThatSeesEverything(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Mirror("configmaps")
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(fleet.ReadFile(t, "../../docs/dashboard.md"))[1]
	words := strings.Fields(f.Hub.Sh(strings.ReplaceAll(script, "viewer", f.Name)))
	viewer{t: t, url: f.Operator.DashboardURL, token: words[len(words)-1]}.waitFor("changes?cluster="+f.Name, "prices")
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
		f.Hub.Sh(`manifests=$(printf %s "$VALUES" | helm template tideway charts/tideway-hub -n tideway-system --set crds.install=false --values -)
			printf %s "$manifests" | kubectl apply --dry-run=server --validate=strict -f -`, "VALUES="+block[1])
	}
}
