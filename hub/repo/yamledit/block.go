package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// blockEntry is the place of a value in a block map or list.
type blockEntry struct {
	node *yaml.Node
	// start is where the key or the dash is, and after is the offset behind the colon or the dash.
	start, after int
	// end is where the line after the value starts.
	end  int
	item bool
}

func (e *documentEditor) entry(key, value *yaml.Node) blockEntry {
	s := blockEntry{node: value, start: e.start(key), after: min(e.next(e.end(key))+1, len(e.text))}
	s.end = e.lineEnd(e.valueEnd(s))
	return s
}

func (e *documentEditor) items(list *yaml.Node) []blockEntry {
	slots, at := make([]blockEntry, len(list.Content)), e.content(list)
	for i, item := range list.Content {
		slots[i] = blockEntry{node: item, start: at, after: min(at+1, len(e.text)), item: true}
		slots[i].end = e.lineEnd(e.valueEnd(slots[i]))
		at = e.next(slots[i].end)
	}
	return slots
}

func (e *documentEditor) valueEnd(s blockEntry) int {
	if isEmpty(s.node) && s.node.Anchor == "" && s.node.Style == 0 {
		return s.after
	}
	return max(e.end(s.node), s.after)
}

// inOrder reports whether each slot ends before the next starts. An explicit key ("? key") may have no colon, and
// its slot then reaches into the next.
func inOrder(slots []blockEntry) bool {
	for i, s := range slots[1:] {
		if s.start < slots[i].end {
			return false
		}
	}
	return true
}

// blockMap reports false if no entry stays, or if the entries cannot be told apart.
func (e *documentEditor) blockMap(field string, node *yaml.Node, old, want manifest.Fields) (splices []splice, ok bool) {
	var (
		keys  []string
		slots []blockEntry
		goes  []bool
	)
	for pair := range slices.Chunk(node.Content, 2) {
		key, known := keyOf(pair[0], old)
		_, stays := want[key]
		s := e.entry(pair[0], pair[1])
		if known && stays {
			splices = append(splices, e.change(key, s, old[key], want[key])...)
		}
		keys, slots, goes = append(keys, key), append(slots, s), append(goes, known && !stays)
	}
	first := slices.Index(goes, false)
	if !inOrder(slots) || first < 0 && !e.leads(slots[0].start) {
		return nil, false
	}
	splices = append(splices, e.removals(slots, goes)...)

	column := e.column(slots[0].start)
	for before, added := range additions(field, keys, old, want) {
		if len(added) == 0 {
			continue
		}
		var text []byte
		for _, key := range added {
			text = append(text, e.style.Block(manifest.Fields{key: want[key]}, column)...)
		}
		at := e.lineStart(slots[0].start)
		if before > 0 && before > first || !e.leads(slots[0].start) || e.commented(at) {
			// The first line may start with a dash, or belong with the comment above it.
			at = slots[max(before-1, first, 0)].end
		}
		splices = append(splices, splice{start: at, end: at, text: e.file.lines(string(text))})
	}
	return splices, true
}

// commented reports whether the line before the one that starts at an offset is a comment.
func (e *documentEditor) commented(lineStart int) bool {
	return lineStart > 0 && strings.HasPrefix(strings.TrimLeft(e.text[e.lineStart(lineStart-1):lineStart], " \t"), "#")
}

// removals take out the lines of the slots that go. Comments on lines of their own stay.
func (e *documentEditor) removals(slots []blockEntry, goes []bool) (splices []splice) {
	// A first slot that shares its line with a dash hands that place to the next.
	shared := !e.leads(slots[0].start)
	for i, s := range slots {
		switch {
		case !goes[i]:
			shared = false
		case !shared:
			splices = append(splices, splice{start: e.lineStart(s.start), end: s.end})
		case i+1 < len(slots) && strings.Trim(e.text[s.end:slots[i+1].start], space) == "":
			splices = append(splices, splice{start: s.start, end: slots[i+1].start})
		default:
			splices, shared = append(splices, splice{start: s.start, end: s.end, text: e.file.newline}), false
		}
	}
	return splices
}

// blockList reports false if the items cannot be told apart.
func (e *documentEditor) blockList(field string, node *yaml.Node, old, want manifest.List) (splices []splice, ok bool) {
	slots := e.items(node)
	if !inOrder(slots) {
		return nil, false
	}
	column, from := e.column(slots[0].start), manifest.Align(field, old, want)
	fresh := func(j int) string { return e.file.lines(string(e.style.Block(want[j:j+1], column))) }
	kept := slices.DeleteFunc(slices.Clone(from), func(i int) bool { return i < 0 })
	if !slices.IsSorted(kept) || !e.leads(slots[0].start) {
		return e.reorder(slots, from, fresh, func(i, j int) []splice { return e.change("", slots[i], old[i], want[j]) }), true
	}

	goes, at := slices.Repeat([]bool{true}, len(slots)), e.lineStart(slots[0].start)
	for e.commented(at) {
		at = e.lineStart(at - 1)
	}
	for j, i := range from {
		if i < 0 {
			splices = append(splices, splice{start: at, end: at, text: fresh(j)})
		} else {
			splices, goes[i], at = append(splices, e.change("", slots[i], old[i], want[j])...), false, slots[i].end
		}
	}
	return append(splices, e.removals(slots, goes)...), true
}

// reorder writes the items in their new order, each with the comments above it.
func (e *documentEditor) reorder(slots []blockEntry, from []int, fresh func(j int) string, change func(i, j int) []splice) []splice {
	first := slots[0].start
	start, indent := e.lineStart(first), strings.Repeat(" ", e.column(first))
	for e.leads(first) && e.commented(start) {
		start = e.lineStart(start - 1)
	}
	var text strings.Builder
	for j, i := range from {
		switch {
		case i < 0:
			text.WriteString(fresh(j))
		case i > 0:
			text.WriteString(e.apply(slots[i-1].end, slots[i].end, change(i, j)))
		default:
			text.WriteString(e.text[start:e.lineStart(first)] + indent + e.apply(first, slots[0].end, change(i, j)))
		}
	}
	if !e.leads(first) {
		return []splice{{start: first, end: slots[len(slots)-1].end, text: strings.TrimPrefix(text.String(), indent)}}
	}
	return []splice{{start: start, end: slots[len(slots)-1].end, text: text.String()}}
}

// change gives a slot a new value.
func (e *documentEditor) change(field string, s blockEntry, old, want manifest.Value) []splice {
	if manifest.Equal(old, want) {
		return nil
	}
	if splices, ok := e.descend(field, s.node, old, want); ok {
		return splices
	}
	if splices, ok := e.restyled(s, old, want); ok {
		return splices
	}

	// What follows the key or the dash is taken from a block that holds only the new value.
	column := e.column(s.start)
	block, lead := e.style.Block(manifest.Fields{"k": want}, column), len("k:")
	if s.item {
		block, lead = e.style.Block(manifest.List{want}, column), len("-")
	}
	head, body, _ := strings.Cut(string(block[column+lead:]), "\n")
	return e.replace(s, head, body)
}

// replace puts head after a slot's key or dash, and body on the lines below. A comment on the first line stays.
func (e *documentEditor) replace(s blockEntry, head, body string) []splice {
	end, below := e.valueEnd(s), e.lineEnd(s.after)
	switch opening := e.next(s.after); {
	case end < below && !isBlockScalar(s.node):
	case opening >= below:
		end = s.after
	case isBlockScalar(s.node):
		end = e.headerEnd(e.content(s.node))
	default:
		below = s.end
	}
	return []splice{{start: s.after, end: end, text: head}, {start: below, end: s.end, text: e.file.lines(body)}}
}
