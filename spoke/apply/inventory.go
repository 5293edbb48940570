package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const inventoryFormat = "1"

// Owner is a release on the hub. It has no UID, so that a restored release finds its objects again.
type Owner struct{ Kind, Namespace, Name string }

func (o Owner) String() string { return path.Join(o.Kind, o.Namespace, o.Name) }

// InventoryName returns the name of its ConfigMap, which is also its field manager.
func (o Owner) InventoryName() string { return inventoryName(o.String()) }

func inventoryName(owner string) string {
	sum, readable := sha256.Sum256([]byte(owner)), strings.NewReplacer("/", "-", ".", "-").Replace(strings.ToLower(owner))
	return fmt.Sprintf("tideway-%.100s-%x", readable, sum[:6])
}

// ID names an object, whatever its version.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ID) String() string { return path.Join(id.Kind, id.Namespace, id.Name) }

func (id ID) groupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// Ref is an ID, and a version in which the object has been served.
type Ref struct {
	ID
	Version string `json:"version"`
}

// RefOf returns that of an object.
func RefOf(object *unstructured.Unstructured) Ref {
	kind := object.GroupVersionKind()
	return Ref{ID: ID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}, Version: kind.Version}
}

// inventoryEntry is a line of the inventory.
type inventoryEntry struct {
	Ref
	// Step is the number of the one that has last applied it. Deleting goes the other way.
	Step int `json:"step,omitempty"`
}

// storedInventory lists every object that a release may have created.
type storedInventory struct {
	entries map[ID]inventoryEntry
	// fingerprint is that of the objects, once all of them have been applied and the others pruned.
	fingerprint string
	// orphaned is true if the release has given them up.
	orphaned bool
	// secretive is true if any of them may hold a value from a Secret.
	secretive bool
	// predecessors are the retired releases from which it has taken objects over.
	predecessors sets.Set[string]
	// state is that of a Ledger's owner.
	state string
	// stored has no resourceVersion if there is none yet.
	stored *corev1.ConfigMap
}

func (inv *storedInventory) exists() bool { return inv.stored.ResourceVersion != "" }

func (inv *storedInventory) holds(id ID) bool {
	_, listed := inv.entries[id]
	return listed && !inv.orphaned
}

func (inv *storedInventory) sorted() []inventoryEntry {
	return slices.SortedFunc(maps.Values(inv.entries), func(a, b inventoryEntry) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Group, b.Group))
	})
}

func (s *Site) load(ctx context.Context, owner string) (*storedInventory, error) {
	inv := &storedInventory{entries: map[ID]inventoryEntry{}, predecessors: sets.New[string](), stored: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.InventoryNamespace, Name: inventoryName(owner)},
	}}
	name := client.ObjectKeyFromObject(inv.stored)
	if err := s.provider.Get(ctx, name, inv.stored); err != nil {
		return inv, inventoryProblem("read", client.IgnoreNotFound(err))
	}
	data := inv.stored.Data
	var entries []inventoryEntry
	if data["format"] != inventoryFormat || json.Unmarshal([]byte(data["objects"]), &entries) != nil {
		return inv, problem.New(v1alpha1.InventoryFailedReason,
			"the inventory %s on the cluster is damaged, or from a later Tideway: upgrade the hub, or delete that ConfigMap to start anew", name)
	}
	for _, e := range entries {
		inv.entries[e.ID] = e
	}
	inv.state, inv.predecessors = data["state"], sets.New(strings.Fields(data["predecessors"])...)
	inv.fingerprint, inv.orphaned, inv.secretive = data["fingerprint"], data["orphaned"] == "true", data["secretValues"] == "true"
	return inv, nil
}

// store writes only what has changed, and only over the version that was read.
func (s *Site) store(ctx context.Context, inv *storedInventory) error {
	objects, err := json.Marshal(inv.sorted())
	if err != nil {
		return err
	}
	data := map[string]string{
		"format": inventoryFormat, "release": s.owner.String(), "fingerprint": inv.fingerprint, "orphaned": fmt.Sprint(inv.orphaned),
		"secretValues": fmt.Sprint(inv.secretive), "objects": strings.ReplaceAll(string(objects), "},{", "},\n{"),
	}
	if inv.state != "" {
		data["state"] = inv.state
	}
	if len(inv.predecessors) > 0 {
		data["predecessors"] = strings.Join(sets.List(inv.predecessors), " ")
	}
	if maps.Equal(data, inv.stored.Data) {
		return nil
	}
	metav1.SetMetaDataLabel(&inv.stored.ObjectMeta, v1alpha1.InventoryLabel, "true")
	inv.stored.Data = data
	if inv.exists() {
		return inventoryProblem("write", s.provider.Update(ctx, inv.stored))
	}
	err = s.provider.Create(ctx, inv.stored)
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(s.provider.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: inv.stored.Namespace}}))
		if err == nil {
			err = s.provider.Create(ctx, inv.stored)
		}
	}
	return inventoryProblem("write", err)
}

func inventoryProblem(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.InventoryFailedReason,
			"cannot %s the inventory: %s; run tideway join again with --deliver, or set the agent's access.deliver", verb, phrase.Cause(err))
	default:
		return requestError{problem.New(v1alpha1.InventoryFailedReason, "cannot %s the inventory: %s", verb, phrase.Cause(err)), err}
	}
}
