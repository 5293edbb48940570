package yamledit

import (
	"regexp"

	yaml2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// checkKeys refuses a repeated key, because tools disagree on which value counts.
func checkKeys(node *yaml.Node) *ParseError {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	seen := make(map[string]bool, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		switch key := node.Content[i]; {
		case key.Kind == yaml.MappingNode || key.Kind == yaml.SequenceNode:
			return &ParseError{Line: key.Line, Cause: "a key is a map or a list, as in a {{ template }}"}
		case seen[key.Value] && key.Kind == yaml.ScalarNode && key.Tag != "!!merge":
			return &ParseError{Line: key.Line, Cause: "a key occurs twice in one map"}
		default:
			seen[key.Value] = true
		}
	}
	return nil
}

// oldBoolean matches the words that only YAML 1.1, which kubectl reads, takes for booleans.
var oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)

// hasTypedKey reports whether kubectl may read any key as other than text.
func hasTypedKey(node *yaml.Node) bool {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && (child.ShortTag() != "!!str" || oldBoolean.MatchString(child.Value)) || hasTypedKey(child) {
			return true
		}
	}
	return false
}

// checkSpellings refuses keys such as 0 and "0", which are two in YAML and one in JSON: kubectl takes either value.
func checkSpellings(text []byte, value manifest.Value) *ParseError {
	var written manifest.Value
	if yaml2.Unmarshal(text, &written) == nil && countKeys(written) == countKeys(value) {
		return nil
	}
	return &ParseError{Line: 1, Cause: `a key occurs in two spellings in one map, such as 0 and "0"`}
}

func countKeys(value manifest.Value) (count int) {
	switch value := value.(type) {
	case map[manifest.Value]manifest.Value:
		for _, inner := range value {
			count += 1 + countKeys(inner)
		}
	case manifest.Fields:
		for _, inner := range value {
			count += 1 + countKeys(inner)
		}
	case manifest.List:
		for _, inner := range value {
			count += countKeys(inner)
		}
	}
	return count
}
