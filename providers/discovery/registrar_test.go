package discovery

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/providers/kubeconfig"
)

func newRegistrar(t *testing.T, objects ...client.Object) *registrar {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	hub := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
	source := ClusterSource{
		Name: "test", SecretName: "{name}",
		Kubeconfig: func(_ *unstructured.Unstructured, secret *corev1.Secret) ([]byte, error) {
			return kubeconfig.FromSecret(secret, "")
		},
	}
	config := Config{Template: ProviderTemplate{Labels: map[string]string{"from": "template"}}}
	return &registrar{ClusterSource: source, config: config, namespace: "hub", client: hub, uncached: hub}
}

func providerDiscoveredBy(source string) *v1alpha1.ClusterProvider {
	labels := map[string]string{v1alpha1.DiscoveredByLabel: source}
	return &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east.team", Labels: labels}}
}

// getProvider returns the stored ClusterProvider, or one with only its name if there is none.
func getProvider(t *testing.T, r *registrar) *v1alpha1.ClusterProvider {
	t.Helper()
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east.team"}}
	require.NoError(t, client.IgnoreNotFound(r.client.Get(t.Context(), client.ObjectKeyFromObject(provider), provider)))
	return provider
}

func TestRegister(t *testing.T) {
	secretWith := func(key string) *corev1.Secret {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "east"},
			Data:       map[string][]byte{key: []byte("config")},
		}
	}
	for _, c := range []struct {
		name     string
		existing []client.Object

		reason                       string
		hasSecret, templated, copied bool
	}{
		{
			name:     "a cluster with a kubeconfig is registered",
			existing: []client.Object{secretWith("value")}, hasSecret: true, templated: true, copied: true,
		},
		{name: "a cluster without a Secret waits, which is no error"},
		{
			name: "a Secret without a kubeconfig is a problem", existing: []client.Object{secretWith("other")},
			reason: v1alpha1.KubeConfigKeyNotFoundReason, hasSecret: true,
		},
		{
			name:     "removing the Secret does not escape the template",
			existing: []client.Object{providerDiscoveredBy("test")}, templated: true,
		},
		{
			name:     "somebody else's ClusterProvider is left alone",
			existing: []client.Object{providerDiscoveredBy("other"), secretWith("value")},
			reason:   v1alpha1.NameTakenReason,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRegistrar(t, c.existing...)
			object := &unstructured.Unstructured{}
			object.SetNamespace("team")
			object.SetName("east")

			hasSecret, err := r.register(t.Context(), object, getProvider(t, r))
			if c.reason == "" {
				require.NoError(t, err)
			} else {
				require.Equal(t, c.reason, problem.From(err, "").Reason)
			}
			require.Equal(t, c.hasSecret, hasSecret)
			require.Equal(t, c.templated, getProvider(t, r).Labels["from"] == "template")
			err = r.client.Get(t.Context(), client.ObjectKey{Namespace: "hub", Name: "test-east.team"}, &corev1.Secret{})
			require.Equal(t, c.copied, err == nil)
		})
	}
}

func TestUnregister(t *testing.T) {
	for _, c := range []struct {
		name, source string
		spec         v1alpha1.ClusterProviderSpec
		kept         bool
	}{
		{name: "a ClusterProvider goes with its object", source: "test"},
		{
			name:   "a revocation outlasts the object",
			source: "test", spec: v1alpha1.ClusterProviderSpec{Approval: v1alpha1.ApprovalRevoked}, kept: true,
		},
		{name: "a suspension outlasts the object", source: "test", spec: v1alpha1.ClusterProviderSpec{Suspend: true}, kept: true},
		{name: "somebody else's ClusterProvider is left alone", source: "other", kept: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			provider := providerDiscoveredBy(c.source)
			provider.Spec = c.spec
			r := newRegistrar(t, provider)
			require.NoError(t, r.unregister(t.Context(), getProvider(t, r)))
			require.Equal(t, c.kept, getProvider(t, r).ResourceVersion != "")
		})
	}
}
