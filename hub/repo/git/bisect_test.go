package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// pushAll plays a worker against a host that silently refuses the bad changes.
func pushAll(pending []offeredChange, bad sets.Set[Change]) (pushed, blamed []offeredChange, pushes int) {
	var s bisection
	pending = slices.Clone(pending)
	for len(pending) > 0 && pushes < 1000 {
		pushes++
		trial := s.admitted()
		sent := slices.DeleteFunc(slices.Clone(pending), func(c offeredChange) bool { return trial != nil && !trial.Has(c.Change) })
		if !slices.ContainsFunc(sent, func(c offeredChange) bool { return bad.Has(c.Change) }) {
			pushed = append(pushed, sent...)
			pending = slices.DeleteFunc(pending, func(c offeredChange) bool { return slices.Contains(sent, c) })
			s.accepted(sent)
		} else if v := s.refused(sent, "no", func() bool { return false }); v.culprit != nil {
			blamed = append(blamed, *v.culprit)
			pending = slices.DeleteFunc(pending, func(c offeredChange) bool { return c == *v.culprit })
		}
	}
	return pushed, blamed, pushes
}

func TestASearchBlamesExactlyTheBadChangesAndKeepsEachFilesOrder(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // Seeded, so that a failure repeats.
		var pending []offeredChange
		for i := range 20 + r.IntN(200) {
			pending = append(pending, offeredChange{Change: Change{Path: fmt.Sprint("file-", r.IntN(60)), Version: fmt.Sprintf("%04d", i)}})
		}
		bad := sets.New[Change]()
		for range 1 + r.IntN(6) {
			bad.Insert(pending[r.IntN(len(pending))].Change)
		}
		total := len(pending)

		pushed, blamed, pushes := pushAll(pending, bad)
		require.Len(t, blamed, len(bad), "seed %d", seed)
		for _, c := range blamed {
			require.True(t, bad.Has(c.Change), "seed %d", seed)
		}
		require.Len(t, pushed, total-len(bad))
		require.LessOrEqual(t, pushes, 16*len(bad)+1)
		latest := map[string]string{}
		for _, c := range pushed {
			require.Greater(t, c.Version, latest[c.Path], "seed %d", seed)
			latest[c.Path] = c.Version
		}
	}
}

func TestANamedFileWithSeveralVersionsIsNotBlamedByGuess(t *testing.T) {
	var s bisection
	version := func(v string) offeredChange { return offeredChange{Change: Change{Path: "a.yaml", Version: v}} }
	closed := func() bool { return false }
	require.Zero(t, s.refused([]offeredChange{version("good"), version("leak"), version("good")}, "found in a.yaml", closed))
	require.Equal(t, sets.New(version("good").Change), s.admitted())
	s.accepted([]offeredChange{version("good")})
	require.Equal(t, "leak", s.refused([]offeredChange{version("leak")}, "found in a.yaml", closed).culprit.Version)
}

func TestAHostNamesAPathOnlyAsAWhole(t *testing.T) {
	require.True(t, mentionsPath("commit: abc\n  path: shop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
	require.False(t, mentionsPath("path: workshop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
	require.False(t, mentionsPath("path: west/shop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
}
