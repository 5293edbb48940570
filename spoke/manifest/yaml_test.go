package manifest

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	yamlv3 "go.yaml.in/yaml/v3"
	kubectlyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestMarshalLayout(t *testing.T) {
	object, err := Decode([]byte(`{
		"data": {"script": "#!/bin/sh\necho hi\n", "indented": "  a\nb", "on": "yes", "cpu": "100m", "port": "80", "empty": ""},
		"spec": {"args": ["--verbose", "-x"], "none": {}, "list": [], "items": [{"value": 1.5, "name": "a"}, [null, true]]},
		"metadata": {"labels": {"a": "b"}, "name": "web", "annotations": {"x": "a: b"}}, "kind": "Thing", "apiVersion": "v1"}`))
	require.NoError(t, err)
	text, err := Marshal(object)
	require.NoError(t, err)
	require.Equal(t, `apiVersion: v1
kind: Thing
metadata:
  name: web
  labels:
    a: b
  annotations:
    x: "a: b"
data:
  cpu: 100m
  empty: ""
  indented: |2-
      a
    b
  "on": "yes"
  port: "80"
  script: |
    #!/bin/sh
    echo hi
spec:
  args:
  - --verbose
  - "-x"
  items:
  - name: a
    value: 1.5
  - - null
    - true
  list: []
  none: {}
`, string(text))
}

var fragments = []string{
	"\n", "\n", "\n", " ", "  ", "\t", "\r", "\r\n", "a", "word", "---", "...", "- ", "? ", ": ", ":", " #", "#", "'", `"`, `\`,
	"|", ">", "&a", "*a", "!!str", "%", "@", "`", "{", "}", "[", "]", ",", "<<", "=", "~", "$", "(", "/", "-", "+", ".", "_",
	"null", "Null", "y", "N", "On", "true", "FALSE", ".inf", ".NaN", "0", "1", "09", "0x1F", "0o7", "0b1", "1e3", "1_000", "12:30:45",
	"2001-12-14", "T21:59:43Z", "e", "E", "p", "Gi", "\x00", "\x07", "\x1b", "\x7f", "\u0080", "\u0085", "\u009f", "\u00a0",
	"\u2028", "\u2029", "\u200b", "\ufeff", "\ufffd", "\ufffe", "é", "日本", "🌊", "\U0010ffff", strings.Repeat("long ", 210),
}

func randomString(r *rand.Rand) string {
	var s strings.Builder
	for range r.IntN(1 + r.IntN(8)) {
		s.WriteString(fragments[r.IntN(len(fragments))])
	}
	return s.String()
}

func randomFields(r *rand.Rand, depth int) Fields {
	fields := Fields{}
	for range r.IntN(5) {
		fields[randomString(r)] = randomValue(r, depth)
	}
	return fields
}

func randomValue(r *rand.Rand, depth int) Value {
	switch kind := r.IntN(12); {
	case kind < 2 && depth > 0:
		return randomFields(r, depth-1)
	case kind < 4 && depth > 0:
		list := List{}
		for range r.IntN(4) {
			list = append(list, randomValue(r, depth-1))
		}
		return list
	case kind == 4:
		return List{nil, true, false, int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53 + 1), 1e21, 1e-7, math.MaxFloat64}[r.IntN(9)]
	case kind == 5:
		return List{r.Int64() >> r.IntN(64), r.NormFloat64() * math.Pow10(r.IntN(60)-30)}[r.IntN(2)]
	default:
		return randomString(r)
	}
}

// requireRoundTrip reads the document back as kubectl does, and as kustomize and sops do.
func requireRoundTrip(t *testing.T, object Fields) {
	t.Helper()
	sent, err := json.Marshal(object)
	require.NoError(t, err)
	object, err = Decode(sent)
	require.NoError(t, err)
	text, err := Marshal(object)
	require.NoError(t, err)

	var raw json.RawMessage
	decoder := kubectlyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	require.NoError(t, decoder.Decode(&raw), "%s", text)
	read, err := Decode(raw)
	require.NoError(t, err)
	require.Equal(t, object, read, "%s", text)
	require.ErrorIs(t, decoder.Decode(&raw), io.EOF)

	var v3 Fields
	require.NoError(t, yamlv3.Unmarshal(text, &v3), "%s", text)
	raw, err = json.Marshal(v3)
	require.NoError(t, err, "%s", text)
	require.JSONEq(t, string(sent), string(raw), "%s", text)
}

func TestMarshalRoundTripsArbitraryValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	for range 5000 {
		requireRoundTrip(t, Fields{"kind": "Thing", "spec": randomFields(r, 3), "last": randomValue(r, 2)})
	}
}

func FuzzMarshalString(f *testing.F) {
	for _, fragment := range fragments {
		f.Add(fragment)
	}
	f.Fuzz(func(t *testing.T, s string) {
		requireRoundTrip(t, Fields{"spec": Fields{s: List{s, List{s}, Fields{s: s}}}, "value": s})
	})
}
