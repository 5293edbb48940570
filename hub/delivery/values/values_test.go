package values

import (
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
