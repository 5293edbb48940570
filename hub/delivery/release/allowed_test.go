package release

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestWhatADeclarationMayName(t *testing.T) {
	const (
		east, module, bundle = "clusterProviderRef: {name: east}", "ModuleRelease", "BundleRelease"
		registry             = "module: {secretRef: {name: git}}"
		values               = "valuesFrom: [{kind: Secret, name: git}]"
	)
	for why, c := range map[string]struct {
		parent, kind, spec string
		clusters           []string
		// refusedFor is the field that the refusal advises to change.
		refusedFor string
	}{
		"a ConfigMap on the Release's cluster":  {east, module, "valuesFrom: [{kind: ConfigMap, name: git}]", []string{"east"}, ""},
		"a registry's Secret":                   {east, module, registry, nil, "allowedSecrets"},
		"values from a Secret":                  {east, module, values, nil, "allowedSecrets"},
		"a registry's Secret in a bundle":       {east, bundle, "modules: [{}, {" + registry + "}]", nil, "allowedSecrets"},
		"values from a Secret in a bundle":      {east, bundle, "modules: [{" + values + "}]", nil, "allowedSecrets"},
		"a check's Secret":                      {east, bundle, "waves: [{checks: [{prometheus: {secretRef: {name: git}}}]}]", nil, "allowedSecrets"},
		"an allowed Secret":                     {east + ", allowedSecrets: ['g*']", module, registry, nil, ""},
		"another Secret than the allowed one":   {east + ", allowedSecrets: [gi]", module, registry, nil, "allowedSecrets"},
		"another cluster":                       {east, module, "", []string{"west"}, "allowedClusters"},
		"an allowed cluster":                    {east + ", allowedClusters: [west]", module, "", []string{"west"}, ""},
		"a selector that reaches further":       {east, bundle, "", []string{"east", "west"}, "allowedClusters"},
		"a bundle of a Release with no cluster": {"", bundle, "", nil, "allowedClusters"},
		"a bundle that narrows the limit":       {"allowedClusters: ['prod-*']", bundle, "allowedClusters: ['prod-e*']", []string{"west"}, ""},
		"a bundle that widens the limit":        {"allowedClusters: ['prod-*']", bundle, "allowedClusters: ['p*']", nil, "allowedClusters"},
		"a bundle that empties the limit":       {east, bundle, "allowedClusters: []", []string{"west"}, "allowedClusters"},
	} {
		children, err := declare(t, c.parent, "{kind: "+c.kind+", spec: {"+c.spec+"}}")
		require.NoError(t, err, why)
		child, err := ToTyped(children[0])
		require.NoError(t, err, why)
		refusal := refusalOf(fromYAML[v1alpha1.Release](t, "spec: {"+c.parent+"}"), child, c.clusters)
		require.Equal(t, c.refusedFor == "", refusal == "", "%s: %s", why, refusal)
		require.Contains(t, refusal, c.refusedFor, why)
	}
}
