// Package rollout decides when a revision may reach which cluster. It drives Wavefronts, BundleReleases and fleet
// Blueprints, and makes no request: a decision is a function of what the caller has seen, the stored status and the time.
//
// It fails closed. No cluster gets a revision unless every earlier wave has been seen healthy with that revision for its
// soak time, and is still seen healthy now. A status that could not be stored only makes a soak longer.
//
// A revision reaches a cluster in two steps:
//
//  1. A wave takes the revision. The first wave takes it from the tip of its track, and each later wave from the
//     revisions that have passed the wave before. The wave keeps the revision until it has passed, or cannot pass.
//  2. Each cluster of the wave gets its turn, within maxConcurrent and the wave's windows. The caller's Mover then gives
//     the revision to the cluster.
//
// The terms:
//
//   - A track is a series of revisions. A Wavefront has a track for each ref, and the other kinds have a single track.
//   - A target is what follows a track on one cluster: a source of Flux, or the children of a bundle or a Blueprint.
//   - A revision has passed a wave when all of the wave has been seen healthy with it for the soak time, checks included.
//   - A withdrawn revision reaches no further cluster. If it was rejected or rolled back, its clusters are taken back too.
//   - A blockage is something that stands still until a person acts. Ordinary waiting is no blockage.
package rollout
