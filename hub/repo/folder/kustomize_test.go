package folder

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

const (
	writeBoundaryRefused = v1alpha1.WriteBoundaryRefusedReason
	renderMismatch       = v1alpha1.RenderDoesNotMatchLiveReason
)

// baseDeployment has no namespace, as is usual in a kustomize base.
var baseDeployment = replaced(deployment, "  namespace: shop\n", "")

// newOverlayFolder returns the folder dir of a repository with two overlays, prod and test, that share a base.
// kustomization is appended to prod's kustomization, and more adds, replaces or removes files.
func newOverlayFolder(t *testing.T, dir, kustomization string, more fileContents) *testFolder {
	t.Helper()
	content := fileContents{
		"base/kustomization.yaml": "resources:\n- web.yaml\n", "base/web.yaml": baseDeployment,
		"test/kustomization.yaml": "namespace: test\nresources: [../base]\n",
		"prod/kustomization.yaml": "namespace: shop\nresources:\n- ../base\n" + kustomization,
	}
	maps.Copy(content, more)
	f := newTestFolder(t, dir, content)
	require.Empty(t, f.Index.Problems())
	return f
}

func TestAChangeGoesToTheFileThatSetsTheField(t *testing.T) {
	const patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n      - name: web\n        image: shop/web:2.0 # pinned\n"
	live := replaced(deployment, "web:1.0", "web:2.0")
	for why, c := range map[string]struct{ kustomization, want string }{
		"images": {
			"images:\n- name: shop/web\n  newTag: '2.0'\n",
			"prod/kustomization.yaml\n-  newTag: '2.0'\n+  newTag: '3.0'\n",
		},
		"a patch": {
			"patches:\n- path: patch.yaml\n",
			"prod/patch.yaml\n-        image: shop/web:2.0 # pinned\n+        image: shop/web:3.0 # pinned\n",
		},
		"patchesStrategicMerge": {
			"patchesStrategicMerge: [patch.yaml]\n",
			"prod/patch.yaml\n-        image: shop/web:2.0 # pinned\n+        image: shop/web:3.0 # pinned\n",
		},
		"an inline JSON patch": {
			"patches:\n- target: {kind: Deployment}\n  patch: |-\n    - op: replace\n      path: /spec/template/spec/containers/0/image\n      value: shop/web:2.0\n",
			"prod/kustomization.yaml\n-      value: shop/web:2.0\n+      value: shop/web:3.0\n",
		},
		"a component": {
			"components: [part]\n",
			"prod/part/kustomization.yaml\n-images: [{name: shop/web, newTag: \"2.0\"}]\n+images: [{name: shop/web, newTag: \"3.0\"}]\n",
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := newOverlayFolder(t, "prod", c.kustomization, fileContents{
				"prod/patch.yaml":              patch,
				"prod/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nimages: [{name: shop/web, newTag: \"2.0\"}]\n",
			})
			require.Empty(t, f.write(live))
			require.Equal(t, c.want, f.write(replaced(live, "web:2.0", "web:3.0")))
		})
	}

	f := newOverlayFolder(t, "prod", "namePrefix: eu-\nreplicas:\n- {name: web, count: 5}\n", nil)
	live = replaced(deployment, "name: web", "name: eu-web", "replicas: 2", "replicas: 5")
	require.Empty(t, f.write(live))
	require.Equal(t, "prod/kustomization.yaml\n-- {name: web, count: 5}\n+- {name: web, count: 1}\n",
		f.write(replaced(live, "replicas: 5", "replicas: 1")))
}

func TestWhatKustomizeAddsIsNotWrittenIntoDocuments(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"kustomization.yaml": "namespace: shop\nnamePrefix: eu-\nlabels: [{pairs: {team: a}}]\nresources:\n  - web.yaml\n",
		"web.yaml":           baseDeployment,
		"web-old.yaml":       replaced(deployment, "name: web", "name: eu-web"),
	})
	live := replaced(deployment, "name: web", "name: eu-web\n  labels: {team: a}")
	require.Empty(t, f.write(live))
	live = replaced(live, "team: a", "team: a, tier: b", "        - {name: MODE, value: fast}\n", "        - {name: NEW, value: x}\n")
	require.Equal(t, "web.yaml\n+  labels:\n+    tier: b\n-        - {name: MODE, value: fast}\n+        - name: NEW\n+          value: x\n", f.write(live))

	created := configMap("shop", "eu-prices") + "  labels: {team: a}\n"
	require.Equal(t, "configmap-eu-prices.yaml\n+"+mark+"+apiVersion: v1\n+kind: ConfigMap\n+metadata:\n+  name: prices\n+  labels:\n+    team: a\n"+
		"kustomization.yaml\n+  - configmap-eu-prices.yaml\n", f.write(created))
	require.Equal(t, "configmap-eu-prices.yaml\nremoved\nkustomization.yaml\n-  - configmap-eu-prices.yaml\n", f.remove(created))

	f.requireRefused(configMap("shop", "eu-unlabelled"), renderMismatch, "would render /metadata/labels")
	f.requireRefused(configMap("shop", "unprefixed"), renderMismatch, "not render it under this name")
	f.requireRefused(configMap("other", "eu-a"), renderMismatch, "would move it to the namespace shop")

	secret := replaced(secretText, "name: db", "name: eu-db, labels: {team: a}")
	f.write(secret)
	f.write(replaced(secret, "aHVudGVyMg==", "bmV3"))
	require.Contains(t, f.read("secret-eu-db.sops.yaml"), "metadata:\n  name: db\n  labels:")
	require.Contains(t, f.read("kustomization.yaml"), "- secret-eu-db.sops.yaml")
}

func TestASharedBaseGetsAPatchInTheOverlay(t *testing.T) {
	for _, dir := range []string{"prod", "."} {
		f := newOverlayFolder(t, dir, "", nil)
		require.Equal(t, "prod/deployment-web.patch.yaml\n+"+mark+`+apiVersion: apps/v1
+kind: Deployment
+metadata:
+  name: web
+spec:
+  template:
+    spec:
+      containers:
+      - name: web
+        image: shop/web:2.0
prod/kustomization.yaml
+patches:
+- path: deployment-web.patch.yaml
+  target:
+    kind: Deployment
+    name: web
`, f.write(replaced(deployment, "web:1.0", "web:2.0")))
		require.Equal(t, "prod/deployment-web.patch.yaml\n-        image: shop/web:2.0\n+        image: shop/web:3.0\n",
			f.write(replaced(deployment, "web:1.0", "web:3.0")))

		f.write(replaced(deployment, "proxy:1.0", "proxy:3.0"))
		require.Contains(t, f.read("prod/deployment-web.patch.yaml"),
			"      - name: web\n      - name: proxy\n        image: shop/proxy:3.0\n", "the patch selects containers by name, not by index")
		f.write(replaced(deployment, "proxy:1.0", "proxy:2.0", "        env:\n        - {name: MODE, value: fast}\n", ""))
		f.remove(deployment)
		require.Contains(t, f.read("prod/deployment-web.patch.yaml"), "$patch")
		f.write(replaced(deployment, "replicas: 2", "replicas: 3"))
		f.write(deployment)
		require.Equal(t, "namespace: shop\nresources:\n- ../base\n", f.read("prod/kustomization.yaml"))
		require.Empty(t, f.read("prod/deployment-web.patch.yaml"))
		require.Equal(t, baseDeployment, f.read("base/web.yaml"))
	}
}

func TestABaseThatNothingElseUsesIsEdited(t *testing.T) {
	f := newOverlayFolder(t, ".", "", fileContents{"test/kustomization.yaml": ""})
	require.Equal(t, "base/web.yaml\n-  replicas: 2\n+  replicas: 3\n", f.write(replaced(deployment, "replicas: 2", "replicas: 3")))

	f.commit(fileContents{".gittargetignore": "test", "test/kustomization.yaml": "resources: [../base]"})
	require.Contains(t, f.write(deployment), "prod/deployment-web.patch.yaml")

	f = newOverlayFolder(t, "base", "", nil)
	f.requireRefused(replaced(deployment, "replicas: 2", "replicas: 3"), writeBoundaryRefused, "is shared with prod and test")
}

func TestDeletingAnObjectTakesItsPatchesAlong(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"kustomization.yaml": "namespace: shop\nresources:\n- web.yaml\npatches:\n- path: patch.yaml\nreplicas:\n- {name: web, count: 2}\n",
		"web.yaml":           baseDeployment,
		"patch.yaml":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}",
	})
	f.remove(deployment)
	require.Equal(t, []string{"kustomization.yaml"}, f.paths())
	require.Equal(t, "namespace: shop\nresources: []\n", f.read("kustomization.yaml"))
	require.Contains(t, f.write(deployment), "+resources:\n+- deployment-web.yaml\n")
}

func TestAnEditMayChangeOtherObjectsOnlyIntoWhatTheClusterHas(t *testing.T) {
	second := func(text string) string { return replaced(text, "name: web", "name: web2") }
	f := newOverlayFolder(t, "prod", "images:\n- {name: shop/web, newTag: '1.0'}\n",
		fileContents{"base/web.yaml": baseDeployment + "---\n" + second(baseDeployment)})
	require.Empty(t, f.write(deployment, second(deployment)))

	newer := replaced(deployment, "web:1.0", "web:2.0")
	f.requireRefused(newer, writeBoundaryRefused, "would change Deployment shop/web2 too")
	outcome := f.plan(spoke.Update, second(newer))
	require.Equal(t, "web", outcome.AlsoSynced[0].Name)
	require.Equal(t, "prod/kustomization.yaml\n-- {name: shop/web, newTag: '1.0'}\n+- {name: shop/web, newTag: '2.0'}\n",
		f.apply("prod", outcome.Files))

	outcome = f.plan(spoke.Update, configMap("shop", "a"), replaced(newer, "web:2.0", "web:3.0"), replaced(second(newer), "fast", "slow"),
		configMap("shop", "b"))
	require.Len(t, outcome.Refused, 1, "a change that cannot be expressed refuses only its object")
	require.Len(t, outcome.Edits, 3)
}

func TestGeneratedObjects(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"kustomization.yaml": `namespace: shop
resources: [web.yaml]
configMapGenerator:
- name: hashed
  literals: [k=v]
- name: plain
  options: {disableNameSuffixHash: true}
  literals:
  - a=1
  files: [app.conf]
  envs: [app.env]
secretGenerator:
- {name: db, envs: [db.env]}
`,
		"app.conf": "one: [\n", "app.env": "# why\r\nB=1\r\n", "db.env": "password=ENC[AES256_GCM,data:x]\n",
		"web.yaml": replaced(baseDeployment, "env:", "envFrom: [{secretRef: {name: db}}]\n        env:"),
	})
	require.Empty(t, f.Index.Problems())
	plain := configMap("shop", "plain") + `data: {a: "1", app.conf: "one: [\n", B: "1"}`
	require.Empty(t, f.write(plain, configMap("shop", "hashed-bdg947hgcc")+"data: {k: v}", configMap("shop", "hashed-2222222222"),
		replaced(secretText, "name: db", "name: db-4444444444"),
		replaced(deployment, "env:", "envFrom: [{secretRef: {name: db-4444444444}}]\n        env:")))

	require.Equal(t, "app.conf\n-one: [\n+two\napp.env\n-B=1\r\n+B=2\r\nkustomization.yaml\n-  - a=1\n+  - a=2\n+  - c=3\n",
		f.write(configMap("shop", "plain")+`data: {a: "2", app.conf: "two\n", B: "2", c: "3"}`))
	f.requireRefused(configMap("shop", "hashed-bdg947hgcc")+"data: {k: w}", renderMismatch, "its name has a hash")
}

func TestABrokenBuildRefusesOnlyTheObjectsThatItMightRender(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"a/kustomization.yaml": "namespace: shop\nresources: [web.yaml, broken.yaml, twice.yaml]\n",
		"a/web.yaml":           baseDeployment, "a/broken.yaml": configMap("", "broken") + "[",
		"a/twice.yaml":         configMap("", "twice") + "---\n" + configMap("", "twice"),
		"b/kustomization.yaml": "namespace: b\nresources: [web.yaml]\npatches: [{path: missing.yaml}]\n", "b/web.yaml": baseDeployment,
	})
	require.Len(t, f.Index.Problems(), 3)
	require.Equal(t, "a/web.yaml\n-  replicas: 2\n+  replicas: 3\n", f.write(replaced(deployment, "replicas: 2", "replicas: 3")))
	require.NotEmpty(t, f.write(configMap("shop", "new")))
	f.requireRefused(configMap("shop", "broken"), unsupportedContent, "a/broken.yaml:")
	f.requireRefused(configMap("shop", "twice"), unsupportedContent, "a/twice.yaml:6")
	f.requireRefused(replaced(deployment, "namespace: shop", "namespace: b"), unsupportedContent, "missing.yaml")
}

func TestABuildReadsNothingButTheRepository(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("kustomize has used the network") }))
	defer server.Close()
	url := strings.Replace(server.URL, "http://", "HTTP://user:hunter2@", 1) + "/a/b"
	const builtIn = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '%s'}"
	for _, kustomization := range []string{
		"resources: ['%s']", "bases: ['%s']", "RESOURCES: ['%s']", "components: ['%s']", "crds: ['%s']", "configurations: ['%s']",
		"openapi: {path: '%s'}", "patches: [{path: '%s'}]", "patchesStrategicMerge: ['%s']",
		"patchesJson6902: [{path: '%s', target: {name: a}}]",
		"replacements: [{path: '%s'}]", "configMapGenerator: [{name: a, files: ['k=%s']}]", "secretGenerator: [{name: a, env: '%s'}]",
		"transformers: ['%s']", "generators: ['%s']", "validators: ['%s']", `transformers: ["` + builtIn + `"]`,
		"transformers: [plugin.yaml] # %s", "transformers: [plugins] # %s", "helmCharts: [{name: a, repo: '%s'}]",
		"resources: [../../../../etc/hostname] # %s", "resources: [/etc/hostname] # %s",
		`generators: ["{apiVersion: example.com/v1, kind: Exec, metadata: {name: a}}"] # %s`,
	} {
		f := newTestFolder(t, "a", fileContents{
			"a/kustomization.yaml": fmt.Sprintf(kustomization, url), "a/plugin.yaml": fmt.Sprintf(builtIn, url),
			"a/plugins/kustomization.yaml": "resources: [../plugin.yaml]",
		})
		require.NotEmpty(t, f.Index.Problems(), kustomization)
		require.NotContains(t, f.Index.Problems()[0].Error(), "hunter2")
		f.requireRefused(configMap("shop", "anything"), unsupportedContent, "a/kustomization.yaml:1")
	}

	f := newTestFolder(t, ".",
		fileContents{"kustomization.yaml": "namespace: shop\nresources:\n- web.yaml\n- " + url + "\n", "web.yaml": baseDeployment})
	require.NotEmpty(t, f.write(replaced(deployment, "fast", "slow")), "what is in the repository is still edited")
}

func TestBuildsPastALimitAreRefusedByName(t *testing.T) {
	deep, wide := fileContents{"40/kustomization.yaml": "resources: []"}, fileContents{"30/kustomization.yaml": "resources: []"}
	for i := range 40 {
		deep[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%d]", i+1)
	}
	for i := range 30 {
		wide[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%d, ../%[1]d/.]", i+1)
	}
	lines := []string{"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\na0: &a0 [x, x]"}
	for i := range 40 {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i))
	}
	// Each alias doubles the document: the "billion laughs" input.
	laughs := strings.Join(lines, "\n")
	for want, content := range map[string]fileContents{
		"32/kustomization.yaml:1: kustomizations are nested more than 32 deep": deep,
		"the build has more than":   wide,
		"cycle":                     {"0/kustomization.yaml": "resources: [../1]", "1/kustomization.yaml": "resources: [../0]"},
		"0/a.yaml:21: the document": {"0/kustomization.yaml": "resources: [a.yaml]", "0/a.yaml": laughs},
		"0/p.yaml:21: the document": {"0/kustomization.yaml": "patches: [{path: p.yaml}]", "0/p.yaml": laughs},
		"past a limit":              {"0/kustomization.yaml": fmt.Sprintf("patches: [{patch: %q}]", laughs)},
		"crashes":                   {"0/kustomization.yaml": "resources: [a.yaml]\nimages: [{name: '(', newTag: a}]", "0/a.yaml": baseDeployment},
		"a file of secretGenerator": {"0/kustomization.yaml": "secretGenerator: [{name: a, files: [k=hunter2]}]"},
		"kustomize fails":           {"0/kustomization.yaml": "secretGenerator: [{name: a, literals: [hunter2]}]"},
	} {
		problems := newTestFolder(t, "0", content).Index.Problems()
		require.Len(t, problems, 1, want)
		require.Contains(t, problems[0].Error(), want)
		require.NotContains(t, problems[0].Error(), "hunter2")
	}
}

func TestOnlyTheRootsThatAChangeAffectsAreRendered(t *testing.T) {
	f := newOverlayFolder(t, ".", "", nil)
	test := f.Index.builds["test/kustomization.yaml"].Build
	f.write(replaced(deployment, "fast", "slow"))
	f.commit(fileContents{"README.md": "x"})
	require.Same(t, test, f.Index.builds["test/kustomization.yaml"].Build)
	require.Same(t, test, f.Index.lastRendered["test/kustomization.yaml"])

	f.commit(fileContents{"base/web.yaml": replaced(baseDeployment, "replicas: 2", "replicas: 3")})
	require.NotSame(t, test, f.Index.builds["test/kustomization.yaml"].Build)
}

func TestNoGeneratedHashIsWritten(t *testing.T) {
	const stale, env = "cfg-2222222222", "        env:\n"
	uses := func(text string, names ...string) string {
		return replaced(text, env, "        envFrom: [{configMapRef: {name: "+strings.Join(names, "}}, {configMapRef: {name: ")+"}}]\n"+env)
	}
	f := newOverlayFolder(t, "prod", "configMapGenerator: [{name: cfg, literals: [k=v]}]\n",
		fileContents{"base/web.yaml": uses(baseDeployment, "cfg")})
	require.Empty(t, f.write(uses(deployment, stale)))
	changes := f.write(uses(deployment, stale, "other")) + f.write(uses(replaced(deployment, "name: web", "name: new"), stale))
	require.Equal(t, 1, strings.Count(changes, "name: cfg\n"), changes)
	require.NotContains(t, changes, "cfg-")
}

func TestKustomizationsOutsideThePathAreRespected(t *testing.T) {
	changed := replaced(deployment, "fast", "slow")
	f := newTestFolder(t, "common",
		fileContents{"common/web.yaml": baseDeployment, "prod/kustomization.yaml": "namespace: shop\nresources: [../common/web.yaml]"})
	require.NotEmpty(t, f.write(changed))
	require.Contains(t, f.plan(spoke.Delete, changed).Refused[0].Cause.Message, "prod/kustomization.yaml needs common/web.yaml")
	f.commit(fileContents{"test/kustomization.yaml": "resources: [../common/web.yaml]"})
	f.requireRefused(deployment, writeBoundaryRefused, "is shared with prod and test")

	f = newOverlayFolder(t, "base", "replicas: [{name: web, count: 9}]", fileContents{"test/kustomization.yaml": ""})
	f.requireRefused(replaced(deployment, "replicas: 2", "replicas: 9"), writeBoundaryRefused, "point the target at prod")
}

func TestANewObjectIsNotWrittenIntoAnUnlistedLeftover(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{"kustomization.yaml": "namespace: shop\nresources: []\n", "web-old.yaml": baseDeployment})
	f.mirror(spoke.Create, replaced(deployment, "fast", "slow"))
	require.Equal(t, baseDeployment, f.read("web-old.yaml"))
	require.Contains(t, f.read("kustomization.yaml"), "deployment-web.yaml")
}

func TestDuplicatesInDifferentLayersRefuseOnlyTheirObject(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"kustomization.yaml":   "resources: [a, b]",
		"a/kustomization.yaml": "resources: [duplicate.yaml, web.yaml]", "a/duplicate.yaml": configMap("shop", "duplicate"),
		"a/web.yaml":           deployment,
		"b/kustomization.yaml": "resources: [duplicate.yaml]", "b/duplicate.yaml": configMap("shop", "duplicate"),
	})
	f.requireRefused(configMap("shop", "duplicate"), unsupportedContent,
		"b/duplicate.yaml:1: ConfigMap shop/duplicate is described in a/duplicate.yaml:1 too")
	require.NotEmpty(t, f.write(replaced(deployment, "fast", "slow")))
}
