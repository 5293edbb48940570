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

// flowCollection locates a map or a list that is written in brackets, as in JSON, in the document's text.
type flowCollection struct {
	// opening and closing are the offsets of the brackets.
	opening, closing int
	// starts and ends are the offsets of each entry, without the commas.
	starts, ends []int
}

// flowEntry is one entry of a flow collection after the edit.
type flowEntry struct {
	// oldIndex is the index that the entry had before the edit, or -1 for a new entry.
	oldIndex int
	text     string
}

// locateFlow finds the brackets and the entries of a flow collection. nodesPerEntry is 2 for a map and 1 for a list.
func (e *documentEditor) locateFlow(node *yaml.Node, nodesPerEntry int) flowCollection {
	flow := flowCollection{opening: e.contentStart(node)}
	for entry := range slices.Chunk(node.Content, nodesPerEntry) {
		flow.starts = append(flow.starts, e.start(entry[0]))
		flow.ends = append(flow.ends, e.end(entry[nodesPerEntry-1]))
	}
	flow.closing = e.closingBracket(node, flow.opening)
	return flow
}

// margin returns the line break and the indentation before the entry at an offset, or "" if the entry does not start its line.
func (e *documentEditor) margin(at int) string {
	if !e.startsLine(at) {
		return ""
	}
	return "\n" + e.text[e.lineStart(at):at]
}

// editFlowMap changes, removes and adds the entries of a map in braces.
func (e *documentEditor) editFlowMap(node *yaml.Node, old, want manifest.Fields) []splice {
	flow := e.locateFlow(node, 2)
	keys := make([]string, len(flow.starts))
	for i := range keys {
		keys[i], _ = keyOf(node.Content[2*i], old)
	}
	// Compact JSON has no space after its colons, so new entries get none either.
	colon := ": "
	if e.style.json && e.start(node.Content[1]) == e.end(node.Content[0])+1 {
		colon = ":"
	}

	// kept has the new text of each entry that stays, by its index.
	kept := map[int]flowEntry{}
	inherited := manifest.Fields{}
	for i, name := range keys {
		key, node := node.Content[2*i], node.Content[2*i+1]
		was, known := old[name]
		value, stays := want[name]
		switch {
		case known && stays:
			e.anchors.defineUnchanged(key)
			kept[i] = e.editFlowEntry(flow, i, name, node, was, value)
		case isMergeKey(key) && e.anchors.inherit(inherited, node, want), !isMergeKey(key) && !known:
			kept[i] = flowEntry{oldIndex: i, text: e.applySplices(flow.starts[i], flow.ends[i], nil)}
		}
	}

	var entries []flowEntry
	for i, added := range keysToAdd("", keys, inherited, want) {
		for _, key := range added {
			text := e.flowText(key, "") + colon + e.flowText(want[key], e.margin(flow.starts[0]))
			entries = append(entries, flowEntry{oldIndex: -1, text: e.file.withLineEndings(text)})
		}
		if entry, stays := kept[i]; stays {
			entries = append(entries, entry)
		}
	}
	return e.joinFlowEntries(flow, entries)
}

// editFlowList changes, removes, adds and reorders the items of a list in square brackets.
func (e *documentEditor) editFlowList(field string, node *yaml.Node, old, want manifest.List) []splice {
	flow := e.locateFlow(node, 1)
	entries := make([]flowEntry, len(want))
	for j, i := range manifest.Align(field, old, want) {
		_, isString := want[j].(string)
		switch {
		case i >= 0:
			entries[j] = e.editFlowEntry(flow, i, "", node.Content[i], old[i], want[j])
		case isString:
			// A new string is quoted like the list's first item.
			entries[j] = flowEntry{oldIndex: -1, text: e.inlineScalar(node.Content[0], want[j], true)}
		default:
			entries[j] = flowEntry{oldIndex: -1, text: e.file.withLineEndings(e.flowText(want[j], e.margin(flow.starts[0])))}
		}
	}
	return e.joinFlowEntries(flow, entries)
}

// editFlowEntry returns entry i of a flow collection with its value, which is node, changed from old to want.
func (e *documentEditor) editFlowEntry(flow flowCollection, i int, field string, node *yaml.Node, old, want manifest.Value) flowEntry {
	splices := e.editFlowValue(flow, i, field, node, old, want)
	return flowEntry{oldIndex: i, text: e.applySplices(flow.starts[i], flow.ends[i], splices)}
}

// editFlowValue returns the splices for editFlowEntry.
func (e *documentEditor) editFlowValue(flow flowCollection, i int, field string, node *yaml.Node, old, want manifest.Value) []splice {
	isUnchanged := manifest.Equal(old, want)
	if isUnchanged && !e.anchors.linked[node] {
		return nil
	}
	alias := aliasEdit{anchor: e.anchors.define(node, want)}
	if node.Kind == yaml.AliasNode {
		alias = e.anchors.editAlias(node, old, want)
	} else if splices, ok := e.editCollection(field, node, old, want); ok || isUnchanged {
		return append(splices, e.dropMovedAnchor(node)...)
	}
	var text string
	switch {
	case alias.stays:
		return nil
	case alias.overrides != nil:
		text = "{<<: *" + node.Value + ", " + strings.TrimPrefix(e.flowText(alias.overrides, ""), "{")
	case isCollection(want):
		text = e.file.withLineEndings(e.flowText(want, e.margin(flow.starts[i])))
	default:
		text = e.inlineScalar(node, want, true)
	}
	if alias.anchor != "" {
		text = "&" + alias.anchor + " " + text
	}
	return []splice{{start: e.start(node), end: flow.ends[i], text: text}}
}

// joinFlowEntries replaces the contents of a flow collection with the given entries.
// Where possible, an entry that was there before keeps the comma, the spacing and the comment that followed it.
func (e *documentEditor) joinFlowEntries(flow flowCollection, entries []flowEntry) []splice {
	last := len(flow.starts) - 1
	// textAfter returns the text between the old entry i and the next entry or the closing bracket.
	textAfter := func(i int) string {
		end := flow.closing
		if i < last {
			end = flow.starts[i+1]
		}
		return e.text[min(flow.ends[i], end):end]
	}
	comma := ", "
	if margin := e.margin(flow.starts[last]); margin != "" {
		comma = e.file.withLineEndings("," + margin)
	} else if last > 0 && textAfter(0) == "," {
		comma = ","
	}

	// ending is the text to put before the closing bracket. If the old last entry has a comment and is no longer last,
	// the comment stays with that entry and is left out of ending.
	ending := textAfter(last)
	lastComment, rest, endsLine := strings.Cut(ending, "\n")
	lastHasComment := endsLine && strings.Contains(lastComment, "#")
	if lastHasComment && (len(entries) == 0 || entries[len(entries)-1].oldIndex != last) {
		ending = e.file.newline + rest
	}
	var text strings.Builder
	for n, entry := range entries {
		text.WriteString(entry.text)
		hadSuccessor := entry.oldIndex >= 0 && entry.oldIndex < last
		isLast := n == len(entries)-1
		switch {
		case hadSuccessor && !isLast:
			text.WriteString(textAfter(entry.oldIndex))
		case hadSuccessor && strings.Contains(textAfter(entry.oldIndex), "#"):
			// The entry has become the last, and its comment must not swallow the closing bracket.
			text.WriteString(strings.TrimRight(textAfter(entry.oldIndex), space) + e.closingLine(ending))
		case isLast:
			text.WriteString(ending)
		case entry.oldIndex == last && lastHasComment:
			// The old last entry now has a successor, so it needs a comma before its comment.
			text.WriteString("," + strings.TrimPrefix(lastComment, ",") + "\n" + strings.Repeat(" ", e.column(flow.starts[last])))
		default:
			text.WriteString(comma)
		}
	}
	return []splice{{start: flow.starts[0], end: flow.closing, text: text.String()}}
}

// closingLine returns the line break and the indentation that put a closing bracket on a line of its own.
func (e *documentEditor) closingLine(ending string) string {
	return e.file.newline + strings.Trim(ending[strings.LastIndex(ending, "\n")+1:], ",")
}

// flowText returns a new value in flow style, on one line. The exception is a JSON document with a margin
// (a line break and an indentation): there the value is pretty-printed at that indentation.
func (e *documentEditor) flowText(value manifest.Value, margin string) string {
	if e.style.json && margin != "" {
		return jsonText(value, margin[1:], e.style.jsonIndent)
	}
	var entries []string
	switch value := value.(type) {
	case manifest.Fields:
		for _, key := range manifest.ListItemKeyOrder.Keys(value) {
			entries = append(entries, e.flowText(key, "")+": "+e.flowText(value[key], ""))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case manifest.List:
		for _, item := range value {
			entries = append(entries, e.flowText(item, ""))
		}
		return "[" + strings.Join(entries, ", ") + "]"
	default:
		return e.inlineScalar(&yaml.Node{}, value, true)
	}
}

// jsonText returns a value as JSON that a YAML parser accepts too. prefix and indent are as in json.Indent.
func jsonText(value manifest.Value, prefix, indent string) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	_ = encoder.Encode(value)
	return escapeForYAML.Replace(strings.TrimSuffix(text.String(), "\n"))
}

// escapeForYAML escapes the characters that JSON allows in a string and a YAML parser does not.
var escapeForYAML = func() *strings.Replacer {
	var pairs []string
	for r := rune(0x7f); r <= 0x9f; r++ {
		pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	return strings.NewReplacer(append(pairs, "\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`)...)
}()
