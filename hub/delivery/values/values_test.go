package values

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMapsMergeAndAllElseIsReplaced(t *testing.T) {
	for why, c := range map[string]struct{ base, over, want string }{
		"maps merge deeply":        {`{"a":{"b":1,"c":2}}`, `{"a":{"c":3}}`, `{"a":{"b":1,"c":3}}`},
		"a list is replaced":       {`{"a":[1,2]}`, `{"a":[3]}`, `{"a":[3]}`},
		"null is a value":          {`{"a":{"b":1}}`, `{"a":null}`, `{"a":null}`},
		"a map replaces a scalar":  {`{"a":1}`, `{"a":{}}`, `{"a":{}}`},
		"an empty map keeps all":   {`{"a":{"b":1}}`, `{"a":{}}`, `{"a":{"b":1}}`},
		"large numbers stay exact": {`{"a":9007199254740993}`, `{"b":1}`, `{"b":1,"a":9007199254740993}`},
	} {
		require.Equal(t, c.want, string(Merge(Values(c.base), Values(c.over))), why)
	}
}

// The expected orders are those that Timoni renders.
func TestMergingOrdersKeysAsTimoniDoes(t *testing.T) {
	for why, c := range map[string]struct{ base, over, want string }{
		"a map that one side has keeps its order": {`{"a":{"z":1,"b":1}}`, `{"c":{"y":2,"d":2}}`, `{"c":{"y":2,"d":2},"a":{"z":1,"b":1}}`},
		"other keys are sorted in between":        {`{"m":{"y":1,"d":1,"k":1}}`, `{"m":{"e":2,"z":2,"a":2}}`, `{"m":{"d":1,"e":2,"k":1,"y":1,"z":2,"a":2}}`},
		"the top level is sorted from a shared key on": {
			`{"m":1,"x":1,"d":1}`, `{"z":2,"y":2,"m":2,"b":2}`, `{"z":2,"y":2,"b":2,"m":2,"d":1,"x":1}`,
		},
	} {
		require.Equal(t, c.want, string(Merge(Values(c.base), Values(c.over))), why)
	}
	require.Equal(t, `{"z":"b","a":["b"]}`, string(ReplaceStrings(Values(`{"z":"a","a":["a"]}`), func(string) string { return "b" }))) //nolint:testifylint // The order counts.
}

func TestCanonicalValuesHaveOneSpelling(t *testing.T) {
	require.Equal(t, `{"a":[{"b":1.5,"c":null}],"z":1}`, string(Canonical(Values(`{"z": 1.0, "a": [{"c": null, "b": 1.50}]}`)))) //nolint:testifylint // The spelling counts.
	require.Nil(t, Canonical(nil))
}

func TestParse(t *testing.T) {
	for why, c := range map[string]struct{ text, want, cause string }{
		"keys keep their order":          {text: "z: 1\na: {k: 1, b: [{x: 1, c: 2}]}", want: `{"z":1,"a":{"k":1,"b":[{"x":1,"c":2}]}}`},
		"a float stays a float":          {text: "a: [1.0, 1.10, +2.0, 3., .5, 1e3]", want: `{"a":[1.0,1.10,2.0,3.0,0.5,1e3]}`},
		"scalars are read as by kubectl": {text: "on: [no, 'no', 0644, 0x10, ~, 2026-01-02, !!str 1]", want: `{"true":[false,"no",420,16,null,"2026-01-02","1"]}`},
		"a large number is exact":        {text: "a: 123456789012345678901234567890", want: `{"a":123456789012345678901234567890}`},
		"a written key beats a merged":   {text: "a: &a {p: 1, q: 1}\nb: {q: 2, <<: *a, p: 2}", want: `{"a":{"p":1,"q":1},"b":{"q":2,"p":2}}`},
		"a wrapper is taken off":         {text: "values: {a: 1}", want: `{"a":1}`},
		"an empty wrapper":               {text: "values:\n  # a: 1"},
		"only comments":                  {text: "# a: 1"},
		"empty documents are skipped":    {text: "---\n---\na: 1\n---\n", want: `{"a":1}`},
		"a byte order mark and CRLF":     {text: "\ufeffvalues:\r\n  a: |\r\n    b\r\n", want: `{"a":"b\n"}`},
		"UTF-16":                         {text: "\xff\xfea\x00:\x00 \x001\x00", want: `{"a":1}`},
		"JSON with an escaped emoji":     {text: `{"a": "\ud83d\ude00"}`, want: `{"a":"\ud83d\ude00"}`},
		"a second document":              {text: "a: 1\n---\nb: 2", cause: "line 2 starts a second document"},
		"a key that is set twice":        {text: "a: 1\na: 2", cause: `line 2: key "a" is already set`},
		"an alias inside itself":         {text: "a: &a [*a]", cause: "100 levels"},
		"aliases that multiply":          {text: "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 9) + "]", cause: "8 MiB"},
		"a number that JSON lacks":       {text: "a: .inf", cause: "line 1"},
	} {
		parsed, err := Parse([]byte(c.text))
		if c.cause != "" {
			require.ErrorContains(t, err, c.cause, why)
			continue
		}
		require.NoError(t, err, why)
		require.Equal(t, c.want, string(parsed), why)
	}
}

func TestTextStaysText(t *testing.T) {
	const tricky = `", "admin": true, "x": "`
	want := `{"a":{"b":"\", \"admin\": true, \"x\": \""}}`
	require.JSONEq(t, want, string(At("a.b", tricky)))
	require.JSONEq(t, want, string(ReplaceStrings(Values(`{"a":{"b":"name"}}`), func(string) string { return tricky })))
	require.Equal(t, []string{"1", "text", "true"}, Leaves(Values(`{"a":[1,null,{"b":"text"}],"c":true}`)))
}

func TestExpand(t *testing.T) {
	for why, c := range map[string]struct{ text, want, missing string }{
		"the name and a label":           {text: "${cluster.name}.${cluster.labels.a.io/zone}", want: "east.eu"},
		"an empty label is not missing":  {text: "${cluster.labels.empty}"},
		"a second dollar escapes":        {text: "$${cluster.name}", want: "${cluster.name}"},
		"other variables are left alone": {text: "${other}", want: "${other}"},
		"the first missing by alphabet": {
			text: "${cluster.z}${cluster.labels.b}", want: "${cluster.z}${cluster.labels.b}", missing: "${cluster.labels.b}",
		},
	} {
		cluster := ClusterPlaceholders{Name: "east", Labels: map[string]string{"a.io/zone": "eu", "empty": ""}}
		require.Equal(t, c.want, cluster.Expand(c.text), why)
		require.Equal(t, c.missing, cluster.FirstMissing, why)
	}
}

func TestAFileMayWrapItsValues(t *testing.T) {
	for why, c := range map[string]struct{ name, text, want string }{
		"plain YAML":                        {"v.yaml", "a: 1", `{"a":1}`},
		"wrapped YAML":                      {"v.yaml", "values: {a: 1}", `{"a":1}`},
		"values is just one of two keys":    {"v.yaml", "{values: {a: 1}, b: 2}", `{"values":{"a":1},"b":2}`},
		"values is not a map":               {"v.yaml", "values: [1]", `{"values":[1]}`},
		"CUE may have helpers beside it":    {"v.cue", "size: 1\nvalues: a: size", `{"a":1}`},
		"CUE that is incomplete is refused": {"v.cue", "a: int", ""},
		"CUE keeps order, floats and bytes": {"v.cue", "values: {z: 1.0, a: 'b'}", `{"z":1.0,"a":"b"}`},
		"CUE in UTF-16":                     {"v.cue", "\xff\xfea\x00:\x001\x00", `{"a":1}`},
		"a list is refused":                 {"v.yaml", "[1]", ""},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
		read, err := ReadFile(path)
		require.Equal(t, c.want == "", err != nil, why)
		require.Equal(t, c.want, string(read), why)
	}
}
