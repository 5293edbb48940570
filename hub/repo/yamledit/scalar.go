package yamledit

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// restyled replaces a scalar by one in the same style. It reports false if that style does not suit the new value.
func (e *documentEditor) restyled(s blockEntry, old, want manifest.Value) ([]splice, bool) {
	node := s.node
	if e.style.Quoted || node.Kind != yaml.ScalarNode || isEmpty(node) || isCollection(want) {
		return nil, false
	}
	start, end := e.content(node), e.end(node)
	was, _ := old.(string)
	text, isString := want.(string)
	folded := node.Style&yaml.FoldedStyle != 0 || node.Style == 0 && strings.Contains(e.text[start:end], "\n")
	if folded && isString {
		if word, ok := e.reworded(node, was, text); ok {
			return []splice{word}, true
		}
	}
	switch quoted := node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0; {
	case isBlockScalar(node) && isString:
		return e.literal(s, text)
	case isBlockScalar(node), strings.Contains(text, "\n") && (!quoted || !strings.Contains(was, "\n")):
		return nil, false
	case !isString && node.Style&yaml.TaggedStyle != 0:
		start = e.start(node)
	}
	return []splice{{start: start, end: end, text: e.inline(node, want, false)}}, true
}

var octal = regexp.MustCompile(`^0[0-7]+$`)

// inline returns a scalar on one line, in the quotes that the node had.
func (e *documentEditor) inline(node *yaml.Node, want manifest.Value, inFlow bool) string {
	text, isString := want.(string)
	number, isInteger := want.(int64)
	switch {
	case e.style.json || e.style.Quoted && isString:
		return jsonText(want, "", "")
	case isInteger && number > 0 && node.Style == 0 && octal.MatchString(node.Value):
		return "0" + strconv.FormatInt(number, 8)
	case !isString:
	case node.Style&yaml.SingleQuotedStyle != 0 && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case node.Style&yaml.DoubleQuotedStyle != 0, inFlow && strings.ContainsAny(text, ",[]{}?"):
		return strconv.Quote(text)
	case !inFlow && staysPlain(text):
		return text
	}
	return manifest.Inline(want)
}

var version = regexp.MustCompile(`^\d+(\.\d+){2}[\w.+-]*$|^[._][\w./-]*/[\w./-]*$`)

// staysPlain knows strings that people leave unquoted, and that Marshal quotes to be safe.
func staysPlain(text string) bool { return version.MatchString(text) }

// literal writes text as a block with the indentation that the old one had.
func (e *documentEditor) literal(s blockEntry, text string) ([]splice, bool) {
	column, layout := e.column(s.start), e.style.Layout
	body := e.text[e.lineEnd(e.content(s.node)):s.end]
	if step := e.column(s.end-len(strings.TrimLeft(body, space))) - column; step > 0 && step < 10 && !strings.HasPrefix(strings.TrimLeft(s.node.Value, "\n"), " ") {
		layout.Step = step
	}
	// A line of its own makes a block of any text that fits one.
	oneLine := !strings.Contains(text, "\n")
	if oneLine {
		text += "\n"
	}
	head, body, _ := strings.Cut(string(layout.Block(manifest.Fields{"k": text}, column)[column+len("k:"):]), "\n")
	if oneLine {
		head += "-"
	}
	return e.replace(s, head, body), strings.HasPrefix(head, " |")
}

// reworded changes the differing part of a folded scalar, where that is on one line.
func (e *documentEditor) reworded(node *yaml.Node, was, text string) (splice, bool) {
	before, after := 0, 0
	for before < min(len(was), len(text)) && was[before] == text[before] {
		before++
	}
	before = strings.LastIndexAny(was[:before], space) + 1
	for after < min(len(was), len(text))-before && was[len(was)-1-after] == text[len(text)-1-after] {
		after++
	}
	start := e.content(node)
	if isBlockScalar(node) {
		start = e.lineEnd(start)
	}
	for start = e.past(start, was[:before]); e.is(start, space); {
		start++
	}
	gone, come := was[before:len(was)-after], text[before:len(text)-after]
	return splice{start: start, end: start + len(gone), text: come},
		strings.HasPrefix(e.text[start:], gone) && !strings.Contains(gone+come, "\n")
}
