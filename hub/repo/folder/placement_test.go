package folder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestPath(t *testing.T) {
	roles := schema.GroupResource{Group: "rbac.authorization.k8s.io", Resource: "roles"}
	require.Equal(t, "shop/configmaps/web.v1-a_b.yaml", Path(schema.GroupResource{Resource: "configmaps"}, "shop", "web.v1-a_b", false))
	require.Equal(t, "_cluster/rbac.authorization.k8s.io/roles/a.sops.yaml", Path(roles, "", "a", true))
	require.Equal(t, "%61ux/configmaps/a.yaml", Path(schema.GroupResource{Resource: "configmaps"}, "aux", "a", false))

	seen := sets.New[string]()
	for name, want := range map[string]string{
		"system:node": "system%3Anode", "admin": "admin", "Admin": "%41dmin", "con": "%63on", "nul.txt": "%6Eul.txt", "console": "console",
		".git": "%2Egit", "kustomization": "%6Bustomization", "db.sops": "db%2Esops", "a b\n": "a%20b%0A", `a\é`: "a%5C%C3%A9",
		strings.Repeat("a", 252) + "b": "", strings.Repeat("a", 252) + "c": "", strings.Repeat(":", 253): "",
	} {
		file := strings.TrimPrefix(Path(roles, "a", name, false), "a/rbac.authorization.k8s.io/roles/")
		if want != "" {
			require.Equal(t, want+".yaml", file)
		}
		require.LessOrEqual(t, len(file), 255)
		require.False(t, seen.Has(strings.ToLower(file)), file)
		seen.Insert(strings.ToLower(file))
	}
}

func TestTemplates(t *testing.T) {
	web, secret := pathInputOf(liveObjectOf(t, deployment)), pathInputOf(liveObjectOf(t, secretText))
	role := pathInputOf(liveObjectOf(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'system:a'}}"))
	for _, c := range []struct {
		subject  pathInput
		template v1alpha1.PathTemplate
		want     string
	}{
		{web, "{scope}/{namespace}/{apiVersion}/{kind}-{name}.yml", "namespaced/shop/apps/v1/Deployment-web.yml"},
		{web, "{group}_{version}/{resource}/{name}{sensitiveSuffix}", "apps_v1/deployments/web.yaml"},
		{secret, "{groupPath}/{name}{sensitiveSuffix}", "db.sops.yaml"},
		{secret, "{name}{sensitiveSuffix}.yml", "db.sops.yml"},
		{role, "{namespace}/{namespaceOrCluster}/{name}.yaml", "_cluster/system%3Aa.yaml"},
	} {
		got, err := c.subject.expand(c.template)
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}

	for template, want := range map[v1alpha1.PathTemplate]string{
		"{title}.yaml": "{title} is not a variable", "../{name}.yaml": `".."`, "/{name}.yaml": "relative", ".git/{name}.yaml": `".git"`,
		"{name}": "must end in", "{name}.json": "must end in", "a\\{name}.yaml": "holds only", "{name.yaml": "holds only",
		"{namespace}/kustomization.yaml": "kustomization.yaml", "nul/{name}.yaml": "reserved",
	} {
		require.ErrorContains(t, ValidatePlacement(v1alpha1.Placement{Default: template}), want)
	}
	byType := func(key string, template v1alpha1.PathTemplate) error {
		return ValidatePlacement(v1alpha1.Placement{ByType: map[string]v1alpha1.PathTemplate{key: template}})
	}
	require.ErrorContains(t, byType("configmaps", "a.yaml"), "[group/]version/resource")
	require.ErrorContains(t, byType("v1/secrets", "a.yaml"), "needs {name}")
	require.NoError(t, byType("apps/v1/deployments", "a.yaml"))
}

func TestWhereNewDocumentsGo(t *testing.T) {
	f := newTestFolder(t, "app", fileContents{"app/README.md": "x"})
	f.Placement = v1alpha1.Placement{Default: "{namespace}.yaml", ByType: map[string]v1alpha1.PathTemplate{"apps/v1/deployments": "workloads/{name}.yaml"}}
	f.write(configMap("shop", "a"), configMap("shop", "b"), deployment, secretText)
	require.Equal(t, []string{"app/README.md", "app/shop.yaml", "app/shop/secrets/db.sops.yaml", "app/workloads/web.yaml"}, f.paths(),
		"a Secret shares no file")
	require.Equal(t, mark+configMap("shop", "a")+"---\n"+mark+configMap("shop", "b"), f.read("app/shop.yaml"))

	f.Placement = v1alpha1.Placement{}
	require.Equal(t, "app/shop.yaml\n+data:\n+  k: v\n", f.write(configMap("shop", "b")+"data: {k: v}"), "a document stays where it is")
}

func TestAPatternThatHidesANewDocumentRefusesIt(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		".gittargetignore": "\ufeff# ours\r\nconfigmaps/\r\n!*.yaml\r\n/old\r\n", "old/web.yaml": "broken: [", "new/old/web.yaml": deployment,
	})
	require.Empty(t, f.Index.Problems())
	require.Empty(t, f.write(deployment))
	f.requireRefused(configMap("shop", "a"), v1alpha1.IgnoreShadowsManagedPathReason, "hides shop/configmaps/a.yaml")

	f.commit(fileContents{".gittargetignore": ""})
	require.Len(t, f.Index.Problems(), 1)
	require.NotEmpty(t, f.write(configMap("shop", "a")))
}
