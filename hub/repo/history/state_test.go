package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke/manifest"
)

// busyRepo has commits with changes on both sides of each other, and a commit that has waited for an outage to end.
func busyRepo(t *testing.T) mirrorRepo {
	t.Helper()
	r := newMirrorRepo(t)
	r.idle(5)
	r.hubWith(commitmsg.Trailers{Changes: []commitmsg.ChangeTime{changed("d", 20, 20), changed("a", 10, 10)}}, 40, 45, "a=1", "b=4", "d=2")
	r.hubWith(commitmsg.Trailers{}, 30, 46, "c=3")
	r.hub(60, "a=6", "d=")
	r.idle(70)
	r.hubWith(commitmsg.Trailers{Origin: commitmsg.OriginSampled, Changes: []commitmsg.ChangeTime{changed("c", 50, 55)}}, 55, 900, "c=5")
	r.idle(1000)
	return r
}

func TestEachChangeCountsAtItsOwnTime(t *testing.T) {
	r := busyRepo(t)
	for want, q := range map[string]Query{
		"a@60 d@60 | c@50-55 | a@10 b@40 d@20 | c@30 | a@0 b@0 c@0": {},
		"a@10":                 {Since: second(10), Until: second(19)},
		"c@30 | a@10 d@20":     {Since: second(1), Until: second(39)},
		"c@50-55":              {Since: second(51), Until: second(52)},
		"c@50-55 | c@30 | c@0": {Filter: diff.Filter{Patterns: []diff.Pattern{{Name: "c"}}}},
		"":                     {Since: second(61)},
	} {
		require.Equal(t, want, r.feed(q))
	}
	r.requireStates(map[int]string{
		9: "a=0 b=0 c=0", 10: "a=1 b=0 c=0", 20: "a=1 b=0 c=0 d=2", 30: "a=1 b=0 c=3 d=2", 40: "a=1 b=4 c=3 d=2",
		52: "a=1 b=4 c=3 d=2", 55: "a=1 b=4 c=5 d=2", 60: "a=6 b=4 c=5",
	})
	for at, want := range map[int]int{49: 0, 50: 1, 54: 1, 55: 0} {
		_, state := r.stateAt(at)
		require.Len(t, state.Warnings(func(manifest.Identity) bool { return true }), want, "at second %d", at)
		require.Empty(t, state.Warnings(func(id manifest.Identity) bool { return id.Name != "c" }))
	}
	_, err := StateAt(r.open().Log, "east", second(-1), second(10_000))
	require.ErrorContains(t, err, "the first commit is of")
}

func TestTheObjectsOfOneFileHaveTheirOwnTimes(t *testing.T) {
	r := newMirrorRepo(t)
	r.write("east/both.yaml", configMapYAML("a", "0")+"---\n"+configMapYAML("b", "0"))
	r.person("Ada", 5, "a=", "b=")
	r.write("east/both.yaml", configMapYAML("a", "1")+"---\n"+configMapYAML("b", "2"))
	r.hubWith(commitmsg.Trailers{Changes: []commitmsg.ChangeTime{changed("a", 10, 10)}}, 20, 25)
	r.requireStates(map[int]string{9: "a=0 b=0 c=0", 15: "a=1 b=0 c=0", 20: "a=1 b=2 c=0"})
}

func TestTheStateInAGapIsNotKnown(t *testing.T) {
	r := newMirrorRepo(t)
	r.hubWith(commitmsg.Trailers{
		Origin: commitmsg.OriginSnapshot, Actor: commitmsg.ActorUnknown, UnobservedSince: second(100),
		Gaps:    []commitmsg.Gap{{From: second(100), To: second(200), Reason: "HubStopped"}},
		Changes: []commitmsg.ChangeTime{changed("b", 120, 120)},
	}, 200, 200, "a=1", "b=1")
	require.Equal(t, "a@100-200 b@120", r.feed(Query{Since: second(1)}))

	values, state := r.stateAt(150)
	require.Equal(t, "a=0 b=1 c=0", values)
	require.Len(t, state.Gaps, 1)
	require.Equal(t, []manifest.Identity{configMapID("a")}, state.Uncertain)
	for _, at := range []int{99, 200} {
		_, state := r.stateAt(at)
		require.Empty(t, state.Gaps)
		require.Empty(t, state.Uncertain)
		require.False(t, state.Unconfirmed)
	}
	r.idle(400)
	_, state = r.stateAt(300)
	require.True(t, state.Unconfirmed, "only the target's own next commit would name a gap")
}
