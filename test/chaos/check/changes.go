package check

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// slack widens each gap and each coalesced commit at both ends. Their times are whole seconds, and a status lags by a second.
const slack = 2 * time.Second

// State is a state of an object that the history has to show, although the workload may have replaced it at once.
type State struct {
	// Object is the path of the object's file without the extension. Its first directory is named after the cluster.
	Object string
	// Value is the value of the label Value.
	Value string
	// At is when the state was written.
	At time.Time
	// Watched is true if no fault can have kept the hub from seeing the state and pushing it later. No gap excuses its loss.
	Watched bool
}

func (s State) cluster() string {
	cluster, _, _ := strings.Cut(s.Object, "/")
	return cluster
}

// Gap is a time at which the hub says that it did not see a cluster. To is zero while the gap lasts.
type Gap struct {
	Cluster  string
	From, To time.Time
}

func (g Gap) covers(s State) bool {
	return g.Cluster == s.cluster() && !s.At.Before(g.From.Add(-slack)) && !s.At.After(g.To.Add(slack))
}

// changes fails for each state that no commit has, unless the hub has said that it may lack that state. It also fails for a
// gap that has not ended, and for a sampled commit, since the workload writes as a person.
func changes(commits map[string]commit, record WorkloadRecord) (err error) {
	gaps := slices.Clone(record.Gaps)
	for _, g := range gaps {
		if g.To.IsZero() {
			err = errors.Join(err, broken(ClosesGaps, "the gap of %s from %s is still open", g.Cluster, g.From.Format(time.TimeOnly)))
		}
	}
	recorded := map[State]bool{}
	for _, c := range commits {
		if c.origin() == "sampled" {
			err = errors.Join(err, broken(NeverSamples, "%s is a sampled commit", c.id))
		}
		gaps = append(gaps, gapsOf(c, commits)...)
		for _, file := range c.files {
			for _, value := range label(file.after, Value) {
				recorded[State{Object: file.object(), Value: value}] = true
			}
		}
	}
	for _, s := range record.States {
		excused := !s.Watched && slices.ContainsFunc(gaps, func(g Gap) bool { return g.covers(s) })
		if !recorded[State{Object: s.Object, Value: s.Value}] && !excused {
			err = errors.Join(err, broken(KeepsChanges, "no commit has %s of %s, from %s", s.Value, s.Object, s.At.Format("15:04:05.000")))
		}
	}
	return err
}

// gapsOf returns the gaps in a commit's trailers. A coalesced commit also counts as a gap, since its cluster's commit before it.
func gapsOf(c commit, commits map[string]commit) (gaps []Gap) {
	for _, value := range c.trailers("Tideway-Gap") {
		interval, _, _ := strings.Cut(value, " ")
		start, end, _ := strings.Cut(interval, "/")
		from, fromErr := time.Parse(time.RFC3339, start)
		to, toErr := time.Parse(time.RFC3339, end)
		if fromErr == nil && toErr == nil {
			gaps = append(gaps, Gap{Cluster: c.cluster(), From: from, To: to})
		}
	}
	if c.origin() != "coalesced" {
		return gaps
	}
	gap := Gap{Cluster: c.cluster(), To: c.committed}
	// The last parent of the workload's merges is the one that has the hub's commits.
	for earlier := c; len(earlier.parents) > 0 && gap.From.IsZero(); {
		earlier = commits[earlier.parents[len(earlier.parents)-1]]
		if earlier.cluster() == c.cluster() {
			gap.From = earlier.authored
		}
	}
	return append(gaps, gap)
}
