// Package blueprint installs, upgrades and tears down a Blueprint's platform on one spoke, as Flux sources and one
// Kustomization for each layer.
//
// A job reconciles the Blueprint again and again. Each reconcile reads the cluster, does what can be done now, and reports
// what it waits for. All that a later reconcile has to know is saved in the marker on the spoke before the step that
// it describes, so a hub that crashes loses nothing.
//
// Flux applies and prunes the layers, but a Kustomization that is gone proves nothing about its objects: Flux gives up
// pruning at its timeout, and does not prune a suspended Kustomization. A layer counts as removed only once every
// object of its inventory has been looked up and not found.
//
// Three types hold the order of the steps:
//
//   - installer brings the cluster to the Blueprint's spec (install.go), with upgradeTracker for approvals (upgrade.go).
//   - teardown deletes the platform (teardown.go), after hookRunner has applied the destroyOnly layers (hooks.go).
//   - dryRunner predicts either of the two for tideway plan (plan.go).
//
// They share platformApplier (apply.go), which writes Secrets, sources and layers, and layerRemover (remove.go).
//
// In a rollout, a source is written with the commit of the Blueprint's revision (sourceobject.go), and the hub reads the
// layers' workloads before it reports Ready (workloads.go). A source that a Wavefront pins holds its new and changed layers
// until the pin has moved (pins.go). A source's credentials stay with the host that they were placed for (bindings.go).
package blueprint
