package yamledit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// flowCollection is a map or a list in brackets, as in JSON.
type flowCollection struct {
	opening, closing int
	starts, ends     []int
}

// flowEntry is an entry of the new collection. from is the index that it had, or -1.
type flowEntry struct {
	from int
	text string
}

// flowOf takes the number of nodes that make one entry.
func (e *documentEditor) flowOf(node *yaml.Node, size int) flowCollection {
	f := flowCollection{opening: e.content(node)}
	for entry := range slices.Chunk(node.Content, size) {
		f.starts, f.ends = append(f.starts, e.start(entry[0])), append(f.ends, e.end(entry[size-1]))
	}
	f.closing = e.closing(node, f.opening)
	return f
}

// margin returns the line break and the indentation that precede an entry, or "" if it shares its line.
func (e *documentEditor) margin(at int) string {
	if !e.leads(at) {
		return ""
	}
	return "\n" + e.text[e.lineStart(at):at]
}

func (e *documentEditor) flowMap(node *yaml.Node, old, want manifest.Fields) []splice {
	f := e.flowOf(node, 2)
	keys := make([]string, len(f.starts))
	for i := range keys {
		keys[i], _ = keyOf(node.Content[2*i], old)
	}
	colon := ": "
	if e.style.json && e.start(node.Content[1]) == e.end(node.Content[0])+1 {
		colon = ":"
	}

	var pieces []flowEntry
	added := additions("", keys, old, want)
	for i := range len(keys) + 1 {
		for _, key := range added[i] {
			text := e.flowText(key, "") + colon + e.flowText(want[key], e.margin(f.starts[0]))
			pieces = append(pieces, flowEntry{from: -1, text: e.file.lines(text)})
		}
		if i == len(keys) {
			break
		}
		was, known := old[keys[i]]
		if value, stays := want[keys[i]]; stays || !known {
			pieces = append(pieces, e.flowEntry(f, i, keys[i], node.Content[2*i+1], was, value))
		}
	}
	return e.join(f, pieces)
}

func (e *documentEditor) flowList(field string, node *yaml.Node, old, want manifest.List) []splice {
	f, pieces := e.flowOf(node, 1), make([]flowEntry, len(want))
	for j, i := range manifest.Align(field, old, want) {
		switch _, isString := want[j].(string); {
		case i >= 0:
			pieces[j] = e.flowEntry(f, i, "", node.Content[i], old[i], want[j])
		case isString:
			pieces[j] = flowEntry{from: -1, text: e.inline(node.Content[0], want[j], true)}
		default:
			pieces[j] = flowEntry{from: -1, text: e.file.lines(e.flowText(want[j], e.margin(f.starts[0])))}
		}
	}
	return e.join(f, pieces)
}

func (e *documentEditor) flowEntry(f flowCollection, i int, field string, node *yaml.Node, old, want manifest.Value) flowEntry {
	var splices []splice
	if ok := manifest.Equal(old, want); !ok {
		splices, ok = e.descend(field, node, old, want)
		if !ok {
			text := e.file.lines(e.flowText(want, e.margin(f.starts[i])))
			if !isCollection(want) {
				text = e.inline(node, want, true)
			}
			splices = []splice{{start: e.start(node), end: f.ends[i], text: text}}
		}
	}
	return flowEntry{from: i, text: e.apply(f.starts[i], f.ends[i], splices)}
}

// join puts the pieces between the brackets. Each is followed by what followed it before, where that fits.
func (e *documentEditor) join(f flowCollection, pieces []flowEntry) []splice {
	last := len(f.starts) - 1
	// gap returns what follows an old entry: its comma, and any comment.
	gap := func(i int) string {
		end := f.closing
		if i < last {
			end = f.starts[i+1]
		}
		return e.text[min(f.ends[i], end):end]
	}
	comma := ", "
	if margin := e.margin(f.starts[last]); margin != "" {
		comma = e.file.lines("," + margin)
	} else if last > 0 && gap(0) == "," {
		comma = ","
	}

	var text strings.Builder
	ending := gap(last)
	// A comment on the last entry stays on its line, and so does not move with the closing bracket.
	remark, rest, remarked := strings.Cut(ending, "\n")
	remarked = remarked && strings.Contains(remark, "#")
	if remarked && (len(pieces) == 0 || pieces[len(pieces)-1].from != last) {
		ending = e.file.newline + rest
	}
	for n, p := range pieces {
		text.WriteString(p.text)
		switch inner := p.from >= 0 && p.from < last; {
		case inner && n < len(pieces)-1:
			text.WriteString(gap(p.from))
		case inner && strings.Contains(gap(p.from), "#"):
			text.WriteString(strings.TrimRight(gap(p.from), space) + e.closingLine(ending))
		case n == len(pieces)-1:
			text.WriteString(ending)
		case p.from == last && remarked:
			text.WriteString("," + strings.TrimPrefix(remark, ",") + "\n" + strings.Repeat(" ", e.column(f.starts[last])))
		default:
			text.WriteString(comma)
		}
	}
	return []splice{{start: f.starts[0], end: f.closing, text: text.String()}}
}

// closingLine returns the line break and the indentation that put a closing bracket on a line of its own.
func (e *documentEditor) closingLine(ending string) string {
	return e.file.newline + strings.Trim(ending[strings.LastIndex(ending, "\n")+1:], ",")
}

// flowText writes a new value. With a margin, JSON gets a line for each entry.
func (e *documentEditor) flowText(value manifest.Value, margin string) string {
	if e.style.json && margin != "" {
		return jsonText(value, margin[1:], e.style.jsonStep)
	}
	var entries []string
	switch value := value.(type) {
	case manifest.Fields:
		for _, key := range manifest.InList.Keys(value) {
			entries = append(entries, e.flowText(key, "")+": "+e.flowText(value[key], ""))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case manifest.List:
		for _, item := range value {
			entries = append(entries, e.flowText(item, ""))
		}
		return "[" + strings.Join(entries, ", ") + "]"
	default:
		return e.inline(&yaml.Node{}, value, true)
	}
}

func jsonText(value manifest.Value, prefix, step string) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, step)
	_ = encoder.Encode(value)
	return unsafeInYAML.Replace(strings.TrimSuffix(text.String(), "\n"))
}

// unsafeInYAML escapes the characters that JSON allows and a YAML parser does not.
var unsafeInYAML = func() *strings.Replacer {
	var pairs []string
	for r := rune(0x7f); r <= 0x9f; r++ {
		pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	return strings.NewReplacer(append(pairs, "\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`)...)
}()
