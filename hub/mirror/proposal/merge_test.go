package proposal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
)

// file returns a file whose lines are separated by "|" in text.
func file(text string) []byte { return []byte(strings.ReplaceAll(text, "|", "\n") + "\n") }

func TestMergeFile(t *testing.T) {
	const ancestor = "a: 1|b: 1|c: 1|d: 1"
	for name, c := range map[string]struct {
		base, side, want string
		result           git.MergeResult
	}{
		"distant edits":                     {"a: 2|b: 1|c: 1|d: 1", "a: 1|b: 1|c: 1|d: 2", "a: 2|b: 1|c: 1|d: 2", git.MergedCleanly},
		"edits of neighbouring lines":       {"a: 2|b: 1|c: 2|d: 1", "a: 1|b: 2|c: 1|d: 1", "a: 2|b: 2|c: 2|d: 1", git.MergedCleanly},
		"the same edit, and one more":       {"a: 2|b: 2|c: 1|d: 1", "a: 2|b: 1|c: 1|d: 1", "a: 2|b: 2|c: 1|d: 1", git.MergedCleanly},
		"a removal beside an edit":          {"a: 1|c: 1|d: 1", "a: 1|b: 1|c: 2|d: 1", "a: 1|c: 2|d: 1", git.MergedCleanly},
		"an insertion before an edit":       {"a: 1|x: 1|b: 1|c: 1|d: 1", "a: 1|b: 2|c: 1|d: 1", "a: 1|x: 1|b: 2|c: 1|d: 1", git.MergedCleanly},
		"two keys added at the same place":  {ancestor + "|e: 1", ancestor + "|f: 1", ancestor + "|e: 1|f: 1", git.MergedCleanly},
		"two items added at the same place": {ancestor + "|- e", ancestor + "|- f", ancestor + "|- e|- f", git.MergedCleanly},
		"one list started twice":            {ancestor + "|p:|- e", ancestor + "|p:|- f", ancestor + "|p:|- e|- f", git.MergedCleanly},
		"one item with two values":          {ancestor + "|- k: e|  v: 1", ancestor + "|- k: e|  v: 2", "", git.NotMerged},
		"an addition that leaves its map":   {ancestor + "|p:|  e: 1|q: 1", ancestor + "|p:|  f: 1", "", git.NotMerged},
		"one key added twice":               {ancestor + "|e: 1", ancestor + "|e: 2", "", git.NotMerged},
		"additions at different depths":     {ancestor + "|e: 1", ancestor + "|  f: 1", "", git.NotMerged},
		"two edits of one line":             {"a: 2|b: 2|c: 1|d: 1", "a: 3|b: 1|c: 1|d: 1", "a: 3|b: 2|c: 1|d: 1", git.MergedWithConflicts},
		"an edit of a removed line":         {"a: 1|d: 1", "a: 1|b: 2|c: 1|d: 1", "", git.NotMerged},
		"an addition to a removed block":    {"a: 1|d: 1", "a: 1|b: 1|c: 1|  x: 1|d: 1", "", git.NotMerged},
	} {
		t.Run(name, func(t *testing.T) {
			merged, result := MergeFile(file(ancestor), file(c.base), file(c.side))
			require.Equal(t, c.result, result)
			if result != git.NotMerged {
				require.Equal(t, string(file(c.want)), string(merged))
			}
		})
	}

	merged, result := MergeFile(nil, file("kind: A|spec:|  replicas: 5"), file("kind: A|spec:|  template:|    x: 1"))
	require.Equal(t, git.MergedCleanly, result, "both have added a patch for one object")
	require.Equal(t, file("kind: A|spec:|  replicas: 5|  template:|    x: 1"), merged)

	_, result = MergeFile(file(ancestor), nil, file("a: 2"))
	require.Equal(t, git.NotMerged, result, "the base has removed the file")
}

func TestACleanMergeHasEveryLineThatEitherBranchHasAddedAndNoneThatEitherHasRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	var ancestor []string
	for i := range 12 {
		ancestor = append(ancestor, fmt.Sprintf("key%d: old", i))
	}
	edited := func(who string) (lines []string) {
		for i, line := range ancestor {
			switch random.IntN(14) {
			case 0:
			case 1:
				lines = append(lines, fmt.Sprintf("key%d: %s", i, who))
			case 2:
				lines = append(lines, line, fmt.Sprintf("%s%d: new", who, i))
			default:
				lines = append(lines, line)
			}
		}
		return lines
	}
	clean := 0
	for range 2000 {
		base, side := edited("base"), edited("side")
		merged, result := MergeFile(file(strings.Join(ancestor, "|")), file(strings.Join(base, "|")), file(strings.Join(side, "|")))
		if result != git.MergedCleanly {
			continue
		}
		clean++
		want := slices.DeleteFunc(slices.Concat(base, side), func(line string) bool {
			return slices.Contains(ancestor, line) && (!slices.Contains(base, line) || !slices.Contains(side, line))
		})
		slices.Sort(want)
		require.ElementsMatch(t, slices.Compact(want), strings.Split(strings.TrimSpace(string(merged)), "\n"), "%q and %q", base, side)
	}
	require.Greater(t, clean, 1000)
}

func TestAltersProposal(t *testing.T) {
	base, proposed := file("a: 1|b: 1"), file("a: 2|b: 1|c: 1")
	for edited, want := range map[string]bool{
		"a: 1|b: 1|c: 1": true, "a: 3|b: 1|c: 1": true, "a: 2|b: 1": true, "a: 2|b: 2|c: 1": false, "a: 2|b: 1|c: 1|d: 1": false,
	} {
		require.Equal(t, want, AltersProposal(proposed, base, file(edited)), edited)
	}
}

func TestTakeBackLeavesOutWhatAnEditAdds(t *testing.T) {
	base, proposed := file("a: 1|b: 1|c: 1"), file("a: 2|b: 1|c: 2")
	text, changed := TakeBack(proposed, base, file("a: 1|b: 9|c: 3"))
	require.True(t, changed)
	require.Equal(t, file("a: 1|b: 1|c: 2"), text)
	_, changed = TakeBack(proposed, base, file("a: 3|b: 9|c: 2"))
	require.False(t, changed)
}
