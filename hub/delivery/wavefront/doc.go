// Package wavefront decides which of Flux's sources may move to which commit.
//
// Decide is a pure function of the clusters, the listed refs and the time. Of the last status it reads only the order of
// the commits and each wave's soak, so a restart loses nothing, and a status that was not stored only makes a soak longer.
//
// A commit takes two steps. A wave takes it from the wave before, and keeps it until it has soaked or something has
// broken. Then each source of that wave is admitted to it, once all that the source depends on in its cluster has settled.
package wavefront
