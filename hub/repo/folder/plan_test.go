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

func TestADocumentIsFoundWhereverItLies(t *testing.T) {
	item := func(name string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "` + name + `"}, "data": {"k": "1"}}`
	}
	b := newTestFolder(t, "app", files{
		"app/deep/er/all.YML": "# mine\n---\n" + item("a") + "\n---\n" + deployment,
		"app/list.yaml":       "apiVersion: v1\nkind: List\nitems:\n- " + item("b") + "\n- " + item("c") + "\n",
		"app/d.json":          item("d") + "\n",
		"elsewhere/e.yaml":    item("e"),
	})
	require.Empty(t, b.write(item("a"), item("b"), item("c"), item("d"), deployment))
	for name, file := range map[string]string{"a": "app/deep/er/all.YML", "c": "app/list.yaml", "d": "app/d.json"} {
		before := b.read(file)
		b.write(with(item(name), `"1"`, `"2"`))
		require.Equal(t, with(before, item(name), with(item(name), `"1"`, `"2"`)), b.read(file))
	}
	require.Contains(t, b.write(item("e")), "app/shop/configmaps/e.yaml\n")

	require.Equal(t, "app/list.yaml\n-- "+item("b")+"\n", b.remove(item("b")))
	require.Equal(t, "app/d.json\nremoved\napp/list.yaml\nremoved\n", b.remove(item("c"), item("d")))
	b.remove(item("a"))
	require.Equal(t, "# mine\n---\n"+deployment, b.read("app/deep/er/all.YML"))
}

func TestADocumentWithoutANamespaceIsThatOfTheOneObjectWithItsName(t *testing.T) {
	b := newTestFolder(t, ".", files{"a.yaml": text("", "a") + "data: {k: v}\n", "b.yaml": text("${ns}", "b-${env}") + "data: {k: v}\n"})
	require.Equal(t, "a.yaml\n-data: {k: v}\n+data: {k: w}\n", b.write(text("shop", "a")+"data: {k: w}"))
	require.Equal(t, "b.yaml\n-data: {k: v}\n+data: {k: w}\n", b.write(text("shop", "b-prod")+"data: {k: w}"))

	require.Empty(t, b.write(text("other", "a")+"data: {k: w}"))
	b.refuses(text("other", "a"), unsupportedContent, "a.yaml:1 may describe ConfigMap shop/a too")
	require.Empty(t, b.remove(text("other", "a")))
	require.Equal(t, "a.yaml\nremoved\n", b.remove(text("shop", "a")))
}

func TestAProblemHoldsUpOnlyWhatItMightDescribe(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"mixed.yaml":             text("shop", "good") + "---\n" + text("shop", "broken") + "data: [\n",
		"one.yaml":               text("shop", "twice"),
		"two.yaml":               "\n" + text("shop", "twice"),
		"huge.yaml":              text("shop", "huge") + strings.Repeat("#", yamledit.MaxFileSize),
		"old-mac.yaml":           strings.ReplaceAll(text("shop", "mac")+"---\n"+text("shop", "mac2"), "\n", "\r"),
		"tsconfig.json":          "{ // comment\n}",
		"chart/Chart.yaml":       "name: x",
		"chart/templates/a.yaml": text("shop", "new") + "{{ end }}",
		"play.yml":               "name: new\nx: {{ y }}",
		"template.yaml":          text("shop", "${NAME}"),
		"nameless.yaml":          with(text("shop", "a"), "name: a", "name: 1"),
		".github/ci.yml":         "on: push",
	})
	var problems []string
	for _, p := range b.Index.Problems() {
		problems = append(problems, p.String())
	}
	require.Equal(t, []string{"huge.yaml:1", "mixed.yaml:12", "nameless.yaml:1", "old-mac.yaml:1", "play.yml:2", "two.yaml:2"}, problems)

	b.refuses(text("shop", "broken"), unsupportedContent, "mixed.yaml:12: this is not valid YAML")
	b.refuses(text("shop", "twice"), unsupportedContent, "two.yaml:2: ConfigMap shop/twice is described in one.yaml:1 too")
	b.refuses(text("shop", "huge"), unsupportedContent, "larger than 16 MiB")
	b.refuses(text("shop", "mac2"), unsupportedContent, "neither LF nor CRLF")
	require.Len(t, b.plan(spoke.Delete, text("shop", "twice"), text("shop", "mac")).Refused, 2)

	require.Equal(t, "mixed.yaml\n+data:\n+  k: v\n", b.write(text("shop", "good")+"data: {k: v}"))
	require.Contains(t, b.write(text("shop", "new")), "shop/configmaps/new.yaml")
	require.NotEmpty(t, b.write(with(deployment, "name: web", "name: broken")))
}

func TestOwnFilesKeepWhatPeopleAddToThem(t *testing.T) {
	const file = "shop/configmaps/a.yaml"
	b := newTestFolder(t, ".", nil)
	b.write(text("shop", "a") + "data: {url: '${DB}'}")
	require.Equal(t, file+"\n-  url: ${DB}\n+  url: x\n", b.write(text("shop", "a")+"data: {url: x}"), "this was no variable")

	b.commit(files{file: with(b.read(file), "url: x", "url: x # why")})
	require.Equal(t, file+"\n-  url: x # why\n+  url: z # why\n", b.write(text("shop", "a")+"data: {url: z}"))

	b.commit(files{file: b.read(file) + "  broken"})
	b.refuses(text("shop", "a"), unsupportedContent, file+":")
}

func TestVariablesStay(t *testing.T) {
	b := newTestFolder(t, ".", files{"web.yaml": with(deployment, "replicas: 2", "replicas: ${n}", "web:1.0", "web:${tag:=1.0}")})
	require.Empty(t, b.write(with(deployment, "web:1.0", "web:2.0", "replicas: 2", "replicas: 1")))

	outcome := b.plan(spoke.Update, with(deployment, "shop/web:1.0", "other", "fast", "slow"))
	require.Contains(t, outcome.Refused[0].Cause.Message, "the field with ${tag} cannot give")
	require.Equal(t, "web.yaml\n-        - {name: MODE, value: fast}\n+        - {name: MODE, value: slow}\n", b.apply(".", outcome.Files))
}

func TestASecretIsNeverWrittenInTheClearAndHasAFileToItself(t *testing.T) {
	plain := with(secretText, "data: {password: aHVudGVyMg==}", "stringData: {password: hunter2}")
	changed := with(secretText, "aHVudGVyMg==", "bmV3LXZhbHVl")
	b := newTestFolder(t, ".", files{"all.yaml": deployment + "---\n" + plain})
	require.Empty(t, b.write(secretText))
	require.NotContains(t, b.write(changed), "bmV3LXZhbHVl")
	require.Equal(t, deployment, b.read("all.yaml"))
	require.Contains(t, b.read("shop/secrets/db.sops.yaml"), "password: ENC[")

	theirs := with(secretText, "aHVudGVyMg==", "'ENC[theirs]'") + "sops: {mac: x}\n"
	b = newTestFolder(t, ".", files{"db.enc.yaml": theirs})
	require.Empty(t, b.plan(spoke.Create, secretText).Files)
	require.Empty(t, b.plan("", secretText).Files)
	b.write(changed)
	require.Equal(t, []string{"db.enc.yaml"}, b.paths())
	require.Contains(t, b.read("db.enc.yaml"), "password: ENC[AES256_GCM")

	b = newTestFolder(t, ".", files{"all.enc.yaml": theirs + "---\n" + with(theirs, "name: db", "name: other")})
	b.refuses(changed, unsupportedContent, "encrypted together")
	b = newTestFolder(t, ".", files{"db.yaml": with(plain, "hunter2", "'${PW}'")})
	require.Empty(t, b.write(changed))
	b.refuses(changed+"type: example.com/x", v1alpha1.RenderDoesNotMatchLiveReason, "holds variables")
}

func TestADocumentInAnotherVersionWaitsForTheCluster(t *testing.T) {
	widget := "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, namespace: shop}\nsize: 1\n"
	b := newTestFolder(t, ".", files{"w.yaml": with(widget, "/v1", "/v1beta1")})
	require.Empty(t, b.plan(spoke.Update, widget).Requests)

	request := b.plan(spoke.Update, with(widget, "size: 1", "spec: {size: 2}")).Requests[0]
	require.Equal(t, "example.com/v1beta1", request.APIVersion)
	for want, object := range map[string]*spoke.Object{
		with(widget, "/v1", "/v1beta1", "size: 1", "size: 2"): liveObjectOf(t, with(widget, "/v1", "/v1beta1", "size: 1", "size: 2")).Object,
		with(widget, "size: 1", "spec:\n  size: 2"):           nil,
	} {
		request.Converted.Store(&Conversion{APIVersion: request.APIVersion, Object: object})
		outcome, err := Plan(b.Folder, []Change{request.Change})
		require.NoError(t, err)
		require.Equal(t, want, string(outcome.Files[0].Content))
	}
}
