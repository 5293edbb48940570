package yamledit

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// edit returns the first of several texts that reads back as want, from the closest to the original to a new one.
func (f *ParsedFile) edit(doc Document, want manifest.Value) ([]byte, error) {
	text := string(doc.Text)
	unterminated := !strings.HasSuffix(text, "\n")
	if unterminated {
		text += f.newline
	}
	root, failure := f.tree([]byte(text))
	if failure != nil || root == nil {
		return nil, errors.New("the document cannot be read")
	}
	e := documentEditor{sourceText: newSource(text), file: f}
	e.style = styleOf(e.sourceText, root, f.json)

	for _, attempt := range []func() string{
		func() string { return e.inPlace(root, doc.Value, want) },
		// A block of text can take in the comment or the empty line that follows it.
		func() string { e.style.Quoted = true; return e.inPlace(root, doc.Value, want) },
		func() string { e.style.Quoted = false; return e.anew(root, want) },
	} {
		result := attempt()
		if trimmed := strings.TrimSuffix(strings.TrimSuffix(result, "\n"), "\r"); unterminated && f.says([]byte(trimmed), want) {
			return []byte(trimmed), nil
		}
		if f.says([]byte(result), want) {
			return []byte(result), nil
		}
	}
	return nil, errors.New("the document would not read back as it should: it is past a limit, or holds what YAML cannot")
}

// says reports whether text is one document with this value.
func (f *ParsedFile) says(text []byte, want manifest.Value) bool {
	_, rest, _ := bytes.Cut(text, []byte("\n"))
	return len(text) > 0 && !separator.Match(rest) && !hiddenSeparator.Match(text) && manifest.Equal(f.read(text, 1).Value, want)
}

// documentEditor works out the splices that turn a document into another. It need not be right: its result is checked.
type documentEditor struct {
	*sourceText
	file  *ParsedFile
	style authorStyle
}

// splice replaces a range of the text.
type splice struct {
	start, end int
	text       string
}

// apply returns a range of the text with the splices made, or "" if they overlap.
func (e *documentEditor) apply(start, end int, splices []splice) string {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	for _, s := range splices {
		if s.start < start || s.end < s.start || s.end > end {
			return ""
		}
		out.WriteString(e.text[start:s.start])
		out.WriteString(s.text)
		start = s.end
	}
	if start > end {
		return ""
	}
	return out.String() + e.text[start:end]
}

func (e *documentEditor) inPlace(root *yaml.Node, old, want manifest.Value) string {
	splices, ok := e.descend("", root, old, want)
	if !ok {
		return ""
	}
	return e.apply(0, len(e.text), splices)
}

// anew keeps only the lines before the value.
func (e *documentEditor) anew(root *yaml.Node, want manifest.Value) string {
	head := e.text[:e.lineStart(min(e.start(root), len(e.text)-1))]
	if head == "" && separator.MatchString(e.text) {
		head = e.file.lines("---\n")
	}
	if e.file.json || !isCollection(want) {
		return head + e.file.lines(e.flowText(want, "\n")+"\n")
	}
	return head + e.file.lines(string(e.style.Block(want, 0)))
}

// descend edits inside a map or a list. It reports false if the value has to be replaced as a whole.
func (e *documentEditor) descend(field string, node *yaml.Node, old, want manifest.Value) ([]splice, bool) {
	oldFields, wasMap := old.(manifest.Fields)
	newFields, isMap := want.(manifest.Fields)
	oldList, wasList := old.(manifest.List)
	newList, isList := want.(manifest.List)
	switch {
	case len(node.Content) == 0 || !isCollection(want):
	case node.Kind == yaml.MappingNode && wasMap && isMap && isFlow(node):
		return e.flowMap(node, oldFields, newFields), true
	case node.Kind == yaml.MappingNode && wasMap && isMap:
		return e.blockMap(field, node, oldFields, newFields)
	case node.Kind != yaml.SequenceNode || !wasList || !isList || len(oldList) != len(node.Content):
	case isFlow(node):
		return e.flowList(field, node, oldList, newList), true
	default:
		return e.blockList(field, node, oldList, newList)
	}
	return nil, false
}

// isCollection reports whether a value is a map or a list with something in it.
func isCollection(value manifest.Value) bool {
	fields, _ := value.(manifest.Fields)
	list, _ := value.(manifest.List)
	return len(fields)+len(list) > 0
}

// keyOf returns a key as kubectl reads it, which turns a plain "on" into "true".
func keyOf(node *yaml.Node, old manifest.Fields) (string, bool) {
	if _, ok := old[node.Value]; ok || node.Style != 0 || node.Tag == "!!merge" {
		return node.Value, ok
	}
	fields, _ := manifest.Parse([]byte(node.Value + ": 0"))
	for key := range fields {
		_, ok := old[key]
		return key, ok
	}
	return "", false
}

// additions returns the keys that a map has to get, under the index of the entry that each goes before.
// Keys that are sorted stay so. A key that comes from a merge key is added if its value has to change.
func additions(field string, keys []string, old, want manifest.Fields) [][]string {
	order := manifest.Under(field)
	written := make(manifest.Fields, len(keys))
	for _, key := range keys {
		written[key] = nil
	}
	sorted := len(keys) > 1 && len(keys) == len(written) && slices.Equal(keys, order.Keys(written))
	added, next := make([][]string, len(keys)+1), 0
	for key, value := range want {
		if _, ok := written[key]; !ok {
			if was, inherited := old[key]; !inherited || !manifest.Equal(was, value) {
				written[key] = true
			}
		}
	}
	for _, key := range order.Keys(written) {
		switch {
		case written[key] == nil:
			next++
		case sorted:
			added[next] = append(added[next], key)
		default:
			added[len(keys)] = append(added[len(keys)], key)
		}
	}
	return added
}
