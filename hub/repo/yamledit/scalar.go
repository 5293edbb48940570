package yamledit

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// editScalar replaces an entry's scalar with a scalar in the same style: plain, quoted or block.
// It returns false if either value is not a scalar, or if the old style does not suit the new value.
func (e *documentEditor) editScalar(entry blockEntry, old, want manifest.Value) ([]splice, bool) {
	node := entry.node
	if e.style.Quoted || node.Kind != yaml.ScalarNode || isImplicitNull(node) || isCollection(want) {
		return nil, false
	}
	start, end := e.contentStart(node), e.end(node)
	oldText, _ := old.(string)
	newText, isString := want.(string)
	// A plain scalar that runs over several lines is folded too.
	folded := node.Style&yaml.FoldedStyle != 0 || node.Style == 0 && strings.Contains(e.text[start:end], "\n")
	if folded && isString {
		if words, ok := e.editFolded(node, oldText, newText); ok {
			return []splice{words}, true
		}
	}
	if isBlockScalar(node) {
		if !isString || e.anchors.moved[node] {
			return nil, false
		}
		return e.replaceBlockScalar(entry, newText)
	}
	// Text of several lines becomes a block scalar, unless the author already wrote such text in quotes here.
	quoted := node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0
	if strings.Contains(newText, "\n") && (!quoted || !strings.Contains(oldText, "\n")) {
		return nil, false
	}
	// A tag such as !!str would be wrong for a value that is not a string, so it is replaced too.
	if !isString && node.Style&yaml.TaggedStyle != 0 {
		start = e.start(node)
	}
	return []splice{{start: start, end: end, text: e.inlineScalar(node, want, false)}}, true
}

var octal = regexp.MustCompile(`^0[0-7]+$`)

// inlineScalar returns want on one line. Where the value allows, it is written like node: in the same quotes,
// or in octal like a file mode. inFlow says that the value goes between brackets, where more characters need quotes.
func (e *documentEditor) inlineScalar(node *yaml.Node, want manifest.Value, inFlow bool) string {
	text, isString := want.(string)
	number, isInteger := want.(int64)
	switch {
	case e.style.json || e.style.Quoted && isString:
		return jsonText(want, "", "")
	case isInteger && number > 0 && node.Style == 0 && octal.MatchString(node.Value):
		return "0" + strconv.FormatInt(number, 8)
	case !isString:
		return manifest.Inline(want)
	case node.Style&yaml.SingleQuotedStyle != 0 && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case node.Style&yaml.DoubleQuotedStyle != 0, inFlow && strings.ContainsAny(text, ",[]{}?"):
		return strconv.Quote(text)
	case !inFlow && versionOrPath.MatchString(text):
		return text
	default:
		return manifest.Inline(want)
	}
}

// versionOrPath matches versions such as 1.2.3 and paths such as ./base.
// People leave these unquoted, whereas manifest.Inline would quote them to be safe.
var versionOrPath = regexp.MustCompile(`^\d+(\.\d+){2}[\w.+-]*$|^[._][\w./-]*/[\w./-]*$`)

// replaceBlockScalar replaces an entry's block scalar with a literal block ("|") of the same indentation.
// It returns false if text cannot be written as a block.
func (e *documentEditor) replaceBlockScalar(entry blockEntry, text string) ([]splice, bool) {
	column := e.column(entry.start)
	layout := e.style.Layout
	oldBody := e.text[e.lineEnd(e.contentStart(entry.node)):entry.end]
	step := e.column(entry.end-len(strings.TrimLeft(oldBody, space))) - column
	// If the old value itself starts with spaces, its first line does not show the block's indentation.
	startsWithSpace := strings.HasPrefix(strings.TrimLeft(entry.node.Value, "\n"), " ")
	if step > 0 && step < 10 && !startsWithSpace {
		layout.Step = step
	}
	// Layout.Block writes a block only for text with a line break. So a single line is given one,
	// and "-" in the block's header strips that line break again.
	oneLine := !strings.Contains(text, "\n")
	if oneLine {
		text += "\n"
	}
	head, body, _ := strings.Cut(string(layout.Block(manifest.Fields{"k": text}, column)[column+len("k:"):]), "\n")
	if oneLine {
		head += "-"
	}
	isBlock := strings.HasPrefix(head, " |")
	if entry.node.Anchor != "" {
		head = " &" + entry.node.Anchor + head
	}
	return e.replaceValue(entry, head, body), isBlock
}

// editFolded replaces only the differing part of a folded scalar, so that the author's line breaks stay.
// It returns false unless that part lies on one line.
func (e *documentEditor) editFolded(node *yaml.Node, oldText, newText string) (splice, bool) {
	// prefix and suffix are the lengths of what the two texts have in common. The prefix ends at the start of a word.
	shorter := min(len(oldText), len(newText))
	prefix, suffix := 0, 0
	for prefix < shorter && oldText[prefix] == newText[prefix] {
		prefix++
	}
	prefix = strings.LastIndexAny(oldText[:prefix], space) + 1
	for suffix < shorter-prefix && oldText[len(oldText)-1-suffix] == newText[len(newText)-1-suffix] {
		suffix++
	}
	start := e.contentStart(node)
	if isBlockScalar(node) {
		start = e.lineEnd(start)
	}
	start = e.skipValue(start, oldText[:prefix])
	for e.charIn(start, space) {
		start++
	}
	removed := oldText[prefix : len(oldText)-suffix]
	inserted := newText[prefix : len(newText)-suffix]
	onOneLine := strings.HasPrefix(e.text[start:], removed) && !strings.Contains(removed+inserted, "\n")
	return splice{start: start, end: start + len(removed), text: inserted}, onOneLine
}
