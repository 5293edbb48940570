package apply

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestWhichObjectsAnotherToolManages(t *testing.T) {
	ownMark := "managedFields: [{manager: " + shop.InventoryName() + `, fieldsV1: {"f:metadata": {"f:labels": {"f:kapp.k14s.io/app": {}}}}}]`
	for why, c := range map[string]struct {
		live, desired string
		want          bool
	}{
		"an object from kubectl":         {},
		"Timoni's":                       {live: "labels: {app.kubernetes.io/managed-by: timoni}"},
		"Helm's":                         {live: "annotations: {meta.helm.sh/release-name: db}", want: true},
		"Flux's":                         {live: "labels: {kustomize.toolkit.fluxcd.io/name: apps}", want: true},
		"Argo CD's, by annotation":       {live: "annotations: {argocd.argoproj.io/tracking-id: db}", want: true},
		"Argo CD's, by field manager":    {live: "managedFields: [{manager: argocd-controller}]", want: true},
		"an operator's":                  {live: "ownerReferences: [{kind: Database, name: db}]", want: true},
		"an unknown tool's":              {live: "labels: {app.kubernetes.io/managed-by: pulumi}", want: true},
		"a label that the module wants":  {live: "labels: {app.kubernetes.io/managed-by: Helm}", desired: "labels: {app.kubernetes.io/managed-by: Helm}"},
		"a mark that the module has set": {live: "labels: {kapp.k14s.io/app: db}, " + ownMark},
	} {
		live, desired := parseObject(t, "{metadata: {"+c.live+"}}"), parseObject(t, "{metadata: {"+c.desired+"}}")
		require.Equal(t, c.want, otherManager(live, desired, shop) != "", why)
	}
}

func TestAnObjectOfHelmIsTakenAndDeletedOnlyWithAdopt(t *testing.T) {
	cluster := newFakeCluster()
	markAsHelms := func() {
		cluster.objects[configMapPath+"a"].SetLabels(map[string]string{"meta.helm.sh/release-name": "db"})
	}
	cluster.store(configMapPath+"a", parseObject(t, configMap("a", "helm")))
	markAsHelms()
	release := releaseOf(t, configMap("a", "1"))
	_, err := cluster.sync(t, shop, release)
	require.Equal(t, v1alpha1.OwnershipConflictReason, reasonOf(err))
	require.Empty(t, cluster.writes)

	release.Adopt = true
	cluster.mustSync(t, shop, release)
	markAsHelms()
	changes, err := cluster.open(t, shop).PlanUninstall(t.Context(), release)
	require.NoError(t, err)
	require.Equal(t, Prune, changes[0].Action)

	// This is how version 1 has left a release that met such an object.
	release.Adopt = false
	cluster.mustSync(t, shop, release)
	require.NoError(t, cluster.open(t, shop).Uninstall(t.Context(), release))
	require.Empty(t, cluster.writes)
}
