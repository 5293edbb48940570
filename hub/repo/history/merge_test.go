package history

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// In each case the hub changes a at second 1000 and b at second 2000, while Ada works on the branch "side".
func TestMergesAndClocksChangeNothingInTheRecord(t *testing.T) {
	both := func(r mirrorRepo) {
		r.hub(1000, "a=1")
		r.hub(2000, "b=2")
	}
	pull := func(r mirrorRepo, clock int, args ...string) {
		r.checkout("side")
		r.merge("Ada", clock, append(args, "main")...)
		r.checkout("-B", "main")
	}
	for name, play := range map[string]func(r mirrorRepo, clock int){
		"a pull": func(r mirrorRepo, clock int) {
			both(r)
			pull(r, clock, "-m", "Merge branch 'main' of https://git.example.com/fleet")
		},
		"two pulls with other messages": func(r mirrorRepo, clock int) {
			r.hub(1000, "a=1")
			r.checkout("side")
			r.merge("Ada", clock, "main")
			r.checkout("main")
			r.hub(2000, "b=2")
			pull(r, clock)
		},
		"a pull request": func(r mirrorRepo, clock int) {
			both(r)
			r.merge("Ada", clock, "side")
		},
		"a pull request that was brought up to date": func(r mirrorRepo, clock int) {
			r.hub(1000, "a=1")
			r.checkout("side")
			r.merge("Ada", clock, "main")
			r.checkout("main")
			r.hub(2000, "b=2")
			r.merge("Ada", clock, "side")
		},
		"a merge that copies the hub's message": func(r mirrorRepo, clock int) {
			both(r)
			pull(r, clock, "-m", commitmsg.Trailers{Cluster: "other", Target: "shop/east"}.Compose("mirror"))
		},
		"criss-cross merges": func(r mirrorRepo, clock int) {
			r.hub(1000, "a=1")
			r.checkout("side")
			r.merge("Ada", clock, "main")
			r.checkout("main")
			r.merge("Ada", clock, "side^")
			r.hub(2000, "b=2")
			pull(r, clock)
		},
		"an octopus": func(r mirrorRepo, clock int) {
			r.checkout("-b", "third")
			r.person("Bob", clock, "NOTES")
			r.checkout("main")
			both(r)
			pull(r, clock, "third")
		},
		"an unrelated history": func(r mirrorRepo, clock int) {
			both(r)
			r.git("Bob", clock, "switch", "--orphan", "docs")
			r.person("Bob", clock, "NOTES")
			r.merge("Bob", clock, "--allow-unrelated-histories", "main")
		},
	} {
		for clockName, clock := range map[string]int{"right": 2500, "past": farPast, "future": farFuture} {
			t.Run(name+"/"+clockName, func(t *testing.T) {
				t.Parallel()
				r := newMirrorRepo(t)
				r.checkout("-b", "side")
				r.person("Ada", clock, "README")
				r.checkout("main")
				play(r, clock)
				require.Equal(t, "b@2000 | a@1000 | a@0 b@0 c@0", r.feed(Query{}))
				r.requireStates(map[int]string{999: "a=0 b=0 c=0", 1500: "a=1 b=0 c=0", 2600: "a=1 b=2 c=0"})

				r.hub(3000, "c=3")
				require.Equal(t, "b@2000 | a@1000", r.feed(Query{Since: second(1), Until: second(2999)}))
				require.Equal(t, "east", r.open().Folders["east"].Cluster)
				r.requireStates(map[int]string{1500: "a=1 b=0 c=0", 2999: "a=1 b=2 c=0", 3000: "a=1 b=2 c=3"})
			})
		}
	}
}

// In each case Ada edits a document at second 500, the hub changes a at second 1000, and Bob merges at second 2000.
func TestAMergeShowsOnlyWhatItChangesItself(t *testing.T) {
	for name, c := range map[string]struct {
		edit string
		// resolution is what Bob edits in the merge, and args are further arguments of git merge.
		resolution, args []string
		feed, after      string
	}{
		"an edit counts from its merge": {edit: "b=5", feed: "b@2000/Ada | a@1000", after: "a=1 b=5 c=0"},
		"so does a removal":             {edit: "b=", feed: "b@2000/Ada | a@1000", after: "a=1 c=0"},
		"a conflict is resolved": {
			edit: "a=5", args: []string{"-Xours"}, resolution: []string{"a=6"}, feed: "a@2000/Bob | a@2000/Ada | a@1000", after: "a=6 b=0 c=0",
		},
		"the hub's change is thrown away": {edit: "README", args: []string{"-sours"}, feed: "a@2000/Bob | a@1000", after: "a=0 b=0 c=0"},
		"the merge adds an edit":          {edit: "README", resolution: []string{"d=7"}, feed: "d@2000/Bob | a@1000", after: "a=1 b=0 c=0 d=7"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMirrorRepo(t)
			r.checkout("-b", "side")
			r.person("Ada", 500, c.edit)
			r.checkout("main")
			r.hub(1000, "a=1")
			r.checkout("side")
			r.merge("Bob", 2000, append(c.args, "--no-commit", "main")...)
			r.person("Bob", 2000, c.resolution...)
			require.Equal(t, c.feed, r.feed(Query{Since: second(1)}))
			r.requireStates(map[int]string{600: "a=0 b=0 c=0", 1999: "a=1 b=0 c=0", 2000: c.after})
		})
	}
}

func TestAMergeOfTwoEditsToOneObjectIsNoChange(t *testing.T) {
	r := newMirrorRepo(t)
	r.checkout("-b", "side")
	r.write("east/a.yaml", "# Mirrored by Tideway.\n"+strings.Replace(configMapYAML("a", "0"), "metadata:\n", "metadata:\n  labels: {x: z}\n", 1))
	r.person("Ada", 500)
	r.checkout("main")
	r.hub(1000, "a=1")
	r.merge("Bob", 2000, "side")
	require.Equal(t, "a@2000/Ada | a@1000", r.feed(Query{Since: second(1)}))
}

func TestAPullDoesNotMoveAnotherPersonsEdit(t *testing.T) {
	r := newMirrorRepo(t)
	r.person("Bob", 1000, "a=1")
	r.checkout("-b", "side", "main^")
	r.person("Ada", 1500, "README")
	r.merge("Ada", 2000, "-m", "Merge branch 'main' of https://git.example.com/fleet", "main")
	require.Equal(t, "a@1000/Bob", r.feed(Query{Since: second(1)}))
}

func TestAMergeOfTwoMirroredBranchesKeepsTheTimesOfBoth(t *testing.T) {
	r := newMirrorRepo(t)
	r.hub(1000, "a=1")
	r.checkout("-b", "other", "main^")
	r.idle(1500)
	r.merge("Ada", 2000, "main")
	require.Equal(t, "a@1000", r.feed(Query{Since: second(1)}))
	r.requireStates(map[int]string{999: "a=0 b=0 c=0", 1000: "a=1 b=0 c=0"})
}

func TestAnEditWithAWrongDateLiesBetweenItsNeighbours(t *testing.T) {
	for _, clock := range []int{farPast, farFuture, 1100} {
		r := newMirrorRepo(t)
		r.hub(1000, "a=1")
		r.person("Bob", 1300, "README")
		r.person("Bob", 1400, "NOTES")
		r.person("Ada", clock, "b=5")
		r.person("Bob", 1800, "c=6")
		r.hub(2000, "a=2")
		require.Equal(t, "a@2000 | c@1800/Bob | b@1400-1800/Ada | a@1000", r.feed(Query{Since: second(1)}))
		values, state := r.stateAt(1500)
		require.Equal(t, "a=1 b=0 c=0", values)
		require.Len(t, state.Uncertain, 1)
	}
}

func TestAShallowHistoryGivesNoWrongAnswerAboutAMerge(t *testing.T) {
	r := newMirrorRepo(t)
	r.hub(100, "c=1")
	r.checkout("-b", "side")
	r.person("Ada", 500, "README")
	r.checkout("main")
	r.hub(1000, "a=1")
	r.idle(1500)
	r.hub(2000, "b=2")
	r.checkout("side")
	r.merge("Ada", 2500, "main")
	r.hub(3000, "c=3")

	shallow := r.clone("--depth=10").open()
	page := search(t, shallow.Branch, Query{})
	require.Equal(t, "c@3000 | b@2000", describe(page.Items))
	require.NotEmpty(t, page.Shallow)
	require.Empty(t, search(t, shallow.Branch, Query{Since: second(1600)}).Shallow)
	_, err := StateAt(shallow.Log, "east", second(1200), second(10_000))
	require.ErrorIs(t, err, errShallowClone)
	r.clone("--depth=1").requireStates(map[int]string{3000: "a=1 b=2 c=3"})
}
