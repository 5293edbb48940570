package manifest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Marshal writes an object as one YAML document that kubectl reads back exactly. Equal objects give equal bytes.
//
// The encoder is Tideway's own for two reasons. The YAML libraries change some strings on a round trip, and a library
// upgrade that changed the layout would rewrite every mirrored file. Objects hold only JSON values, so the encoder is
// small.
func Marshal(object Fields) ([]byte, error) {
	return MarshalBetween("", object, "")
}

// Mark is the comment that starts every document that Tideway creates. The hub stores nothing, so this comment is how it
// tells its own documents from hand-written ones.
const Mark = "# Mirrored by Tideway.\n"

// MarshalBetween returns header, the output of Marshal and footer, in one slice without spare capacity.
func MarshalBetween(header string, object Fields, footer string) ([]byte, error) {
	var text []byte
	err := LendMarshalled(header, object, footer, func(lent []byte) { text = slices.Clip(bytes.Clone(lent)) })
	return text, err
}

// LendMarshalled calls use with what MarshalBetween would return, and saves a copy. The bytes are valid only during the call.
func LendMarshalled(header string, object Fields, footer string, use func([]byte)) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	e := yamlEncoder{Layout: CompactLayout, out: append((*buffer)[:0], header...)}
	e.mapping(object, RootKeyOrder.Keys(object), 0, false)
	e.out = append(e.out, footer...)
	*buffer = e.out
	use(e.out)
	return e.err
}

// Indentation estimates how many bytes of an object's YAML would be indentation.
func Indentation(object Fields) int { return indentationOf(object, 0) }

func indentationOf(value Value, column int) int {
	total := column
	switch value := value.(type) {
	case Fields:
		for _, field := range value {
			total += indentationOf(field, column+CompactLayout.Step)
		}
	case List:
		for _, item := range value {
			total += indentationOf(item, column+len("- "))
		}
	case string:
		total += column * strings.Count(value, "\n")
	}
	return total
}

// buffers holds the buffers of MarshalBetween, which would otherwise spend much of its time on growing them.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// maxSimpleKey is the length above which a key is written in YAML's explicit form, "? key". Parsers accept at most 1024
// characters for a key in the usual form.
const maxSimpleKey = 1000

// Layout is the indentation and the quoting of a YAML document.
type Layout struct {
	// Step is the number of spaces, from 1 to 9, by which a map is indented under its key.
	Step int
	// ListStep is the number of spaces by which the dashes of a list are indented under its key.
	ListStep int
	// Quoted writes a string of several lines as one quoted line, and not as a literal block.
	Quoted bool
}

// CompactLayout is the layout that Marshal and kubectl use: two spaces for a map, and none for a list.
var CompactLayout = Layout{Step: 2}

// Block returns a non-empty map or list as YAML in block style, with every line indented by column spaces.
func (l Layout) Block(value Value, column int) []byte {
	e := yamlEncoder{Layout: l}
	switch value := value.(type) {
	case Fields:
		e.mapping(value, RootKeyOrder.Keys(value), column, false)
	case List:
		e.sequence(value, column, false)
	}
	return e.out
}

// Inline returns a scalar, an empty map or an empty list as YAML on one line.
func Inline(value Value) string {
	item := Layout{Quoted: true}.Block(List{value}, 0)
	return string(item[len("- ") : len(item)-1])
}

// yamlEncoder appends YAML to out. If it meets a value that is not JSON, it sets err and carries on.
type yamlEncoder struct {
	Layout
	out []byte
	err error
}

// KeyOrder is the order of the keys of a map. It lists the keys that come first, and the other keys follow alphabetically.
type KeyOrder []string

// RootKeyOrder is the key order of the map at the top of a document.
var RootKeyOrder = KeyOrder{"apiVersion", "kind", "metadata"}

// ListItemKeyOrder is the key order of a map that is an item of a list.
var ListItemKeyOrder = KeyOrder{"name"}

// KeyOrderUnder returns the key order of a map that is the value of the given key.
func KeyOrderUnder(key string) KeyOrder {
	if key == "metadata" {
		return KeyOrder{"name", "namespace", "labels"}
	}
	return nil
}

// Keys returns the keys of m in this order.
func (first KeyOrder) Keys(m Fields) []string {
	rank := func(key string) int {
		if i := slices.Index(first, key); i >= 0 {
			return i
		}
		return len(first)
	}
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.SortFunc(keys, func(a, b string) int {
		if byRank := rank(a) - rank(b); byRank != 0 {
			return byRank
		}
		return strings.Compare(a, b)
	})
	return keys
}

// mapping writes the keys of a map in the given order. inline says that a list's dash has started the first line already.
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
			e.mapping(value, KeyOrderUnder(key).Keys(value), indent+e.Step, false)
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

// sequence writes the items of a list. inline says that an outer list's dash has started the first line already.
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
			e.mapping(value, ListItemKeyOrder.Keys(value), indent+len("- "), true)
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

// scalar writes a value that is neither a map nor a list, and ends the line.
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
		// YAML 1.1 reads 1e+21 as a string. A float needs a decimal point before its exponent.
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

// singleLine writes a string on one line, in quotes unless it is safe without them.
func (e *yamlEncoder) singleLine(s string) {
	if fitsPlain(s) {
		e.out = append(e.out, s...)
		return
	}
	// For valid UTF-8, each escape that Go writes means the same in YAML.
	e.out = strconv.AppendQuote(e.out, strings.ToValidUTF8(s, string(utf8.RuneError)))
}

// literalBlock writes a string of several lines as a "|" block.
func (e *yamlEncoder) literalBlock(s string, indent int) {
	e.out = append(e.out, '|')
	// A parser takes the indentation from the first line, so state it if the text itself starts with white space.
	if strings.ContainsAny(s[:1], " \t\n") {
		e.out = append(e.out, strconv.Itoa(e.Step)...)
	}
	// A block ends with exactly one line break, unless "-" asks for none or "+" keeps several.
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

// fitsBlock reports whether a string has several lines and can be written as a literal block, which has no escapes.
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

// fitsPlain reports whether s can be written without quotes and still be read as that string, in both YAML 1.1 and 1.2.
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
		// Text that starts with a digit is safe if it has a character that no number or date has, as 100m, 1Gi and
		// 10.0.0.0/8 do.
		return strings.Trim(s, "0123456789abcdefABCDEFoOxXtTZ_+-.:, ") != ""
	case first == '-':
		// Allow only long options, such as --verbose.
		return len(s) > 2 && s[1] == '-' && unicode.IsLetter(rune(s[2]))
	default:
		return first == '/' || first == '$' || first == '('
	}
}

// yamlKeywords are the words that YAML 1.1 reads as a bool or as null.
var yamlKeywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
