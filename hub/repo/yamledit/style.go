package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// authorStyle is the formatting that a document's author uses. Values that are added to the document follow it.
type authorStyle struct {
	manifest.Layout
	// json is true if the document is written as JSON, which a .yaml file may be too.
	json bool
	// jsonIndent is one level of indentation in pretty-printed JSON.
	jsonIndent string
}

// detectStyle takes a document's formatting from its first nested map and its first nested list.
// Whatever the document does not show defaults to kubectl's formatting.
func detectStyle(s *sourceText, root *yaml.Node, json bool) authorStyle {
	style := authorStyle{Layout: manifest.CompactLayout, json: json, jsonIndent: "  "}
	if isFlow(root) && len(root.Content) > 0 {
		first := s.start(root.Content[0])
		style.json = json || strings.HasPrefix(s.text[first:], `"`)
		if s.startsLine(first) && s.column(first) > 0 {
			style.jsonIndent = s.text[s.lineStart(first):first]
		}
	}
	if indent, ok := firstIndent(s, root, yaml.MappingNode); ok && indent > 0 && indent < 10 {
		style.Step = indent
	}
	if indent, ok := firstIndent(s, root, yaml.SequenceNode); ok && indent >= 0 {
		style.ListStep = indent
	}
	return style
}

// firstIndent finds the first block map or block list, as kind says, below a node.
// It returns how many columns that block is indented under its key, and false if there is no such block.
func firstIndent(s *sourceText, node *yaml.Node, kind yaml.Kind) (int, bool) {
	if isFlow(node) {
		return 0, false
	}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[1].Kind == kind && isBlockCollection(pair[1]) {
				return s.column(s.contentStart(pair[1])) - s.column(s.start(pair[0])), true
			}
		}
	}
	for _, child := range node.Content {
		if indent, ok := firstIndent(s, child, kind); ok {
			return indent, true
		}
	}
	return 0, false
}
