package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// These limits keep the status of a large fleet small.
const (
	// MaxListed is the length of a list of blockages, pins or holds in a status.
	MaxListed = 100
	// maxNamedClusters is the number of cluster names in all of a status's groups.
	maxNamedClusters = 5000
	// maxGroups is the number of revisions for which the clusters are shown, for each wave and track.
	maxGroups = 10
)

// SortedBlockages returns the blockages with what matters most first: by wave, and within a cluster by the distance from
// the cause. The same blockages always give the same list.
func (r *Rollout) SortedBlockages() []v1alpha1.Blockage {
	// A blockage that belongs to no wave has the rank 0, and comes before all others.
	waveRank := map[string]int{}
	for i, w := range r.Waves {
		waveRank[w.Name] = i + 1
	}
	sorted := slices.SortedFunc(slices.Values(r.Blockages), func(a, b v1alpha1.Blockage) int {
		return cmp.Or(
			cmp.Compare(waveRank[a.Wave], waveRank[b.Wave]),
			cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(len(a.Via), len(b.Via)),
			cmp.Compare(a.Source, b.Source),
			cmp.Compare(a.Message, b.Message),
		)
	})
	for i := range sorted {
		sorted[i].Message = phrase.Line(sorted[i].Message)
	}
	return sorted
}

// Locate returns where a blockage is, such as "wave prod, cluster eu-1". It returns "" for a blockage of the whole rollout.
func Locate(b v1alpha1.Blockage) string {
	var parts []string
	if b.Wave != "" {
		parts = append(parts, "wave "+b.Wave)
	}
	if b.Cluster != "" {
		parts = append(parts, "cluster "+b.Cluster)
	}
	if b.Source != "" {
		parts = append(parts, "source "+b.Source)
	}
	return strings.Join(parts, ", ")
}

// Describe puts the place, the cause and the fix of a blockage into one message.
func Describe(b v1alpha1.Blockage) *problem.Problem {
	if place := Locate(b); place != "" {
		return problem.New(b.Reason, "%s: %s: %s", place, b.Message, b.Fix)
	}
	return problem.New(b.Reason, "%s: %s", b.Message, b.Fix)
}

// Grouper groups clusters by revision for one status, and limits the cluster names across all of its groups.
// The zero value is ready to use.
type Grouper struct{ named int }

// Group takes the revision of each cluster, and returns the groups with the newest revision first.
func (g *Grouper) Group(t *Track, revisionOf map[string]string) (groups []v1alpha1.RevisionClusters) {
	for _, cluster := range slices.Sorted(maps.Keys(revisionOf)) {
		id := revisionOf[cluster]
		i := slices.IndexFunc(groups, func(group v1alpha1.RevisionClusters) bool { return group.Revision == id })
		if i < 0 {
			i = len(groups)
			groups = append(groups, v1alpha1.RevisionClusters{Revision: id})
		}
		groups[i].Count++
		if g.named < maxNamedClusters {
			g.named++
			groups[i].Clusters = append(groups[i].Clusters, cluster)
		}
	}
	rank := func(id string) int {
		if t.Knows(id) {
			return t.position[id]
		}
		return -1
	}
	slices.SortStableFunc(groups, func(a, b v1alpha1.RevisionClusters) int { return rank(b.Revision) - rank(a.Revision) })
	return groups[:min(len(groups), maxGroups)]
}
