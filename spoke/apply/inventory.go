package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// inventoryFormat is the only version of the ConfigMap's layout that this hub reads and writes.
const inventoryFormat = "1"

// inventoryEntry is one object in an inventory.
type inventoryEntry struct {
	Ref
	// Step is the index of the release's step that last applied the object. Objects are deleted in reverse order of steps.
	Step int `json:"step,omitempty"`
}

// storedInventory lists every object that one owner may have created on a cluster. It is kept in a ConfigMap on that cluster.
type storedInventory struct {
	entries map[ResourceID]inventoryEntry
	// fingerprint is set to the release's fingerprint once all its objects have been applied and the stale objects pruned.
	// It is empty while an upgrade or a deletion is unfinished.
	fingerprint string
	// orphaned is true if the owner has given its objects up, so that another owner may adopt them.
	orphaned bool
	// hasSecretValues is true if any of the objects may hold a value that came from a Secret.
	hasSecretValues bool
	// predecessors are the retired releases from which the owner has taken objects over.
	predecessors sets.Set[string]
	// state is opaque text that the user of an InventoryClient stores along with the entries.
	state string
	// configMap is the inventory as it was last read or written. It has no resourceVersion if the cluster has no inventory yet.
	configMap *corev1.ConfigMap
}

// newInventory returns an empty inventory that is not stored yet. owner has the form of Owner.String.
func newInventory(owner string) *storedInventory {
	return &storedInventory{
		entries:      map[ResourceID]inventoryEntry{},
		predecessors: sets.New[string](),
		configMap:    &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.InventoryNamespace, Name: inventoryName(owner)}},
	}
}

// exists reports whether the cluster has the inventory's ConfigMap.
func (inv *storedInventory) exists() bool { return inv.configMap.ResourceVersion != "" }

// owns reports whether the inventory lists an object and has not given its objects up.
func (inv *storedInventory) owns(id ResourceID) bool {
	_, listed := inv.entries[id]
	return listed && !inv.orphaned
}

// sortedEntries returns the entries in the order in which they are stored and shown.
func (inv *storedInventory) sortedEntries() []inventoryEntry {
	return slices.SortedFunc(maps.Values(inv.entries), func(a, b inventoryEntry) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Group, b.Group))
	})
}

// decode fills an empty inventory from the data of its ConfigMap.
func (inv *storedInventory) decode(data map[string]string) error {
	var entries []inventoryEntry
	err := json.Unmarshal([]byte(data["objects"]), &entries)
	if err != nil || data["format"] != inventoryFormat {
		return problem.New(v1alpha1.InventoryFailedReason,
			"the inventory %s on the cluster is damaged, or from a later Tideway: upgrade the hub, or delete that ConfigMap to start anew",
			client.ObjectKeyFromObject(inv.configMap))
	}
	for _, entry := range entries {
		inv.entries[entry.ResourceID] = entry
	}
	inv.fingerprint = data["fingerprint"]
	inv.orphaned = data["orphaned"] == "true"
	inv.hasSecretValues = data["secretValues"] == "true"
	inv.predecessors = sets.New(strings.Fields(data["predecessors"])...)
	inv.state = data["state"]
	return nil
}

// encode returns the data of the inventory's ConfigMap. Other versions of the hub read this data, so its format must not change.
func (inv *storedInventory) encode(owner Owner) (map[string]string, error) {
	objects, err := json.Marshal(inv.sortedEntries())
	if err != nil {
		return nil, err
	}
	data := map[string]string{
		"format":       inventoryFormat,
		"release":      owner.String(),
		"fingerprint":  inv.fingerprint,
		"orphaned":     strconv.FormatBool(inv.orphaned),
		"secretValues": strconv.FormatBool(inv.hasSecretValues),
		// Each object gets a line of its own, for people who read the ConfigMap.
		"objects": strings.ReplaceAll(string(objects), "},{", "},\n{"),
	}
	if inv.state != "" {
		data["state"] = inv.state
	}
	if len(inv.predecessors) > 0 {
		data["predecessors"] = strings.Join(sets.List(inv.predecessors), " ")
	}
	return data, nil
}

// loadInventory reads the inventory of any owner. If the cluster has no such inventory, the result is empty.
// The result is never nil: after an error, its exists method tells a damaged inventory from a failed request.
func (a *Applier) loadInventory(ctx context.Context, owner string) (*storedInventory, error) {
	inv := newInventory(owner)
	if err := a.asProvider.Get(ctx, client.ObjectKeyFromObject(inv.configMap), inv.configMap); err != nil {
		return inv, inventoryProblem("read", client.IgnoreNotFound(err))
	}
	err := inv.decode(inv.configMap.Data)
	return inv, err
}

// saveInventory writes the Applier's own inventory if it has changed. The write fails if someone else has changed the
// ConfigMap since it was read.
func (a *Applier) saveInventory(ctx context.Context, inv *storedInventory) error {
	data, err := inv.encode(a.owner)
	if err != nil {
		return err
	}
	if maps.Equal(data, inv.configMap.Data) {
		return nil
	}
	metav1.SetMetaDataLabel(&inv.configMap.ObjectMeta, v1alpha1.InventoryLabel, "true")
	inv.configMap.Data = data
	if inv.exists() {
		return inventoryProblem("write", a.asProvider.Update(ctx, inv.configMap))
	}
	return inventoryProblem("write", a.createInventory(ctx, inv.configMap))
}

// createInventory creates an inventory's ConfigMap, and the namespace for inventories too if that is missing.
func (a *Applier) createInventory(ctx context.Context, configMap *corev1.ConfigMap) error {
	err := a.asProvider.Create(ctx, configMap)
	if !apierrors.IsNotFound(err) {
		return err
	}
	err = a.asProvider.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: configMap.Namespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return a.asProvider.Create(ctx, configMap)
}

func (a *Applier) deleteInventory(ctx context.Context, inv *storedInventory) error {
	return inventoryProblem("delete", client.IgnoreNotFound(a.asProvider.Delete(ctx, inv.configMap)))
}

// inventoryProblem explains a failed request for an inventory. It returns nil if err is nil.
func inventoryProblem(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.InventoryFailedReason,
			"cannot %s the inventory: %s; run tideway join again with --deliver, or set the agent's access.deliver", verb, phrase.Cause(err))
	default:
		explained := problem.New(v1alpha1.InventoryFailedReason, "cannot %s the inventory: %s", verb, phrase.Cause(err))
		return requestError{Problem: explained, cause: err}
	}
}
