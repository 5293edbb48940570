package restore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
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

func TestWhichObjectsADelivererHadApplied(t *testing.T) {
	marks := fmt.Sprintf(`"labels":{%q:"apps",%q:"flux"}`, manifest.FluxNameLabel, manifest.FluxNamespaceLabel)
	folder := folderOf(t,
		document(kustomizationKind.String(), "flux/apps", "")+` # {"status":{"inventory":{"entries":[{"id":"shop_listed__Secret"}]}}}`,
		document("Secret", "shop/listed", "")+" # {"+marks+"}",
		document("Secret", "shop/unlisted", "")+" # {"+marks+"}",
		document("Secret", "shop/generated", "")+` # {"generated":true,`+strings.Replace(marks, "apps", "other", 1)+"}",
		document("Secret", "shop/without-inventory", "")+" # {"+strings.Replace(marks, "apps", "other", 1)+"}",
		document("Secret", "shop/unmarked", ""))
	for name, want := range map[string]bool{"listed": true, "unlisted": false, "generated": false, "without-inventory": true, "unmarked": false} {
		require.Equal(t, want, folder.wasDelivered(folder[identity("Secret", "shop/"+name)]), name)
	}
}
