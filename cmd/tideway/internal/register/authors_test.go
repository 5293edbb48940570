package register

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/credential"
)

func TestLeaveNamesAWebhookThatItCannotRemove(t *testing.T) {
	audit := v1alpha1.Attribution{Enabled: true, Source: v1alpha1.AttributionAudit}
	for why, c := range map[string]struct {
		attribution                   v1alpha1.Attribution
		hasToken, hasKubeconfig, want bool
	}{
		"there has never been a webhook":    {audit, false, true, false},
		"audit events have replaced it":     {audit, true, true, true},
		"attribution has been turned off":   {v1alpha1.Attribution{Source: v1alpha1.AttributionAdmission}, false, true, true},
		"spec.attribution has been removed": {v1alpha1.Attribution{}, true, true, true},
		"the hub has lost the kubeconfig":   {audit, true, false, true},
	} {
		t.Run(why, func(t *testing.T) {
			provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east"}}
			provider.Spec.Attribution = c.attribution
			builder := fake.NewClientBuilder().WithScheme(newScheme())
			if c.hasKubeconfig {
				provider.Spec.KubeConfig = &v1alpha1.KubeConfig{}
				provider.Spec.KubeConfig.SecretRef.Name = "kubeconfig-east"
				builder.WithObjects(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
					Namespace: "hub", Name: secretNameOf("east"),
					Annotations: map[string]string{clusterAnnotation: "id", credential.ServiceAccountAnnotation: "tideway-system/tideway-east"},
				}})
			}
			var out strings.Builder
			hub := &HubClient{client: builder.WithObjects(provider).Build(), namespace: "hub", out: &out}
			if c.hasToken {
				require.NoError(t, hub.storeWebhookToken(t.Context(), &undoLog{}, "east", "id", "token"))
			}
			require.NoError(t, hub.Leave(t.Context(), nil, "east", func(string) error { return nil }))
			require.Equal(t, c.want, strings.Contains(out.String(), "validatingwebhookconfigurations"), out.String())
			require.Contains(t, out.String(), accountLabel+"=tideway-east")
		})
	}
}
