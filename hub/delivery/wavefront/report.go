package wavefront

import (
	"cmp"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// These limits keep the status of a large fleet small.
const (
	// maxListed is the length of each of status.blocked, held, pinned and shadowAdmitted.
	maxListed = 100
	// maxVia is the length of the chain of nodes in a blockage.
	maxVia = 20
	// maxNamedClusters is the number of cluster names in all of status.refs.
	maxNamedClusters = 5000
	// maxRunningCommits is the number of commits for which the clusters are shown, for each wave and ref.
	maxRunningCommits = 10
)

// blockWave reports a blockage of a whole wave.
func (d *decider) blockWave(w *waveState, reason, message, fix string) {
	s := &d.decision.Status
	s.Blocked = append(s.Blocked, v1alpha1.Blockage{Wave: w.Name, Reason: reason, Message: message, Fix: fix})
}

// blockCluster reports a blockage on a cluster.
func (d *decider) blockCluster(c *clusterGraph, blockage *v1alpha1.Blockage) {
	entry := *blockage
	entry.Cluster = c.Name
	if c.wave != nil {
		entry.Wave = c.wave.Name
	}
	d.decision.Status.Blocked = append(d.decision.Status.Blocked, entry)
}

// blockSource reports a blockage whose cause lies with the source itself.
func (d *decider) blockSource(s *trackedSource, blockage *v1alpha1.Blockage) {
	d.blockSourceVia(s, nil, blockage)
}

// blockSourceVia reports a blockage of a source whose cause is the last node in via. A long chain is cut in the middle.
func (d *decider) blockSourceVia(s *trackedSource, via []string, blockage *v1alpha1.Blockage) {
	entry := *blockage
	entry.Source = s.Name
	entry.Via = via
	if len(via) > maxVia {
		entry.Via = slices.Concat(via[:maxVia-2], []string{"…"}, via[len(via)-1:])
	}
	d.blockCluster(s.cluster, &entry)
}

// finishStatus completes the status once all waves have been decided. The same state always gives the same status, so a
// quiet fleet causes no writes.
func (d *decider) finishStatus() {
	status := &d.decision.Status
	advancing := len(d.decision.Writes) > 0
	for _, c := range d.clusters {
		d.countCluster(c)
		for _, s := range c.sources {
			d.listSource(s)
			onItsWay := d.recordLag(s)
			advancing = advancing || onItsWay
		}
	}
	for _, w := range d.waves {
		status.Waves = append(status.Waves, w.counts)
	}
	d.listRefs()
	d.sortLists()

	status.Blocked, status.Counts.Blocked = truncate(status.Blocked)
	status.Held, status.Counts.Held = truncate(status.Held)
	status.Pinned, status.Counts.Pinned = truncate(status.Pinned)
	status.ShadowAdmitted, status.Counts.ShadowAdmitted = truncate(status.ShadowAdmitted)
	for i := range status.Blocked {
		status.Blocked[i].Message = phrase.Line(status.Blocked[i].Message)
	}

	switch {
	case len(status.Blocked) > 0:
		status.Phase = v1alpha1.PhaseBlocked
	case advancing:
		status.Phase = v1alpha1.PhaseAdvancing
	default:
		status.Phase = v1alpha1.PhaseQuiescent
	}
}

// truncate returns a copy of the first maxListed items, and the number of all items.
func truncate[T any](items []T) ([]T, int32) {
	return slices.Clone(items[:min(len(items), maxListed)]), clamp.Int32(len(items))
}

// countCluster adds a cluster and its nodes to the counts, and records the first invalid graph.
func (d *decider) countCluster(c *clusterGraph) {
	counts := &d.decision.Status.Counts
	counts.Clusters++
	if c.wave == nil {
		counts.Unassigned++
	}
	if c.Unreachable != "" {
		counts.Unreachable++
	}
	for _, n := range c.nodes {
		counts.Nodes++
		if n.source == nil {
			counts.Gates++
		}
	}
	if c.invalid != nil && c.wave != nil && d.decision.GraphProblem == nil {
		d.decision.GraphProblem = problem.New(c.invalid.Reason, "cluster %s: %s: %s", c.Name, phrase.Line(c.invalid.Message), c.invalid.Fix)
	}
}

// listSource adds a source to the counts, and to status.held or status.pinned where it belongs there.
func (d *decider) listSource(s *trackedSource) {
	status := &d.decision.Status
	if s.owned || s.WritePending {
		d.decision.OwnedSources++
	}
	if s.Holder != "" {
		status.Held = append(status.Held, v1alpha1.Hold{
			Cluster: s.cluster.Name, Source: s.Name, Owner: s.Holder, Commit: s.Pin, Suspended: s.Suspended,
		})
	}
	state := v1alpha1.PinSettled
	switch {
	case s.pending():
		state = v1alpha1.PinPending
		status.Counts.Pending++
	case s.ahead():
		state = v1alpha1.PinAheadOfWave
	case !s.applied():
		state = v1alpha1.PinApplying
	}
	if s.owned && s.PinnedByWavefront {
		status.Pinned = append(status.Pinned, v1alpha1.Pin{
			Cluster: s.cluster.Name, Source: s.Name, Commit: s.Pin, Previous: s.Previous, State: state,
		})
	}
}

// recordLag takes a source into account in the lag of its wave. It reports whether the source is still on its way: it
// lacks a newer commit, or has not applied its own. A source on hold or in no wave is not expected to move.
func (d *decider) recordLag(s *trackedSource) (onItsWay bool) {
	if s.Holder != "" || s.ref == nil || s.cluster.wave == nil {
		return false
	}
	oldestLacked := -1
	if s.commit() != s.ref.Tip {
		oldestLacked = slices.IndexFunc(s.ref.Commits, func(c v1alpha1.SeenCommit) bool { return s.isBehind(c.Commit) })
	}
	if oldestLacked < 0 {
		return !s.applied()
	}
	lag := d.decision.Lags[s.cluster.wave.Name]
	lag.BehindTip = earliest(lag.BehindTip, s.ref.Commits[oldestLacked].FirstSeen.Time)
	if s.pending() {
		lag.BehindWave = earliest(lag.BehindWave, s.ref.firstSeen(s.waveCommit()))
	}
	d.decision.Lags[s.cluster.wave.Name] = lag
	return true
}

// listRefs fills in status.refs, and reports each distinct failure to list a ref once.
func (d *decider) listRefs() {
	status := &d.decision.Status
	for _, r := range d.refs {
		for i := range r.Waves {
			r.Waves[i].Running = d.runningCommits(r, r.sources[i])
		}
		if !r.overLimit {
			status.Refs = append(status.Refs, r.RefStatus)
		}
	}
	// refsByURL also has the refs with an invalid URL.
	failures := map[string]*v1alpha1.Blockage{}
	for _, r := range d.refsByURL {
		if r.Failure != "" {
			failures[r.Failure] = r.listingBlockage()
		}
	}
	for _, blockage := range failures {
		status.Blocked = append(status.Blocked, *blockage)
	}
}

// runningCommits groups the clusters of the given sources by the commit that they run, with the newest commit first.
// A cluster whose nodes differ counts under the oldest commit that one of them has applied.
func (d *decider) runningCommits(r *trackedRef, sources []*trackedSource) (groups []v1alpha1.CommitClusters) {
	position := func(commit string) int {
		if r.knows(commit) {
			return r.position[commit]
		}
		return -1
	}
	oldestByCluster := map[string]string{}
	for _, s := range sources {
		for _, n := range s.nodes {
			if oldest, found := oldestByCluster[s.cluster.Name]; !found || position(n.Applied) < position(oldest) {
				oldestByCluster[s.cluster.Name] = n.Applied
			}
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(oldestByCluster)) {
		commit := oldestByCluster[cluster]
		i := slices.IndexFunc(groups, func(g v1alpha1.CommitClusters) bool { return g.Commit == commit })
		if i < 0 {
			i = len(groups)
			groups = append(groups, v1alpha1.CommitClusters{Commit: commit})
		}
		groups[i].Count++
		if d.namedClusters < maxNamedClusters {
			d.namedClusters++
			groups[i].Clusters = append(groups[i].Clusters, cluster)
		}
	}
	slices.SortStableFunc(groups, func(a, b v1alpha1.CommitClusters) int { return position(b.Commit) - position(a.Commit) })
	return groups[:min(len(groups), maxRunningCommits)]
}

// sortLists puts first what matters most, because the lists are cut afterwards and Ready shows the first blockage.
// Blockages are sorted by wave, and within a cluster by their distance from the cause. Settled pins go last.
func (d *decider) sortLists() {
	status := &d.decision.Status
	// A blockage that belongs to no wave has the rank 0, and comes before all others.
	waveRank := map[string]int{}
	for i, w := range d.waves {
		waveRank[w.Name] = i + 1
	}
	slices.SortFunc(status.Blocked, func(a, b v1alpha1.Blockage) int {
		return cmp.Or(
			cmp.Compare(waveRank[a.Wave], waveRank[b.Wave]),
			cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(len(a.Via), len(b.Via)),
			cmp.Compare(a.Source, b.Source),
			cmp.Compare(a.Message, b.Message),
		)
	})
	pinRank := func(pin v1alpha1.Pin) int {
		if pin.State == v1alpha1.PinSettled {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(status.Pinned, func(a, b v1alpha1.Pin) int { return cmp.Compare(pinRank(a), pinRank(b)) })
	slices.SortStableFunc(status.ShadowAdmitted, func(a, b v1alpha1.Pin) int { return cmp.Compare(a.Cluster, b.Cluster) })
}
