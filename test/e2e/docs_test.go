package e2e

import (
	"context"
	"os"
	"os/exec"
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
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	contexts := f.Hub.Kubeconfig()
	contexts.Clusters["east"] = f.Spoke.Kubeconfig().Clusters["default"]
	contexts.Contexts["east"] = &clientcmdapi.Context{Cluster: "east", AuthInfo: "default"}
	dir := t.TempDir()
	require.NoError(t, clientcmd.WriteToFile(*contexts, filepath.Join(dir, "kubeconfig")))
	kubectl, err := fleet.Program(t.Context(), "kubectl")
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := f.Hub.Kubectl(context.Background(), "", "delete", "-n", fleet.HubNamespace, "clusterprovider/east", "secret/east")
		require.NoError(t, err)
	})
	text, err := os.ReadFile("../../docs/getting-started.md")
	require.NoError(t, err)
	// The hub runs already, and the namespace exists.
	_, guide, _ := strings.Cut(string(text), "## 2.")
	guide = strings.NewReplacer("kubectl create namespace shop", "", "shop", f.Name,
		"https://git.example.com/platform/fleet.git", f.Repo.URL, "condition=Complete", "condition=Complete --timeout=90s").Replace(guide)

	for _, block := range regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		if block[1] == "yaml" {
			f.Hub.Apply(block[2])
			continue
		}
		shell := exec.CommandContext(t.Context(), "sh", "-ec", block[2])
		shell.Env = append(os.Environ(), "TOKEN="+f.Repo.Password, "KUBECONFIG="+filepath.Join(dir, "kubeconfig"),
			"KUBECACHEDIR="+dir, "PATH="+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
		out, err := shell.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	require.Equal(t, []string{"clusters/" + f.File("prices")}, f.Repo.Files())
}
