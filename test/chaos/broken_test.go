//go:build linux

package chaos

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

var allMistakes = flag.Bool("broken", false, "build and run each broken product, and not just the first")

// mistakes are put into the product on purpose, as pairs of old and new text. Each shows under one fault.
var mistakes = []struct {
	name, file string
	change     []string
	fault      string
	breaks     check.Promise
}{
	{"leaves data in the clear", "hub/repo/sops/keys.go", []string{`{"data", "stringData"}`, `{"stringData"}`}, "slow", check.KeepsSecrets},
	{"looks for no credential in a text", "spoke/credscan/text.go", []string{"const minText = 8", "const minText = 1 << 30"}, "slow", check.KeepsCredentials},
	{"takes a page for the whole list", "spoke/client.go", []string{"pageSize = 500", "pageSize = 1", `if continueToken == "" {`, `if true {`}, "killed", check.KeepsObjects},
	{"drops edits", "spoke/typecache.go", []string{" && previous.SameContent(object)", ""}, "slow", check.Converges},
	{"ignores namespaces", "spoke/scope.go", []string{"return s.All || s.Names.Has(namespace)", "return true"}, "slow", check.KeepsPolicy},
	{"pushes over others", "hub/repo/git/clone.go", []string{"return !listed.IsZero() && listed == r.tip", "if r.tip.IsZero() { return false }; r.tip = listed; return true"}, "slow", check.KeepsOthers},
	{
		"merges queued commits without saying so", "hub/mirror/queue.go",
		[]string{"maxQueuedWindows = 1000", "maxQueuedWindows = 1", "merged.coalesced = true", ""},
		"down", check.KeepsChanges,
	},
	{"forgets when it last ran", "hub/shard/heartbeat.go", []string{"h.lastRun = &lastRun", "lastRun = time.Now()\nh.lastRun = &lastRun"}, "frozen", check.KeepsChanges},
	{"follows only first parents", "hub/repo/git/log.go", []string{"if len(commit.parents) < 2 {", "if true {"}, "slow", check.IgnoresMerges},
	{"pads modes", "hub/repo/git/tree_page.go", []string{"strconv.AppendUint(p.data,", "strconv.AppendUint(append(p.data, '0'),"}, "slow", check.KeepsGitValid},
}

func TestTheCheckerCatchesABrokenProduct(t *testing.T) {
	a := newServerSet(t)
	for i, m := range mistakes {
		source := fleet.ReadFile(t, filepath.Join(fleet.Root(), m.file))
		for pair := range slices.Chunk(m.change, 2) {
			require.Contains(t, source, pair[0], m.name)
		}
		if i > 0 && !*allMistakes {
			continue
		}
		binary := buildWith(t, m.file, strings.NewReplacer(m.change...).Replace(source))
		only := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.name != m.fault })
		var verdict error
		for seed := uint64(1); seed <= 10 && !errors.Is(verdict, m.breaks); seed++ {
			t.Run(fmt.Sprint(m.name, "/seed=", seed), func(t *testing.T) { verdict = a.newRun(t, binary, seed, only).play(5 * time.Second) })
		}
		require.ErrorIs(t, verdict, m.breaks, m.name)
	}
}

// buildWith builds the binary as if a file had another text.
func buildWith(t *testing.T, file, text string) string {
	t.Helper()
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(fleet.Root(), file): changed}})
	require.NoError(t, errors.Join(err, os.WriteFile(changed, []byte(text), 0o600), os.WriteFile(overlay, replacements, 0o600)))
	binary, err := fleet.BuildTideway(t.Context(), dir, "-overlay", overlay)
	require.NoError(t, err)
	return binary
}
