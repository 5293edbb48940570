package rolloutview

import (
	"path"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
)

// Explain returns the blockages that hold up a cluster, or a Kustomization or a source on it. The object's own blockages
// come first, followed by the blockages of the earlier waves, back to the first wave.
//
// name is either namespace/name or only the name. An empty name matches every object, and an empty cluster every cluster.
func (v View) Explain(cluster, name string) (chain []v1alpha1.Blockage) {
	if cluster == "" && name == "" {
		return v.Blocked
	}
	wave := v.waveOf(cluster)
	for _, b := range v.Blocked {
		if concerns(b, wave, cluster, name) {
			chain = append(chain, b)
		}
	}
	// A blockage in an earlier wave keeps all newer revisions from reaching the cluster's wave.
	for _, earlier := range slices.Backward(v.Waves[:max(v.waveIndex(wave), 0)]) {
		for _, b := range v.Blocked {
			if b.Wave == earlier.Name {
				chain = append(chain, b)
			}
		}
	}
	return chain
}

// concerns reports whether a blockage directly affects the named object on a cluster, which is in the given wave.
func concerns(b v1alpha1.Blockage, wave, cluster, name string) bool {
	if b.Cluster == "" {
		return b.Wave == "" || b.Wave == wave || cluster == ""
	}
	if cluster != "" && b.Cluster != cluster {
		return false
	}
	wholeCluster := b.Source == "" && len(b.Via) == 0
	matches := func(fullName string) bool { return name == "" || fullName == name || path.Base(fullName) == name }
	return wholeCluster || matches(b.Source) || slices.ContainsFunc(b.Via, matches)
}

// waveOf returns the name of a cluster's wave, or "" if the status does not name the cluster.
func (v View) waveOf(cluster string) string {
	hasCluster := func(group v1alpha1.RevisionClusters) bool { return slices.Contains(group.Clusters, cluster) }
	for _, track := range v.Tracks {
		for _, w := range track.Waves {
			if slices.ContainsFunc(w.Running, hasCluster) {
				return w.Name
			}
		}
	}
	return ""
}
