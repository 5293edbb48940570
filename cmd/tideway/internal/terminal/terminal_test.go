package terminal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATerminalGetsItsOwnColoursAndNobodyElses(t *testing.T) {
	rows := [][]Cell{{{Text: "a\x1b[2J", Colour: Red}, {Text: "b"}}, Cells("c", "d\re")}
	table := func(isTerminal bool) string {
		var text strings.Builder
		Output{Writer: &text, IsTerminal: isTerminal}.Table(rows)
		return text.String()
	}
	t.Setenv("NO_COLOR", "")
	require.Equal(t, "\x1b[31ma�[2J\x1b[0m   b\nc       d�e\n", table(true))
	const plain = "a�[2J   b\nc       d�e\n"
	require.Equal(t, plain, table(false))
	t.Setenv("NO_COLOR", "1")
	require.Equal(t, plain, table(true))
}
