package postbuild

import (
	"maps"
	"slices"
	"strings"
)

// distinctiveLength is the length from which a text that equals a variable's value is taken for that value, and not for a coincidence.
const distinctiveLength = 4

// textEdit says how a template comes to give a new text.
type textEdit struct {
	template template
	// values holds the variables that need new values.
	values map[string]string
}

// speller returns the pieces for a text that is new in a document.
type speller func(text string) template

// editText changes an evaluated template so that it gives text. Lines that stay keep their spelling. In a changed line, either
// the literal text changes around the variables, or one variable gets a new value. editText returns false if a line with
// a variable has changed in another way.
func editText(old template, text string, spell speller) (textEdit, bool) {
	oldLines, newLines := old.lines(), slices.Collect(strings.Lines(text))
	if text == "" {
		newLines = []string{""}
	}
	// result[j] is the template for newLines[j], and position[i] is the j that oldLines[i] has become, or -1.
	result := make([]template, len(newLines))
	position := matchLines(oldLines, newLines)
	for i, j := range position {
		if j >= 0 {
			result[j] = oldLines[i]
		}
	}

	// The lines with variables choose first among the new lines.
	edit := textEdit{values: map[string]string{}}
	for _, withExpression := range []bool{true, false} {
		for i, line := range oldLines {
			if position[i] >= 0 || line.hasExpression() != withExpression {
				continue
			}
			j := successorOf(i, oldLines, newLines, position, result)
			if j < 0 {
				continue
			}
			edited, ok := editLine(line, newLines[j], spell)
			if !ok {
				return textEdit{}, false
			}
			position[i], result[j] = j, edited.template
			maps.Copy(edit.values, edited.values)
		}
	}
	for j, line := range result {
		if line == nil {
			line = spell(newLines[j])
		}
		edit.template = append(edit.template, line...)
	}
	return edit, true
}

// lines splits an evaluated template after each line break in its literal text.
func (t template) lines() (lines []template) {
	var line template
	for _, p := range t {
		if p.isExpression() || p.written != p.text {
			line = append(line, p)
			continue
		}
		for part := range strings.Lines(p.text) {
			line = append(line, piece{written: part, text: part})
			if strings.HasSuffix(part, "\n") {
				lines = append(lines, line)
				line = nil
			}
		}
	}
	if line != nil {
		lines = append(lines, line)
	}
	return lines
}

// matchLines returns, for each old line, the index of the new line with the same text, or -1.
func matchLines(oldLines []template, newLines []string) []int {
	position := slices.Repeat([]int{-1}, len(oldLines))
	// Match the common start and the common end first, so that a line that occurs twice keeps its place.
	head, oldEnd, newEnd := 0, len(oldLines), len(newLines)
	for head < min(oldEnd, newEnd) && oldLines[head].text() == newLines[head] {
		position[head] = head
		head++
	}
	for head < min(oldEnd, newEnd) && oldLines[oldEnd-1].text() == newLines[newEnd-1] {
		oldEnd, newEnd = oldEnd-1, newEnd-1
		position[oldEnd] = newEnd
	}
	free := map[string][]int{}
	for j := head; j < newEnd; j++ {
		free[newLines[j]] = append(free[newLines[j]], j)
	}
	for i := head; i < oldEnd; i++ {
		if text := oldLines[i].text(); len(free[text]) > 0 {
			position[i] = free[text][0]
			free[text] = free[text][1:]
		}
	}
	return position
}

// successorOf returns the new line without a template that old line i has become, or -1 if that line has been removed.
// That is a line in the same place or, for a line with a variable, a line anywhere that has more than half of the old line's text.
func successorOf(i int, oldLines []template, newLines []string, position []int, result []template) int {
	start := 0
	for _, j := range slices.Backward(position[:i]) {
		if j >= 0 {
			start = j + 1
			break
		}
	}
	if !oldLines[i].hasExpression() {
		if start < len(result) && result[start] == nil {
			return start
		}
		return -1
	}
	end := start
	for end < len(result) && result[end] == nil {
		end++
	}
	oldText := oldLines[i].text()
	best, bestSimilarity := -1, -1
	for j, text := range newLines {
		if result[j] != nil {
			continue
		}
		if common := similarity(oldText, text); common > bestSimilarity && (start <= j && j < end || 2*common > len(oldText)) {
			best, bestSimilarity = j, common
		}
	}
	return best
}

func similarity(a, b string) int {
	prefix, suffix := commonEnds(a, b)
	return prefix + suffix
}

// commonEnds returns the lengths of the common prefix and the common suffix of two texts. The two do not overlap.
func commonEnds(a, b string) (prefix, suffix int) {
	shorter := min(len(a), len(b))
	for prefix < shorter && a[prefix] == b[prefix] {
		prefix++
	}
	for prefix+suffix < shorter && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	return prefix, suffix
}

// editLine is editText for one line.
func editLine(old template, text string, spell speller) (textEdit, bool) {
	if edited, ok := editAroundVariables(old, text, spell); ok {
		return textEdit{template: edited}, true
	}
	values := solve(old, text)
	return textEdit{template: old, values: values}, len(values) == 1
}

// editAroundVariables changes only the literal text of a line. It returns false unless text still has the value of each expression.
func editAroundVariables(old template, text string, spell speller) (template, bool) {
	oldText := old.text()
	edited := template{}
	var literal template
	oldOffset, done := 0, 0
	for _, p := range old {
		if p.isExpression() {
			at := locate(oldText, oldOffset, len(p.text), text)
			if at < done {
				return nil, false
			}
			edited = append(append(edited, editLiteral(literal, text[done:at], spell)...), p)
			literal, done = nil, at+len(p.text)
		} else {
			literal = append(literal, p)
		}
		oldOffset += len(p.text)
	}
	return append(edited, editLiteral(literal, text[done:], spell)...), true
}

// locate returns where newText has the value that oldText has at an offset, or -1. A value that has become part of a longer
// word, as 1.0 has in 1.0.1, is no longer there.
func locate(oldText string, offset, length int, newText string) int {
	value := oldText[offset : offset+length]
	standsAt := func(text string, at int) bool {
		left, right := byteAt(text, at-1), byteAt(text, at+length)
		return (left == byteAt(oldText, offset-1) || !isWordByte(left)) && (right == byteAt(oldText, offset+length) || !isWordByte(right))
	}
	prefix, suffix := commonEnds(oldText, newText)
	shifted := offset + len(newText) - len(oldText)
	switch {
	case offset+length <= prefix && standsAt(newText, offset):
		return offset
	case offset >= len(oldText)-suffix && standsAt(newText, shifted):
		return shifted
	case value == "":
		return -1
	}

	// The line has changed on both sides of the value. The value is recognized only if it occurs as often as before.
	occurrences := func(text string) (offsets []int) {
		for at := range len(text) {
			if strings.HasPrefix(text[at:], value) && standsAt(text, at) {
				offsets = append(offsets, at)
			}
		}
		return offsets
	}
	before, after := occurrences(oldText), occurrences(newText)
	if len(before) != len(after) {
		return -1
	}
	at := after[slices.Index(before, offset)]
	if length < distinctiveLength && !strings.HasSuffix(newText[:at], oldText[max(offset-distinctiveLength, 0):offset]) {
		return -1
	}
	return at
}

// byteAt returns the byte at an offset, or 0 outside the text.
func byteAt(text string, offset int) byte {
	if offset < 0 || offset >= len(text) {
		return 0
	}
	return text[offset]
}

// isWordByte reports whether a byte can be part of a name or a version. That includes every byte of a character outside ASCII.
func isWordByte(b byte) bool { return isAlphanumeric(b) || strings.IndexByte("-._+@", b) >= 0 }

func isAlphanumeric(b byte) bool {
	return b >= 0x80 || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// editLiteral returns the pieces for text, with the spelling of old before and after the words that differ. old has no expression.
func editLiteral(old template, text string, spell speller) template {
	oldText := old.text()
	if oldText == text {
		return old
	}
	prefix, suffix := commonEnds(oldText, text)
	for isWordByte(byteAt(text, prefix-1)) {
		prefix--
	}
	for isWordByte(byteAt(text, len(text)-suffix)) {
		suffix--
	}
	return slices.Concat(old.slice(0, prefix), spell(text[prefix:len(text)-suffix]), old.slice(len(oldText)-suffix, len(oldText)))
}

// slice returns the pieces that give the text from start to end. The template has no expression.
func (t template) slice(start, end int) (part template) {
	for _, p := range t {
		from, to := max(start, 0), min(end, len(p.text))
		if from == 0 && to == len(p.text) {
			part = append(part, p)
		} else if from < to {
			part = append(part, piece{written: p.text[from:to], text: p.text[from:to]})
		}
		start, end = start-len(p.text), end-len(p.text)
	}
	return part
}

// solve returns each variable that would make an evaluated line give text if it alone had another value, with that value.
func solve(line template, text string) map[string]string {
	solutions := map[string]string{}
	for first, candidate := range line {
		if !candidate.settable {
			continue
		}
		isUse := func(p piece) bool { return p.settable && p.variables[0] == candidate.variables[0] }
		if slices.IndexFunc(line, isUse) != first {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(line), isUse)
		start, spare := len(line[:first].text()), len(text)-len(others.text())
		if spare < 0 {
			continue
		}
		value := text[start : start+spare/(len(line)-len(others))]
		solved := slices.Clone(line)
		for i, p := range solved {
			if isUse(p) {
				solved[i].text = value
			}
		}
		if solved.text() == text {
			solutions[candidate.variables[0]] = value
		}
	}
	return solutions
}
