package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Marshal writes an object as one YAML document that kubectl reads back exactly.
// Equal objects give equal bytes.
//
// The YAML libraries lose some strings on a round trip, and an upgrade that changed their layout would rewrite
// every mirror. Objects hold only JSON values, which take little to write.
func Marshal(object Fields) ([]byte, error) {
	return MarshalWithHeader("", object)
}

// Mark starts every document that Tideway creates. It is how a hub with no memory knows its own.
const Mark = "# Mirrored by Tideway.\n"

// MarshalWithHeader is Marshal behind some text.
func MarshalWithHeader(text string, object Fields) ([]byte, error) {
	e := yamlEncoder{Layout: Compact, out: append(make([]byte, 0, 2048), text...)}
	e.mapping(object, Root.Keys(object), 0, false)
	return slices.Clip(slices.Clone(e.out)), e.err
}

// A parser gives up on a key without "? " after 1024 characters.
const maxSimpleKey = 1000

// Layout is how a document is indented.
type Layout struct {
	// Step is how far a map is indented under its key, from 1 to 9, and ListStep how far a list is.
	Step, ListStep int
	// Quoted keeps text of several lines on one.
	Quoted bool
}

// Compact is the layout of Marshal, and of kubectl.
var Compact = Layout{Step: 2}

// Block returns the lines of a map or a list that is not empty, starting at a column.
func (l Layout) Block(value Value, column int) []byte {
	e := yamlEncoder{Layout: l}
	switch value := value.(type) {
	case Fields:
		e.mapping(value, Root.Keys(value), column, false)
	case List:
		e.sequence(value, column, false)
	}
	return e.out
}

// Inline returns a scalar, or an empty map or list, on one line.
func Inline(value Value) string {
	item := Layout{Quoted: true}.Block(List{value}, 0)
	return string(item[len("- ") : len(item)-1])
}

type yamlEncoder struct {
	Layout
	out []byte
	err error
}

// Position is where a map is in a document. It names the keys that are written first there.
type Position []string

// The positions that do not depend on a key.
var (
	Root   = Position{"apiVersion", "kind", "metadata"}
	InList = Position{"name"}
)

// Under returns the position of the value of a key.
func Under(key string) Position {
	if key == "metadata" {
		return Position{"name", "namespace", "labels"}
	}
	return nil
}

// Keys returns the keys of m in the order that Marshal writes them.
func (first Position) Keys(m Fields) []string {
	rank := func(key string) int {
		if i := slices.Index(first, key); i >= 0 {
			return i
		}
		return len(first)
	}
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int {
		if byRank := rank(a) - rank(b); byRank != 0 {
			return byRank
		}
		return strings.Compare(a, b)
	})
}

// mapping writes a map that is not empty. If inline, its first line has been started by a dash.
func (e *yamlEncoder) mapping(m Fields, keys []string, indent int, inline bool) {
	for i, key := range keys {
		if i > 0 || !inline {
			e.indent(indent)
		}
		e.key(key, indent)
		switch value := m[key].(type) {
		case Fields:
			if len(value) == 0 {
				e.out = append(e.out, " {}\n"...)
				continue
			}
			e.out = append(e.out, '\n')
			e.mapping(value, Under(key).Keys(value), indent+e.Step, false)
		case List:
			if len(value) == 0 {
				e.out = append(e.out, " []\n"...)
				continue
			}
			e.out = append(e.out, '\n')
			e.sequence(value, indent+e.ListStep, false)
		default:
			e.out = append(e.out, ' ')
			e.scalar(value, indent)
		}
	}
}

func (e *yamlEncoder) key(key string, indent int) {
	start := len(e.out)
	e.singleLine(key)
	if len(e.out)-start > maxSimpleKey {
		e.out = append(slices.Insert(e.out, start, '?', ' '), '\n')
		e.indent(indent)
	}
	e.out = append(e.out, ':')
}

func (e *yamlEncoder) sequence(list List, indent int, inline bool) {
	for i, item := range list {
		if i > 0 || !inline {
			e.indent(indent)
		}
		e.out = append(e.out, "- "...)
		switch value := item.(type) {
		case Fields:
			if len(value) == 0 {
				e.out = append(e.out, "{}\n"...)
			}
			e.mapping(value, InList.Keys(value), indent+len("- "), true)
		case List:
			if len(value) == 0 {
				e.out = append(e.out, "[]\n"...)
			}
			e.sequence(value, indent+len("- "), true)
		default:
			e.scalar(value, indent)
		}
	}
}

func (e *yamlEncoder) scalar(value Value, indent int) {
	switch value := value.(type) {
	case nil:
		e.out = append(e.out, "null"...)
	case bool:
		e.out = strconv.AppendBool(e.out, value)
	case int64:
		e.out = strconv.AppendInt(e.out, value, 10)
	case float64:
		number := strconv.FormatFloat(value, 'g', -1, 64)
		// YAML 1.1 takes an exponent for a float only after a decimal point.
		if !strings.Contains(number, ".") {
			number = strings.Replace(number, "e", ".0e", 1)
		}
		e.out = append(e.out, number...)
	case string:
		if !e.Quoted && fitsBlock(value) {
			e.literalBlock(value, indent)
			return
		}
		e.singleLine(value)
	default:
		e.err = fmt.Errorf("write a %T as YAML: not a JSON value", value)
	}
	e.out = append(e.out, '\n')
}

func (e *yamlEncoder) singleLine(s string) {
	if fitsPlain(s) {
		e.out = append(e.out, s...)
		return
	}
	// For valid UTF-8, each escape that Go writes means the same in YAML.
	e.out = strconv.AppendQuote(e.out, strings.ToValidUTF8(s, string(utf8.RuneError)))
}

func (e *yamlEncoder) literalBlock(s string, indent int) {
	e.out = append(e.out, '|')
	if strings.ContainsAny(s[:1], " \t\n") {
		e.out = append(e.out, strconv.Itoa(e.Step)...)
	}
	switch {
	case !strings.HasSuffix(s, "\n"):
		e.out = append(e.out, '-')
	case strings.HasSuffix(s, "\n\n"):
		e.out = append(e.out, '+')
	}
	e.out = append(e.out, '\n')
	for line := range strings.SplitSeq(strings.TrimSuffix(s, "\n"), "\n") {
		if line != "" {
			e.indent(indent + e.Step)
		}
		e.out = append(append(e.out, line...), '\n')
	}
}

func (e *yamlEncoder) indent(n int) {
	for range n {
		e.out = append(e.out, ' ')
	}
}

func fitsBlock(s string) bool {
	return strings.Contains(s, "\n") && strings.TrimSpace(s) != "" &&
		!strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && !printable(r) })
}

func printable(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= ' ' && r <= '~'
	}
	return r != utf8.RuneError && unicode.IsGraphic(r)
}

// fitsPlain reports whether s is a string without quotes, in YAML 1.1 and 1.2 alike.
func fitsPlain(s string) bool {
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return !printable(r) }) ||
		strings.ContainsAny(s[len(s)-1:], " :") || strings.Contains(s, ": ") || strings.Contains(s, " #") {
		return false
	}
	first, _ := utf8.DecodeRuneInString(s)
	switch {
	case unicode.IsLetter(first):
		return len(s) > len("false") || !slices.Contains(yamlKeywords, strings.ToLower(s))
	case first >= '0' && first <= '9':
		// 100m, 1Gi and 10.0.0.0/8 have a character that no number or date has.
		return strings.Trim(s, "0123456789abcdefABCDEFoOxXtTZ_+-.:, ") != ""
	case first == '-':
		return len(s) > 2 && s[1] == '-' && unicode.IsLetter(rune(s[2]))
	default:
		return first == '/' || first == '$' || first == '('
	}
}

var yamlKeywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
