package restore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestEachFieldGoesBackToItsManager(t *testing.T) {
	const record = `{"managers":[{"name":"helm","operation":"Apply","apiVersion":"v1","fields":{"f:spec":{"f:shared":{}}}},` +
		`{"name":"script","operation":"Apply","apiVersion":"v1","fields":{"f:spec":{"f:shared":{},"f:added":{}}}}]}`
	o := folderOf(t, document("Thing", "a", "spec: {applied: 1, shared: 1, added: 1}")+" # "+record)[identity("Thing", "a")]
	step := Step{object: o, assigned: overrides{"/spec/volumeName": "disk"}, paused: overrides{"/spec/paused": true}}
	live := parse(t, `
apiVersion: v1
metadata:
  managedFields:
  - {manager: helm, operation: Update, apiVersion: v1,
     fieldsV1: {"f:spec": {"f:applied": {}, "f:shared": {}, "f:added": {}, "f:defaulted": {}, "f:volumeName": {}, "f:paused": {}}}}
  - {manager: tideway-restore, operation: Update, apiVersion: v1, fieldsV1: {"f:metadata": {"f:ownerReferences": {'k:{"uid":"u"}': {}}}}}
  - {manager: operator, operation: Update, apiVersion: v1, subresource: status, fieldsV1: {"f:status": {}}}`)
	require.NoError(t, assignManagers(live, &step, o.Record, map[string]string{"u": "adopter"}))

	owned := manifest.Fields{}
	for _, entry := range manifest.MapsAt(live, "metadata", "managedFields") {
		owned[manifest.Get[string](entry, "manager")+" "+manifest.Get[string](entry, "operation")] = entry["fieldsV1"]
	}
	require.Equal(t, parse(t, `
helm Apply: {"f:spec": {"f:applied": {}, "f:shared": {}}}
script Apply: {"f:spec": {"f:added": {}, "f:shared": {}}}
adopter Update: {"f:metadata": {"f:ownerReferences": {'k:{"uid":"u"}': {}}}}
operator Update: {"f:status": {}}
tideway-restore-pause Update: {"f:spec": {"f:paused": {}}}`), owned)
}

func TestTheManagerOfADocumentWithoutARecord(t *testing.T) {
	for want, text := range map[string]string{
		"helm":                      "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {meta.helm.sh/release-name: a}}}",
		"kubectl":                   document("Secret", "shop/a", "data: {a: b}"),
		"kubectl-client-side-apply": document("ConfigMap", "shop/a", "data: {a: b}"),
	} {
		for _, o := range folderOf(t, text) {
			record := recordOf(o)
			require.Equal(t, want, record.Managers[0].Name)
			require.Equal(t, want == "kubectl-client-side-apply", record.LastApplied != nil)
		}
	}
}

func TestAnObjectThatHasGrownSinceItWasAppliedStillFits(t *testing.T) {
	grown := manifest.Fields{"metadata": manifest.Fields{}, "data": manifest.Fields{"a": strings.Repeat("x", 300_000)}}
	restored := withRecord(grown, manifest.Record{LastApplied: &manifest.LastApplied{}})
	require.JSONEq(t, `{"metadata": {"annotations": {}}, "data": {"a": ""}}`, manifest.Get[string](restored, "metadata", "annotations", manifest.LastAppliedAnnotation))
	require.Len(t, manifest.Get[string](restored, "data", "a"), 300_000)
}
