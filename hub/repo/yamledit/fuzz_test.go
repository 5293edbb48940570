package yamledit

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

// trickyValues are values that are easy to write wrongly in YAML.
var trickyValues = manifest.List{
	"", " ", "x", "a: b", "# no", "yes", "0123", "1.5", "it's", `"`, "one\ntwo\n", "one\n\n", " indented\nline", "\n---\n", "a,b", "[", "\t",
	"\x7f\u0085\u2028", "é😀", "${x}", "*a", nil, true, int64(7), int64(1<<62 + 1), 0.5,
	manifest.Fields{},
	manifest.List{},
	manifest.Fields{"name": "n", "v": manifest.List{"x", manifest.List{nil}}},
	manifest.List{"x", "y"},
}

// mutate makes one random change somewhere inside a value, and returns the result. It never replaces the root map or list as a whole.
func mutate(r *rand.Rand, value manifest.Value, root bool) manifest.Value {
	fresh := manifest.Copy(trickyValues[r.IntN(len(trickyValues))])
	switch value := value.(type) {
	case manifest.Fields:
		keys := manifest.RootKeyOrder.Keys(value)
		switch roll := r.IntN(8); {
		case roll == 0 && !root:
			return fresh
		case roll == 1 || len(keys) == 0:
			key, _ := trickyValues[r.IntN(len(trickyValues))].(string)
			value[key] = fresh
		case roll == 2:
			delete(value, keys[r.IntN(len(keys))])
		default:
			key := keys[r.IntN(len(keys))]
			value[key] = mutate(r, value[key], false)
		}
		return value
	case manifest.List:
		i := r.IntN(max(len(value), 1))
		switch roll := r.IntN(8); {
		case roll == 0 && !root:
			return fresh
		case roll == 1 || len(value) == 0:
			return append(value[:i:i], append(manifest.List{fresh}, value[i:]...)...)
		case roll == 2:
			return append(value[:i], value[i+1:]...)
		case roll == 3:
			value[0], value[i] = value[i], value[0]
		default:
			value[i] = mutate(r, value[i], false)
		}
		return value
	case string:
		if r.IntN(2) == 0 && value != "" {
			return strings.Replace(value, string([]rune(value)[r.IntN(len([]rune(value)))]), "Z", 1)
		}
	}
	return fresh
}

// reviseAtRandom makes random changes to one document of a file. It checks that the result parses to the changed value,
// and that the other documents keep their bytes. It returns the new file, or "" if no edit could be made.
func reviseAtRandom(t *testing.T, name, text string, seed uint64) string {
	t.Helper()
	f, failure := Parse(name, []byte(text))
	if failure != nil || len(f.Documents) == 0 {
		return ""
	}
	r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The same seed must give the same changes.
	index := r.IntN(len(f.Documents))
	if !isCollection(f.Documents[index].Value) {
		return ""
	}
	want := manifest.Copy(f.Documents[index].Value)
	for range 1 + r.IntN(3) {
		want = mutate(r, want, true)
	}
	content, err := f.Revise(DocumentChanges{Set: map[int]manifest.Value{index: want}})
	if err != nil {
		return ""
	}
	after, failure := Parse(name, content)
	require.Nil(t, failure)
	require.Len(t, after.Documents, len(f.Documents))
	require.Equal(t, f.bom, after.bom)
	for i, doc := range after.Documents {
		if i != index {
			require.Equal(t, string(f.Documents[i].Text), string(doc.Text))
		}
	}
	require.Equal(t, want, after.Documents[index].Value, "%q became %q", text, content)
	return string(content)
}

func FuzzRevise(f *testing.F) {
	for why, diff := range diffs {
		before, after := splitDiff(diff)
		f.Add(before, why == "JSON", uint64(1))
		f.Add(bom+strings.ReplaceAll(before+"--- # next\n"+after, "\n", "\r\n"), false, uint64(2))
	}
	f.Add("? a\n: !!str &x b\n*x : !!set {c, d}\ne: |+\n\n...\n---\n- ? x\n-\n- [a: b, ? c]", false, uint64(3))
	f.Fuzz(func(t *testing.T, text string, json bool, seed uint64) {
		name := "a.yaml"
		if json {
			name = "a.json"
		}
		reviseAtRandom(t, name, text, seed)
	})
}

// FuzzRevise would also pass if every document were written from scratch. That would lose a trailing comment, which this test looks for.
func TestAnyChangeToAnOrdinaryDocumentIsMadeInPlace(t *testing.T) {
	for why, diff := range diffs {
		before, _ := splitDiff(diff)
		if why == "an alias as a key" || why == "JSON" {
			continue
		}
		for seed := range uint64(300) {
			got := reviseAtRandom(t, "a.yaml", before+"# the end\n", seed)
			require.NotEmpty(t, got, "%s, seed %d", why, seed)
			if value := parse(t, "a.yaml", got).Documents[0].Value; isCollection(value) {
				assert.True(t, strings.HasSuffix(got, "# the end\n"), "%s, seed %d:\n%s", why, seed, got)
			}
		}
	}
}
