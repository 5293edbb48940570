package delivery

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestMustOrphan(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	require.NoError(t, apiextensionsv1.AddToScheme(scheme))
	metadata := func(name string, deleting bool) metav1.ObjectMeta {
		if deleting {
			return metav1.ObjectMeta{Name: name, DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"example.com/hold"}}
		}
		return metav1.ObjectMeta{Name: name}
	}
	for name, test := range map[string]struct{ namespaceDeleting, definitionDeleting, want bool }{
		"only the release is deleted": {},
		"its namespace is deleted":    {namespaceDeleting: true, want: true},
		"its CRD is deleted":          {definitionDeleting: true, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			apiServer := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
				&corev1.Namespace{ObjectMeta: metadata("team", test.namespaceDeleting)},
				&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metadata("modulereleases.tideway.dev", test.definitionDeleting)},
			).Build()
			access := &ClusterAccess{APIReader: apiServer}
			got, err := access.MustOrphan(t.Context(), v1alpha1.ModuleReleaseKind, releaseOn("east"))
			require.NoError(t, err)
			require.Equal(t, test.want, got)
		})
	}
}
