// Package terminal prints output for people: with colours and progress on a terminal, and as plain text to a file or a pipe.
// Line, Diff, Table and Paint replace control characters, so text from a cluster or a commit cannot send escape sequences.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Colour is the parameter of the ANSI escape sequence that sets a text's colour or weight.
type Colour string

// The colours and weights. Plain prints no escape sequence.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Output is standard output or standard error.
type Output struct {
	io.Writer
	// IsTerminal is false for a file, a pipe and a dumb terminal.
	IsTerminal bool
}

// Of wraps a writer, and detects whether it is a terminal.
func Of(w io.Writer) Output {
	file, ok := w.(*os.File)
	return Output{Writer: w, IsTerminal: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// Paint returns text with its control characters replaced, including line breaks but not tabs.
// On a terminal the text also gets the colour, unless $NO_COLOR is set.
func (o Output) Paint(colour Colour, text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\t' {
			return r
		}
		return utf8.RuneError
	}, text)
	if colour == Plain || !o.IsTerminal || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Line formats its arguments, passes the result through Paint, and prints it as one line.
func (o Output) Line(colour Colour, format string, args ...any) {
	fmt.Fprintln(o, o.Paint(colour, fmt.Sprintf(format, args...)))
}

// diffColours maps the first character of a line in a unified diff to the line's colour.
var diffColours = map[byte]Colour{'+': Green, '-': Red, '@': Cyan, '\\': Faint}

// Diff prints the hunks of a unified diff.
func (o Output) Diff(hunks string) {
	for line := range strings.Lines(hunks) {
		o.Line(diffColours[line[0]], "%s", strings.TrimSuffix(line, "\n"))
	}
}

// Cell is one column of one row in a table.
type Cell struct {
	Text   string
	Colour Colour
}

// Cells returns a cell without a colour for each text.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Table prints rows in aligned columns, as kubectl does. It cannot use text/tabwriter, which counts escape sequences as width.
func (o Output) Table(rows [][]Cell) {
	const gap = 3
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.Text))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(o.Paint(cell.Colour, cell.Text) + strings.Repeat(" ", widths[i]+gap-utf8.RuneCountInString(cell.Text)))
		}
		fmt.Fprintln(o, strings.TrimRight(line.String(), " "))
	}
}

// eraseLine moves the cursor to the start of its line, and erases the line.
const eraseLine = "\r\x1b[K"

// Progress returns a function that shows how far a stage of work has come. On a terminal it rewrites one line,
// and erases that line when the stage is done. Elsewhere it prints a new line every few seconds. Quick work shows nothing.
func (o Output) Progress() func(stage string, done, total int) {
	interval := 5 * time.Second
	if o.IsTerminal {
		interval = 100 * time.Millisecond
	}
	shown := time.Now()
	return func(stage string, done, total int) {
		if done == total && o.IsTerminal {
			fmt.Fprint(o, eraseLine)
			return
		}
		if time.Since(shown) < interval {
			return
		}
		text := o.Paint(Faint, fmt.Sprintf("%s: %d of %d", stage, done, total))
		if o.IsTerminal {
			fmt.Fprint(o, eraseLine, text)
		} else {
			fmt.Fprintln(o, text)
		}
		shown = time.Now()
	}
}

// Clear clears the screen of a terminal. Any other output gets a blank line.
func (o Output) Clear() {
	if o.IsTerminal {
		fmt.Fprint(o, "\x1b[H\x1b[2J")
	} else {
		fmt.Fprintln(o)
	}
}
