package values

import (
	"os"
	"path/filepath"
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
		"large numbers stay exact": {`{"a":9007199254740993}`, `{"b":1}`, `{"a":9007199254740993,"b":1}`},
	} {
		require.Equal(t, c.want, string(Merge(Values(c.base), Values(c.over))), why)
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
		"values is just one of two keys":    {"v.yaml", "{values: {a: 1}, b: 2}", `{"b":2,"values":{"a":1}}`},
		"values is not a map":               {"v.yaml", "values: [1]", `{"values":[1]}`},
		"CUE may have helpers beside it":    {"v.cue", "size: 1\nvalues: a: size", `{"a":1}`},
		"CUE that is incomplete is refused": {"v.cue", "a: int", ""},
		"a list is refused":                 {"v.yaml", "[1]", ""},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
		read, err := ReadFile(path)
		require.Equal(t, c.want == "", err != nil, why)
		require.Equal(t, c.want, string(read), why)
	}
}
