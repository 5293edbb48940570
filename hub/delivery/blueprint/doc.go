// Package blueprint turns a Blueprint into Flux's objects on a spoke, and sees them up, through upgrades and down.
//
// It works in visits. Each reads the cluster, does what can be done now, and says what it waits for. All that one has to
// tell the next is in the marker on the spoke, and is recorded before the step that it is about, so a crash loses nothing.
//
// Flux applies and prunes, but its word that a layer is gone is not taken: it gives up at its timeout, and skips a
// layer that is suspended. A layer is gone once every object of its inventory has been looked for, and not found.
package blueprint
