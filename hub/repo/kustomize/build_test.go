package kustomize

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestRenderLeavesOutOnlyWhatItCannotBuild(t *testing.T) {
	const (
		builtInGenerator = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: made}, literals: [k=v]}"
		externalPlugin   = "{apiVersion: example.com/v1, kind: Plugin, metadata: {name: p}}"
	)
	type result struct {
		objects, problems  []string
		incomplete, failed bool
	}
	failedAt := func(line string) result { return result{problems: []string{line}, incomplete: true, failed: true} }
	for _, c := range []struct {
		why           string
		kustomization string
		files         fileContents
		want          result
	}{
		{
			why:           "the root's namespace and prefix apply to the objects of a base",
			kustomization: "namespace: shop\nnamePrefix: eu-\nresources: [../base]",
			files:         fileContents{"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web},
			want:          result{objects: []string{"Deployment shop/eu-web"}},
		},
		{
			why:           "a file above the kustomization is read, as in Flux",
			kustomization: "resources: [../b.yaml]",
			files:         fileContents{"b.yaml": configMap("b")},
			want:          result{objects: []string{"ConfigMap b"}},
		},
		{
			why:           "a missing resource is a problem, but cannot hide an object",
			kustomization: "resources:\n- a.yaml\n- missing.yaml",
			want:          result{objects: []string{"ConfigMap a"}, problems: []string{rootFile + ":3"}},
		},
		{
			why:           "a base outside the repository could render anything",
			kustomization: "resources:\n- a.yaml\n- ../../base",
			want:          result{objects: []string{"ConfigMap a"}, problems: []string{rootFile + ":3"}, incomplete: true},
		},
		{
			why:           "an invalid document does not take its neighbours along",
			kustomization: "resources: [mixed.yaml]",
			files:         fileContents{"app/mixed.yaml": configMap("good") + "---\nk: 1\nk: 2\n"},
			want:          result{objects: []string{"ConfigMap good"}, problems: []string{"app/mixed.yaml:7"}},
		},
		{
			why:           "of two duplicates in one layer, the second is left out",
			kustomization: "resources: [a.yaml, again.yaml]",
			files:         fileContents{"app/again.yaml": configMap("a") + "---\n" + configMap("b")},
			want:          result{objects: []string{"ConfigMap a", "ConfigMap b"}, problems: []string{"app/again.yaml:1"}},
		},
		{
			why:           "of two duplicates in different layers, the second is left out",
			kustomization: "resources: [a.yaml, sub]",
			files:         fileContents{"app/sub/kustomization.yaml": "resources: [a.yaml]", "app/sub/a.yaml": configMap("a")},
			want:          result{objects: []string{"ConfigMap a"}, problems: []string{"app/sub/a.yaml:1"}},
		},
		{
			why:           "equal documents are no duplicates if a layer renames one",
			kustomization: "resources: [a.yaml, sub]",
			files:         fileContents{"app/sub/kustomization.yaml": "namePrefix: x-\nresources: [a.yaml]", "app/sub/a.yaml": configMap("a")},
			want:          result{objects: []string{"ConfigMap a", "ConfigMap x-a"}},
		},
		{
			why:           "a built-in generator runs",
			kustomization: "generators: [generator.yaml]",
			files:         fileContents{"app/generator.yaml": replaced(builtInGenerator, "literals", "options: {disableNameSuffixHash: true}, literals")},
			want:          result{objects: []string{"ConfigMap made"}},
		},
		{
			why:           "an external generator is left out",
			kustomization: "resources: [a.yaml]\ngenerators: [plugin.yaml]",
			files:         fileContents{"app/plugin.yaml": externalPlugin},
			want:          result{objects: []string{"ConfigMap a"}, problems: []string{rootFile + ":2"}, incomplete: true},
		},
		{
			why:           "an external transformer fails the build, because it would change the other objects",
			kustomization: "resources: [a.yaml]\ntransformers: [plugin.yaml]",
			files:         fileContents{"app/plugin.yaml": externalPlugin},
			want:          failedAt(rootFile + ":2"),
		},
		{
			why:           "a Helm chart is left out",
			kustomization: "resources: [a.yaml]\nhelmCharts: [{name: chart}]",
			want:          result{objects: []string{"ConfigMap a"}, problems: []string{rootFile + ":2"}, incomplete: true},
		},
		{
			why:           "a missing patch fails the build",
			kustomization: "resources: [a.yaml]\npatches:\n- path: missing.yaml",
			want:          failedAt(rootFile + ":3"),
		},
		{
			why:           "a patch that does not parse fails the build at its own line",
			kustomization: "resources: [a.yaml]\npatches: [{path: patch.yaml}]",
			files:         fileContents{"app/patch.yaml": "k: 1\nk: 2\n"},
			want:          failedAt("app/patch.yaml:2"),
		},
		{
			why:           "a component outside the repository fails the build",
			kustomization: "resources: [a.yaml]\ncomponents: [../../part]",
			want:          failedAt(rootFile + ":2"),
		},
		{
			why:           "an unknown field fails the build",
			kustomization: "resourcez: [a.yaml]",
			want:          failedAt(rootFile + ":1"),
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			repo := repoWith(t, fileContents{rootFile: c.kustomization, "app/a.yaml": configMap("a")})
			b := renderRoot(t, changeRepo(t, repo, c.files))
			var got result
			for id := range b.Objects {
				got.objects = append(got.objects, id.String())
			}
			for _, p := range b.Problems {
				got.problems = append(got.problems, p.String())
			}
			require.ElementsMatch(t, c.want.objects, got.objects)
			require.Equal(t, c.want.problems, got.problems)
			require.Equal(t, c.want.incomplete, b.Incomplete != nil)
			require.Equal(t, c.want.failed, b.Failed)
		})
	}
}

func TestRenderTracesEachObjectToItsSource(t *testing.T) {
	b := renderRoot(t, repoWith(t, fileContents{
		rootFile: `namePrefix: eu-
resources: [own.yaml, shared.yaml]
configMapGenerator:
- name: settings
  literals: [k=v]
- name: fixed
  options: {disableNameSuffixHash: true}
secretGenerator:
- name: db
  envs: [db.env]
`,
		"app/own.yaml":    manifest.Mark + configMap("own"),
		"app/shared.yaml": configMap("web") + "---\n" + configMap("web-extra"),
		"app/db.env":      "password=ENC[AES256_GCM,data:x]\n",
	}))
	type origin struct {
		line, sourceName, nameBeforeHash    string
		marked, alone, generated, encrypted bool
	}
	for _, c := range []struct {
		why, name string
		want      origin
	}{
		{"a marked document alone in its file", "eu-own", origin{line: "app/own.yaml:2", sourceName: "own", marked: true, alone: true}},
		{"the first document of a file", "eu-web", origin{line: "app/shared.yaml:1", sourceName: "web"}},
		{"the longest matching name wins", "eu-web-extra", origin{line: "app/shared.yaml:6", sourceName: "web-extra"}},
		{
			"a generator with a hash", "eu-settings",
			origin{line: rootFile + ":4", sourceName: "settings", nameBeforeHash: "eu-settings-", generated: true},
		},
		{"a generator without a hash", "eu-fixed", origin{line: rootFile + ":6", sourceName: "fixed", generated: true}},
		{
			"a generator that reads a SOPS file", "eu-db",
			origin{line: rootFile + ":9", sourceName: "db", nameBeforeHash: "eu-db-", generated: true, encrypted: true},
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			o := objectNamed(t, b, c.name)
			require.Equal(t, c.want, origin{
				line: o.FileLine.String(), sourceName: o.Source.Name, nameBeforeHash: o.NameBeforeHash,
				marked: o.Marked, alone: o.AloneInFile, generated: o.Generated, encrypted: o.FromEncryptedFiles,
			})
		})
	}
}

func TestRenderAddsOnlyTheMetadataThatTheKustomizationAsksFor(t *testing.T) {
	for _, c := range []struct{ why, kustomization, want string }{
		{"origin annotations that only Tideway needs are removed", "", "{name: a}"},
		{"commonLabels still applies", "commonLabels: {team: x}", "{name: a, labels: {team: x}}"},
		{
			"origin annotations that the root asks for stay", "buildMetadata: [originAnnotations]",
			`{name: a, annotations: {config.kubernetes.io/origin: "path: a.yaml\n"}}`,
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			b := renderRoot(t, repoWith(t, fileContents{rootFile: "resources: [a.yaml]\n" + c.kustomization, "app/a.yaml": configMap("a")}))
			require.Equal(t, parseValue(t, c.want), objectNamed(t, b, "a").Fields()["metadata"])
		})
	}
}

func TestABuildIsUpToDateUntilOneOfItsInputsChanges(t *testing.T) {
	repo := repoWith(t, fileContents{
		rootFile: "resources: [../base, later.yaml]", "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"),
	})
	b := renderRoot(t, repo)
	for _, c := range []struct {
		why, path, content string
		upToDate, used     bool
	}{
		{"an unlisted file is no input", "base/unlisted.yaml", configMap("b"), true, false},
		{"a document of a base is an input", "base/a.yaml", configMap("b"), false, true},
		{"removing an input counts", "base/kustomization.yaml", removed, false, true},
		{"a listed file that did not exist counts once it does", "app/later.yaml", configMap("b"), false, false},
		{"a second kustomization file in a base counts", "base/kustomization.yml", "resources: []", false, false},
	} {
		t.Run(c.why, func(t *testing.T) {
			require.Equal(t, c.upToDate, b.UpToDate(changeRepo(t, repo, fileContents{c.path: c.content})))
			require.Equal(t, !c.upToDate, b.DependsOn(c.path))
			require.Equal(t, c.used, b.UsesFile(c.path))
		})
	}
}

func TestSafeMessage(t *testing.T) {
	for _, c := range []struct{ why, message, want string }{
		{"the mount point and the wrapping go", "accumulating resources: no file /repository/app/a.yaml", "no file app/a.yaml"},
		{"a quoted object goes", `missing kind in object {"data":{"k":"hunter2"}}`, "missing kind"},
		{"a quoted literal goes", "loading KV pairs: literal sources [hunter2]", "loading KV pairs"},
		{"further lines go", "bad patch:\npassword: hunter2", "bad patch"},
	} {
		t.Run(c.why, func(t *testing.T) { require.Equal(t, c.want, safeMessage(errors.New(c.message))) })
	}
}
