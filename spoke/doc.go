// Package spoke holds all that touches one member cluster: its probe, its discovery and its streams.
//
// Every cluster has goroutines of its own, and only a method that takes a context waits for the network, so a silent
// cluster delays no other. What cannot be read is reported as unknown, never as absent.
//
// A Cluster outlives its connection: after a credential is rotated, the watches resume where they were.
// The price is that the other end may have become another cluster, so its identity is confirmed before every
// list and every watch.
//
// Streams are not informers. They keep each object as the YAML that Git will hold, which takes a fraction of
// the memory of a decoded object and is rendered once however many targets want it.
package spoke
