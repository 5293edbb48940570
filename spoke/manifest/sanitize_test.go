package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, text string) Fields {
	t.Helper()
	object, err := Parse([]byte(text))
	require.NoError(t, err)
	return object
}

// The end-to-end tests cover the objects that a bare API server produces. These cases need other controllers, or an object
// without managedFields.
func TestSanitize(t *testing.T) {
	for why, c := range map[string]struct{ kind, live, want string }{
		"a controller's finalizer goes and an author's stays": {
			"x/v1 Thing", `
metadata:
  finalizers: [a.io/mine, a.io/patched, a.io/operator, finalizers.fluxcd.io, unowned]
  managedFields:
  - {manager: script, fieldsV1: {"f:spec": {}, "f:metadata": {"f:finalizers": {'v:"a.io/mine"': {}}}}}
  - {manager: janitor, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"a.io/patched"': {}}}}}
  - {manager: operator, fieldsV1: {"f:spec": {}, "f:metadata": {"f:finalizers": {'v:"a.io/operator"': {}}}}}
  - {manager: operator, subresource: status, fieldsV1: {"f:status": {}}}
  - {manager: helm-controller, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"finalizers.fluxcd.io"': {}}}}}`,
			"metadata: {finalizers: [a.io/mine]}",
		},
		"without managedFields only known finalizers go": {
			"v1 PersistentVolumeClaim",
			"metadata: {finalizers: [kubernetes.io/pvc-protection, notkubernetes.io/x]}\nspec: {storageClassName: a, volumeName: b}",
			"metadata: {finalizers: [notkubernetes.io/x]}\nspec: {storageClassName: a, volumeName: b}",
		},
		"without managedFields a Service stays headless and dual-stack": {
			"v1 Service",
			"metadata: {}\nspec: {clusterIP: None, clusterIPs: [None], ipFamilies: [IPv4], ipFamilyPolicy: RequireDualStack}",
			"metadata: {}\nspec: {clusterIP: None, ipFamilyPolicy: RequireDualStack}",
		},
		"without managedFields a generated token Secret is recognized by its name": {
			"v1 ServiceAccount",
			"metadata: {}\nsecrets: [{name: web-token-x7k2p}, {name: mine}]", "metadata: {}\nsecrets: [{name: mine}]",
		},
		"the scheduler's node is not the author's": {
			"v1 Pod",
			"metadata: {managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {}}}]}\nspec: {nodeName: a, ephemeralContainers: [{}]}",
			"metadata: {}\nspec: {}",
		},
		"an issued token is removed": {
			"v1 Secret",
			"metadata: {}\ntype: kubernetes.io/service-account-token\ndata: {token: YQ==, ca.crt: YQ==}",
			"metadata: {}\ntype: kubernetes.io/service-account-token",
		},
		"an autoscaler's count goes, wherever the type keeps it": {
			"x/v1 Pool",
			"metadata: {managedFields: [{manager: keda, subresource: scale, fieldsV1: {'f:spec': {'f:workers': {'f:count': {}}}}}]}\nspec: {workers: {count: 3, size: a}}",
			"metadata: {}\nspec: {workers: {size: a}}",
		},
		"a Wavefront's digest and its annotations go": {
			"source.toolkit.fluxcd.io/v1 OCIRepository", `
metadata:
  annotations: {tideway.dev/pinned-ref: a, tideway.dev/moved-by: b}
  managedFields: [{manager: tideway-wavefront, fieldsV1: {"f:spec": {"f:ref": {"f:digest": {}}}}}]
spec: {ref: {tag: v1, digest: "sha256:1"}}`,
			"metadata: {}\nspec: {ref: {tag: v1}}",
		},
		"a digest that a person also owns stays": {
			"source.toolkit.fluxcd.io/v1 OCIRepository", `
metadata:
  managedFields:
  - {manager: tideway-wavefront, fieldsV1: {"f:spec": {"f:ref": {"f:digest": {}}}}}
  - {manager: kubectl, fieldsV1: {"f:spec": {"f:ref": {"f:digest": {}}}}}
spec: {ref: {digest: "sha256:1"}}`,
			"metadata: {}\nspec: {ref: {digest: 'sha256:1'}}",
		},
		"an injected CA goes": {
			"apiregistration.k8s.io/v1 APIService",
			"metadata: {managedFields: [{manager: cert-manager-cainjector, fieldsV1: {'f:spec': {'f:caBundle': {}}}}]}\nspec: {caBundle: YQ==, group: a}",
			"metadata: {}\nspec: {group: a}",
		},
		"a name that the server cannot parse does not default to Always": {
			"v1 Pod",
			"metadata: {}\nspec: {containers: [{image: Shop/Web, imagePullPolicy: Always}]}",
			"metadata: {}\nspec: {containers: [{image: Shop/Web, imagePullPolicy: Always}]}",
		},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		header := "apiVersion: " + apiVersion + "\nkind: " + kind + "\n"
		object := parse(t, header+c.live)
		Sanitize(object, nil, nil)
		require.Equal(t, parse(t, header+c.want), object, why)
	}
}

func TestTheDefaultServiceAccountIsGeneratedUntilSomeoneAddsToIt(t *testing.T) {
	const account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n"
	require.True(t, OriginOf(parse(t, account)).Generated)
	require.False(t, OriginOf(parse(t, account+"imagePullSecrets: [{name: registry}]")).Generated)
}

func TestRemoveResolvesEveryPointerBeforeAnyListShifts(t *testing.T) {
	object := parse(t, "metadata: {labels: {a~b/c: x}}\nlist: [a, b, {k: v}, d]\nempty: {}")
	Remove(object, []string{"/list/0", "/list/1", "/list/2/k", "/list/9", "/list/-", "/empty/x/y", "/metadata/labels/a~0b~1c"})
	require.Equal(t, parse(t, "metadata: {}\nlist: [{}, d]\nempty: {}"), object)
}
