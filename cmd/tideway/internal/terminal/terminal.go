// Package terminal writes for people: in colour and with progress on a terminal, and plainly anywhere else.
// Text from a cluster or a commit cannot move the cursor.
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

// Colour is an ANSI parameter.
type Colour string

// The colours.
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

// Of finds out what a writer is.
func Of(w io.Writer) Output {
	file, ok := w.(*os.File)
	return Output{Writer: w, IsTerminal: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// Paint returns one line of text, safe to print.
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

// Line prints a line.
func (o Output) Line(colour Colour, format string, args ...any) {
	fmt.Fprintln(o, o.Paint(colour, fmt.Sprintf(format, args...)))
}

// Diff prints the hunks of a unified diff.
func (o Output) Diff(hunks string) {
	for line := range strings.Lines(hunks) {
		o.Line(map[byte]Colour{'+': Green, '-': Red, '@': Cyan, '\\': Faint}[line[0]], "%s", strings.TrimSuffix(line, "\n"))
	}
}

// Cell is a part of a table's row.
type Cell struct {
	Text   string
	Colour Colour
}

// Cells returns plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Table prints rows as kubectl does. A tabwriter would count the colours' escapes as width.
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

// Progress returns a function that shows how far a stage has come: in place on a terminal, and elsewhere
// in a line every few seconds. Quick work shows nothing.
func (o Output) Progress() func(stage string, done, total int) {
	interval := 5 * time.Second
	if o.IsTerminal {
		interval = 100 * time.Millisecond
	}
	shown := time.Now()
	return func(stage string, done, total int) {
		switch text := o.Paint(Faint, fmt.Sprintf("%s: %d of %d", stage, done, total)); {
		case done == total && o.IsTerminal:
			fmt.Fprint(o, "\r\x1b[K")
		case time.Since(shown) < interval:
		case o.IsTerminal:
			fmt.Fprint(o, "\r\x1b[K", text)
			shown = time.Now()
		default:
			fmt.Fprintln(o, text)
			shown = time.Now()
		}
	}
}

// Clear empties a terminal, or leaves a blank line.
func (o Output) Clear() {
	if o.IsTerminal {
		fmt.Fprint(o, "\x1b[H\x1b[2J")
	} else {
		fmt.Fprintln(o)
	}
}
