package restore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

var testMapping = Mapping{Namespaces: map[string]string{"shop": "store"}, StorageClasses: map[string]string{"gp2": "ssd"}}

// In these texts, OLD stands for a name that the mapping changes, and "shop" for one that it must leave alone.
func TestMappingChangesReferencesAndNothingElse(t *testing.T) {
	const rbac = ".rbac.authorization.k8s.io"
	before, after := strings.NewReplacer("OLD", "shop", "CLASS", "gp2"), strings.NewReplacer("OLD", "store", "CLASS", "ssd")
	for _, text := range []string{
		document("Namespace", "OLD", ""),
		document("ConfigMap", "OLD/shop", "data: {namespace: shop}"),
		document("Widget.a.io", "OLD/a", "spec: {namespace: shop, storageClassName: gp2}"),
		document("ClusterRoleBinding"+rbac, "shop", `subjects: [{kind: ServiceAccount, name: shop, namespace: OLD}, {kind: User, name: shop},
			{kind: User, name: "system:serviceaccount:OLD:shop"}, {kind: Group, name: "system:serviceaccounts:OLD"}]`),
		document("ValidatingWebhookConfiguration.admissionregistration.k8s.io", "a", `webhooks: [{clientConfig: {service: {namespace: OLD, name: shop}},
			namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, values: [OLD]}, {key: team, values: [shop]}]}}]`),
		document("NetworkPolicy.networking.k8s.io", "bank/a", "spec: {ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: OLD, namespace: shop}}}]}]}"),
		document("Service", "bank/a", "spec: {externalName: shop.OLD.svc.cluster.local, selector: {namespace: shop}}"),
		document("PersistentVolume", "a", "spec: {storageClassName: CLASS, claimRef: {namespace: OLD}, csi: {volumeAttributes: {namespace: shop}}}"),
		document("StatefulSet.apps", "OLD/a", "spec: {template: {metadata: {labels: {namespace: shop}}}, volumeClaimTemplates: [{spec: {storageClassName: CLASS}}]}"),
		document("ResourceQuota", "bank/a", "spec: {hard: {CLASS.storageclass.storage.k8s.io/requests.storage: 1Gi}}"),
		document("CustomResourceDefinition.apiextensions.k8s.io", "a", "spec: {conversion: {webhook: {clientConfig: {service: {namespace: OLD}}}}, x: {namespace: shop}}"),
	} {
		object := parse(t, before.Replace(text))
		testMapping.mapFields(object)
		require.Equal(t, parse(t, after.Replace(text)), object)
	}
}

func TestAMappedHelmReleaseForgetsTheOldNamespace(t *testing.T) {
	const unchanged = "# Source: b.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\n"
	encoded, err := encodeHelmRelease(manifest.Fields{
		"namespace": "shop", "manifest": "---\n" + unchanged + "---\n{apiVersion: v1, kind: Service, metadata: {name: a, namespace: shop}}\n",
	}, 2)
	require.NoError(t, err)
	record := manifest.Fields{"kind": "Secret", "data": manifest.Fields{"release": encoded}}
	require.NoError(t, testMapping.mapHelmRecord(record))

	release, err := decodeHelmRelease(manifest.Get[string](record, "data", "release"), 2)
	require.NoError(t, err)
	require.Equal(t, manifest.Fields{
		"namespace": "store", "manifest": "---\n" + unchanged + "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: a\n  namespace: store\n",
	}, release)
	require.ErrorIs(t, testMapping.mapHelmRecord(manifest.Fields{"data": manifest.Fields{"release": "abcd"}}), errHelmRecord)
}
