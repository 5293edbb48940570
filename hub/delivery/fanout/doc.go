// Package fanout reconciles the kinds that deliver through one set of children for each selected cluster: BundleReleases
// and fleet Blueprints. Such an object is a parent. Package rollout decides when each cluster gets which revision, and
// this package finds the revisions, writes the children and reads their health.
//
// The children are ordinary objects under the same policy as any other release. So a parent grants no rights by itself,
// and this package never touches a spoke.
//
// A revision is stored, and listed in the parent's status, before any child gets it. A child has a revision's spec, and
// reads its ConfigMaps and Secrets from that revision, so nothing reaches a cluster outside its turn.
package fanout
