package apply

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/manifest"
)

// InventoryClient reads and writes single objects for an owner that decides for itself what to write when, as a Blueprint does.
// It follows a release's rules for impersonation, ownership and the inventory, and can store a state of the owner's in the
// inventory's ConfigMap. Like the Applier that it comes from, it is for one reconciliation and one goroutine.
type InventoryClient struct{ run *releaseRun }

// InventoryClient reads the owner's inventory, and returns a client that keeps the inventory up to date. The client's errors do not
// show the secrets. If the inventory is damaged, the error has the reason MarkerUnreadable.
// The client is returned even with an error, and its inventory is then empty.
func (a *Applier) InventoryClient(ctx context.Context, secrets redact.Secrets) (*InventoryClient, error) {
	inventory, err := a.loadInventory(ctx, a.owner.String())
	if err != nil && inventory.exists() {
		err = problem.New(v1alpha1.MarkerUnreadableReason, "%v", err)
	}
	// Only releases take objects over from retired releases.
	neverRetired := func(context.Context, string) bool { return false }
	// Flux marks objects of a Blueprint as its own, such as a Namespace that a layer also holds, so those marks are no conflict.
	run := a.newRun(RenderedRelease{IsRetired: neverRetired, Adopt: true}, inventory)
	run.secrets = secrets
	return &InventoryClient{run: run}, err
}

// Exists reports whether the cluster has the owner's inventory.
func (c *InventoryClient) Exists() bool { return c.run.inventory.exists() }

// Orphaned reports whether the owner has given its objects up.
func (c *InventoryClient) Orphaned() bool { return c.run.inventory.orphaned }

// State returns the state that was last passed to Save, in this reconciliation or in an earlier one.
func (c *InventoryClient) State() string { return c.run.inventory.state }

// Save writes the inventory along with a state of the owner's, unless neither has changed. It also clears the orphaned mark.
func (c *InventoryClient) Save(ctx context.Context, state string) error {
	c.run.inventory.state = state
	c.run.inventory.orphaned = false
	return c.run.saveInventory(ctx, c.run.inventory)
}

// DeleteInventory deletes the inventory's ConfigMap, but none of the objects that the inventory lists.
func (c *InventoryClient) DeleteInventory(ctx context.Context) error {
	return c.run.deleteInventory(ctx, c.run.inventory)
}

// Tracked returns the objects that the inventory lists, sorted.
func (c *InventoryClient) Tracked() []Ref {
	var refs []Ref
	for _, entry := range c.run.inventory.sortedEntries() {
		refs = append(refs, entry.Ref)
	}
	return refs
}

// Track adds an object to the inventory in memory. The next Save or Apply writes the change.
func (c *InventoryClient) Track(ref Ref) {
	c.run.inventory.entries[ref.ResourceID] = inventoryEntry{Ref: ref}
}

// Untrack removes an object from the inventory in memory. The next Save or Apply writes the change.
func (c *InventoryClient) Untrack(id ResourceID) { delete(c.run.inventory.entries, id) }

// Owns reports whether an object is annotated as the owner's. It returns false for nil.
func (c *InventoryClient) Owns(live *unstructured.Unstructured) bool {
	return live != nil && annotatedOwner(live) == c.run.owner.String()
}

// Claim reads the live counterpart of a desired object, and fails if that belongs to another owner or if the cluster does
// not serve the kind. It adds Tideway's annotations to desired, and writes nothing to the cluster.
func (c *InventoryClient) Claim(ctx context.Context, desired *unstructured.Unstructured) (Claim, error) {
	object := &desiredObject{desired: desired, inventoryEntry: inventoryEntry{Ref: RefOf(desired)}}
	if err := normalize(desired, c.run.owner); err != nil {
		return Claim{}, err
	}
	desired.SetAnnotations(labels.Merge(desired.GetAnnotations(), labels.Set{v1alpha1.AppliedAnnotation: appliedDigest(desired)}))
	err := c.run.resolve(ctx, []*desiredObject{object})
	if err == nil && !object.resolved {
		err = fmt.Errorf("the cluster does not serve %s", desired.GroupVersionKind())
	}
	return Claim{object: object}, err
}

// Apply first writes the claimed objects into the inventory, and then applies each object that is missing or differs.
func (c *InventoryClient) Apply(ctx context.Context, claims ...Claim) error {
	for _, claim := range claims {
		c.Track(claim.object.Ref)
	}
	if err := c.run.saveInventory(ctx, c.run.inventory); err != nil {
		return err
	}
	for _, claim := range claims {
		if !claim.NeedsApply() {
			continue
		}
		if err := c.run.serverSideApply(ctx, claim.object); err != nil {
			return c.run.explain(v1alpha1.ApplyFailedReason, "apply", claim.ID(), err)
		}
	}
	return nil
}

// Replace deletes a claimed object, which must exist, and applies it anew. It does not wait for finalizers in between.
func (c *InventoryClient) Replace(ctx context.Context, claim Claim) error {
	if err := c.Delete(ctx, claim.object.live); err != nil {
		return err
	}
	claim.object.live = nil
	return c.Apply(ctx, claim)
}

// Plan returns what Apply would do to a claimed object, according to the API server's dry run.
// The result has no Action if the object would stay as it is.
func (c *InventoryClient) Plan(ctx context.Context, claim Claim) (PlannedChange, error) {
	return c.run.planObject(ctx, claim.object)
}

// Serves reports whether the cluster serves a kind. A failed discovery is an error, never a plain false.
func (c *InventoryClient) Serves(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	return c.run.kinds.serves(ctx, kind)
}

// NamespacedKinds returns all the namespaced kinds whose objects can be listed and deleted.
// It fails if any API group cannot be discovered.
func (c *InventoryClient) NamespacedKinds(ctx context.Context) ([]schema.GroupVersionKind, error) {
	return c.run.kinds.allNamespaced(ctx)
}

// Get reads an object, in another API version if the cluster no longer serves the version in ref.
// It returns nil if the object, its kind or its namespace does not exist.
func (c *InventoryClient) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	kind, served, err := c.run.kinds.findVersion(ctx, ref.groupVersionKind())
	if !served {
		return nil, err
	}
	live, err := c.run.get(ctx, kind, ref.ResourceID)
	if err == nil {
		return live, nil
	}
	// The account's right to read the object may have been granted in the object's namespace, and deleted with it.
	if apierrors.IsForbidden(err) && ref.Namespace != "" && c.namespaceIsGone(ctx, ref.Namespace) {
		return nil, nil
	}
	return nil, c.run.explain(v1alpha1.ApplyFailedReason, "read", ref.ResourceID, err)
}

// namespaceIsGone is true only if the cluster says that the namespace does not exist.
func (c *InventoryClient) namespaceIsGone(ctx context.Context, name string) bool {
	return apierrors.IsNotFound(c.run.asProvider.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}))
}

// List returns the objects of a kind in a namespace, whoever owns them. It returns none if the cluster does not serve the kind.
func (c *InventoryClient) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	served, err := c.Serves(ctx, kind)
	if !served {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	if err := c.run.asAccount.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, c.run.explain(v1alpha1.ApplyFailedReason, "list", ResourceID{Kind: kind.Kind, Namespace: namespace}, err)
	}
	return list.Items, nil
}

// Patch sends fields as a JSON merge patch, and updates live with the server's answer.
// The patch has another field manager than Apply, so a later Apply does not remove the patched fields.
func (c *InventoryClient) Patch(ctx context.Context, live *unstructured.Unstructured, fields manifest.Fields) error {
	patch, err := json.Marshal(fields)
	if err == nil {
		err = c.run.asAccount.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(sharedFieldManager))
	}
	if err != nil {
		return c.run.explain(v1alpha1.ApplyFailedReason, "patch", RefOf(live).ResourceID, err)
	}
	return nil
}

// Delete deletes an object unless it is already being deleted. It never deletes a newer object of the same name.
func (c *InventoryClient) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	if live.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := c.run.delete(ctx, live); err != nil {
		return c.run.explain(v1alpha1.PruneFailedReason, "delete", RefOf(live).ResourceID, err)
	}
	return nil
}
