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

// The bounds on the lists of a status.
const maxListed, maxVia, maxNamed = 100, 20, 5000

// block takes nil for no source.
func (p *decider) block(c *clusterGraph, s *trackedSource, via []string, b *v1alpha1.Blockage) {
	entry := *b
	entry.Cluster, entry.Via = c.Name, via
	if len(via) > maxVia {
		entry.Via = slices.Concat(via[:maxVia-2], []string{"…"}, via[len(via)-1:])
	}
	if c.wave != nil {
		entry.Wave = c.wave.Name
	}
	if s != nil {
		entry.Source = s.Name
	}
	p.status.Blocked = append(p.status.Blocked, entry)
}

func (p *decider) blockWave(w *waveState, reason, message, fix string) {
	p.status.Blocked = append(p.status.Blocked, v1alpha1.Blockage{Wave: w.Name, Reason: reason, Message: message, Fix: fix})
}

func (p *decider) sumUp() {
	s, advancing := p.status, len(p.decision.Moves) > 0
	for _, c := range p.clusters {
		p.count(c)
		for _, source := range c.sources {
			advancing = p.list(source) || advancing
		}
	}
	named := 0
	for _, r := range p.sorted {
		for i := range r.Waves {
			r.Waves[i].Running = running(r, r.sources[i], &named)
		}
		if !r.excess {
			s.Refs = append(s.Refs, r.RefStatus)
		}
	}
	failures := map[string]*v1alpha1.Blockage{}
	for _, r := range p.spellings {
		if r.Failure != "" {
			failures[r.Failure] = r.failure()
		}
	}
	for _, b := range failures {
		s.Blocked = append(s.Blocked, *b)
	}
	rank := map[string]int{}
	for i, w := range p.waves {
		rank[w.Name], s.Waves = i+1, append(s.Waves, w.counts)
	}
	slices.SortFunc(s.Blocked, func(a, b v1alpha1.Blockage) int {
		return cmp.Or(rank[a.Wave]-rank[b.Wave], cmp.Compare(a.Cluster, b.Cluster), len(a.Via)-len(b.Via), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Message, b.Message))
	})
	unsettled := map[bool]int{false: 1}
	slices.SortStableFunc(s.Pinned, func(a, b v1alpha1.Pin) int {
		return unsettled[a.State != v1alpha1.PinSettled] - unsettled[b.State != v1alpha1.PinSettled]
	})
	slices.SortStableFunc(s.ShadowAdmitted, func(a, b v1alpha1.Pin) int { return cmp.Compare(a.Cluster, b.Cluster) })
	s.Counts.Blocked, s.Counts.Held, s.Counts.Pinned, s.Counts.ShadowAdmitted = limit(&s.Blocked), limit(&s.Held), limit(&s.Pinned), limit(&s.ShadowAdmitted)
	for i := range s.Blocked {
		s.Blocked[i].Message = phrase.Line(s.Blocked[i].Message)
	}
	s.Phase = v1alpha1.PhaseQuiescent
	switch {
	case len(s.Blocked) > 0:
		s.Phase = v1alpha1.PhaseBlocked
	case advancing:
		s.Phase = v1alpha1.PhaseAdvancing
	}
}

// limit cuts a list, and returns how long it was.
func limit[T any](list *[]T) int32 {
	n := len(*list)
	*list = slices.Clone((*list)[:min(n, maxListed)])
	return clamp.Int32(n)
}

func (p *decider) count(c *clusterGraph) {
	counts := &p.status.Counts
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
	if c.invalid != nil && c.wave != nil && p.decision.GraphProblem == nil {
		p.decision.GraphProblem = problem.New(c.invalid.Reason, "cluster %s: %s: %s", c.Name, phrase.Line(c.invalid.Message), c.invalid.Fix)
	}
}

// list puts a source into the status, and reports whether it is on its way to the tip.
func (p *decider) list(s *trackedSource) (advancing bool) {
	if s.own || s.WritePending {
		p.decision.OwnedSources++
	}
	if s.Holder != "" {
		p.status.Held = append(p.status.Held, v1alpha1.Hold{Cluster: s.cluster.Name, Source: s.Name, Owner: s.Holder, Commit: s.Pin, Suspended: s.Suspended})
	}
	state := v1alpha1.PinSettled
	switch {
	case s.pending():
		state = v1alpha1.PinPending
		p.status.Counts.Pending++
	case s.ahead():
		state = v1alpha1.PinAheadOfWave
	case !s.applied():
		state = v1alpha1.PinApplying
	}
	if s.own && s.Ours {
		p.status.Pinned = append(p.status.Pinned, v1alpha1.Pin{Cluster: s.cluster.Name, Source: s.Name, Commit: s.Pin, Previous: s.Previous, State: state})
	}
	if s.Holder != "" || s.ref == nil || s.cluster.wave == nil {
		return false
	}
	lacked := slices.IndexFunc(s.ref.Commits, func(c v1alpha1.SeenCommit) bool { return s.at() != s.ref.Tip && s.behind(c.Commit) })
	if name := s.cluster.wave.Name; lacked >= 0 {
		delay := p.decision.Lags[name]
		delay.Tip = earliest(delay.Tip, s.ref.Commits[lacked].FirstSeen.Time)
		if s.pending() {
			delay.Wave = earliest(delay.Wave, s.ref.Commits[s.ref.order[s.target()]].FirstSeen.Time)
		}
		p.decision.Lags[name] = delay
	}
	return lacked >= 0 || !s.applied()
}

// running groups the clusters of some sources by the oldest commit that a node of those has applied, the newest first.
func running(r *trackedRef, sources []*trackedSource, named *int) (groups []v1alpha1.CommitClusters) {
	rank := func(commit string) int {
		if r.knows(commit) {
			return r.order[commit]
		}
		return -1
	}
	oldest := map[string]string{}
	for _, s := range sources {
		for _, n := range s.nodes {
			if commit, has := oldest[s.cluster.Name]; !has || rank(n.Applied) < rank(commit) {
				oldest[s.cluster.Name] = n.Applied
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(oldest)) {
		i := slices.IndexFunc(groups, func(g v1alpha1.CommitClusters) bool { return g.Commit == oldest[name] })
		if i < 0 {
			i, groups = len(groups), append(groups, v1alpha1.CommitClusters{Commit: oldest[name]})
		}
		groups[i].Count++
		if *named < maxNamed {
			*named, groups[i].Clusters = *named+1, append(groups[i].Clusters, name)
		}
	}
	slices.SortStableFunc(groups, func(a, b v1alpha1.CommitClusters) int { return rank(b.Commit) - rank(a.Commit) })
	return groups[:min(len(groups), maxPassed)]
}
