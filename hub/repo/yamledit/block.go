package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// blockEntry locates one "key: value" of a block map, or one "- value" of a block list, in the document's text.
type blockEntry struct {
	// node is the entry's value.
	node *yaml.Node
	// start is the offset of the key or the dash.
	start int
	// afterIndicator is the offset just after the colon or the dash.
	afterIndicator int
	// end is the offset at which the line after the value starts.
	end        int
	isListItem bool
}

func (e *documentEditor) mapEntry(key, value *yaml.Node) blockEntry {
	entry := blockEntry{node: value, start: e.start(key), afterIndicator: min(e.nextToken(e.end(key))+1, len(e.text))}
	entry.end = e.lineEnd(e.valueEnd(entry))
	return entry
}

func (e *documentEditor) listEntries(list *yaml.Node) []blockEntry {
	entries := make([]blockEntry, len(list.Content))
	dash := e.contentStart(list)
	for i, item := range list.Content {
		entries[i] = blockEntry{node: item, start: dash, afterIndicator: min(dash+1, len(e.text)), isListItem: true}
		entries[i].end = e.lineEnd(e.valueEnd(entries[i]))
		dash = e.nextToken(entries[i].end)
	}
	return entries
}

// valueEnd returns the offset after an entry's value, or after its colon or dash if no value is written.
func (e *documentEditor) valueEnd(entry blockEntry) int {
	if isImplicitNull(entry.node) && entry.node.Anchor == "" && entry.node.Style == 0 {
		return entry.afterIndicator
	}
	return max(e.end(entry.node), entry.afterIndicator)
}

// overlap reports whether some entry reaches into the next entry. That happens after an explicit key ("? key") without a colon.
func overlap(entries []blockEntry) bool {
	for i, entry := range entries[1:] {
		if entry.start < entries[i].end {
			return true
		}
	}
	return false
}

// editBlockMap changes, removes and adds the entries of a block map. It returns false if the entries overlap,
// or if the map starts on the line of a list's dash and none of its entries stays.
func (e *documentEditor) editBlockMap(field string, node *yaml.Node, old, want manifest.Fields) (splices []splice, ok bool) {
	var (
		keys    []string
		entries []blockEntry
		removed []bool
	)
	inherited := manifest.Fields{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, known := keyOf(pair[0], old)
		_, stays := want[key]
		entry := e.mapEntry(pair[0], pair[1])
		switch {
		case isMergeKey(pair[0]):
			known, stays = true, e.anchors.inherit(inherited, pair[1], want)
		case known && stays:
			e.anchors.defineUnchanged(pair[0])
			splices = append(splices, e.editEntry(key, entry, old[key], want[key])...)
		}
		keys = append(keys, key)
		entries = append(entries, entry)
		removed = append(removed, known && !stays)
	}
	firstKept := slices.Index(removed, false)
	besideDash := !e.startsLine(entries[0].start)
	if overlap(entries) || firstKept < 0 && besideDash {
		return nil, false
	}
	splices = append(splices, e.removeEntries(entries, removed)...)

	column := e.column(entries[0].start)
	for before, added := range keysToAdd(field, keys, inherited, want) {
		if len(added) == 0 {
			continue
		}
		var text []byte
		for _, key := range added {
			text = append(text, e.style.Block(manifest.Fields{key: want[key]}, column)...)
		}
		// New keys go above the map's first line only if they sort before every kept key, and that line has
		// neither a dash nor a comment above it. Otherwise they go below an existing entry.
		at := e.lineStart(entries[0].start)
		if before > 0 && before > firstKept || besideDash || e.hasCommentAbove(at) {
			at = entries[max(before-1, firstKept, 0)].end
		}
		splices = append(splices, splice{start: at, end: at, text: e.file.withLineEndings(string(text))})
	}
	return splices, true
}

// hasCommentAbove reports whether the line that starts at the given offset comes right after a comment line.
func (e *documentEditor) hasCommentAbove(lineStart int) bool {
	return lineStart > 0 && strings.HasPrefix(strings.TrimLeft(e.text[e.lineStart(lineStart-1):lineStart], " \t"), "#")
}

// removeEntries returns the splices that delete the lines of the removed entries. Comments on lines of their own stay.
func (e *documentEditor) removeEntries(entries []blockEntry, removed []bool) (splices []splice) {
	// besideDash is true while the entry at hand shares its line with a list's dash, which must not be deleted.
	besideDash := !e.startsLine(entries[0].start)
	for i, entry := range entries {
		switch {
		case !removed[i]:
			besideDash = false
		case !besideDash:
			splices = append(splices, splice{start: e.lineStart(entry.start), end: entry.end})
		case i+1 < len(entries) && strings.Trim(e.text[entry.end:entries[i+1].start], space) == "":
			// The next entry moves up beside the dash.
			splices = append(splices, splice{start: entry.start, end: entries[i+1].start})
		default:
			// A comment or nothing follows, so the dash is left alone on its line.
			splices = append(splices, splice{start: entry.start, end: entry.end, text: e.file.newline})
			besideDash = false
		}
	}
	return splices
}

// editBlockList changes, removes, adds and reorders the items of a block list. It returns false if the items overlap.
func (e *documentEditor) editBlockList(field string, node *yaml.Node, old, want manifest.List) (splices []splice, ok bool) {
	entries := e.listEntries(node)
	if overlap(entries) {
		return nil, false
	}
	column := e.column(entries[0].start)
	// oldIndexes[j] is the index in old of the item that becomes want[j], or -1 for a new item.
	oldIndexes := manifest.Align(field, old, want)
	newItem := func(j int) string { return e.file.withLineEndings(string(e.style.Block(want[j:j+1], column))) }
	editItem := func(i, j int) []splice { return e.editEntry("", entries[i], old[i], want[j]) }
	kept := slices.DeleteFunc(slices.Clone(oldIndexes), func(i int) bool { return i < 0 })
	if !slices.IsSorted(kept) || !e.startsLine(entries[0].start) {
		return e.rebuildList(entries, oldIndexes, newItem, editItem), true
	}

	removed := slices.Repeat([]bool{true}, len(entries))
	// A new first item goes above the comments of the old first item.
	at := e.lineStart(entries[0].start)
	for e.hasCommentAbove(at) {
		at = e.lineStart(at - 1)
	}
	for j, i := range oldIndexes {
		if i < 0 {
			splices = append(splices, splice{start: at, end: at, text: newItem(j)})
			continue
		}
		splices = append(splices, editItem(i, j)...)
		removed[i] = false
		at = entries[i].end
	}
	return append(splices, e.removeEntries(entries, removed)...), true
}

// rebuildList replaces the whole text of a block list with its items in their new order. Each item keeps the comments above it.
// newItem returns the text of the new item j, and editItem returns the splices that turn the old item i into the new item j.
func (e *documentEditor) rebuildList(
	entries []blockEntry, oldIndexes []int, newItem func(j int) string, editItem func(i, j int) []splice,
) []splice {
	first := entries[0].start
	indent := strings.Repeat(" ", e.column(first))
	start := e.lineStart(first)
	for e.startsLine(first) && e.hasCommentAbove(start) {
		start = e.lineStart(start - 1)
	}
	var text strings.Builder
	for j, i := range oldIndexes {
		switch {
		case i < 0:
			text.WriteString(newItem(j))
		case i > 0:
			text.WriteString(e.applySplices(entries[i-1].end, entries[i].end, editItem(i, j)))
		default:
			comments := e.text[start:e.lineStart(first)]
			text.WriteString(comments + indent + e.applySplices(first, entries[0].end, editItem(i, j)))
		}
	}
	end := entries[len(entries)-1].end
	if !e.startsLine(first) {
		// The list starts beside the dash of an outer list, which already indents its first item.
		return []splice{{start: first, end: end, text: strings.TrimPrefix(text.String(), indent)}}
	}
	return []splice{{start: start, end: end, text: text.String()}}
}

// editEntry returns the splices that change an entry's value from old to want.
func (e *documentEditor) editEntry(field string, entry blockEntry, old, want manifest.Value) []splice {
	node := entry.node
	isUnchanged := manifest.Equal(old, want)
	if isUnchanged && !e.anchors.linked[node] {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		return e.editBlockAlias(entry, old, want)
	}
	anchor := e.anchors.define(node, want)
	if splices, ok := e.editCollection(field, node, old, want); ok {
		return append(splices, e.dropMovedAnchor(node)...)
	}
	if isUnchanged {
		return e.dropMovedAnchor(node)
	}
	if splices, ok := e.editScalar(entry, old, want); ok {
		return append(splices, e.dropMovedAnchor(node)...)
	}
	head, body := e.layOut(entry, anchor, want)
	return e.replaceValue(entry, head, body)
}

// editBlockAlias is editEntry for an entry whose value is an alias.
func (e *documentEditor) editBlockAlias(entry blockEntry, old, want manifest.Value) []splice {
	edit := e.anchors.editAlias(entry.node, old, want)
	if edit.stays {
		return nil
	}
	if edit.overrides == nil {
		head, body := e.layOut(entry, edit.anchor, want)
		return e.replaceValue(entry, head, body)
	}
	mergeKey := "<<: *" + entry.node.Value
	if entry.isListItem {
		return e.replaceValue(entry, " "+mergeKey, string(e.style.Block(edit.overrides, e.column(entry.start)+len("- "))))
	}
	column := e.column(entry.start) + e.style.Step
	return e.replaceValue(entry, "", strings.Repeat(" ", column)+mergeKey+"\n"+string(e.style.Block(edit.overrides, column)))
}

// layOut returns the arguments of replaceValue that give an entry a new value. anchor may be "".
func (e *documentEditor) layOut(entry blockEntry, anchor string, want manifest.Value) (head, body string) {
	// To lay out the new value, write it as the only entry of a dummy map or list, and cut off the dummy's key or dash.
	column := e.column(entry.start)
	var text []byte
	if entry.isListItem {
		text = e.style.Block(manifest.List{want}, column)[column+len("-"):]
	} else {
		text = e.style.Block(manifest.Fields{"k": want}, column)[column+len("k:"):]
	}
	head, body, _ = strings.Cut(string(text), "\n")
	switch {
	case anchor == "":
		return head, body
	case entry.isListItem && isCollection(want):
		// On the line of the item's first key, the anchor would belong to that key.
		return " &" + anchor, strings.Repeat(" ", column+len("-")) + string(text)
	default:
		return " &" + anchor + head, body
	}
}

// replaceValue replaces an entry's value with head, which goes right after the colon or dash, and body, which goes
// on the lines below. A comment at the end of the entry's first line stays.
func (e *documentEditor) replaceValue(entry blockEntry, head, body string) []splice {
	headEnd := e.valueEnd(entry)
	bodyStart := e.lineEnd(entry.afterIndicator)
	if headEnd >= bodyStart || isBlockScalar(entry.node) {
		// The old value is not confined to the first line.
		switch {
		case e.nextToken(entry.afterIndicator) >= bodyStart:
			// The old value starts on a later line.
			headEnd = entry.afterIndicator
		case isBlockScalar(entry.node):
			headEnd = e.blockHeaderEnd(e.contentStart(entry.node))
		default:
			// The old value starts on the first line and runs on, so head replaces all of it.
			bodyStart = entry.end
		}
	}
	return []splice{
		{start: entry.afterIndicator, end: headEnd, text: head},
		{start: bodyStart, end: entry.end, text: e.file.withLineEndings(body)},
	}
}
