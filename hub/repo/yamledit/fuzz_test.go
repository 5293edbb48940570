package yamledit

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

var awkward = manifest.List{
	"", " ", "x", "a: b", "# no", "yes", "0123", "1.5", "it's", `"`, "one\ntwo\n", "one\n\n", " indented\nline", "\n---\n", "a,b", "[", "\t",
	"\x7f\u0085\u2028", "é😀", "${x}", "*a", nil, true, int64(7), int64(1<<62 + 1), 0.5,
	manifest.Fields{},
	manifest.List{},
	manifest.Fields{"name": "n", "v": manifest.List{"x", manifest.List{nil}}},
	manifest.List{"x", "y"},
}

// mutate changes one place of a value.
func mutate(r *rand.Rand, value manifest.Value, root bool) manifest.Value {
	fresh := manifest.Copy(awkward[r.IntN(len(awkward))])
	switch value := value.(type) {
	case manifest.Fields:
		keys := manifest.Root.Keys(value)
		switch roll := r.IntN(8); {
		case roll == 0 && !root:
			return fresh
		case roll == 1 || len(keys) == 0:
			key, _ := awkward[r.IntN(len(awkward))].(string)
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

// revise changes one document at random, and checks the editor's promise. It returns "" if the edit is refused.
func revise(t *testing.T, name, text string, seed uint64) string {
	t.Helper()
	f, failure := Parse(name, []byte(text))
	if failure != nil || len(f.Documents) == 0 {
		return ""
	}
	r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It has to repeat.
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
		before, after := sides(diff)
		f.Add(before, why == "JSON", uint64(1))
		f.Add(bom+strings.ReplaceAll(before+"--- # next\n"+after, "\n", "\r\n"), false, uint64(2))
	}
	f.Add("? a\n: !!str &x b\n*x : !!set {c, d}\ne: |+\n\n...\n---\n- ? x\n-\n- [a: b, ? c]", false, uint64(3))
	f.Fuzz(func(t *testing.T, text string, json bool, seed uint64) {
		name := "a.yaml"
		if json {
			name = "a.json"
		}
		revise(t, name, text, seed)
	})
}

// Writing every document anew would keep the editor's promise too, so this checks that it does not.
func TestAnyChangeToAnOrdinaryDocumentIsMadeInPlace(t *testing.T) {
	for why, diff := range diffs {
		before, _ := sides(diff)
		if strings.Contains(before, "*") || why == "JSON" {
			continue
		}
		for seed := range uint64(300) {
			got := revise(t, "a.yaml", before+"# the end\n", seed)
			require.NotEmpty(t, got, "%s, seed %d", why, seed)
			if value := parse(t, "a.yaml", got).Documents[0].Value; isCollection(value) {
				assert.True(t, strings.HasSuffix(got, "# the end\n"), "%s, seed %d:\n%s", why, seed, got)
			}
		}
	}
}
