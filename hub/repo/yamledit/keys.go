package yamledit

import (
	"regexp"

	yaml2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// checkKeys rejects a map with a key that is itself a map or a list, which JSON cannot hold.
// It also rejects a repeated key, because tools disagree on which of the values counts.
func checkKeys(node *yaml.Node) *ParseError {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	seen := make(map[string]bool, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.MappingNode || key.Kind == yaml.SequenceNode {
			return &ParseError{Line: key.Line, Cause: "a key is a map or a list, as in a {{ template }}"}
		}
		if seen[key.Value] && key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
			return &ParseError{Line: key.Line, Cause: "a key occurs twice in one map"}
		}
		seen[key.Value] = true
	}
	return nil
}

// yaml11Boolean matches the words that are strings in YAML 1.2 but booleans in YAML 1.1, which is what kubectl reads.
var yaml11Boolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)

// hasNonStringKey reports whether kubectl may read some key at or below a node as a number, a boolean or another non-string.
func hasNonStringKey(node *yaml.Node) bool {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && (child.ShortTag() != "!!str" || yaml11Boolean.MatchString(child.Value)) || hasNonStringKey(child) {
			return true
		}
	}
	return false
}

// checkKeySpellings rejects a map with keys such as 0 and "0", which are two keys in YAML and one in JSON.
// kubectl would keep either value at random. Such keys show as a JSON value that has fewer keys than the YAML text.
func checkKeySpellings(text []byte, value manifest.Value) *ParseError {
	var written manifest.Value
	err := yaml2.Unmarshal(text, &written)
	if err == nil && countKeys(written) == countKeys(value) {
		return nil
	}
	return &ParseError{Line: 1, Cause: `a key occurs in two spellings in one map, such as 0 and "0"`}
}

// countKeys returns the number of map keys in a value, at every depth.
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
