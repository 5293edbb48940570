package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

const memoryHungryCUE = `package main
import "strings"
_a: strings.Repeat("x", 1000000)
_b: strings.Join([_a, _a, _a, _a, _a, _a, _a, _a, _a, _a], "")
_c: strings.Join([_b, _b, _b, _b, _b, _b, _b, _b, _b, _b], "")
huge: strings.Join([_c, _c, _c, _c, _c, _c, _c, _c, _c, _c], "")`

func TestRenderPrintsAModuleWithValuesFromFiles(t *testing.T) {
	f := fleet.For(t)
	shop := filepath.Join(fleet.Root(), "examples", "shop")
	dir := fleet.Files{
		"a.yaml": "replicas: 2\nimage: {tag: '2.0'}", "b.cue": "values: replicas: 1 + 2", "c.json": `{"values": {"region": "eu"}}`, "wrong.yaml": "replicas: 21", "list.yaml": "- 1",
	}.Write(t)
	out := f.MustTideway("render", shop, "--name", "store", "-n", f.Name, "-f", dir+"/a.yaml", "-f", dir+"/b.cue", "-f", dir+"/c.json")
	f.Spoke.Apply(out)
	require.Equal(t, "3 shop/web:2.0 eu", f.Spoke.MustKubectl("-n", f.Name, "get", "deployment/store", "-o", "jsonpath={.spec.replicas} {..image} {..env[0].value}"))
	f.Spoke.Apply(f.MustTideway("render", shop, "-o", "json"), "--dry-run=server")

	require.Contains(t, runWithStatus(t, f, 1, "render", shop, "-f", dir+"/wrong.yaml"), "values.replicas: invalid value 21 (out of bound <=20) (templates/shop.cue:")
	require.Contains(t, runWithStatus(t, f, 1, "render", shop, "-f", dir+"/list.yaml"), "list.yaml: it is no map")
	require.Contains(t, runWithStatus(t, f, 1, "render", dir+"/absent"), "no such file")

	linked := echoModule.Write(t)
	require.NoError(t, os.Symlink(dir+"/a.yaml", filepath.Join(linked, "outside.yaml")))
	require.Contains(t, runWithStatus(t, f, 1, "render", linked), `the link "outside.yaml" to "`+dir+`/a.yaml" leads outside`)
}

func TestAnEvaluationEndsAtItsLimits(t *testing.T) {
	f := fleet.For(t)
	const slow = `package main
import "list"
_n: list.Range(0, 1000, 1)
never: [for a in _n for b in _n for c in _n if a+b+c < 0 {a}]`
	require.Contains(t, runWithStatus(t, f, 1, "render", echoModule.With(fleet.Files{"more.cue": slow}).Write(t), "--render-timeout=1s", "--render-memory=8Gi"), "more than 1s")
	require.Contains(t, runWithStatus(t, f, 1, "render", echoModule.With(fleet.Files{"more.cue": memoryHungryCUE}).Write(t), "--render-memory=64Mi"), "more than 64 MiB")
}
