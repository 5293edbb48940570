package wavefront

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/flux"
)

// invariantChecker checks each decision against the state of the simulation alone. It reads no status, and shares no code
// with Decide.
type invariantChecker struct {
	*simulation
	// since is when a wave began to run a commit in good health. soaked is true once that has lasted for the wave's soak
	// time. Both are keyed by "wave commit".
	since    map[string]time.Time
	soaked   map[string]bool
	advances int
	// rollbacks counts the sources that were taken back.
	rollbacks int
}

func (r *invariantChecker) clustersOf(wave v1alpha1.Wave) (reached []ObservedCluster, down int) {
	for _, c := range r.Clusters {
		if c.Labels["wave"] == wave.Name && r.down[c.Name] {
			down++
		} else if c.Labels["wave"] == wave.Name {
			reached = append(reached, c)
		}
	}
	return reached, down
}

// healthy reports whether a wave has enough reachable clusters, and no failed node on them.
func (r *invariantChecker) healthy(wave v1alpha1.Wave) bool {
	reached, down := r.clustersOf(wave)
	return len(reached) > 0 && down <= wave.MaxUnavailable.IntValue() && !slices.ContainsFunc(reached, func(c ObservedCluster) bool {
		return slices.ContainsFunc(c.Snapshot.Nodes, hasFailed)
	})
}

func hasFailed(n *flux.Node) bool { return n.Failure != "" }

// watchSoaks updates since and soaked.
func (r *invariantChecker) watchSoaks() {
	running := map[string]time.Time{}
	for _, wave := range r.Spec.Waves {
		reached, _ := r.clustersOf(wave)
		applied := map[string][]string{}
		for _, c := range reached {
			for _, n := range c.Snapshot.Nodes {
				if s := sourceNamed(c, n.Source); s != nil {
					applied[s.URL] = append(applied[s.URL], n.Applied)
				}
			}
		}
		for _, commits := range applied {
			if key := wave.Name + " " + commits[0]; !r.hubDown && r.healthy(wave) && len(slices.Compact(commits)) == 1 {
				running[key] = cmp.Or(r.since[key], r.Now)
				r.soaked[key] = r.soaked[key] || r.Now.Sub(running[key]) >= wave.Soak.Duration()
			}
		}
	}
	r.since = running
}

// dependsOn reports whether one unit depends on another, directly or not. A unit is a source with all its nodes, or a gate.
func dependsOn(c ObservedCluster, from, to string, seen map[string]bool) bool {
	seen[from] = true
	return from == to || slices.ContainsFunc(c.Snapshot.Nodes, func(n *flux.Node) bool {
		return cmp.Or(n.Source, n.Name) == from && slices.ContainsFunc(n.DependsOn, func(name string) bool {
			next := cmp.Or(nodeNamed(c, name).Source, name)
			return !seen[next] && dependsOn(c, next, to, seen)
		})
	})
}

// checkAncestors checks that everything a node depends on allows the node's source to move.
func (r *invariantChecker) checkAncestors(c ObservedCluster, n *flux.Node, source string) {
	for _, name := range n.DependsOn {
		ancestor := nodeNamed(c, name)
		s := sourceNamed(c, ancestor.Source)
		r.checkAncestors(c, ancestor, source)
		if s != nil {
			require.False(r.t, s.Holder != "" || r.down[s.URL], "%s depends on %s, which is held or unknown", source, s.Name)
		}
		if dependsOn(c, cmp.Or(ancestor.Source, name), source, map[string]bool{}) {
			continue
		}
		require.True(r.t, ancestor.Ready, "%s depends on %s, which is not Ready", source, name)
		if s != nil {
			require.Equal(r.t, cmp.Or(s.Pin, s.Fetched), ancestor.Applied, "%s depends on %s, which is not at its pin", source, name)
			movesAncestor := func(m flux.PinWrite) bool { return m.Source == s.Name && m.Previous != "" }
			require.False(r.t, slices.ContainsFunc(r.last.Writes[c.Name], movesAncestor), "%s moves together with %s", source, s.Name)
		}
	}
}

// checkWaves checks that the earlier waves and the approvals allow a source to move to a commit.
func (r *invariantChecker) checkWaves(c ObservedCluster, s *flux.Source, commit string) {
	index := slices.IndexFunc(r.Spec.Waves, func(w v1alpha1.Wave) bool { return w.Name == c.Labels["wave"] })
	if len(r.Spec.Waves) == 0 {
		return
	}
	for _, earlier := range r.Spec.Waves[:index] {
		require.True(r.t, r.healthy(earlier), "wave %s is not healthy", earlier.Name)
		require.True(r.t, r.soaked[earlier.Name+" "+commit], "%s has not soaked in wave %s", commit, earlier.Name)
	}
	// A wave needs no approval for a commit that it was already running before it was pinned.
	if wave := r.Spec.Waves[index]; wave.RequireApproval && !r.soaked["stood "+wave.Name+" "+commit] {
		require.Contains(r.t, r.Approvals, approvalOf(wave.Name, s.URL, commit))
	}
}

func (w *simulation) rejected(commit string) bool {
	return slices.ContainsFunc(w.Approvals, func(a v1alpha1.RolloutApproval) bool {
		return a.Spec.Action == v1alpha1.ActionReject && a.Spec.Commit == commit
	})
}

func approvalOf(wave, url, commit string) v1alpha1.RolloutApproval {
	return v1alpha1.RolloutApproval{Spec: v1alpha1.RolloutApprovalSpec{
		WavefrontRef: v1alpha1.WavefrontReference{Name: "test"}, Wave: wave, URL: url + ".git", Commit: commit,
	}}
}

// check checks every write of the last decision, and each wave's maxConcurrent.
func (r *invariantChecker) check() {
	r.watchSoaks()
	moving, failed, started, wentForward := map[string]int{}, map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, c := range r.Clusters {
		wave, advances := c.Labels["wave"], false
		for _, s := range c.Snapshot.Sources {
			if !s.PinnedByWavefront {
				r.soaked["stood "+wave+" "+s.Fetched] = true
			}
		}
		for _, m := range r.last.Writes[c.Name] {
			s := sourceNamed(c, m.Source)
			if m.Commit == "" {
				require.True(r.t, !s.PinnedByWavefront || s.Pin == r.tips[s.URL], "%s is unpinned before the tip", s.Name)
				require.True(r.t, !s.PinnedByWavefront || r.DeletionTimestamp != nil, "%s is unpinned although nobody has said so", s.Name)
				require.False(r.t, s.PinnedByWavefront && slices.ContainsFunc(c.Snapshot.Nodes, hasFailed), "%s is unpinned on a failing cluster", s.Name)
				continue
			}
			require.Empty(r.t, s.Holder, "a hold is overwritten")
			if !s.PinnedByWavefront {
				require.Equal(r.t, s.Fetched, m.Commit, "a source is first pinned where it stands")
				continue
			}
			advances = true
			require.False(r.t, r.rejected(m.Commit), "a rejected commit spreads")
			if m.Commit < s.Pin {
				r.rollbacks++
				require.True(r.t, r.rejected(s.Pin) || r.Spec.OnFailure == v1alpha1.FailurePolicyRollback, "it moves backwards")
				if m.Commit != s.Previous && !r.soaked[wave+" "+m.Commit] {
					r.checkWaves(c, s, m.Commit)
				}
				continue
			}
			r.advances++
			wentForward[wave] = true
			require.False(r.t, r.down[s.URL])
			r.checkWaves(c, s, m.Commit)
			for _, n := range c.Snapshot.Nodes {
				if n.Source == s.Name {
					r.checkAncestors(c, n, s.Name)
				}
			}
		}
		busy := !r.down[c.Name] && slices.ContainsFunc(c.Snapshot.Nodes, func(n *flux.Node) bool {
			s := sourceNamed(c, n.Source)
			return s != nil && s.PinnedByWavefront && n.Applied != s.Pin
		})
		fetching := slices.ContainsFunc(c.Snapshot.Sources, func(s *flux.Source) bool { return s.PinnedByWavefront && s.Fetched != s.Pin })
		started[wave] = started[wave] || advances && !busy && !fetching
		if busy || advances {
			moving[wave]++
		}
		if busy && !advances && slices.ContainsFunc(c.Snapshot.Nodes, hasFailed) {
			failed[wave]++
		}
	}
	for _, wave := range r.Spec.Waves {
		if !wentForward[wave.Name] {
			// A cluster that has failed keeps no other from going back.
			moving[wave.Name] -= failed[wave.Name]
		}
		if started[wave.Name] {
			require.LessOrEqual(r.t, moving[wave.Name], wave.MaxConcurrent.IntValue(), "too many clusters of wave %s are in motion", wave.Name)
		}
	}
}

// approve creates every approval that the status asks for.
func (w *simulation) approve() {
	for _, r := range w.Status.Refs {
		for _, at := range r.Waves {
			if a := approvalOf(at.Name, r.URL, at.AwaitingApproval); at.AwaitingApproval != "" {
				w.Approvals = append(w.Approvals, a)
			}
		}
	}
}

func randomSimulation(t *testing.T, random *rand.Rand, repositories int) *simulation {
	t.Helper()
	w, nodes := newSimulation(t), append(randomGraph(random, repositories), nodeSpec{node: "last", source: "s0", repository: "r0"})
	if random.IntN(3) == 0 {
		w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
	}
	for i := range random.IntN(4) {
		wave := testWave(fmt.Sprint("w", i), v1alpha1.Period(fmt.Sprintf("%ds", random.IntN(6))))
		wave.MaxConcurrent = new(intstr.FromInt(1 + random.IntN(3)))
		wave.MaxUnavailable = new(intstr.FromInt(random.IntN(2)))
		wave.RequireApproval = random.IntN(4) == 0
		w.Spec.Waves = append(w.Spec.Waves, wave)
	}
	for i := range max(len(w.Spec.Waves), 1) {
		for j := range 1 + random.IntN(3) {
			w.add(fmt.Sprint("c", i, j), fmt.Sprint("w", i), nodes...)
		}
	}
	return w
}

// disturb may push, rewind, approve or reject a commit, break something, undo a pin, drop a label, stop the hub, or heal the fleet.
func (w *simulation) disturb(random *rand.Rand, repositories int) {
	c, repository := w.Clusters[random.IntN(len(w.Clusters))], fmt.Sprint("r", random.IntN(repositories))
	switch roll := random.IntN(44); {
	case roll < 5:
		w.bad[w.push(repository)] = roll == 0
	case roll < 10:
		w.approve()
	case roll == 10:
		w.down[c.Name] = true
	case roll == 11:
		w.down[urlOf(repository)] = true
	case roll == 12:
		w.broken[c.Name+" "+c.Snapshot.Nodes[random.IntN(len(c.Snapshot.Nodes))].Name] = true
	case roll == 13 && len(c.Snapshot.Sources) > 0:
		undo(c.Snapshot.Sources[random.IntN(len(c.Snapshot.Sources))])
	case roll == 14:
		s := c.Snapshot.Sources[random.IntN(len(c.Snapshot.Sources))]
		s.OptedIn = s.OptedIn && !s.HasWavefrontFields
	case roll == 15:
		w.hubDown = true
	case roll == 16 && len(w.Status.Refs) > 0:
		r := w.Status.Refs[random.IntN(len(w.Status.Refs))]
		if commit := r.Waves[random.IntN(len(r.Waves))].Commit; commit != "" {
			w.record(v1alpha1.ActionReject, path.Base(r.URL), commit)
		}
	case roll == 17 && len(w.Status.Refs) > 0:
		if r := w.Status.Refs[random.IntN(len(w.Status.Refs))]; len(r.Commits) > 1 {
			w.tips[r.URL] = r.Commits[len(r.Commits)-2].Commit
		}
	case roll < 23:
		w.heal()
	}
}

// heal repairs every cluster, node and repository, and releases every hold. Bad commits stay bad.
func (w *simulation) heal() {
	w.hubDown = false
	clear(w.down)
	clear(w.broken)
	for _, c := range w.Clusters {
		for _, s := range c.Snapshot.Sources {
			if s.Holder != "" {
				s.Holder, s.PinnedByWavefront, s.HasWavefrontFields, s.Wavefront, s.PinnedAt = "", true, true, w.Name, w.Now
				s.Previous, s.Given = "", s.Pin
			}
		}
	}
}

func TestNothingIsAdmittedEarlyAndAHealthyFleetArrivesAtTheTip(t *testing.T) {
	advances, rollbacks := 0, 0
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // A failing seed has to be repeatable.
			repositories := 1 + random.IntN(3)
			r := &invariantChecker{simulation: randomSimulation(t, random, repositories), soaked: map[string]bool{}}
			step := func(now func() bool) { r.decide(); r.check(); r.act(now) }
			step(always)
			for range 100 {
				r.disturb(random, repositories)
				step(func() bool { return random.IntN(4) > 0 })
			}
			advances += r.advances
			rollbacks += r.rollbacks

			r.heal()
			step(always)
			for i := range repositories {
				r.push(fmt.Sprint("r", i))
			}
			if seed%3 == 0 {
				r.DeletionTimestamp = &metav1.Time{Time: r.Now}
			}
			step(always)
			for r.Status.Phase != v1alpha1.PhaseQuiescent || r.DeletionTimestamp != nil && r.last.OwnedSources > 0 {
				r.approve()
				require.Less(t, r.Now.Unix(), int64(1e9+500), "the fleet does not arrive at the tip: %+v", r.Status)
				step(always)
			}
			for _, c := range r.Clusters {
				for _, n := range c.Snapshot.Nodes {
					if s := sourceNamed(c, n.Source); s != nil {
						require.Equal(t, r.tips[s.URL], n.Applied)
						require.Equal(t, r.DeletionTimestamp == nil, s.PinnedByWavefront)
					}
				}
			}
			r.run(10)
			before := r.Status
			r.run(1)
			require.Equal(t, before, r.Status, "a quiet fleet causes no writes")
			require.Empty(t, r.last.Writes)
		})
	}
	require.Greater(t, advances, 600, "too few sources have moved for the checks to mean much")
	require.Greater(t, rollbacks, 30, "too few sources were taken back for the checks to mean much")
}
