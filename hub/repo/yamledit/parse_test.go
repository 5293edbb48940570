package yamledit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAParseErrorHasItsLineAndQuotesNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\nb: 1\nc: hunter2: x\n":    "line 4: this is not valid YAML: mapping values are not allowed",
		"a: 1\n---\nhunter2: 1\nhunter2: 2\n": "line 4: a key occurs twice",
		"a: 1\nb: {{ .Values.hunter2 }}\n":    "line 2: a key is a map or a list",
		"0x1: a\n\"1\": hunter2\n":            "line 1: a key occurs in two spellings",
		"on: a\n\"true\": hunter2\n":          "line 1: a key occurs in two spellings",
		"a: !!int hunter2\n":                  "line 1: the document is not YAML that Kubernetes can read",
		"a: *hunter2\n":                       "unknown alias",
		"a: &a [*a]\n":                        "refers to the value that it is in",
		"a: 1\n...\nb: hunter2\n":             "line 3: more follows the end",
		"a:\n\tb: hunter2\n":                  "line 2: this is not valid YAML: found character that cannot start any token",
		"a: 1\r---\rb: 1\r":                   "neither LF nor CRLF",
		"a\x00:\x00":                          "UTF-16",
		"a: caf\xe9\n":                        "UTF-8",
		"{\n\"a\": 1,\n\"hunter2\": 2,\n}\n ": "line 4: this is not valid JSON",
	} {
		name := "a.yaml"
		if strings.Contains(want, "JSON") {
			name = "a.json"
		}
		f, err := Parse(name, []byte(text))
		if err == nil {
			err = f.Documents[len(f.Documents)-1].Err
		}
		require.NotNil(t, err, text)
		require.Contains(t, err.Error(), want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFilePastALimitIsRefusedAsAWhole(t *testing.T) {
	laughs := []byte("a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 30; i++ {
		laughs = fmt.Appendf(laughs, "a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for want, text := range map[string]string{
		"larger than 16 MiB":                                strings.Repeat("#", MaxFileSize+1),
		"more than 100000 documents":                        strings.Repeat("---\n", MaxDocuments+1),
		"more than 200 deep":                                strings.Repeat("[", MaxNesting+1) + strings.Repeat("]", MaxNesting+1),
		"nested too deep":                                   strings.Repeat("[", 100_000),
		"line 8: the document has more than 1000000 values": "good: 1\n---\n" + string(laughs),
		"line 1: the document has more than 1000000 values": "[" + strings.Repeat("0,", 7<<20) + "]",
		"expand to more than 16 MiB":                        "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]",
	} {
		_, err := Parse("a.yaml", []byte(text))
		require.NotNil(t, err, want)
		require.Contains(t, err.Error(), want)
		require.True(t, err.OverLimit)
	}
}
