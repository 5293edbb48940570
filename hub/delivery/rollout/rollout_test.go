package rollout

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/internal/problem"
)

func TestWhoseTurnItIs(t *testing.T) {
	states := map[string]Member{
		"done": {}, "moving": {Health: Progressing}, "failed": {Health: Failing, Troubled: true},
		"waiting": {Behind: true}, "fixable": {Behind: true, Troubled: true}, "down": {Behind: true, Obstacle: problem.New("Down", "")},
		"cut-off": {Behind: true, Broken: true, Obstacle: problem.New("Down", "")}, "overtaken": {Behind: true, Health: Progressing},
	}
	for why, c := range map[string]struct {
		limit, clusters string
		want            []int
	}{
		"clusters in motion count against the limit": {"2", "done moving waiting waiting", []int{2}},
		"a lowered limit starts nothing":             {"1", "moving moving waiting", nil},
		"a second edit takes no second place":        {"1", "waiting overtaken", []int{1}},
		"a percentage is rounded up":                 {"34%", "waiting waiting waiting", []int{0, 1}},
		"a failure halts, whatever room there is":    {"100%", "done failed waiting", nil},
		"a fix goes to the failed cluster alone":     {"100%", "waiting fixable waiting", []int{1}},
		"one that has failed and is down now halts":  {"1", "cut-off waiting", nil},
		"a cluster that is down is passed over":      {"1", "down waiting", []int{1}},
	} {
		var members, want []*Member
		for i, state := range strings.Fields(c.clusters) {
			members = append(members, new(states[state]))
			members[i].Cluster = string(rune('a' + i))
		}
		for _, i := range c.want {
			want = append(want, members[i])
		}
		require.ElementsMatch(t, want, Next(members, new(intstr.Parse(c.limit))), why)
	}
}
