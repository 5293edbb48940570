// Package rollout is shared by the kinds that create other objects to do their work: BundleReleases, Releases with
// declarations, and Blueprints with a cluster selector. Such an object is a parent, and the objects it creates are its
// children.
//
// The package reads the health of children, picks the clusters to update next, and sums up the result in the parent's
// status. It fails closed: while an updated cluster is failing, no further cluster is picked.
package rollout
