package git

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// pushAll pushes changes as a worker would, to a host that refuses the bad changes without naming them.
func pushAll(pending []offeredChange, bad sets.Set[ChangeKey]) (pushed, blamed []offeredChange, pushes int) {
	var b bisection
	pending = slices.Clone(pending)
	for len(pending) > 0 && pushes < 1000 {
		pushes++
		trial := b.trialKeys()
		sent := slices.DeleteFunc(slices.Clone(pending), func(c offeredChange) bool { return len(trial) > 0 && !trial.Has(c.key) })
		if !slices.ContainsFunc(sent, func(c offeredChange) bool { return bad.Has(c.key) }) {
			pushed = append(pushed, sent...)
			pending = slices.DeleteFunc(pending, func(c offeredChange) bool { return slices.Contains(sent, c) })
			b.accepted(sent)
			continue
		}
		result := b.refused(sent, "no", func() bool { return false })
		if result.culprit != nil {
			blamed = append(blamed, *result.culprit)
			pending = slices.DeleteFunc(pending, func(c offeredChange) bool { return c == *result.culprit })
		}
	}
	return pushed, blamed, pushes
}

// changesOf parses a list such as "a.yaml b.yaml@2 c.yaml!". A version follows "@", and "!" marks a change that was refused before.
func changesOf(list string) (changes []offeredChange) {
	for field := range strings.FieldsSeq(list) {
		field, refusedBefore := strings.CutSuffix(field, "!")
		path, version, _ := strings.Cut(field, "@")
		changes = append(changes, offeredChange{key: ChangeKey{Path: path, Version: version}, refusedBefore: refusedBefore})
	}
	return changes
}

func TestWhatARefusedPushShows(t *testing.T) {
	sampling := func(suspects, trial string, sampled ...string) bisection {
		return bisection{suspects: changesOf(suspects), trial: changesOf(trial), sampled: sets.New(sampled...)}
	}
	for _, c := range []struct {
		name           string
		before         bisection
		pushed, output string
		refusesEmpty   bool

		culprit, trial          string
		named, protected, probe bool
	}{
		{name: "a file that the host names is the culprit", pushed: "a b c", output: "secret in b", culprit: "b", named: true},
		{name: "a named file outweighs words about protection", pushed: "a b", output: "GH006: b", culprit: "b", named: true},
		{name: "several named files are halved without sampling", pushed: "a b c d", output: "in: b d", trial: "a b"},
		{name: "words about protection need no empty push", pushed: "a b", output: "GH006", protected: true},
		{name: "a refused empty push shows a protected branch", pushed: "a b", refusesEmpty: true, protected: true, probe: true},
		{name: "a push without changes has nothing to blame", protected: true},
		{name: "a lone change is blamed at once", pushed: "a", culprit: "a", probe: true},
		{name: "a change that occurs twice is still a lone change", pushed: "a a", culprit: "a", probe: true},
		{name: "the first sample is the newest file", pushed: "a b c", trial: "c", probe: true},
		{name: "a sample is the oldest change of its file", pushed: "a b@1 b@2", trial: "b@1", probe: true},
		{name: "retried changes are halved without sampling", pushed: "a! b! c!", trial: "a! b!", probe: true},
		{name: "an open branch is halved without an empty push", before: bisection{branchOpen: true}, pushed: "a b c d", trial: "a b"},
		{name: "a refused sample leads to another file", before: sampling("a b", "b", "b"), pushed: "b", trial: "a"},
		{
			name:   "the third refused sample shows a protected branch",
			before: sampling("a b c d", "b", "b", "c", "d"), pushed: "b", protected: true,
		},
		{name: "a refused sample of every file shows a protected branch", before: sampling("a b", "a", "a", "b"), pushed: "a", protected: true},
		{name: "a refused sample of the only file is the culprit", before: sampling("a@1 a@2", "a@1", "a"), pushed: "a@1", culprit: "a@1"},
		{name: "the third guess in a row shows a protected branch", before: bisection{guesses: 2}, pushed: "a", protected: true, probe: true},
		{name: "a retried change is no further guess", before: bisection{guesses: 2}, pushed: "a!", culprit: "a!", probe: true},
		{name: "an open branch allows more guesses", before: bisection{guesses: 2, branchOpen: true}, pushed: "a", culprit: "a"},
		{name: "an open branch allows no endless guesses", before: bisection{guesses: 19, branchOpen: true}, pushed: "a", protected: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := c.before
			probed := false
			result := b.refused(changesOf(c.pushed), c.output, func() bool {
				probed = true
				return c.refusesEmpty
			})
			want := bisectResult{named: c.named, protected: c.protected}
			if c.culprit != "" {
				want.culprit = &changesOf(c.culprit)[0]
			}
			require.Equal(t, want, result)
			require.Equal(t, changesOf(c.trial), b.trial)
			require.Equal(t, c.probe, probed)
		})
	}
}

func TestWhatAnAcceptedPushShows(t *testing.T) {
	for _, c := range []struct {
		name, suspects, trial, pushed string
		want                          bisection
	}{
		{name: "an ordinary push forgets the guesses", pushed: "a"},
		{name: "a poll keeps the guesses", want: bisection{guesses: 2}},
		{
			name: "a trial that passes leaves the other suspects to halve", suspects: "a b c d", trial: "d", pushed: "d",
			want: bisection{suspects: changesOf("a b c"), trial: changesOf("a b"), branchOpen: true},
		},
		{name: "a trial that is no longer offered ends the bisection", suspects: "a b", trial: "b", want: bisection{guesses: 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := bisection{suspects: changesOf(c.suspects), trial: changesOf(c.trial), guesses: 2}
			b.accepted(changesOf(c.pushed))
			require.Equal(t, c.want, b)
		})
	}
}

func TestABisectionBlamesExactlyTheBadChangesAndKeepsEachFilesOrder(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // Seeded, so that a failure repeats.
		var pending []offeredChange
		for i := range 20 + r.IntN(200) {
			pending = append(pending, offeredChange{key: ChangeKey{Path: fmt.Sprint("file-", r.IntN(60)), Version: fmt.Sprintf("%04d", i)}})
		}
		bad := sets.New[ChangeKey]()
		for range 1 + r.IntN(6) {
			bad.Insert(pending[r.IntN(len(pending))].key)
		}
		total := len(pending)

		pushed, blamed, pushes := pushAll(pending, bad)
		require.Len(t, blamed, len(bad), "seed %d", seed)
		for _, c := range blamed {
			require.True(t, bad.Has(c.key), "seed %d", seed)
		}
		require.Len(t, pushed, total-len(bad))
		require.LessOrEqual(t, pushes, 16*len(bad)+1)
		latest := map[string]string{}
		for _, c := range pushed {
			require.Greater(t, c.key.Version, latest[c.key.Path], "seed %d", seed)
			latest[c.key.Path] = c.key.Version
		}
	}
}

func TestANamedFileWithSeveralVersionsIsNotBlamedByGuess(t *testing.T) {
	var b bisection
	version := func(v string) offeredChange { return offeredChange{key: ChangeKey{Path: "a.yaml", Version: v}} }
	emptyPushPasses := func() bool { return false }
	require.Zero(t, b.refused([]offeredChange{version("good"), version("leak"), version("good")}, "found in a.yaml", emptyPushPasses))
	require.Equal(t, sets.New(version("good").key), b.trialKeys())
	b.accepted([]offeredChange{version("good")})
	require.Equal(t, "leak", b.refused([]offeredChange{version("leak")}, "found in a.yaml", emptyPushPasses).culprit.key.Version)
}

func TestAHostNamesAPathOnlyAsAWhole(t *testing.T) {
	require.True(t, mentionsPath("commit: abc\n  path: shop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
	require.False(t, mentionsPath("path: workshop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
	require.False(t, mentionsPath("path: west/shop/configmaps/a.yaml:7", "shop/configmaps/a.yaml"))
}
