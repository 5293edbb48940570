package manifest

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestTheMetadataOfAMostlyGeneratedKindGivesItsOrigin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	outcomes := map[bool]int{}
	for range 2000 {
		kind := mostlyGeneratedKinds[random.IntN(len(mostlyGeneratedKinds))].WithVersion("v1")
		metadata := &metav1.ObjectMeta{
			Namespace: "shop", Name: "web",
			Labels:          map[string]string{pick("app", "team", "tier", compositeLabel): "x"},
			Annotations:     map[string]string{pick("a", "b", "renewTime", ExternalNameAnnotation): "x"},
			OwnerReferences: []metav1.OwnerReference{{UID: "u", Controller: new(random.IntN(3) > 0)}},
		}
		for range random.IntN(4) {
			entry := metav1.ManagedFieldsEntry{
				Manager:     pick("kube-controller-manager", "kubelet", "kubectl-create", "kubectl-label", "operator"),
				Subresource: pick("", "", "status"),
			}
			entry.FieldsV1 = metav1.NewFieldsV1(pick(`{"f:spec": {"f:a": {}, "f:b": {}}}`, `{"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"u\"}": {}}}}`))
			metadata.ManagedFields = append(metadata.ManagedFields, entry)
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(metadata)
		require.NoError(t, err)
		whole := Fields{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": fields, "spec": Fields{"a": "x", "b": "y"}}
		want := OriginOf(whole).Disposable()
		require.Equal(t, want, IsDisposable(kind, metadata), "%v", whole)
		outcomes[want]++
	}
	require.Greater(t, min(outcomes[true], outcomes[false]), 200)
}
