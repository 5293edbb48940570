package historyindex

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/history"
)

func TestHowDeepTheNextRangeIs(t *testing.T) {
	for name, c := range map[string]struct {
		plan           rangePlan
		bytesPerCommit int64
		want           int
	}{
		"ranges grow":                       {rangePlan{Depth: 16}, 1000, 128},
		"up to a limit":                     {rangePlan{Depth: 1024}, 0, maxDepth},
		"large commits keep a range short":  {rangePlan{Depth: 1024}, rangeBytes / 100, 100},
		"but not shorter than the first":    {rangePlan{Depth: 128}, rangeBytes, FirstDepth},
		"unless a deeper one has not fit":   {rangePlan{Depth: 4, isDeepest: true}, rangeBytes, 4},
		"a halved range does not grow back": {rangePlan{Depth: 512, isDeepest: true}, 1000, 512},
	} {
		require.Equal(t, rangePlan{Depth: c.want}, c.plan.following(c.bytesPerCommit), name)
	}
}

func TestARangeShrinksUntilItHasOneCommit(t *testing.T) {
	var depths []int
	for plan, found := (rangePlan{Depth: 20}).shallower(); found; plan, found = plan.shallower() {
		depths = append(depths, plan.Depth)
	}
	require.Equal(t, []int{10, 5, 2}, depths)
	require.True(t, rangePlan{Depth: maxMergeDepth / 2}.deeper().isDeepest)
}

// updateWithin completes the index as if every Range beyond a depth were too large to fetch.
func (b *branch) updateWithin(depth int) {
	b.t.Helper()
	for range 200 {
		switch missing, found := b.index.Next(b.tip(), b.folders); {
		case !found:
			return
		case missing.Depth > depth:
			require.True(b.t, b.index.Shrink(missing))
		default:
			b.add(missing)
		}
	}
	require.Fail(b.t, "the index does not get on")
}

func TestRangesThatAreTooLargeLoseNoChange(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	tip := b.mirror(b.marks, "east", 30)
	// Some range ends between this merge and the commit at which its sides have parted.
	side := b.commit("side", b.clock, "by hand", []int{tip}, "east/hand.yaml", configMap("hand", 1))
	tip = b.commit("main", b.clock, "merge", []int{b.mirror(tip, "east", 5), side}, "east/hand.yaml", configMap("hand", 1))
	b.push(b.mirror(tip, "west", 11))
	b.updateWithin(8)
	b.requireSameAsClone("", history.Query{})
}

func TestAMergeThatIsTooLargeIsMarkedAndTheIndexGoesOn(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	side := b.commit("side", b.clock, "by hand", []int{b.marks}, "east/hand.yaml", configMap("hand", 1))
	tip := b.mirror(side-1, "east", 150)
	tip = b.commit("main", b.clock, "merge", []int{tip, side}, "east/hand.yaml", configMap("hand", 1))
	b.push(b.mirror(tip, "east", 3))
	b.updateWithin(100)

	page := b.search(b.indexed("east"), history.Query{})
	require.GreaterOrEqual(t, len(page.Items), 153)
	require.NotEmpty(t, page.Skipped)
	require.Empty(t, page.Shallow)
}
