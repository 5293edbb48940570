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
	boundary = v1alpha1.WriteBoundaryRefusedReason
	mismatch = v1alpha1.RenderDoesNotMatchLiveReason
)

var bare = with(deployment, "  namespace: shop\n", "")

// newOverlayFolder has the target on prod, which shares a base with test.
func newOverlayFolder(t *testing.T, dir, kustomization string, more files) *testFolder {
	t.Helper()
	content := files{
		"base/kustomization.yaml": "resources:\n- web.yaml\n", "base/web.yaml": bare,
		"test/kustomization.yaml": "namespace: test\nresources: [../base]\n",
		"prod/kustomization.yaml": "namespace: shop\nresources:\n- ../base\n" + kustomization,
	}
	maps.Copy(content, more)
	b := newTestFolder(t, dir, content)
	require.Empty(t, b.Index.Problems())
	return b
}

func TestAChangeGoesToWhatGovernsTheField(t *testing.T) {
	const patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n      - name: web\n        image: shop/web:2.0 # pinned\n"
	live := with(deployment, "web:1.0", "web:2.0")
	for why, c := range map[string]struct{ kustomization, want string }{
		"images":   {"images:\n- name: shop/web\n  newTag: '2.0'\n", "prod/kustomization.yaml\n-  newTag: '2.0'\n+  newTag: '3.0'\n"},
		"a patch":  {"patches:\n- path: patch.yaml\n", "prod/patch.yaml\n-        image: shop/web:2.0 # pinned\n+        image: shop/web:3.0 # pinned\n"},
		"old form": {"patchesStrategicMerge: [patch.yaml]\n", "prod/patch.yaml\n-        image: shop/web:2.0 # pinned\n+        image: shop/web:3.0 # pinned\n"},
		"an inline JSON patch": {
			"patches:\n- target: {kind: Deployment}\n  patch: |-\n    - op: replace\n      path: /spec/template/spec/containers/0/image\n      value: shop/web:2.0\n",
			"prod/kustomization.yaml\n-      value: shop/web:2.0\n+      value: shop/web:3.0\n",
		},
		"a component": {"components: [part]\n", "prod/part/kustomization.yaml\n-images: [{name: shop/web, newTag: \"2.0\"}]\n+images: [{name: shop/web, newTag: \"3.0\"}]\n"},
	} {
		t.Run(why, func(t *testing.T) {
			b := newOverlayFolder(t, "prod", c.kustomization, files{
				"prod/patch.yaml":              patch,
				"prod/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nimages: [{name: shop/web, newTag: \"2.0\"}]\n",
			})
			require.Empty(t, b.write(live))
			require.Equal(t, c.want, b.write(with(live, "web:2.0", "web:3.0")))
		})
	}

	b := newOverlayFolder(t, "prod", "namePrefix: eu-\nreplicas:\n- {name: web, count: 5}\n", nil)
	live = with(deployment, "name: web", "name: eu-web", "replicas: 2", "replicas: 5")
	require.Empty(t, b.write(live))
	require.Equal(t, "prod/kustomization.yaml\n-- {name: web, count: 5}\n+- {name: web, count: 1}\n", b.write(with(live, "replicas: 5", "replicas: 1")))
}

func TestTheOverlaysOwnDocumentsKeepWhatKustomizeAddsOut(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"kustomization.yaml": "namespace: shop\nnamePrefix: eu-\nlabels: [{pairs: {team: a}}]\nresources:\n  - web.yaml\n",
		"web.yaml":           bare,
		"web-old.yaml":       with(deployment, "name: web", "name: eu-web"),
	})
	live := with(deployment, "name: web", "name: eu-web\n  labels: {team: a}")
	require.Empty(t, b.write(live))
	live = with(live, "team: a", "team: a, tier: b", "        - {name: MODE, value: fast}\n", "        - {name: NEW, value: x}\n")
	require.Equal(t, "web.yaml\n+  labels:\n+    tier: b\n-        - {name: MODE, value: fast}\n+        - name: NEW\n+          value: x\n", b.write(live))

	created := text("shop", "eu-prices") + "  labels: {team: a}\n"
	require.Equal(t, "configmap-eu-prices.yaml\n+"+mark+"+apiVersion: v1\n+kind: ConfigMap\n+metadata:\n+  name: prices\n+  labels:\n+    team: a\n"+
		"kustomization.yaml\n+  - configmap-eu-prices.yaml\n", b.write(created))
	require.Equal(t, "configmap-eu-prices.yaml\nremoved\nkustomization.yaml\n-  - configmap-eu-prices.yaml\n", b.remove(created))

	b.refuses(text("shop", "eu-unlabelled"), mismatch, "would render /metadata/labels otherwise")
	b.refuses(text("shop", "unprefixed"), mismatch, "not render it under this name")
	b.refuses(text("other", "eu-a"), mismatch, "would move it to the namespace shop")

	secret := with(secretText, "name: db", "name: eu-db, labels: {team: a}")
	b.write(secret)
	b.write(with(secret, "aHVudGVyMg==", "bmV3"))
	require.Contains(t, b.read("secret-eu-db.sops.yaml"), "metadata:\n  name: db\n  labels:")
	require.Contains(t, b.read("kustomization.yaml"), "- secret-eu-db.sops.yaml")
}

func TestASharedBaseGetsAPatchInTheOverlay(t *testing.T) {
	for _, dir := range []string{"prod", "."} {
		b := newOverlayFolder(t, dir, "", nil)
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
`, b.write(with(deployment, "web:1.0", "web:2.0")))
		require.Equal(t, "prod/deployment-web.patch.yaml\n-        image: shop/web:2.0\n+        image: shop/web:3.0\n", b.write(with(deployment, "web:1.0", "web:3.0")))

		b.write(with(deployment, "proxy:1.0", "proxy:3.0"))
		require.Contains(t, b.read("prod/deployment-web.patch.yaml"), "      - name: web\n      - name: proxy\n        image: shop/proxy:3.0\n", "no index")
		b.write(with(deployment, "proxy:1.0", "proxy:2.0", "        env:\n        - {name: MODE, value: fast}\n", ""))
		b.remove(deployment)
		require.Contains(t, b.read("prod/deployment-web.patch.yaml"), "$patch")
		b.write(with(deployment, "replicas: 2", "replicas: 3"))
		b.write(deployment)
		require.Equal(t, "namespace: shop\nresources:\n- ../base\n", b.read("prod/kustomization.yaml"))
		require.Empty(t, b.read("prod/deployment-web.patch.yaml"))
		require.Equal(t, bare, b.read("base/web.yaml"))
	}
}

func TestABaseThatNothingElseUsesIsEdited(t *testing.T) {
	b := newOverlayFolder(t, ".", "", files{"test/kustomization.yaml": ""})
	require.Equal(t, "base/web.yaml\n-  replicas: 2\n+  replicas: 3\n", b.write(with(deployment, "replicas: 2", "replicas: 3")))

	b.commit(files{".gittargetignore": "test", "test/kustomization.yaml": "resources: [../base]"})
	require.Contains(t, b.write(deployment), "prod/deployment-web.patch.yaml")

	b = newOverlayFolder(t, "base", "", nil)
	b.refuses(with(deployment, "replicas: 2", "replicas: 3"), boundary, "is shared with prod and test")
}

func TestDeletingAnObjectTakesItsPatchesAlong(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"kustomization.yaml": "namespace: shop\nresources:\n- web.yaml\npatches:\n- path: patch.yaml\nreplicas:\n- {name: web, count: 2}\n",
		"web.yaml":           bare, "patch.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}",
	})
	b.remove(deployment)
	require.Equal(t, []string{"kustomization.yaml"}, b.paths())
	require.Equal(t, "namespace: shop\nresources: []\n", b.read("kustomization.yaml"))
	require.Contains(t, b.write(deployment), "+resources:\n+- deployment-web.yaml\n")
}

func TestAnEditMayChangeOtherObjectsOnlyIntoWhatTheClusterHas(t *testing.T) {
	second := func(text string) string { return with(text, "name: web", "name: web2") }
	b := newOverlayFolder(t, "prod", "images:\n- {name: shop/web, newTag: '1.0'}\n", files{"base/web.yaml": bare + "---\n" + second(bare)})
	require.Empty(t, b.write(deployment, second(deployment)))

	newer := with(deployment, "web:1.0", "web:2.0")
	b.refuses(newer, boundary, "would change Deployment shop/web2 too")
	outcome := b.plan(spoke.Update, second(newer))
	require.Equal(t, "web", outcome.Settled[0].Name)
	require.Equal(t, "prod/kustomization.yaml\n-- {name: shop/web, newTag: '1.0'}\n+- {name: shop/web, newTag: '2.0'}\n", b.apply("prod", outcome.Files))

	outcome = b.plan(spoke.Update, text("shop", "a"), with(newer, "web:2.0", "web:3.0"), with(second(newer), "fast", "slow"), text("shop", "b"))
	require.Len(t, outcome.Refused, 1, "a change that cannot be expressed refuses only its object")
	require.Len(t, outcome.Edits, 3)
}

func TestGeneratedObjects(t *testing.T) {
	b := newTestFolder(t, ".", files{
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
		"web.yaml": with(bare, "env:", "envFrom: [{secretRef: {name: db}}]\n        env:"),
	})
	require.Empty(t, b.Index.Problems())
	plain := text("shop", "plain") + `data: {a: "1", app.conf: "one: [\n", B: "1"}`
	require.Empty(t, b.write(plain, text("shop", "hashed-bdg947hgcc")+"data: {k: v}", text("shop", "hashed-2222222222"),
		with(secretText, "name: db", "name: db-4444444444"), with(deployment, "env:", "envFrom: [{secretRef: {name: db-4444444444}}]\n        env:")))

	require.Equal(t, "app.conf\n-one: [\n+two\napp.env\n-B=1\r\n+B=2\r\nkustomization.yaml\n-  - a=1\n+  - a=2\n+  - c=3\n",
		b.write(text("shop", "plain")+`data: {a: "2", app.conf: "two\n", B: "2", c: "3"}`))
	b.refuses(text("shop", "hashed-bdg947hgcc")+"data: {k: w}", mismatch, "its name has a hash")
}

func TestWhatCannotBeBuiltHoldsUpOnlyWhatItMightDescribe(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"a/kustomization.yaml": "namespace: shop\nresources: [web.yaml, broken.yaml, twice.yaml]\n",
		"a/web.yaml":           bare, "a/broken.yaml": text("", "broken") + "[", "a/twice.yaml": text("", "twice") + "---\n" + text("", "twice"),
		"b/kustomization.yaml": "namespace: b\nresources: [web.yaml]\npatches: [{path: missing.yaml}]\n", "b/web.yaml": bare,
	})
	require.Len(t, b.Index.Problems(), 3)
	require.Equal(t, "a/web.yaml\n-  replicas: 2\n+  replicas: 3\n", b.write(with(deployment, "replicas: 2", "replicas: 3")))
	require.NotEmpty(t, b.write(text("shop", "new")))
	b.refuses(text("shop", "broken"), unsupportedContent, "a/broken.yaml:")
	b.refuses(text("shop", "twice"), unsupportedContent, "a/twice.yaml:6")
	b.refuses(with(deployment, "namespace: shop", "namespace: b"), unsupportedContent, "missing.yaml")
}

func TestABuildReadsNothingButTheRepository(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("kustomize has used the network") }))
	defer server.Close()
	url := strings.Replace(server.URL, "http://", "HTTP://user:hunter2@", 1) + "/a/b"
	const builtIn = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '%s'}"
	for _, kustomization := range []string{
		"resources: ['%s']", "bases: ['%s']", "RESOURCES: ['%s']", "components: ['%s']", "crds: ['%s']", "configurations: ['%s']",
		"openapi: {path: '%s'}", "patches: [{path: '%s'}]", "patchesStrategicMerge: ['%s']", "patchesJson6902: [{path: '%s', target: {name: a}}]",
		"replacements: [{path: '%s'}]", "configMapGenerator: [{name: a, files: ['k=%s']}]", "secretGenerator: [{name: a, env: '%s'}]",
		"transformers: ['%s']", "generators: ['%s']", "validators: ['%s']", `transformers: ["` + builtIn + `"]`,
		"transformers: [plugin.yaml] # %s", "transformers: [plugins] # %s", "helmCharts: [{name: a, repo: '%s'}]",
		"resources: [../../../../etc/hostname] # %s", "resources: [/etc/hostname] # %s",
		`generators: ["{apiVersion: example.com/v1, kind: Exec, metadata: {name: a}}"] # %s`,
	} {
		b := newTestFolder(t, "a", files{
			"a/kustomization.yaml": fmt.Sprintf(kustomization, url), "a/plugin.yaml": fmt.Sprintf(builtIn, url),
			"a/plugins/kustomization.yaml": "resources: [../plugin.yaml]",
		})
		require.NotEmpty(t, b.Index.Problems(), kustomization)
		require.NotContains(t, b.Index.Problems()[0].Error(), "hunter2")
		b.refuses(text("shop", "anything"), unsupportedContent, "a/kustomization.yaml:1")
	}

	b := newTestFolder(t, ".", files{"kustomization.yaml": "namespace: shop\nresources:\n- web.yaml\n- " + url + "\n", "web.yaml": bare})
	require.NotEmpty(t, b.write(with(deployment, "fast", "slow")), "what is in the repository is still edited")
}

func TestBuildsPastALimitAreRefusedByName(t *testing.T) {
	deep, wide := files{"40/kustomization.yaml": "resources: []"}, files{"30/kustomization.yaml": "resources: []"}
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
	laughs := strings.Join(lines, "\n")
	for want, content := range map[string]files{
		"32/kustomization.yaml:1: kustomizations are nested more than 32 deep": deep,
		"the build has more than":   wide,
		"cycle":                     {"0/kustomization.yaml": "resources: [../1]", "1/kustomization.yaml": "resources: [../0]"},
		"0/a.yaml:21: the document": {"0/kustomization.yaml": "resources: [a.yaml]", "0/a.yaml": laughs},
		"0/p.yaml:21: the document": {"0/kustomization.yaml": "patches: [{path: p.yaml}]", "0/p.yaml": laughs},
		"past a limit":              {"0/kustomization.yaml": fmt.Sprintf("patches: [{patch: %q}]", laughs)},
		"crashes":                   {"0/kustomization.yaml": "resources: [a.yaml]\nimages: [{name: '(', newTag: a}]", "0/a.yaml": bare},
		"a file of secretGenerator": {"0/kustomization.yaml": "secretGenerator: [{name: a, files: [k=hunter2]}]"},
		"kustomize fails":           {"0/kustomization.yaml": "secretGenerator: [{name: a, literals: [hunter2]}]"},
	} {
		problems := newTestFolder(t, "0", content).Index.Problems()
		require.Len(t, problems, 1, want)
		require.Contains(t, problems[0].Error(), want)
		require.NotContains(t, problems[0].Error(), "hunter2")
	}
}

func TestOnlyTheRootsThatAChangeReachesAreRendered(t *testing.T) {
	b := newOverlayFolder(t, ".", "", nil)
	test := b.Index.builds["test/kustomization.yaml"].Build
	b.write(with(deployment, "fast", "slow"))
	b.commit(files{"README.md": "x"})
	require.Same(t, test, b.Index.builds["test/kustomization.yaml"].Build)
	require.Same(t, test, b.Index.lastRendered["test/kustomization.yaml"])

	b.commit(files{"base/web.yaml": with(bare, "replicas: 2", "replicas: 3")})
	require.NotSame(t, test, b.Index.builds["test/kustomization.yaml"].Build)
}

func TestNoGeneratedHashIsWritten(t *testing.T) {
	const stale, env = "cfg-2222222222", "        env:\n"
	uses := func(text string, names ...string) string {
		return with(text, env, "        envFrom: [{configMapRef: {name: "+strings.Join(names, "}}, {configMapRef: {name: ")+"}}]\n"+env)
	}
	b := newOverlayFolder(t, "prod", "configMapGenerator: [{name: cfg, literals: [k=v]}]\n", files{"base/web.yaml": uses(bare, "cfg")})
	require.Empty(t, b.write(uses(deployment, stale)))
	changes := b.write(uses(deployment, stale, "other")) + b.write(uses(with(deployment, "name: web", "name: new"), stale))
	require.Equal(t, 2, strings.Count(changes, "name: cfg\n"), changes)
	require.NotContains(t, changes, "cfg-")
}

func TestKustomizationsOutsideThePathAreRespected(t *testing.T) {
	changed := with(deployment, "fast", "slow")
	b := newTestFolder(t, "common", files{"common/web.yaml": bare, "prod/kustomization.yaml": "namespace: shop\nresources: [../common/web.yaml]"})
	require.NotEmpty(t, b.write(changed))
	require.Contains(t, b.plan(spoke.Delete, changed).Refused[0].Cause.Message, "prod/kustomization.yaml needs common/web.yaml")
	b.commit(files{"test/kustomization.yaml": "resources: [../common/web.yaml]"})
	b.refuses(deployment, boundary, "is shared with prod and test")

	b = newOverlayFolder(t, "base", "replicas: [{name: web, count: 9}]", files{"test/kustomization.yaml": ""})
	b.refuses(with(deployment, "replicas: 2", "replicas: 9"), boundary, "point the target at prod")
}

func TestAnUnlistedLeftoverDoesNotTakeANewObject(t *testing.T) {
	b := newTestFolder(t, ".", files{"kustomization.yaml": "namespace: shop\nresources: []\n", "web-old.yaml": bare})
	b.make(spoke.Create, with(deployment, "fast", "slow"))
	require.Equal(t, bare, b.read("web-old.yaml"))
	require.Contains(t, b.read("kustomization.yaml"), "deployment-web.yaml")
}

func TestTwinsInDifferentLayersHoldUpOnlyTheirObject(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"kustomization.yaml":   "resources: [a, b]",
		"a/kustomization.yaml": "resources: [twin.yaml, web.yaml]", "a/twin.yaml": text("shop", "twin"), "a/web.yaml": deployment,
		"b/kustomization.yaml": "resources: [twin.yaml]", "b/twin.yaml": text("shop", "twin"),
	})
	b.refuses(text("shop", "twin"), unsupportedContent, "b/twin.yaml:1: ConfigMap shop/twin is described in a/twin.yaml:1 too")
	require.NotEmpty(t, b.write(with(deployment, "fast", "slow")))
}
