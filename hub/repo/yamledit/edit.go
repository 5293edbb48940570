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

// editDocument returns a text for doc that parses to want. It tries three ways to get there, starting with
// the way that changes the least, and returns the first result that parses to want.
func (f *ParsedFile) editDocument(doc Document, want manifest.Value) ([]byte, error) {
	text := string(doc.Text)
	unterminated := !strings.HasSuffix(text, "\n")
	if unterminated {
		text += f.newline
	}
	root, invalid := f.parseTree([]byte(text))
	if invalid != nil || root == nil {
		return nil, errors.New("the document cannot be read")
	}
	e := documentEditor{sourceText: newSourceText(text), file: f}
	e.style = detectStyle(e.sourceText, root, f.json)

	for _, attempt := range []struct{ inPlace, quoted bool }{
		{inPlace: true},
		// A new block scalar can swallow the comment or the empty line that follows it. A quoted string cannot.
		{inPlace: true, quoted: true},
		{inPlace: false},
	} {
		e.style.Quoted = attempt.quoted
		var result string
		switch {
		case attempt.inPlace:
			result = e.editInPlace(root, doc.Value, want)
		case isCollection(want) && e.needsItsText(root):
			return nil, errors.New("the edit would lose the document's aliases, or the comments that other tools go by: change it in Git")
		default:
			result = e.writeFromScratch(root, want)
		}
		// A document that had no final line break does not gain one, unless its new value needs it.
		trimmed := strings.TrimSuffix(strings.TrimSuffix(result, "\n"), "\r")
		if unterminated && f.parsesTo([]byte(trimmed), want) {
			return []byte(trimmed), nil
		}
		if f.parsesTo([]byte(result), want) {
			return []byte(result), nil
		}
	}
	return nil, errors.New("the edited document would not parse to the new value: it is past a limit, or has a value that YAML cannot hold")
}

// parsesTo reports whether text is exactly one document whose value is want.
func (f *ParsedFile) parsesTo(text []byte, want manifest.Value) bool {
	_, afterFirstLine, _ := bytes.Cut(text, []byte("\n"))
	if len(text) == 0 || separator.Match(afterFirstLine) || ambiguousSeparator.Match(text) {
		return false
	}
	return manifest.Equal(f.parseDocument(text, 1).Value, want)
}

// documentEditor works out the text replacements that give a document a new value.
// It may get unusual YAML wrong, which is safe because editDocument checks every result.
type documentEditor struct {
	*sourceText
	file    *ParsedFile
	style   authorStyle
	anchors *anchorState
}

// splice replaces the bytes of the document from start up to end with text.
type splice struct {
	start, end int
	text       string
}

// applySplices returns the text from start up to end with the splices applied.
// It returns "" if the splices overlap or reach outside that range.
func (e *documentEditor) applySplices(start, end int, splices []splice) string {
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

// editInPlace returns the document with only the differing values replaced, or "" if that is not possible.
func (e *documentEditor) editInPlace(root *yaml.Node, old, want manifest.Value) string {
	e.anchors = newAnchorState(root)
	splices, ok := e.editCollection("", root, old, want)
	if e.anchors.moveAnchors() {
		splices, ok = e.editCollection("", root, old, want)
	}
	if !ok {
		return ""
	}
	return e.applySplices(0, len(e.text), splices)
}

// writeFromScratch returns a new text for the document. It keeps only the separator and the comments above the old value.
func (e *documentEditor) writeFromScratch(root *yaml.Node, want manifest.Value) string {
	head := e.text[:e.lineStart(min(e.start(root), len(e.text)-1))]
	if head == "" && separator.MatchString(e.text) {
		head = e.file.withLineEndings("---\n")
	}
	if e.file.json || !isCollection(want) {
		return head + e.file.withLineEndings(e.flowText(want, "\n")+"\n")
	}
	return head + e.file.withLineEndings(string(e.style.Block(want, 0)))
}

// editCollection edits the entries of a map or a list, which is the value of the key named field.
// It returns false if the value has to be replaced as a whole, as when it is a scalar, is empty or changes its type.
func (e *documentEditor) editCollection(field string, node *yaml.Node, old, want manifest.Value) ([]splice, bool) {
	if len(node.Content) == 0 || !isCollection(want) {
		return nil, false
	}
	oldFields, wasMap := old.(manifest.Fields)
	newFields, isMap := want.(manifest.Fields)
	if node.Kind == yaml.MappingNode && wasMap && isMap {
		if isFlow(node) {
			return e.editFlowMap(node, oldFields, newFields), true
		}
		return e.editBlockMap(field, node, oldFields, newFields)
	}
	oldList, wasList := old.(manifest.List)
	newList, isList := want.(manifest.List)
	if node.Kind == yaml.SequenceNode && wasList && isList && len(oldList) == len(node.Content) {
		if isFlow(node) {
			return e.editFlowList(field, node, oldList, newList), true
		}
		return e.editBlockList(field, node, oldList, newList)
	}
	return nil, false
}

// isCollection reports whether a value is a map or a list that is not empty.
func isCollection(value manifest.Value) bool {
	fields, _ := value.(manifest.Fields)
	list, _ := value.(manifest.List)
	return len(fields)+len(list) > 0
}

// keyOf returns a key node's name as kubectl reads it, and whether the map old has that key.
// The name can differ from the node's text: kubectl reads an unquoted "on" as "true".
func keyOf(node *yaml.Node, old manifest.Fields) (string, bool) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if _, ok := old[node.Value]; ok || node.Style != 0 || isMergeKey(node) {
		return node.Value, ok
	}
	fields, _ := manifest.Parse([]byte(node.Value + ": 0"))
	for key := range fields {
		_, ok := old[key]
		return key, ok
	}
	return "", false
}

// keysToAdd returns the keys to add to a map whose text has the given keys. Element i of the result lists the new keys
// that go before entry i, and the last element lists the keys that go at the end. A map with sorted keys stays sorted.
// A key that the map inherits through "<<" is added only if it needs another value, and then at the end, because kubectl lets
// a merge key override the keys before it.
func keysToAdd(field string, keys []string, inherited, want manifest.Fields) [][]string {
	order := manifest.KeyOrderUnder(field)
	// In all, a key that the text already has is nil, and a new key is true.
	all := make(manifest.Fields, len(keys))
	for _, key := range keys {
		all[key] = nil
	}
	sorted := len(inherited) == 0 && len(keys) > 1 && len(keys) == len(all) && slices.Equal(keys, order.Keys(all))
	for key, value := range want {
		if _, written := all[key]; written {
			continue
		}
		if was, isInherited := inherited[key]; !isInherited || !manifest.Equal(was, value) {
			all[key] = true
		}
	}
	added := make([][]string, len(keys)+1)
	next := 0
	for _, key := range order.Keys(all) {
		switch {
		case all[key] == nil:
			next++
		case sorted:
			added[next] = append(added[next], key)
		default:
			added[len(keys)] = append(added[len(keys)], key)
		}
	}
	return added
}
