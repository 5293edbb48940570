package restore

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatADelivererWantsOfAnObject(t *testing.T) {
	const (
		inventory = "inventory: {entries: [{id: shop_web_apps_Deployment}]}"
		resource  = "group: apps, kind: Deployment, namespace: shop, name: web"
	)
	for why, c := range map[string]struct {
		status string
		want   deliveryIntent
	}{
		"Flux has only the restored inventory":  {inventory, notApplying},
		"Flux cannot reach its source":          {inventory + ", conditions: [{type: Ready, status: 'False'}]", notApplying},
		"Flux applies the object":               {inventory + ", lastAttemptedRevision: a", wanted},
		"Flux has pruned all its objects":       {"inventory: {entries: []}, lastAttemptedRevision: a", unwanted},
		"a HelmRelease without an inventory":    {"lastAttemptedRevision: 1.0.0", unlisted},
		"Argo CD has only compared":             {"sync: {status: OutOfSync}, resources: []", notApplying},
		"Argo CD applies the object":            {"operationState: {}, resources: [{" + resource + "}]", wanted},
		"Argo CD is pruning the object":         {"operationState: {}, resources: [{" + resource + ", requiresPruning: true}]", unwanted},
		"Argo CD has another kind of that name": {"operationState: {}, resources: [{kind: Service, namespace: shop, name: web}]", unwanted},
	} {
		require.Equal(t, c.want, intentOf(parse(t, "status: {"+c.status+"}"), identity("Deployment.apps", "shop/web")), why)
	}
}
