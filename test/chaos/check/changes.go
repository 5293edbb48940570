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
	return g.Cluster == s.cluster() && !s.At.Before(g.From.Add(-slack)) && (g.To.IsZero() || !s.At.After(g.To.Add(slack)))
}

// changes fails for each state that no commit has, unless the hub has said that it may lack that state.
func changes(commits map[string]commit, record WorkloadRecord) (err error) {
	gaps := slices.Clone(record.Gaps)
	recorded := map[State]bool{}
	// sampledUntil has the time of each object's last sampled commit.
	sampledUntil := map[string]time.Time{}
	for _, c := range commits {
		gaps = append(gaps, gapsOf(c, commits)...)
		for _, file := range c.files {
			for _, value := range label(file.after, Value) {
				recorded[State{Object: file.object(), Value: value}] = true
			}
			if c.origin() == "sampled" && c.committed.After(sampledUntil[file.object()]) {
				sampledUntil[file.object()] = c.committed
			}
		}
	}
	for _, s := range record.States {
		inGap := slices.ContainsFunc(gaps, func(g Gap) bool { return g.covers(s) })
		sampled := s.At.Before(sampledUntil[s.Object].Add(slack))
		if !recorded[State{Object: s.Object, Value: s.Value}] && !inGap && !sampled {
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
