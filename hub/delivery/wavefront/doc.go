// Package wavefront decides which of Flux's sources may move to which commit. Package rollout decides about the waves.
// This package tells it what the clusters run, and adds the order of the dependencies within each cluster.
//
// Decide is a pure function of the clusters, the listed refs, the stored status and the time. From the status it reads
// only the commits and each wave's progress on them.
//
// The code uses the terms of docs/kinds/wavefront.md:
//
//   - A source is a GitRepository or an OCIRepository, and its pin is spec.ref.commit or spec.ref.digest. A digest counts
//     as a commit. A node is a Kustomization or a HelmRelease.
//   - A gate is a node whose source is not pinned. It only has to be healthy.
//   - A node has settled when it is healthy at its source's pin, and that source is not behind its wave.
//   - A source is admitted, which means pinned to its wave's commit, once everything that it depends on has settled.
//   - A source is on hold when someone else has pinned or suspended it.
package wavefront
