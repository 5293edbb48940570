package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"tideway.dev/tideway/spoke/manifest"
)

// read parses the text of a document that starts on a line of the file.
func (f *ParsedFile) read(text []byte, line int) Document {
	doc := Document{Text: text, Line: line}
	root, err := f.tree(text)
	if err == nil && root != nil {
		doc.Line += root.Line - 1
		doc.Value, err = f.value(text)
		if err == nil && hasTypedKey(root) {
			err = checkSpellings(text, doc.Value)
		}
		for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
			for _, item := range root.Content[i+1].Content {
				if root.Content[i].Value == "items" {
					doc.ItemLines = append(doc.ItemLines, line+item.Line-1)
				}
			}
		}
	}
	if err != nil {
		doc.Value, doc.Err = nil, &ParseError{Line: line + err.Line - 1, Cause: err.Cause, OverLimit: err.OverLimit}
	}
	return doc
}

// jsonOnlyEscape matches the escapes that the YAML parser refuses. Each is masked by one of the same length.
var jsonOnlyEscape = regexp.MustCompile(`\\\\|\\/|\\u[dD]`)

// tree parses a document for the positions of its values, and checks the limits. It returns nil for an empty one.
func (f *ParsedFile) tree(text []byte) (*yaml.Node, *ParseError) {
	if err := checkDensity(text); err != nil {
		return nil, err
	}
	if f.json {
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &json.RawMessage{})); ok {
			return nil, &ParseError{Line: lineAt(text, max(int(syntax.Offset)-1, 0)), Cause: "this is not valid JSON"}
		}
		text = jsonOnlyEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
			if len(escape) == 2 {
				return []byte(`\\`)
			}
			return []byte(`\u0`)
		})
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root, next yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, syntaxError(err)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, &ParseError{Line: lineAt(text, len(bytes.TrimSpace(text))), Cause: "more follows the end of the document: put --- between documents"}
	}
	_, err := anchorSizes{}.measure(root.Content[0], 1)
	return root.Content[0], err
}

func (f *ParsedFile) value(text []byte) (value manifest.Value, _ *ParseError) {
	var err error
	if f.json {
		value, err = manifest.Decode(text)
	} else {
		value, err = manifest.ParseValue(text)
	}
	if err != nil {
		return nil, syntaxError(err)
	}
	return value, nil
}

var (
	placed = regexp.MustCompile(`^yaml: (?:line (\d+): )?((?:did not|could not|found|mapping|block|invalid|control|incomplete) [^:]*(?:':')?[^:]*)$`)
	limit  = regexp.MustCompile(`exceeded max depth|excessive aliasing`)
)

// syntaxError passes on only those of the parser's messages that quote nothing.
func syntaxError(err error) *ParseError {
	if cause := limit.FindString(err.Error()); cause != "" {
		return &ParseError{Line: 1, OverLimit: true, Cause: "the document is nested too deep or has too many aliases"}
	}
	match := placed.FindStringSubmatch(err.Error())
	if match == nil {
		return &ParseError{Line: 1, Cause: "the document is not YAML that Kubernetes can read: look for an unknown alias, a wrong tag or a {{ template }}"}
	}
	line, _ := strconv.Atoi(match[1])
	return &ParseError{Line: max(line, 1), Cause: "this is not valid YAML: " + match[2]}
}

var errTooManyValues = &ParseError{Line: 1, OverLimit: true, Cause: fmt.Sprintf("the document has more than %d values, with its aliases expanded", MaxValues)}

// checkDensity refuses, before a tree is built, a document that could have far too many values.
// Each value but the first comes with one of these marks.
func checkDensity(text []byte) *ParseError {
	marks := 0
	for i, c := range text {
		if c == ',' || c == ':' || c == '[' || c == '{' || c == '?' || c == '-' && (i+1 == len(text) || text[i+1] <= ' ') {
			marks++
		}
	}
	if marks > MaxValues {
		return errTooManyValues
	}
	return nil
}

// expandedSize is the size of a value with its aliases expanded.
type expandedSize struct{ values, bytes, depth int }

// anchorSizes remembers the extents of anchored values.
type anchorSizes map[*yaml.Node]expandedSize

func (m anchorSizes) measure(node *yaml.Node, depth int) (expandedSize, *ParseError) {
	size := expandedSize{values: 1, bytes: len(node.Value), depth: 1}
	if node.Kind == yaml.AliasNode {
		var known bool
		size, known = m[node.Alias]
		if !known {
			return size, &ParseError{Line: node.Line, Cause: "an alias refers to the value that it is in"}
		}
	}
	if depth+size.depth-1 > MaxNesting {
		return size, &ParseError{Line: node.Line, OverLimit: true, Cause: fmt.Sprintf("the document is nested more than %d deep", MaxNesting)}
	}
	if err := checkKeys(node); err != nil {
		return size, err
	}
	for _, child := range node.Content {
		inner, err := m.measure(child, depth+1)
		if err != nil {
			return size, err
		}
		size = expandedSize{values: size.values + inner.values, bytes: size.bytes + inner.bytes, depth: max(size.depth, inner.depth+1)}
		switch {
		case size.values > MaxValues:
			return size, &ParseError{Line: child.Line, OverLimit: true, Cause: errTooManyValues.Cause}
		case size.bytes > MaxFileSize:
			return size, &ParseError{Line: child.Line, OverLimit: true, Cause: fmt.Sprintf("the document's aliases expand to more than %d MiB", MaxFileSize>>20)}
		}
	}
	if node.Anchor != "" {
		m[node] = size
	}
	return size, nil
}
