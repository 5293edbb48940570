package register

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
)

// allows reports whether the roles and bindings among objects permit a request such as "list apps/deployments".
// An empty namespace means the whole cluster. Rules for single objects do not count.
func allows(objects []client.Object, request, namespace string) bool {
	rules := map[string][]rbacv1.PolicyRule{}
	var bound []rbacv1.PolicyRule
	for _, object := range objects {
		switch object := object.(type) {
		case *rbacv1.Role:
			rules[object.Name] = object.Rules
		case *rbacv1.ClusterRole:
			rules[object.Name] = object.Rules
		case *rbacv1.ClusterRoleBinding:
			bound = append(bound, rules[object.RoleRef.Name]...)
		case *rbacv1.RoleBinding:
			if object.Namespace == namespace {
				bound = append(bound, rules[object.RoleRef.Name]...)
			}
		}
	}
	verb, groupResource, _ := strings.Cut(request, " ")
	group, resource, _ := strings.Cut(groupResource, "/")
	covers := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return slices.ContainsFunc(bound, func(rule rbacv1.PolicyRule) bool {
		return len(rule.ResourceNames) == 0 && covers(rule.Verbs, verb) && covers(rule.APIGroups, group) && covers(rule.Resources, resource)
	})
}

func TestTheRightsThatJoinGrants(t *testing.T) {
	const patchSource = "patch source.toolkit.fluxcd.io/gitrepositories"
	shop := []string{"shop"}
	pinsOnly := SpokeAccess{Namespaces: shop, Wavefront: new(true)}
	widgets := schema.GroupResource{Group: "example.com", Resource: "widgets"}
	for _, test := range []struct {
		name               string
		access             SpokeAccess
		request, namespace string
		allowed            bool
	}{
		{"the default watches the core group", SpokeAccess{}, "watch /configmaps", "", true},
		{"the default lists other groups", SpokeAccess{}, "list apps/deployments", "", true},
		{"the default reads no Secrets", SpokeAccess{}, "list /secrets", "shop", false},
		{"the default writes nothing", SpokeAccess{}, patchSource, "shop", false},
		{"the hub renews only its own token", SpokeAccess{}, "create /serviceaccounts/token", "tideway-system", false},
		{"--secrets reads Secrets", SpokeAccess{Secrets: new(true)}, "list /secrets", "", true},
		{"--secrets does not open the kubelet", SpokeAccess{Secrets: new(true)}, "get /nodes/proxy", "", false},
		{"--write writes", SpokeAccess{Write: new(true)}, "update /configmaps", "shop", true},
		{"--write does not include Secrets", SpokeAccess{Write: new(true)}, "update /secrets", "shop", false},
		{"--only-namespaces reads those namespaces", SpokeAccess{Namespaces: shop}, "list /pods", "shop", true},
		{"--only-namespaces reads no other namespace", SpokeAccess{Namespaces: shop}, "list /pods", "bank", false},
		{"--deliver impersonates in those namespaces", SpokeAccess{Deliver: shop}, "impersonate /serviceaccounts", "shop", true},
		{"--deliver impersonates nowhere else", SpokeAccess{Deliver: shop}, "impersonate /serviceaccounts", "kube-system", false},
		{"--deliver writes inventories", SpokeAccess{Deliver: shop}, "update /configmaps", v1alpha1.InventoryNamespace, true},
		{"--wavefront pins GitRepositories", SpokeAccess{Wavefront: new(true)}, patchSource, "", true},
		{"--wavefront pins OCIRepositories", pinsOnly, "patch source.toolkit.fluxcd.io/ocirepositories", "bank", true},
		{"--wavefront reads workloads everywhere", pinsOnly, "watch apps/deployments", "bank", true},
		{"--wavefront reads HelmReleases before Flux is installed", pinsOnly, "list helm.toolkit.fluxcd.io/helmreleases", "", true},
		{"--wavefront reads the custom kinds with health", pinsOnly, "list example.com/widgets", "bank", true},
		{"--wavefront reads no other custom kind", pinsOnly, "list example.com/notes", "bank", false},
		{"--wavefront reads no Secrets", pinsOnly, "list /secrets", "bank", false},
		{"--wavefront reads no ConfigMaps", pinsOnly, "list /configmaps", "bank", false},
		{"--wavefront changes no workload", pinsOnly, "patch apps/deployments", "bank", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			account := client.ObjectKey{Namespace: "tideway-system", Name: "tideway-east"}
			objects := test.access.withDefaults(&corev1.Secret{}).rbacObjects(account, []string{"apps", "source.toolkit.fluxcd.io"}, widgets)
			require.Equal(t, test.allowed, allows(objects, test.request, test.namespace))
		})
	}
}

func TestJoiningAgainChangesOnlyWhatTheFlagsName(t *testing.T) {
	earlier := SpokeAccess{
		Namespaces: []string{"shop"}, Deliver: []string{"shop"}, Secrets: new(true), Write: new(true), Wavefront: new(true),
	}
	secret := &corev1.Secret{}
	earlier.storeIn(secret)
	require.Equal(t, earlier, SpokeAccess{}.withDefaults(secret), "no flags")

	cleared := SpokeAccess{Namespaces: []string{}, Deliver: []string{}, Secrets: new(false), Write: new(false), Wavefront: new(false)}
	require.Equal(t, cleared, cleared.withDefaults(secret), "flags that are empty or false")
}

func TestAGrantCoversNoMoreThanTheHubMayRead(t *testing.T) {
	platform := matcherOf([]string{"platform"})
	for _, test := range []struct {
		name   string
		access SpokeAccess
		want   v1alpha1.Grant
	}{
		{
			"the whole cluster, without Secrets",
			SpokeAccess{Secrets: new(false), Write: new(false)},
			v1alpha1.Grant{
				Namespaces: platform, SourceNamespaces: v1alpha1.NamespaceMatcher{Selector: &metav1.LabelSelector{}}, ClusterScoped: true,
			},
		},
		{
			"one namespace with its Secrets and holds, and nothing cluster-scoped",
			SpokeAccess{Namespaces: []string{"shop"}, Secrets: new(true), Write: new(true)},
			v1alpha1.Grant{Namespaces: platform, SourceNamespaces: matcherOf([]string{"shop"}), Secrets: true, Holds: true},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			unrelated := v1alpha1.Grant{Namespaces: matcherOf([]string{"auditors"})}
			superseded := v1alpha1.Grant{Namespaces: platform, Secrets: true, ClusterScoped: true}
			provider := &v1alpha1.ClusterProvider{}
			provider.Spec.Grants = []v1alpha1.Grant{superseded, unrelated}
			ProviderSettings{Granted: []string{"platform"}}.applyTo(provider, test.access)
			require.Equal(t, []v1alpha1.Grant{unrelated, test.want}, provider.Spec.Grants)
		})
	}
}

func TestTheAuditPolicyLogsNoSensitiveBodies(t *testing.T) {
	secrets := auditv1.GroupResources{Resources: []string{"secrets"}}
	vaults := auditv1.GroupResources{Group: "example.com", Resources: []string{"vaults", "vaults/*"}}
	for _, test := range []struct {
		name         string
		ofHub, named []string
		// metadataOnly is nil if the types are refused.
		metadataOnly []auditv1.GroupResources
	}{
		{"Secrets are always sensitive", nil, nil, []auditv1.GroupResources{secrets}},
		{"the hub's types include their subresources", []string{"example.com/vaults"}, nil, []auditv1.GroupResources{secrets, vaults}},
		{"the user supplies a wildcard's group", []string{"*/vaults"}, []string{"example.com/vaults"}, []auditv1.GroupResources{secrets, vaults}},
		{"a wildcard without a group is refused", []string{"*/vaults"}, []string{"example.com/safes"}, nil},
		{"a type without a group is refused", nil, []string{"vaults"}, nil},
		{"a kind in place of a resource is refused", nil, []string{"example.com/Vault"}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			text, err := auditPolicy(test.ofHub, test.named)
			if test.metadataOnly == nil {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			var policy auditv1.Policy
			require.NoError(t, yaml.Unmarshal(text, &policy))
			// The API server uses the first rule that matches, so the sensitive types have to come before any rule that logs bodies.
			first := slices.IndexFunc(policy.Rules, func(rule auditv1.PolicyRule) bool { return rule.Level != auditv1.LevelNone })
			require.Equal(t, auditv1.LevelMetadata, policy.Rules[first].Level)
			require.Equal(t, test.metadataOnly, policy.Rules[first].Resources)
			// A delete's request has only its options, and its response may have the object.
			require.Equal(t, auditv1.PolicyRule{
				Level: auditv1.LevelRequest, Verbs: []string{"delete", "deletecollection"}, Resources: test.metadataOnly,
			}, policy.Rules[first+1])
		})
	}
}

func TestShellQuote(t *testing.T) {
	for text, want := range map[string]string{
		"hub.url=https://hub.example.com:8443": "hub.url=https://hub.example.com:8443",
		"":                                     "''",
		"$HOME/my charts":                      "'$HOME/my charts'",
		"it's":                                 `'it'\''s'`,
	} {
		require.Equal(t, want, shellQuote(text))
	}
}
