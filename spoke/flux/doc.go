// Package flux reads the state of Flux on a spoke and the health of what Flux has applied, and pins Flux's sources.
//
// State that cannot be read is reported as unknown, never as empty or healthy. A node is healthy with a commit only once its
// objects have been read after Flux has applied that commit. A pin is written only over the resourceVersion that the decision
// to write it was based on.
//
// The watches are not informers, because an informer hides both a lost connection and the moment at which it lists again.
// A soak has to know of both. The files, in the order in which an event passes through them:
//
//   - listwatch.go lists and watches one kind, and catchup.go finds out when that watch has caught up with an apply.
//   - source.go, kustomization.go, helmrelease.go and health.go keep of each object only what a rollout needs.
//   - cache.go stores that, and has tracker.go and inventory.go judge the affected nodes at once, so that no break is lost.
//   - nested.go adds the health of the nodes that a node applies, when a Snapshot is taken.
package flux
