package wavefront

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// minPinnedInterval is the shortest interval of a pinned GitRepository that draws no warning.
const minPinnedInterval = 30 * time.Minute

// finishStatus completes the decision once all waves have been decided. The same state always gives the same status, so a
// quiet fleet causes no writes.
func (d *decider) finishStatus() {
	status := &d.decision.Status
	advancing := len(d.decision.Writes) > 0 || d.rollout.AwaitsChecks
	for _, c := range d.clusters {
		d.countCluster(c)
		advancing = advancing || c.Wave != nil && c.Unsettled
		for _, s := range c.sources {
			d.listSource(s)
			onItsWay := d.recordLag(s)
			advancing = advancing || onItsWay
		}
	}
	for _, w := range d.rollout.Waves {
		status.Waves = append(status.Waves, w.Status)
	}
	d.listRefs()
	d.sortPins()

	status.Blocked, status.Counts.Blocked = truncate(d.rollout.SortedBlockages())
	status.Held, status.Counts.Held = truncate(status.Held)
	status.Pinned, status.Counts.Pinned = truncate(status.Pinned)
	status.ShadowAdmitted, status.Counts.ShadowAdmitted = truncate(status.ShadowAdmitted)
	switch {
	case len(status.Blocked) > 0:
		status.Phase = v1alpha1.PhaseBlocked
	case advancing:
		status.Phase = v1alpha1.PhaseAdvancing
	default:
		status.Phase = v1alpha1.PhaseQuiescent
	}
	d.decision.Waiting = d.rollout.Waiting
	d.decision.Checks = d.rollout.WantedChecks
	d.decision.RecheckAt = d.rollout.RecheckAt
	d.decision.ShortInterval = d.findShortIntervals()
}

// truncate returns a copy of as many items as a status lists, and the number of all items.
func truncate[T any](items []T) ([]T, int32) {
	return slices.Clone(items[:min(len(items), rollout.MaxListed)]), clamp.Int32(len(items))
}

// countCluster adds a cluster and its nodes to the counts, and records the first invalid graph.
func (d *decider) countCluster(c *clusterGraph) {
	counts := &d.decision.Status.Counts
	counts.Clusters++
	if c.Wave == nil {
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
	if c.invalid != nil && c.Wave != nil && d.decision.GraphProblem == nil {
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
	case s.pending() || s.target != nil && s.target.BackTo() != "":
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
	if s.Holder != "" || s.target == nil {
		return false
	}
	oldestLacked := -1
	if s.commit() != s.ref.Tip {
		oldestLacked = slices.IndexFunc(s.ref.Revisions, func(c rollout.Revision) bool { return !c.Dropped && s.target.IsBehind(c.ID) })
	}
	if oldestLacked < 0 {
		return !s.applied() || s.target.BackTo() != ""
	}
	keepOldest := func(oldest *time.Time, seen time.Time) {
		if oldest.IsZero() || seen.Before(*oldest) {
			*oldest = seen
		}
	}
	lag := d.decision.Lags[s.cluster.Wave.Name]
	keepOldest(&lag.BehindTip, s.ref.Revisions[oldestLacked].FirstSeen)
	if s.pending() {
		keepOldest(&lag.BehindWave, s.ref.Revision(s.waveCommit()).FirstSeen)
	}
	d.decision.Lags[s.cluster.Wave.Name] = lag
	return true
}

// listRefs fills in status.refs, and reports each distinct failure to list a ref once.
func (d *decider) listRefs() {
	var grouper rollout.Grouper
	for _, r := range d.refs {
		if !r.overLimit {
			d.decision.Status.Refs = append(d.decision.Status.Refs, d.statusOf(r, &grouper))
		}
	}
	// refsByURL also has the refs with an invalid URL.
	failures := map[string]*v1alpha1.Blockage{}
	for _, r := range d.refsByURL {
		if r.failure != "" {
			failures[r.failure] = r.listingBlockage()
		}
	}
	for _, blockage := range failures {
		d.rollout.Blockages = append(d.rollout.Blockages, *blockage)
	}
}

func (d *decider) statusOf(r *trackedRef, grouper *rollout.Grouper) v1alpha1.RefStatus {
	status := v1alpha1.RefStatus{URL: r.url, Ref: r.key.ref, Tip: r.Tip, Failure: r.failure}
	for _, c := range r.Revisions {
		status.Commits = append(status.Commits, v1alpha1.SeenCommit{
			Commit: c.ID, FirstSeen: *rollout.StatusTime(c.FirstSeen), Dropped: c.Dropped, RevisionOutcome: c.RevisionOutcome,
		})
	}
	for i, progress := range r.Progress {
		wave := v1alpha1.RefWave{
			Name: d.rollout.Waves[i].Name, Commit: progress.Revision, ApprovedBy: progress.ApprovedBy,
			SoakingSince: progress.SoakingSince, Passed: progress.Passed, AwaitingApproval: progress.AwaitingApproval,
		}
		for _, group := range grouper.Group(r.Track, r.runningCommits(i)) {
			wave.Running = append(wave.Running, v1alpha1.CommitClusters{Commit: group.Revision, Count: group.Count, Clusters: group.Clusters})
		}
		status.Waves = append(status.Waves, wave)
	}
	return status
}

// runningCommits maps each cluster of a wave to the oldest commit of the ref that one of its nodes has applied.
func (r *trackedRef) runningCommits(wave int) map[string]string {
	oldestByCluster := map[string]string{}
	for _, s := range r.sources[wave] {
		for _, n := range s.nodes {
			if oldest, found := oldestByCluster[s.cluster.Name]; !found || r.IsNewer(oldest, n.Applied) {
				oldestByCluster[s.cluster.Name] = n.Applied
			}
		}
	}
	return oldestByCluster
}

// sortPins puts the settled pins last, because the lists are cut afterwards.
func (d *decider) sortPins() {
	status := &d.decision.Status
	pinRank := func(pin v1alpha1.Pin) int {
		if pin.State == v1alpha1.PinSettled {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(status.Pinned, func(a, b v1alpha1.Pin) int { return cmp.Compare(pinRank(a), pinRank(b)) })
	slices.SortStableFunc(status.ShadowAdmitted, func(a, b v1alpha1.Pin) int { return cmp.Compare(a.Cluster, b.Cluster) })
}

// findShortIntervals returns a warning if Flux clones a GitRepository that this Wavefront pins more often than is useful.
func (d *decider) findShortIntervals() *problem.Problem {
	var short []*trackedSource
	for _, c := range d.clusters {
		for _, s := range c.sources {
			isGit := s.ref != nil && s.ref.isFollowed() && !s.ref.followedAt[0].isOCI()
			if isGit && !s.unpinning && s.Interval > 0 && s.Interval < minPinnedInterval {
				short = append(short, s)
			}
		}
	}
	if len(short) == 0 {
		return nil
	}
	return problem.New(v1alpha1.ShortIntervalReason,
		"Flux clones the whole history of a pinned GitRepository at every interval, and the interval is under 30m for %s, "+
			"such as %s on cluster %s: set spec.interval to 1h or more there, since a new pin is fetched at once",
		phrase.Count(len(short), "source"), short[0].Name, short[0].cluster.Name)
}
