// Package apply installs the objects of a release on a cluster, keeps them there, and removes them again.
//
// It gives these guarantees:
//   - A release's objects are read, written and deleted as the release's ServiceAccount, and never with other rights.
//     Only the inventory, a ConfigMap that lists those objects, is kept with the ClusterProvider's own rights, in a
//     namespace that tenants cannot write to.
//   - An object enters the inventory before it is applied, and leaves the inventory only once it has been deleted or
//     is deliberately left behind. So a crash leaks no object.
//   - A write that would take over another release's object fails, even when two releases race for the object.
//   - A release takes an object from another tool, and deletes a claim or a volume, only if it is asked to.
//
// The comparison by dry run and the health of built-in kinds come from Flux's libraries. The apply requests are our
// own, because Flux always forces field ownership, which would break the last guarantee.
//
// Start reading at Applier.Sync. Blueprints, which decide for themselves what to write when, use InventoryClient instead.
package apply
