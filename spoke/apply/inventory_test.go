package apply

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestTheStoredFormatOfAnInventoryIsFixed(t *testing.T) {
	for why, data := range map[string]map[string]string{
		"an empty inventory omits state and predecessors": {
			"format": "1", "release": "ModuleRelease/team/shop", "fingerprint": "", "orphaned": "false", "secretValues": "false", "objects": "null",
		},
		"a full inventory has one sorted line per object": {
			"format": "1", "release": "ModuleRelease/team/shop", "fingerprint": "abc", "orphaned": "true", "secretValues": "true",
			"state": `{"version":1}`, "predecessors": "ModuleRelease/team/a ModuleRelease/team/b",
			"objects": `[{"group":"apps","kind":"Deployment","namespace":"prod","name":"web","version":"v1","step":2},` + "\n" +
				`{"kind":"Namespace","name":"prod","version":"v1"}]`,
		},
	} {
		inventory := newInventory(shop.String())
		require.NoError(t, inventory.decode(data), why)
		encoded, err := inventory.encode(shop)
		require.NoError(t, err, why)
		require.Equal(t, data, encoded, why)
	}
}

func TestAnUnreadableInventoryIsNeverTakenForEmpty(t *testing.T) {
	for why, data := range map[string]map[string]string{
		"it has no data":          nil,
		"it is of a later format": {"format": "2", "objects": "[]"},
		"its list is cut off":     {"format": "1", "objects": `[{"kind":`},
	} {
		require.Equal(t, v1alpha1.InventoryFailedReason, reasonOf(newInventory(shop.String()).decode(data)), why)
	}
}

func TestInventoryNamesAreFixedAndDoNotCollide(t *testing.T) {
	require.Equal(t, "tideway-modulerelease-team-shop-8416e9388bc9", shop.InventoryName())
	require.NotEqual(t, inventoryName("Release/a-b/c"), inventoryName("Release/a/b-c"))
	require.LessOrEqual(t, len(inventoryName(strings.Repeat("a", 300))), 128, "the name is also a field manager")
}

func TestTheAppliedDigestIsFixedAndCoversOnlyTheKeysOfASecret(t *testing.T) {
	digest := func(kind, data string) string {
		return appliedDigest(parseObject(t, "{apiVersion: v1, kind: "+kind+", data: {"+data+"}}"))
	}
	require.Equal(t, "4f126d3459677cbb", digest("Secret", "password: YQ=="))
	require.NotEqual(t, digest("Secret", "password: YQ=="), digest("Secret", "token: YQ=="))
	require.NotEqual(t, digest("ConfigMap", "a: b"), digest("ConfigMap", "a: c"))
}
