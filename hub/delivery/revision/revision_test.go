package revision

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
)

func secretNamed(name string) *v1alpha1.SecretReference {
	return &v1alpha1.SecretReference{Name: v1alpha1.ObjectName(name)}
}

func bundleWith(url, secret string) *Revision {
	m := v1alpha1.BundleModule{Name: "web", Module: v1alpha1.ModuleReference{URL: url, SecretRef: secretNamed(secret)}}
	m.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: v1alpha1.ObjectName(secret), TargetPath: "password"}}
	return &Revision{Content: Content{Bundle: &v1alpha1.BundleReleaseSpec{Modules: []v1alpha1.BundleModule{m}}}}
}

func blueprintWith(url, secret string) *Revision {
	return &Revision{Content: Content{Blueprint: &v1alpha1.BlueprintSpec{
		Sources:        []v1alpha1.BlueprintSource{{Name: "core", URL: url, SecretRef: secretNamed(secret), CertSecretRef: secretNamed(secret)}},
		Kustomizations: []v1alpha1.Layer{{Name: "apps", Decryption: &v1alpha1.LayerDecryption{SecretRef: secretNamed(secret)}}},
		Secrets:        []v1alpha1.PlacedSecret{{Name: "token", SecretRef: secretNamed(secret)}},
	}}}
}

func TestARollbackKeepsEachSecretThatHasReplacedAnother(t *testing.T) {
	for _, with := range []func(url, secret string) *Revision{bundleWith, blueprintWith} {
		older := with("oci://a.example.com/v1", "leaked")
		require.Equal(t, with("oci://a.example.com/v1", "fresh"), older.WithCredentialsOf(with("oci://a.example.com/v2", "fresh")))
		require.Equal(t, with("oci://a.example.com/v1", "leaked"), older, "the stored revision is unchanged")
	}
}

func TestARollbackGivesNoHostTheLoginOfAnother(t *testing.T) {
	bundle := bundleWith("oci://a.example.com/web", "a").WithCredentialsOf(bundleWith("oci://b.example.com/web", "b"))
	require.Equal(t, secretNamed("a"), bundle.Bundle.Modules[0].Module.SecretRef)
	blueprint := blueprintWith("oci://a.example.com/web", "a").WithCredentialsOf(blueprintWith("oci://b.example.com/web", "b"))
	require.Equal(t, secretNamed("a"), blueprint.Blueprint.Sources[0].SecretRef)
}

func TestAModuleIsPulledWithTheCurrentLoginUnlessThatIsForAnotherRegistry(t *testing.T) {
	for registry, want := range map[string]string{"oci://a.example.com/other": "current", "oci://b.example.com/web": "stored"} {
		live := interceptor.NewClient(nil, interceptor.Funcs{
			Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
				switch object := object.(type) {
				case *v1alpha1.BundleRelease:
					object.Spec = *bundleWith(registry, "login").Bundle
				case *corev1.Secret:
					object.Data = map[string][]byte{"password": []byte("current")}
				}
				return nil
			},
		})
		own := bundleWith("oci://a.example.com/web", "login")
		own.Logins = Inputs{"login": {Data: map[string][]byte{"password": []byte("stored")}}}
		logins, err := (&Reader{Reader: live, own: own}).Logins(t.Context(), own.Bundle.Modules[0].Module)
		require.NoError(t, err)
		var secret corev1.Secret
		require.NoError(t, logins.Get(t.Context(), client.ObjectKey{Name: "login"}, &secret))
		require.Equal(t, want, string(secret.Data["password"]))
	}
}

func TestAnIdDependsOnTheKeyTheOwnerAndEachSecretValue(t *testing.T) {
	idOf := func(key, owner, password string) string {
		r := &Revision{Content: Content{Secrets: Inputs{"db": {Data: map[string][]byte{"password": []byte(password)}}}}}
		require.NoError(t, r.Identify(Owner{Name: owner}, []byte(key)))
		return r.ID
	}
	id := idOf("key", "shop", "hunter2")
	require.Equal(t, id, idOf("key", "shop", "hunter2"))
	require.NotContains(t, []string{idOf("other", "shop", "hunter2"), idOf("key", "other", "hunter2"), idOf("key", "shop", "other")}, id)
}
