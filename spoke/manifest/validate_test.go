package manifest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhyInvalid(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, namespace, name string
		// names is the value that the answer has to name, or "" for a valid document.
		names string
	}{
		{"v1", "ConfigMap", "shop", "a.b", ""},
		{"a.io/v1beta1", "Widget", "", "a", ""},
		{"rbac.authorization.k8s.io/v1", "Role", "shop", "system:A", ""},
		{"v1", "ConfigMap", "${namespace}", "${name}_x", ""},
		{"v1", "ConfigMap.", "shop", "a", "ConfigMap."},
		{"a.io/v1", "Wid get", "shop", "a", "Wid get"},
		{"v1", "configmap", "shop", "a", "configmap"},
		{"v1", "Deployment", "shop", "a", "Deployment"},
		{"apps/v1.", "Deployment", "shop", "a", "apps/v1."},
		{"v1", "ConfigMap", "Shop", "a", "Shop"},
		{"v1", "ConfigMap", "shop", "a.", "a."},
		{"a.io/v1", "Widget", "shop", "a/b", "a/b"},
	} {
		why := WhyInvalid(Fields{"apiVersion": c.apiVersion, "kind": c.kind, "metadata": Fields{"namespace": c.namespace, "name": c.name}})
		if c.names == "" {
			require.Empty(t, why)
		} else {
			require.Contains(t, why, fmt.Sprintf("%q", c.names))
		}
	}
}
