package manifest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatAdmissionHasAddedIsLeftOut(t *testing.T) {
	const web = `'k:{"name":"web"}': {".": {}, "f:name": {}, "f:image": {}}`
	for why, c := range map[string]struct{ entry, owned, live, want string }{
		"an appended container": {
			owned: `"f:containers": {` + web + `}`,
			live:  "containers: [{name: web, image: 'a:1'}, {name: proxy, image: 'b:1'}]", want: "containers: [{name: web, image: 'a:1'}]",
		},
		"a field of an author's container, and a whole list": {
			owned: `"f:containers": {` + web + `}`,
			live:  "containers: [{name: web, image: 'a:1', env: [{name: a}]}], volumes: [{name: b}]", want: "containers: [{name: web, image: 'a:1'}]",
		},
		"a ServiceAccount, under both of its field names": {
			owned: `"f:containers": {` + web + `}`,
			live:  "containers: [{name: web}], serviceAccount: a, serviceAccountName: a", want: "containers: [{name: web}]",
		},
		"an empty value stays": {owned: `"f:containers": {` + web + `}`, live: "containers: [{name: web}], affinity: {}"},
		"a default that has gone stale stays": {
			owned: `"f:containers": {` + web + `}`,
			live:  "containers: [{name: web, image: 'a:1', imagePullPolicy: Always}]",
		},
		"a container that a webhook has renamed stays": {owned: `"f:containers": {` + web + `}`, live: "containers: [{name: app, image: 'a:1'}]"},
		"both items of one name stay": {
			owned: `"f:containers": {'k:{"name":"web"}': {"f:name": {}, "f:env": {'k:{"name":"a"}': {}}}}`,
			live:  "containers: [{name: web, env: [{name: a, value: x}, {name: a, value: z}]}]",
		},
		"an atomic list stays whole": {owned: `"f:tolerations": {}`, live: "tolerations: [{key: a}, {key: b}]"},
		"an entry in another version shows nothing": {
			entry: "apiVersion: v2, operation: Apply", owned: `"f:containers": {` + web + `}`, live: "containers: [{name: web, image: 'a:1'}, {name: proxy}]",
		},
		"an edit shows nothing once the creator's entry has been removed": {
			entry: "apiVersion: v1, operation: Update", owned: `"f:containers": {` + web + `}`, live: "containers: [{name: web, image: 'a:1', env: [{name: a}]}]",
		},
		"the entry of a subresource shows nothing": {
			entry: "apiVersion: v1, subresource: scale", owned: `"f:priority": {}`, live: "containers: [{name: web}]",
		},
	} {
		if c.entry == "" {
			c.entry = "apiVersion: v1, operation: Apply"
		}
		if c.want == "" {
			c.want = c.live
		}
		object := parse(t, `{apiVersion: v1, kind: Pod, spec: {`+c.live+`},
			metadata: {managedFields: [{manager: kubectl, `+c.entry+`, fieldsV1: {"f:spec": {`+c.owned+`}}}]}}`)
		Sanitize(object, nil, nil)
		require.Equal(t, parse(t, "{"+c.want+"}"), object["spec"], why)
	}
}

func TestARequiredReplicaCountStaysInTheManifest(t *testing.T) {
	definition := parse(t, `
spec:
  versions:
  - name: v1
    subresources: {scale: {specReplicasPath: .spec.size}}
    schema: {openAPIV3Schema: {properties: {spec: {required: [size], properties: {size: {minimum: 3}}}}}}`)
	object := parse(t, `{apiVersion: a.io/v1, kind: Pool, spec: {size: 17},
		metadata: {managedFields: [{manager: kube-controller-manager, subresource: scale, fieldsV1: {"f:spec": {"f:size": {}}}}]}}`)
	facts, _ := Sanitize(object, SchemaOf(definition, "v1"), nil)
	require.Equal(t, Fields{"size": int64(3)}, object["spec"], "the count is the least that applies, whatever the autoscaler has chosen")
	require.Equal(t, []string{"/spec/size"}, facts.Automated)
}

func TestFieldsWhoseManagerTheServerHasDroppedStay(t *testing.T) {
	for entry, want := range map[string]string{
		`manager: kubectl-client-side-apply, operation: Update, fieldsV1: {"f:spec": {"f:size": {}}}`:          "{size: 2, region: north}",
		`manager: kubectl-client-side-apply, operation: Update, fieldsV1: {"f:spec": {".": {}, "f:size": {}}}`: "{size: 2}",
		`manager: helm, operation: Apply, fieldsV1: {"f:spec": {"f:size": {}}}`:                                "{size: 2}",
	} {
		object := parse(t, "{apiVersion: a.io/v1, kind: A, spec: {size: 2, region: north}, metadata: {managedFields: [{apiVersion: a.io/v1, "+entry+"}]}}")
		_, record := Sanitize(object, nil, nil)
		require.Equal(t, parse(t, want), object["spec"], entry)
		require.Equal(t, want == "{size: 2}", slices.Equal(record.Admitted, []string{"/spec/region"}), entry)
	}
}
