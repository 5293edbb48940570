package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// authorStyle is how a document's author writes, for the values that are new to it.
type authorStyle struct {
	manifest.Layout
	json     bool
	jsonStep string
}

func styleOf(s *sourceText, root *yaml.Node, json bool) authorStyle {
	found := authorStyle{Layout: manifest.Compact, json: json, jsonStep: "  "}
	if isFlow(root) && len(root.Content) > 0 {
		first := s.start(root.Content[0])
		found.json = json || strings.HasPrefix(s.text[first:], `"`)
		if s.leads(first) && s.column(first) > 0 {
			found.jsonStep = s.text[s.lineStart(first):first]
		}
	}
	if step, ok := firstStep(s, root, yaml.MappingNode); ok && step > 0 && step < 10 {
		found.Step = step
	}
	if step, ok := firstStep(s, root, yaml.SequenceNode); ok && step >= 0 {
		found.ListStep = step
	}
	return found
}

// firstStep returns how far the first block of a kind is indented under its key.
func firstStep(s *sourceText, node *yaml.Node, kind yaml.Kind) (int, bool) {
	if isFlow(node) {
		return 0, false
	}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[1].Kind == kind && isBlockCollection(pair[1]) {
				return s.column(s.content(pair[1])) - s.column(s.start(pair[0])), true
			}
		}
	}
	for _, child := range node.Content {
		if step, ok := firstStep(s, child, kind); ok {
			return step, true
		}
	}
	return 0, false
}
