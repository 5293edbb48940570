package wavefront

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

const testRef = "refs/heads/main"

// simulation plays Git, Flux and the clock around Decide. Commits are numbered, and a later commit has a higher number.
type simulation struct {
	t *testing.T
	DecisionInput
	// tips has the tip of each repository, by URL. A commit in bad fails wherever it is applied.
	tips    map[string]string
	bad     map[string]bool
	commits int
	// down has the clusters and the URLs that do not answer. broken has the nodes that fail, keyed by "cluster node".
	down, broken map[string]bool
	last         PinDecision
	// hubDown is true while the hub neither watches nor decides. watchingSince is when it last came back.
	hubDown       bool
	watchingSince time.Time
	// checks has what each check of a wave would return now, by the name of the wave. A missing entry passes.
	checks map[string]rollout.CheckResult
	// branches has the tip of each branch other than testRef, in every repository.
	branches map[string]string
}

func newSimulation(t *testing.T, waves ...v1alpha1.Wave) *simulation {
	t.Helper()
	w := &simulation{t: t, tips: map[string]string{}, bad: map[string]bool{}, down: map[string]bool{}, broken: map[string]bool{}}
	w.Now = time.Unix(1e9, 0)
	w.Wavefront = &v1alpha1.Wavefront{
		ObjectMeta: metav1.ObjectMeta{Name: "test"},
		Spec:       v1alpha1.WavefrontSpec{Mode: v1alpha1.WavefrontModeEnforce, Waves: waves},
	}
	return w
}

func testWave(name string, soak v1alpha1.Period) v1alpha1.Wave {
	return v1alpha1.Wave{Name: name, Soak: soak, ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"wave": name}}}
}

func urlOf(repository string) string { return "https://git.example.com/" + repository }

// push adds a commit to a repository, and returns the commit.
func (w *simulation) push(repository string) string {
	w.commits++
	w.tips[urlOf(repository)] = fmt.Sprintf("%07d", w.commits)
	return w.tips[urlOf(repository)]
}

// nodeSpec describes a Kustomization, its source and the source's repository. A gate has neither a source nor a repository.
type nodeSpec struct {
	node, source, repository string
	needs                    []string
}

// add adds a cluster whose nodes have applied the current tips. Clusters have to be added in the order of their names.
func (w *simulation) add(name, wave string, nodes ...nodeSpec) {
	c := ObservedCluster{Name: name, Labels: map[string]string{"wave": wave}}
	for _, l := range nodes {
		n := &flux.Node{Name: l.node, Source: l.source, DependsOn: l.needs, GenerationObserved: true, Ready: true}
		c.Snapshot.Nodes = append(c.Snapshot.Nodes, n)
		if l.source == "" {
			continue
		}
		n.Applied = w.tips[urlOf(l.repository)]
		if n.Applied == "" {
			n.Applied = w.push(l.repository)
		}
		if sourceNamed(c, l.source) == nil {
			source := &flux.Source{Name: l.source, URL: urlOf(l.repository), Ref: testRef, OptedIn: true, Fetched: n.Applied}
			c.Snapshot.Sources = append(c.Snapshot.Sources, source)
		}
	}
	w.Clusters = append(w.Clusters, c)
}

func sourceNamed(c ObservedCluster, name string) *flux.Source {
	if i := slices.IndexFunc(c.Snapshot.Sources, func(s *flux.Source) bool { return s.Name == name }); i >= 0 {
		return c.Snapshot.Sources[i]
	}
	return nil
}

func nodeNamed(c ObservedCluster, name string) *flux.Node {
	return c.Snapshot.Nodes[slices.IndexFunc(c.Snapshot.Nodes, func(n *flux.Node) bool { return n.Name == name })]
}

// decide advances the clock by a second and calls Decide. The status goes through JSON, as if the hub had restarted.
func (w *simulation) decide() {
	w.t.Helper()
	w.Now = w.Now.Add(time.Second)
	if w.hubDown {
		w.last.Writes, w.watchingSince = nil, w.Now.Add(time.Second)
		return
	}
	for _, c := range w.Clusters {
		for _, n := range c.Snapshot.Nodes {
			n.KnownSince = w.watchingSince
		}
	}
	in := w.DecisionInput
	in.Checks = map[rollout.CheckKey]rollout.CheckResult{}
	for key := range w.last.Checks {
		result := w.checks[key.Wave]
		result.RanAt = w.Now
		in.Checks[key] = result
	}
	in.Clusters, in.Listings = slices.Clone(w.Clusters), map[string]PolledRefs{}
	for i, c := range in.Clusters {
		if w.down[c.Name] {
			in.Clusters[i].Unreachable, in.Clusters[i].Snapshot = "down", flux.Snapshot{}
		}
	}
	for url, tip := range w.tips {
		listing := PolledRefs{Began: w.Now, Refs: map[string]string{testRef: tip}}
		maps.Copy(listing.Refs, w.branches)
		if w.down[url] {
			listing = PolledRefs{Failure: "down"}
		}
		in.Listings[url[len("https://"):]] = listing
	}
	var err error
	w.last, err = Decide(in)
	require.NoError(w.t, err)
	stored, err := json.Marshal(w.last.Status)
	require.NoError(w.t, err)
	w.Status = v1alpha1.WavefrontStatus{}
	require.NoError(w.t, json.Unmarshal(stored, &w.Status))
}

// act carries out the writes of the last decision. It then lets Flux fetch each source and apply each node, except where
// now returns false, which plays a slow Flux.
func (w *simulation) act(now func() bool) {
	for _, c := range w.Clusters {
		for _, m := range w.last.Writes[c.Name] {
			s := sourceNamed(c, m.Source)
			s.HasWavefrontFields = m.Commit != ""
			s.Wavefront = m.Wavefront
			s.Previous, s.Given, s.PinnedRef, s.MovedBy = m.Previous, m.Commit, m.PinnedRef, m.MovedBy
			s.PinnedAt = cmp.Or(m.PinnedAt, w.Now)
			if s.Holder == "" {
				s.Pin, s.PinnedByWavefront = m.Commit, m.Commit != ""
			}
		}
		for _, s := range c.Snapshot.Sources {
			if now() {
				s.Fetched = cmp.Or(s.Pin, w.tips[s.URL])
			}
		}
		for _, n := range c.Snapshot.Nodes {
			commit := cmp.Or(sourceNamed(c, n.Source), &flux.Source{}).Fetched
			if !now() {
				continue
			}
			switch {
			case slices.ContainsFunc(n.DependsOn, func(name string) bool { return !nodeNamed(c, name).Ready }):
				n.Ready = false
			case w.bad[commit] || w.broken[c.Name+" "+n.Name]:
				n.Ready, n.Failure, n.Attempted = false, "broken", commit
			default:
				n.Ready, n.Failure, n.Applied, n.Attempted = true, "", commit, commit
			}
		}
	}
}

func always() bool { return true }

// run simulates this many seconds, with a Flux that keeps up.
func (w *simulation) run(seconds int) {
	w.t.Helper()
	for range seconds {
		w.decide()
		w.act(always)
	}
}

// record adds an approval with an action for a commit of a repository.
func (w *simulation) record(action v1alpha1.ApprovalAction, repository, commit string) {
	a := approvalOf("", urlOf(repository), commit)
	a.Name, a.CreationTimestamp.Time, a.Spec.Action, a.Spec.GivenBy = fmt.Sprint(len(w.Approvals)), w.Now, action, "alice"
	w.Approvals = append(w.Approvals, a)
}

// undo holds a source at its previous commit, as tideway rollout undo does.
func undo(s *flux.Source) {
	s.Pin, s.Holder, s.PinnedByWavefront = cmp.Or(s.Previous, s.Fetched), "someone", false
}

// pins returns the pin of every source, in the order of the clusters and then of their sources.
func (w *simulation) pins() (pins []string) {
	for _, c := range w.Clusters {
		for _, s := range c.Snapshot.Sources {
			pins = append(pins, s.Pin)
		}
	}
	return pins
}

// reasons returns the reason of each blockage in the status.
func (w *simulation) reasons() (reasons []string) {
	for _, b := range w.Status.Blocked {
		reasons = append(reasons, b.Reason)
	}
	return reasons
}

// randomGraph returns nodes that may share a source, be gates, or make two sources depend on each other.
func randomGraph(random *rand.Rand, repositories int) (nodes []nodeSpec) {
	for i := range 2 + random.IntN(6) {
		l := nodeSpec{node: fmt.Sprint("n", i)}
		if source := random.IntN(5); source < 4 {
			l.source, l.repository = fmt.Sprint("s", source), fmt.Sprint("r", source%repositories)
		}
		for _, earlier := range nodes {
			if random.IntN(3) == 0 {
				l.needs = append(l.needs, earlier.node)
			}
		}
		nodes = append(nodes, l)
	}
	return nodes
}
