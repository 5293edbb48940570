// Package apply puts the objects of a release on a cluster, and takes them off again.
//
// Objects are read, written and deleted as the release's ServiceAccount, and never with other rights. Only the
// inventory is kept with the provider's own, in a namespace that tenants cannot write. An object is in the inventory
// before it is applied, and leaves it only once it is gone or given up, so a crash leaks nothing.
//
// The order of kinds, the comparison by dry run and the health of built-in kinds are Flux's. The requests are our own,
// because Flux's always force: here a write that would take another release's object fails, also in a race.
package apply
