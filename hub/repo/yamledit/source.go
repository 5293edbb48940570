package yamledit

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// sourceText finds where in a document's text the parser's nodes are. The parser only says where each starts.
// The text ends in a line break.
type sourceText struct {
	text string
	// lines are the offsets at which the parser's lines start.
	lines []int
	// last is the position that was looked up last. It keeps a walk along one long line linear.
	last struct{ line, column, offset int }
}

var lineBreak = regexp.MustCompile(`\r\n|[\n\r\x{85}\x{2028}\x{2029}]`)

func newSource(text string) *sourceText {
	s := &sourceText{text: text, lines: []int{0}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		s.lines = append(s.lines, at[1])
	}
	return s
}

// start returns where a node starts, with its anchor and its tag.
func (s *sourceText) start(node *yaml.Node) int {
	at := &s.last
	if node.Line > len(s.lines) {
		return len(s.text)
	}
	if at.line != node.Line {
		at.line, at.column, at.offset = node.Line, 1, s.lines[node.Line-1]
	}
	for ; at.column < node.Column; at.column++ {
		_, width := utf8.DecodeRuneInString(s.text[at.offset:])
		at.offset += width
	}
	for ; at.column > node.Column; at.column-- {
		_, width := utf8.DecodeLastRuneInString(s.text[:at.offset])
		at.offset -= width
	}
	return at.offset
}

// content returns where a node's own text starts, after its anchor and its tag.
func (s *sourceText) content(node *yaml.Node) int {
	at := s.start(node)
	for s.is(at, "&!") {
		for at < len(s.text) && !s.is(at, " \t\r\n") && (!s.is(at, ",]}") || node.Anchor == "") {
			at++
		}
		if !isEmpty(node) {
			at = s.next(at)
		}
	}
	return at
}

func (s *sourceText) is(at int, anyOf string) bool {
	return at < len(s.text) && strings.IndexByte(anyOf, s.text[at]) >= 0
}

// next skips white space and comments.
func (s *sourceText) next(at int) int {
	for s.is(at, " \t\r\n#") {
		if s.text[at] == '#' {
			at = s.lineEnd(at)
		} else {
			at++
		}
	}
	return at
}

func (s *sourceText) lineStart(at int) int { return strings.LastIndexByte(s.text[:at], '\n') + 1 }

// lineEnd returns where the next line starts.
func (s *sourceText) lineEnd(at int) int {
	if i := strings.IndexByte(s.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(s.text)
}

func (s *sourceText) column(at int) int { return at - s.lineStart(at) }

// leads reports whether only indentation precedes an offset on its line.
func (s *sourceText) leads(at int) bool { return strings.Trim(s.text[s.lineStart(at):at], " \t") == "" }

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func isBlockScalar(node *yaml.Node) bool { return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isBlockCollection(node *yaml.Node) bool { return len(node.Content) > 0 && !isFlow(node) }

// isEmpty reports whether a node is a null that is written as nothing.
func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}

// end returns the offset after a node's last character.
func (s *sourceText) end(node *yaml.Node) int {
	if isBlockCollection(node) {
		return s.end(node.Content[len(node.Content)-1])
	}
	at := s.content(node)
	switch {
	case node.Kind == yaml.AliasNode:
		return min(at+len("*")+len(node.Value), len(s.text))
	case isFlow(node):
		return s.closing(node, at) + 1
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return s.quotedEnd(at)
	case isBlockScalar(node):
		return s.blockEnd(node, at)
	default:
		return s.past(at, node.Value)
	}
}

// closing returns the offset of the bracket that closes a flow collection.
func (s *sourceText) closing(node *yaml.Node, opening int) int {
	at := opening + 1
	if len(node.Content) > 0 {
		at = s.end(node.Content[len(node.Content)-1])
	}
	for at = s.next(at); s.is(at, ",:"); {
		at = s.next(at + 1)
	}
	return min(at, len(s.text)-1)
}

func (s *sourceText) quotedEnd(opening int) int {
	for at := opening + 1; at < len(s.text); at++ {
		switch quote, c := s.text[opening], s.text[at]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && s.is(at+1, "'"):
			at++
		case c == quote:
			return at + 1
		}
	}
	return len(s.text)
}

// blockEnd returns the end of a block scalar's last line, before the line break.
func (s *sourceText) blockEnd(node *yaml.Node, header int) int {
	last := header
	if strings.Trim(node.Value, space) != "" {
		last = s.past(s.lineEnd(header), node.Value)
	}
	end := s.lineEnd(last)
	// With "+", the empty lines that follow are text.
	for strings.Contains(s.text[header:s.headerEnd(header)], "+") && end < len(s.text) && strings.Trim(s.text[end:s.lineEnd(end)], space) == "" {
		end = s.lineEnd(end)
	}
	return len(strings.TrimSuffix(strings.TrimSuffix(s.text[:end], "\n"), "\r"))
}

func (s *sourceText) headerEnd(at int) int {
	for s.is(at, "|>+-123456789") {
		at++
	}
	return at
}

const space = " \t\r\n"

// past returns the offset after a value that has no escapes. Folding changes only its white space.
func (s *sourceText) past(at int, value string) int {
	for i := range len(value) {
		if strings.IndexByte(space, value[i]) < 0 {
			for s.is(at, space) {
				at++
			}
			at = min(at+1, len(s.text))
		}
	}
	return at
}
