package credscan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// deep is more indentation than a key's own is followed for, so each line with it seems to be below the line before.
var deep = strings.Repeat(" ", maxName+6)

func TestAValueThatIsBelowManyKeysIsFoundOnce(t *testing.T) {
	require.Len(t, findInText(strings.Repeat(deep+"- password:#\n", 1000)), 999)
}

func TestABlockWithinAHarmlessBlockIsJudgedByItself(t *testing.T) {
	text := deep + "token: |\n" + deep + "vault:shop\n" + deep + "token: |\n" + deep + "hunter2\n"
	require.Equal(t, []string{deep + "hunter2\n"}, Finding{text: text, spans: findInText(text)}.Secrets())
}

// BenchmarkFindInHostileText should show the same speed for both sizes of each text.
func BenchmarkFindInHostileText(b *testing.B) {
	for name, unit := range map[string]string{
		"expressions": "token={a ", "one long value": "key=", "one long value with digits": "key=1", "commands": "mysql\t",
		"data sources": "a:$A@tcp(", "blocks": deep + "key: |\n", "lists": deep + "- key:#\n",
	} {
		for _, size := range []int{100_000, 1_000_000} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					findInText(text)
				}
			})
		}
	}
}
