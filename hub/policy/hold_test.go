package policy

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

func TestWhereATenantMayHoldObjects(t *testing.T) {
	type spec = v1alpha1.ClusterProviderSpec
	shop := &v1alpha1.NamespaceMatcher{Names: []v1alpha1.NamespaceName{"shop"}}
	granted := func(grant v1alpha1.Grant) []v1alpha1.Grant {
		grant.Namespaces, grant.SourceNamespaces.Names = *shop, []v1alpha1.NamespaceName{"bank"}
		return []v1alpha1.Grant{grant}
	}
	toWatch := granted(v1alpha1.Grant{ClusterScoped: true})
	everywhere := []string{"", "shop", "bank", "other"}
	for why, c := range map[string]struct {
		spec spec
		want []string
	}{
		"a grant to watch":      {spec{Grants: toWatch}, nil},
		"a grant for holds":     {spec{Grants: granted(v1alpha1.Grant{Holds: true, ClusterScoped: true})}, []string{"", "bank"}},
		"a grant with Secrets":  {spec{Grants: granted(v1alpha1.Grant{Secrets: true})}, []string{"bank"}},
		"its own namespace":     {spec{AllowedNamespaces: shop, Grants: toWatch}, []string{"shop"}},
		"the override":          {spec{AllowedNamespaces: shop, AllowSourceNamespaceOverride: true}, everywhere},
		"the right to deliver":  {spec{Grants: toWatch, Delivery: v1alpha1.Delivery{AllowedNamespaces: shop}}, []string{"shop"}},
		"the provider's rights": {spec{Grants: toWatch, Delivery: v1alpha1.Delivery{AllowedNamespaces: shop, ProviderIdentityNamespaces: shop}}, everywhere},
	} {
		access, err := Admit(&v1alpha1.ClusterProvider{Spec: c.spec}, Tenant{Name: "shop"})
		require.NoError(t, err, why)
		for _, namespace := range everywhere {
			require.Equal(t, slices.Contains(c.want, namespace), access.HoldScope(spoke.Namespaces{}).Allows(namespace), "%s: %q", why, namespace)
		}
	}
}
