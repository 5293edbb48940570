package export

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestAFieldWithAnUnknownVariableIsNamedOrDiffersWithoutItsValue(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	written, err := manifest.Parse([]byte(head + "data: {applied: '${A}', changed: '${B}'}\n"))
	require.NoError(t, err)
	record := manifest.Record{Managers: []manifest.Manager{
		{Name: "kustomize-controller"}, {Name: "kubectl-edit", Fields: manifest.Fields{"f:data": manifest.Fields{"f:changed": manifest.Fields{}}}},
	}}
	live := &spoke.Object{YAML: spoke.NewText([]byte(head + "data: {applied: hunter2, changed: hunter3}\n")), Record: record.String()}
	live.AppliedByFlux = true

	adapted, uncompared, ok := folderVariables{}.adapt(FolderObject{}.WithFields(written), live, nil)
	require.True(t, ok)
	require.Equal(t, manifest.Fields{"applied": "${A}", "changed": hiddenDifference}, adapted["data"])
	require.Len(t, uncompared, 1)
	require.Contains(t, uncompared[0], "/data/applied")
}

func TestAVariableIsPlainTextUnderArgoCD(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	written, err := manifest.Parse([]byte(head + "data: {url: 'http://${HOST}:80'}\n"))
	require.NoError(t, err)
	o := FolderObject{applier: &spoke.Applier{ID: manifest.Identity{GroupKind: spoke.ApplicationKind}}}.WithFields(written)
	_, differs := o.AdaptToLive(&spoke.Object{YAML: spoke.NewText([]byte(head + "data: {url: 'http://db:80'}\n"))}, nil)
	require.True(t, differs)
}
