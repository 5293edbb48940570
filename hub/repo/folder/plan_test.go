package folder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke"
)

const unsupportedContent = v1alpha1.UnsupportedContentReason

func TestADocumentIsFoundInAnyFile(t *testing.T) {
	item := func(name string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "` + name + `"}, "data": {"k": "1"}}`
	}
	f := newTestFolder(t, "app", fileContents{
		"app/deep/er/all.YML": "# mine\n---\n" + item("a") + "\n---\n" + deployment,
		"app/list.yaml":       "apiVersion: v1\nkind: List\nitems:\n- " + item("b") + "\n- " + item("c") + "\n",
		"app/d.json":          item("d") + "\n",
		"elsewhere/e.yaml":    item("e"),
	})
	require.Empty(t, f.write(item("a"), item("b"), item("c"), item("d"), deployment))
	for name, file := range map[string]string{"a": "app/deep/er/all.YML", "c": "app/list.yaml", "d": "app/d.json"} {
		before := f.read(file)
		f.write(replaced(item(name), `"1"`, `"2"`))
		require.Equal(t, replaced(before, item(name), replaced(item(name), `"1"`, `"2"`)), f.read(file))
	}
	require.Contains(t, f.write(item("e")), "app/shop/configmaps/e.yaml\n")

	require.Equal(t, "app/list.yaml\n-- "+item("b")+"\n", f.remove(item("b")))
	require.Equal(t, "app/d.json\nremoved\napp/list.yaml\nremoved\n", f.remove(item("c"), item("d")))
	f.remove(item("a"))
	require.Equal(t, "# mine\n---\n"+deployment, f.read("app/deep/er/all.YML"))
}

func TestADocumentWithoutANamespaceMatchesOnlyOneObject(t *testing.T) {
	f := newTestFolder(t, ".",
		fileContents{"a.yaml": configMap("", "a") + "data: {k: v}\n", "b.yaml": configMap("${ns}", "b-${env}") + "data: {k: v}\n"})
	require.Equal(t, "a.yaml\n-data: {k: v}\n+data: {k: w}\n", f.write(configMap("shop", "a")+"data: {k: w}"))
	require.Equal(t, "b.yaml\n-data: {k: v}\n+data: {k: w}\n", f.write(configMap("shop", "b-prod")+"data: {k: w}"))

	require.Empty(t, f.write(configMap("other", "a")+"data: {k: w}"))
	f.requireRefused(configMap("other", "a"), unsupportedContent, "a.yaml:1 may describe ConfigMap shop/a too")
	require.Empty(t, f.remove(configMap("other", "a")))
	require.Equal(t, "a.yaml\nremoved\n", f.remove(configMap("shop", "a")))
}

func TestABrokenFileRefusesOnlyTheObjectsThatItMightDescribe(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"mixed.yaml":             configMap("shop", "good") + "---\n" + configMap("shop", "broken") + "data: [\n",
		"one.yaml":               configMap("shop", "twice"),
		"two.yaml":               "\n" + configMap("shop", "twice"),
		"huge.yaml":              configMap("shop", "huge") + strings.Repeat("#", yamledit.MaxFileSize),
		"old-mac.yaml":           strings.ReplaceAll(configMap("shop", "mac")+"---\n"+configMap("shop", "mac2"), "\n", "\r"),
		"tsconfig.json":          "{ // comment\n}",
		"chart/Chart.yaml":       "name: x",
		"chart/templates/a.yaml": configMap("shop", "new") + "{{ end }}",
		"play.yml":               "name: new\nx: {{ y }}",
		"template.yaml":          configMap("shop", "${NAME}"),
		"nameless.yaml":          replaced(configMap("shop", "a"), "name: a", "name: 1"),
		".github/ci.yml":         "on: push",
	})
	var problems []string
	for _, p := range f.Index.Problems() {
		problems = append(problems, p.String())
	}
	require.Equal(t, []string{"huge.yaml:1", "mixed.yaml:12", "nameless.yaml:1", "old-mac.yaml:1", "play.yml:2", "two.yaml:2"}, problems)

	f.requireRefused(configMap("shop", "broken"), unsupportedContent, "mixed.yaml:12: this is not valid YAML")
	f.requireRefused(configMap("shop", "twice"), unsupportedContent, "two.yaml:2: ConfigMap shop/twice is described in one.yaml:1 too")
	f.requireRefused(configMap("shop", "huge"), unsupportedContent, "larger than 16 MiB")
	f.requireRefused(configMap("shop", "mac2"), unsupportedContent, "neither LF nor CRLF")
	require.Len(t, f.plan(spoke.Delete, configMap("shop", "twice"), configMap("shop", "mac")).Refused, 2)

	require.Equal(t, "mixed.yaml\n+data:\n+  k: v\n", f.write(configMap("shop", "good")+"data: {k: v}"))
	require.Contains(t, f.write(configMap("shop", "new")), "shop/configmaps/new.yaml")
	require.NotEmpty(t, f.write(replaced(deployment, "name: web", "name: broken")))
}

func TestOwnFilesKeepWhatPeopleAddToThem(t *testing.T) {
	const file = "shop/configmaps/a.yaml"
	f := newTestFolder(t, ".", nil)
	f.write(configMap("shop", "a") + "data: {url: '${DB}'}")
	require.Equal(t, file+"\n-  url: ${DB}\n+  url: x\n", f.write(configMap("shop", "a")+"data: {url: x}"),
		"without Flux, ${DB} is just text")

	f.commit(fileContents{file: replaced(f.read(file), "url: x", "url: x # why")})
	require.Equal(t, file+"\n-  url: x # why\n+  url: z # why\n", f.write(configMap("shop", "a")+"data: {url: z}"))

	f.commit(fileContents{file: f.read(file) + "  broken"})
	f.requireRefused(configMap("shop", "a"), unsupportedContent, file+":")
}

func TestVariablesStay(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{"web.yaml": replaced(deployment, "replicas: 2", "replicas: ${n}", "web:1.0", "web:${tag:=1.0}")})
	require.Empty(t, f.write(replaced(deployment, "web:1.0", "web:2.0", "replicas: 2", "replicas: 1")))

	outcome := f.plan(spoke.Update, replaced(deployment, "shop/web:1.0", "other", "fast", "slow"))
	require.Contains(t, outcome.Refused[0].Cause.Message, "the field with ${tag} cannot give")
	require.Equal(t, "web.yaml\n-        - {name: MODE, value: fast}\n+        - {name: MODE, value: slow}\n", f.apply(".", outcome.Files))
}

func TestASecretIsNeverWrittenInTheClearAndHasAFileToItself(t *testing.T) {
	plain := replaced(secretText, "data: {password: aHVudGVyMg==}", "stringData: {password: hunter2}")
	changed := replaced(secretText, "aHVudGVyMg==", "bmV3LXZhbHVl")
	f := newTestFolder(t, ".", fileContents{"all.yaml": deployment + "---\n" + plain})
	require.Empty(t, f.write(secretText))
	require.NotContains(t, f.write(changed), "bmV3LXZhbHVl")
	require.Equal(t, deployment, f.read("all.yaml"))
	require.Contains(t, f.read("shop/secrets/db.sops.yaml"), "password: ENC[")

	theirs := replaced(secretText, "aHVudGVyMg==", "'ENC[theirs]'") + "sops: {mac: x}\n"
	f = newTestFolder(t, ".", fileContents{"db.enc.yaml": theirs})
	require.Empty(t, f.plan(spoke.Create, secretText).Files)
	require.Empty(t, f.plan("", secretText).Files)
	f.write(changed)
	require.Equal(t, []string{"db.enc.yaml"}, f.paths())
	require.Contains(t, f.read("db.enc.yaml"), "password: ENC[AES256_GCM")

	f = newTestFolder(t, ".", fileContents{"all.enc.yaml": theirs + "---\n" + replaced(theirs, "name: db", "name: other")})
	f.requireRefused(changed, unsupportedContent, "encrypted together")
	f = newTestFolder(t, ".", fileContents{"db.yaml": replaced(plain, "hunter2", "'${PW}'")})
	require.Empty(t, f.write(changed))
	f.requireRefused(changed+"type: example.com/x", v1alpha1.RenderDoesNotMatchLiveReason, "holds variables")
}

func TestADocumentInAnotherVersionWaitsForTheCluster(t *testing.T) {
	widget := "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, namespace: shop}\nsize: 1\n"
	f := newTestFolder(t, ".", fileContents{"w.yaml": replaced(widget, "/v1", "/v1beta1")})
	require.Empty(t, f.plan(spoke.Update, widget).ConversionRequests)

	request := f.plan(spoke.Update, replaced(widget, "size: 1", "spec: {size: 2}")).ConversionRequests[0]
	require.Equal(t, "example.com/v1beta1", request.APIVersion)
	for want, object := range map[string]*spoke.Object{
		replaced(widget, "/v1", "/v1beta1", "size: 1", "size: 2"): liveObjectOf(t,
			replaced(widget, "/v1", "/v1beta1", "size: 1", "size: 2")).Object,
		replaced(widget, "size: 1", "spec:\n  size: 2"): nil,
	} {
		request.Converted.Store(&ConversionResult{APIVersion: request.APIVersion, Object: object})
		outcome, err := Plan(f.Folder, []Change{request.Change})
		require.NoError(t, err)
		require.Equal(t, want, string(outcome.Files[0].Content))
	}
}
