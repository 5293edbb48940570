package yamledit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMemoDoesNotChangeWhatIsParsed(t *testing.T) {
	var text strings.Builder
	for i := range minMemoDocuments {
		fmt.Fprintf(&text, "---\n# A comment.\nname: item-%d\nvalues: [on, '1', 1.5, 1e30, 9007199254740993, null, <&>]\n", i)
	}
	text.WriteString("---\nitems: [a]\n---\nk: 1\nk: 2\n---\n- list\n")
	_, memo, err := ParseAgain("a.yaml", []byte(text.String()), Memo{})
	require.Nil(t, err)
	require.Len(t, memo.byText, minMemoDocuments)

	changed := []byte(strings.Replace(text.String(), "name: item-3\n", "name: other\nmore: lines\n", 1))
	want, _ := Parse("a.yaml", changed)
	got, next, _ := ParseAgain("a.yaml", changed, memo)
	require.Equal(t, want, got)
	require.Len(t, next.byText, minMemoDocuments, "the old version of the document is forgotten")
}
