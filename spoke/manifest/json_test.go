package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func FuzzDecodeAgreesWithKubernetes(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -0, 1.0, 1e3, 9007199254740993, 9223372036854775808, true, false, null, "", {}, []]}`,
		`{"a": "\u0000\ud800<\n", "a": "\xff", "": {"b": {"c": []}}}`, "{\"a\": \"\xff\xfe\"}",
		"null", "[]", "", "{", `{"a": 1} x`, `{"a": 1e999}`, `{"a": [1,]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want Fields
		wantErr := utiljson.Unmarshal(data, &want)
		got, err := Decode(data)
		require.Equal(t, wantErr == nil, err == nil, "%v, %v", wantErr, err)
		if err == nil {
			require.Equal(t, want, got)
		}
	})
}
