// Package wavefront decides which of Flux's GitRepositories may move to which commit.
//
// Decide is a pure function of the clusters, the listed refs, the stored status and the time. From the status it reads
// only the order of the commits and each wave's commit and soak. So a restart of the hub loses nothing, and a status
// that could not be stored only makes a soak longer.
//
// A commit reaches a cluster in two steps:
//
//  1. A wave takes the commit. The first wave takes it from the tip of the ref, and each later wave from the commits
//     that have passed the wave before. The wave keeps the commit until it has soaked, or something has broken.
//  2. Each source in the wave is admitted, which means that it is pinned to the wave's commit. That happens once
//     everything that the source depends on in its cluster has settled.
//
// The code uses the terms of docs/kinds/wavefront.md:
//
//   - A source is a GitRepository, and its pin is spec.ref.commit. A node is a Kustomization.
//   - A gate is a node whose source is not pinned. It only has to be Ready.
//   - A node has settled when it is Ready at its source's pin, and that source is not behind its wave.
//   - A commit has soaked, and so passed a wave, when all of the wave has run it in good health for the wave's soak time.
//   - A source is on hold when someone else has pinned or suspended it.
//   - A blockage is something that stands still until a person acts. Ordinary waiting is not reported.
package wavefront
