package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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
	require.Greater(t, strings.Count(manifests, "\nkind: "), 10)
	f.Hub.Apply(manifests, "--dry-run=server", "--validate=strict")
}

func TestGettingStartedLeadsToACommit(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Hub.Run("-n", fleet.HubNamespace, "create", "secret", "generic", "east", "--from-file=value="+f.Spoke.KubeconfigPath)
	f.Hub.Run("-n", f.Name, "create", "secret", "generic", "git", "--from-literal=password="+f.Repo.Password)
	t.Cleanup(func() {
		_, err := f.Hub.Kubectl(context.Background(), "", "delete", "-n", fleet.HubNamespace, "clusterprovider/east", "secret/east")
		require.NoError(t, err)
	})
	guide := examples(t, "../../docs/getting-started.md")
	f.Hub.Apply(strings.NewReplacer("shop", f.Name, "https://git.example.com/platform/fleet.git", f.Repo.URL).Replace(guide))

	f.Hub.Run("-n", f.Name, "wait", "gittarget", "east", "--for=condition=Complete", "--timeout="+fleet.Patience.String())
	require.Equal(t, []string{"clusters/" + f.File("prices")}, f.Repo.Files())
}
