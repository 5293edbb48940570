package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// recorder is a Mover that notes the clusters that are given a revision.
type recorder struct {
	target *Target
	moved  *[]string
}

func (recorder) Stuck() bool        { return false }
func (recorder) WaitsFor() []*Track { return nil }

func (m recorder) Move(turn Turn) bool {
	id, _ := m.target.Next(turn)
	if id != "" {
		*m.moved = append(*m.moved, m.target.Cluster.Name)
	}
	return id != ""
}

func TestWhichClustersGetTheNextTurn(t *testing.T) {
	now := time.Unix(1e9, 0)
	type state struct {
		at, env                       string
		moving, failed, down, unheard bool
	}
	old, updated := state{at: "old"}, state{at: "new"}
	for why, c := range map[string]struct {
		clusters []state
		want     []string
	}{
		"in the order of their names":                     {[]state{old, old, old}, []string{"a", "b"}},
		"production goes last":                            {[]state{{at: "old", env: "prod"}, {at: "old", env: "Production"}, old}, []string{"c"}},
		"a cluster in motion uses a slot":                 {[]state{{at: "new", moving: true}, old, old}, []string{"b"}},
		"a failure with the revision halts the wave":      {[]state{{at: "new", moving: true, failed: true}, old, old}, nil},
		"also for a cluster that only waits for a Pod":    {[]state{{at: "new", moving: true, failed: true}, {at: "old", moving: true}}, nil},
		"so does silence after the revision":              {[]state{{at: "new", down: true}, old, old}, nil},
		"a cluster that is down is skipped":               {[]state{{at: "old", down: true}, old, old}, []string{"b", "c"}},
		"a fix goes to the failed clusters first":         {[]state{old, {at: "old", moving: true}, {at: "old", moving: true, failed: true}}, []string{"c", "b"}},
		"health that was seen long ago has to be renewed": {[]state{{at: "new", unheard: true}, old}, nil},
		"a healthy cluster frees its slot":                {[]state{updated, updated, old}, []string{"c"}},
		"a fleet that fails everywhere still takes turns": {
			[]state{{at: "old", moving: true, failed: true}, {at: "old", moving: true, failed: true}, {at: "old", moving: true, failed: true}},
			[]string{"a", "b"},
		},
	} {
		t.Run(why, func(t *testing.T) {
			var clusters []*Cluster
			for i, s := range c.clusters {
				cluster := &Cluster{Name: string(rune('a' + i)), Labels: map[string]string{"env": s.env}, InMotion: s.moving, SeenAt: now}
				if s.failed {
					cluster.Failure = "failed"
				}
				if s.down {
					cluster.Unreachable = "down"
				}
				if s.unheard {
					cluster.SeenAt = now.Add(-time.Hour)
				}
				clusters = append(clusters, cluster)
			}
			r := New(Settings{MaxConcurrent: new(intstr.FromInt32(2)), KeptRevisions: 10, Now: now}, clusters)
			track := r.NewTrack("", "new", []Revision{{ID: "old"}, {ID: "new"}}, nil)
			var moved []string
			for i, cluster := range clusters {
				target := &Target{At: c.clusters[i].at, Healthy: !cluster.InMotion}
				target.Mover = recorder{target, &moved}
				track.Add(cluster, target)
			}
			r.Decide([]*Track{track})
			require.Equal(t, c.want, moved)
		})
	}
}
