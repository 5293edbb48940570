package yamledit

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// space holds the white space characters of YAML.
const space = " \t\r\n"

// sourceText finds the byte offsets at which the parser's nodes start and end in a document's text.
// The parser itself gives only the line and the column at which each node starts.
type sourceText struct {
	// text is the document. It always ends in a line break.
	text string
	// lines holds the offset at which each line starts, with lines counted as the parser counts them.
	lines []int
	// cursor is the last position that the method start has looked up. Continuing from there keeps the cost linear
	// when many nodes are on one long line, as in compact JSON.
	cursor struct{ line, column, offset int }
}

// lineBreak matches every sequence that the YAML parser counts as the end of a line.
var lineBreak = regexp.MustCompile(`\r\n|[\n\r\x{85}\x{2028}\x{2029}]`)

func newSourceText(text string) *sourceText {
	s := &sourceText{text: text, lines: []int{0}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		s.lines = append(s.lines, at[1])
	}
	return s
}

// start returns the offset at which a node starts, including its anchor and its tag.
func (s *sourceText) start(node *yaml.Node) int {
	if node.Line > len(s.lines) {
		return len(s.text)
	}
	cursor := &s.cursor
	if cursor.line != node.Line {
		cursor.line = node.Line
		cursor.column = 1
		cursor.offset = s.lines[node.Line-1]
	}
	// The parser's columns count characters, not bytes.
	for cursor.column < node.Column {
		_, width := utf8.DecodeRuneInString(s.text[cursor.offset:])
		cursor.offset += width
		cursor.column++
	}
	for cursor.column > node.Column {
		_, width := utf8.DecodeLastRuneInString(s.text[:cursor.offset])
		cursor.offset -= width
		cursor.column--
	}
	return cursor.offset
}

// contentStart returns the offset at which a node's value starts, after its anchor and its tag.
func (s *sourceText) contentStart(node *yaml.Node) int {
	at := s.start(node)
	for s.charIn(at, "&!") {
		for at < len(s.text) && !s.charIn(at, space) && (!s.charIn(at, ",]}") || node.Anchor == "") {
			at++
		}
		if !isImplicitNull(node) {
			at = s.nextToken(at)
		}
	}
	return at
}

// charIn reports whether the text has one of chars at an offset.
func (s *sourceText) charIn(at int, chars string) bool {
	return at < len(s.text) && strings.IndexByte(chars, s.text[at]) >= 0
}

// nextToken returns the first offset, starting from at, that is neither white space nor part of a comment.
func (s *sourceText) nextToken(at int) int {
	for s.charIn(at, space+"#") {
		if s.text[at] == '#' {
			at = s.lineEnd(at)
		} else {
			at++
		}
	}
	return at
}

func (s *sourceText) lineStart(at int) int { return strings.LastIndexByte(s.text[:at], '\n') + 1 }

// lineEnd returns the offset after the next line break, which is where the following line starts.
func (s *sourceText) lineEnd(at int) int {
	if i := strings.IndexByte(s.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(s.text)
}

func (s *sourceText) column(at int) int { return at - s.lineStart(at) }

// startsLine reports whether only indentation precedes an offset on its line.
func (s *sourceText) startsLine(at int) bool {
	return strings.Trim(s.text[s.lineStart(at):at], " \t") == ""
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func isBlockScalar(node *yaml.Node) bool { return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isBlockCollection(node *yaml.Node) bool { return len(node.Content) > 0 && !isFlow(node) }

// isImplicitNull reports whether a node is a null that has no text, like the value in "key:".
func isImplicitNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}

// end returns the offset after a node's last character.
func (s *sourceText) end(node *yaml.Node) int {
	if isBlockCollection(node) {
		return s.end(node.Content[len(node.Content)-1])
	}
	at := s.contentStart(node)
	switch {
	case node.Kind == yaml.AliasNode:
		return min(at+len("*")+len(node.Value), len(s.text))
	case isFlow(node):
		return s.closingBracket(node, at) + 1
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return s.quotedEnd(at)
	case isBlockScalar(node):
		return s.blockScalarEnd(node, at)
	default:
		return s.skipValue(at, node.Value)
	}
}

// closingBracket returns the offset of the bracket that closes a flow collection.
func (s *sourceText) closingBracket(node *yaml.Node, opening int) int {
	at := opening + 1
	if len(node.Content) > 0 {
		at = s.end(node.Content[len(node.Content)-1])
	}
	at = s.nextToken(at)
	for s.charIn(at, ",:") {
		at = s.nextToken(at + 1)
	}
	return min(at, len(s.text)-1)
}

// quotedEnd returns the offset after the quote that closes a quoted scalar.
func (s *sourceText) quotedEnd(opening int) int {
	for at := opening + 1; at < len(s.text); at++ {
		quote, c := s.text[opening], s.text[at]
		isEscape := quote == '"' && c == '\\' || quote == '\'' && c == quote && s.charIn(at+1, "'")
		if isEscape {
			at++
		} else if c == quote {
			return at + 1
		}
	}
	return len(s.text)
}

// blockScalarEnd returns the offset of the line break that ends a block scalar. header is the offset of its "|" or ">".
func (s *sourceText) blockScalarEnd(node *yaml.Node, header int) int {
	last := header
	if strings.Trim(node.Value, space) != "" {
		last = s.skipValue(s.lineEnd(header), node.Value)
	}
	end := s.lineEnd(last)
	// With "+" in the header, the empty lines after the text are part of the value.
	keepsEmptyLines := strings.Contains(s.text[header:s.blockHeaderEnd(header)], "+")
	for keepsEmptyLines && end < len(s.text) && strings.Trim(s.text[end:s.lineEnd(end)], space) == "" {
		end = s.lineEnd(end)
	}
	return len(strings.TrimSuffix(strings.TrimSuffix(s.text[:end], "\n"), "\r"))
}

// blockHeaderEnd returns the offset after the header of a block scalar, such as "|-" or ">2".
func (s *sourceText) blockHeaderEnd(at int) int {
	for s.charIn(at, "|>+-123456789") {
		at++
	}
	return at
}

// skipValue returns the offset after a value that starts at the given offset and is written without escapes.
// It counts only the characters that are not white space, because folding and indentation change the white space.
func (s *sourceText) skipValue(at int, value string) int {
	for i := range len(value) {
		if strings.IndexByte(space, value[i]) < 0 {
			for s.charIn(at, space) {
				at++
			}
			at = min(at+1, len(s.text))
		}
	}
	return at
}
