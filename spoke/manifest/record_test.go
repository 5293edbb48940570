package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const configMapHeader = "apiVersion: v1\nkind: ConfigMap\n"

func TestWhatARecordHolds(t *testing.T) {
	for why, c := range map[string]struct {
		live        string
		statusPaths []string
		want        string
	}{
		"nothing for an object without managedFields": {live: configMapHeader + "metadata: {name: a}"},
		"one writer needs no fields": {
			live: configMapHeader + `
metadata:
  managedFields: [{manager: helm, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:tag": {}}}}]
data: {tag: "1"}`,
			want: `{"managers":[{"name":"helm","operation":"Apply","apiVersion":"v1"}]}`,
		},
		"a controller that adds a finalizer or a status is no writer": {
			live: configMapHeader + `
metadata:
  finalizers: [a.io/b]
  managedFields:
  - {manager: a, operation: Update, apiVersion: v1, fieldsV1: {"f:metadata": {"f:finalizers": {".": {}, 'v:"a.io/b"': {}}}}}
  - {manager: a, operation: Update, apiVersion: v1, subresource: status, fieldsV1: {"f:status": {}}}
  - {manager: helm, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:tag": {}}}}
data: {tag: "1"}`,
			want: `{"managers":[{"name":"helm","operation":"Apply","apiVersion":"v1"}]}`,
		},
		"a tool is the main writer even with fewer fields, and shared fields are noted": {
			live: configMapHeader + `
metadata:
  managedFields:
  - {manager: script, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:a": {}, "f:b": {}, "f:c": {}}}}
  - {manager: kubectl, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:a": {}, "f:d": {}}}}
data: {a: x, b: x, c: x, d: x}`,
			want: `{"managers":[{"name":"kubectl","operation":"Apply","apiVersion":"v1","fields":{"f:data":{"f:a":{}}}},` +
				`{"name":"script","operation":"Apply","apiVersion":"v1","fields":{"f:data":{"f:a":{},"f:b":{},"f:c":{}}}}]}`,
		},
		"what was not applied, and none of the applied values": {
			live: configMapHeader + `
metadata:
  name: a
  labels: {team: a}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"a":"old"}}'
data: {a: new, b: added}`,
			want: `{"lastApplied":{"without":["/data/b","/metadata/labels/team"]}}`,
		},
		"the marks of Flux and Argo CD": {
			live: configMapHeader + "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, x: y}, annotations: {argocd.argoproj.io/tracking-id: b}}",
			want: `{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"},"annotations":{"argocd.argoproj.io/tracking-id":"b"}}`,
		},
		"an owner without its UID, and a deletion": {
			live: configMapHeader + "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', ownerReferences: [{apiVersion: a/v1, kind: A, name: b, uid: c, controller: true}]}",
			want: `{"owners":[{"apiVersion":"a/v1","kind":"A","name":"b","controller":true}],"deleting":true}`,
		},
		"a claim's volume and class": {
			live: `{apiVersion: v1, kind: PersistentVolumeClaim, spec: {volumeName: a, storageClassName: b},
				metadata: {annotations: {volume.kubernetes.io/storage-provisioner: c}}}`,
			want: `{"claim":{"volume":"a","storageClass":"b","provisioned":true}}`,
		},
		"the named parts of a status, with a list kept whole": {
			live:        "{apiVersion: a.io/v1, kind: A, metadata: {}, status: {id: 9007199254740993, phase: Up, disks: [a, b]}}",
			statusPaths: []string{"/status/id", "/status/disks/1", "/status/absent"},
			want:        `{"status":{"disks":["a","b"],"id":9007199254740993}}`,
		},
		"the ids of a well-known kind": {
			live: "{apiVersion: ec2.services.k8s.aws/v1alpha1, kind: VPC, metadata: {}, status: {vpcID: vpc-1, state: available}}",
			want: `{"status":{"vpcID":"vpc-1"}}`,
		},
	} {
		_, record := Sanitize(parse(t, c.live), nil, c.statusPaths)
		require.Equal(t, c.want, record.String(), why)
		parsed, err := ParseRecord(c.want)
		require.NoError(t, err, why)
		require.Equal(t, c.want, parsed.String(), why)
	}
}

func TestAnIgnoredKeyOfStringDataLeavesNoTraceInARecord(t *testing.T) {
	record := Record{Managers: []Manager{{Name: "helm", Fields: parse(t, `{"f:stringData": {"f:kept": {}, "f:ignored": {}}}`)}}}
	limited := record.LimitTo(parse(t, "{apiVersion: v1, kind: Secret, data: {kept: YQ==}}"))
	require.Equal(t, parse(t, `{"f:stringData": {"f:kept": {}}}`), limited.Managers[0].Fields)
}

func TestALastAppliedAnnotationWithoutMetadataIsRebuilt(t *testing.T) {
	object := parse(t, configMapHeader+"metadata: {name: a}\ndata: {a: b}")
	lastApplied := lastAppliedOf(object, `{"data": {"a": "old"}}`)
	require.JSONEq(t, `{"metadata": {"annotations": {}}, "data": {"a": "b"}}`, lastApplied.Annotation(object))
}

func TestARecordCannotBreakOutOfItsComment(t *testing.T) {
	record := Record{Status: Fields{"id": "a\nkind: Secret\u0085b: \u2028c\x7f\ufffe"}}
	document := configMapHeader + "data:\n  text: |+\n    a\n\n" + RecordLine(record.String())
	require.Equal(t, parse(t, configMapHeader+`data: {text: "a\n\n"}`), parse(t, document))

	rest, text := CutRecord([]byte(document + "# a note\n"))
	require.Equal(t, configMapHeader+"data:\n  text: |+\n    a\n\n# a note\n", string(rest))
	parsed, err := ParseRecord(text)
	require.NoError(t, err)
	require.Equal(t, record, parsed)
}

func TestAnIgnoredFieldLeavesNoTraceInARecord(t *testing.T) {
	applied := Record{Managers: []Manager{{Name: "kubectl-client-side-apply"}}, LastApplied: &LastApplied{}}
	annotated := Record{
		Managers:    append(applied.Managers[:1:1], Manager{Name: "kubectl-annotate", Fields: parse(t, `{"f:metadata": {"f:annotations": {".": {}, "f:a": {}}}}`)}),
		LastApplied: &LastApplied{Without: []string{"/metadata/annotations/a"}},
	}
	require.Equal(t, annotated.String(), annotated.LimitTo(parse(t, "metadata: {annotations: {a: b}}")).String())
	require.Equal(t, applied.String(), annotated.LimitTo(parse(t, "metadata: {annotations: {c: d}}")).String())
}

func TestLastAppliedIsRebuiltWithoutWhatOthersAdded(t *testing.T) {
	live := parse(t, "{metadata: {name: a}, spec: {env: [{name: added, value: x}, {name: applied, value: new}], args: [a, b]}}")
	lastApplied := lastAppliedOf(live, `{"metadata":{"name":"a"},"spec":{"env":[{"name":"applied","value":"old"}],"args":["a"]}}`)
	require.JSONEq(t, `{"metadata":{"name":"a","annotations":{}},"spec":{"env":[{"name":"applied","value":"new"}],"args":["a","b"]}}`,
		lastApplied.Annotation(live))
}

func TestAStatefulSetsClaimKeepsTheAnnotationsOfItsTemplate(t *testing.T) {
	claim := parse(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {annotations: {backup: daily, volume.kubernetes.io/a: b},
		managedFields: [{manager: kube-controller-manager, fieldsV1: {"f:metadata": {"f:annotations": {"f:backup": {}, "f:volume.kubernetes.io/a": {}}}}}]}}`)
	Sanitize(claim, nil, nil)
	require.Equal(t, Fields{"backup": "daily"}, Get[Fields](claim, "metadata", "annotations"))
}
