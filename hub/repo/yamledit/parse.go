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

// parseDocument parses the text of one document, which starts on the given line of the file.
// The text is parsed twice: into a node tree to check the limits, and then with kubectl's parser to get the value.
func (f *ParsedFile) parseDocument(text []byte, line int) Document {
	doc := Document{Text: text, Line: line}
	root, err := f.parseTree(text)
	if err == nil && root != nil {
		doc.Line += root.Line - 1
		doc.ItemLines = itemLines(root, line)
		doc.Value, err = f.parseValue(text)
		if err == nil && hasNonStringKey(root) {
			err = checkKeySpellings(text, doc.Value)
		}
	}
	if err != nil {
		doc.Value = nil
		doc.Err = &ParseError{Line: line + err.Line - 1, Cause: err.Cause, OverLimit: err.OverLimit}
	}
	return doc
}

// itemLines returns the lines of the file on which the entries of a document's "items" field start.
func itemLines(root *yaml.Node, firstLine int) (lines []int) {
	if root.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(root.Content); i += 2 {
		if root.Content[i].Value != "items" {
			continue
		}
		for _, item := range root.Content[i+1].Content {
			lines = append(lines, firstLine+item.Line-1)
		}
	}
	return lines
}

// jsonOnlyEscape matches the JSON escapes that the YAML parser rejects: "\/" and the start of a surrogate.
// It also matches an escaped backslash, so that the character after one is not taken for an escape.
var jsonOnlyEscape = regexp.MustCompile(`\\\\|\\/|\\u[dD]`)

// parseTree parses a document into nodes, which know their positions in the text, and checks the limits.
// It returns nil for an empty document.
func (f *ParsedFile) parseTree(text []byte) (*yaml.Node, *ParseError) {
	if err := checkValueEstimate(text); err != nil {
		return nil, err
	}
	if f.json {
		err := json.Unmarshal(text, &json.RawMessage{})
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, &ParseError{Line: lineAt(text, max(int(syntax.Offset)-1, 0)), Cause: "this is not valid JSON"}
		}
		// Each replacement is as long as the escape that it replaces, so that the nodes' positions stay right.
		text = jsonOnlyEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
			if len(escape) == 2 {
				return []byte(`\\`)
			}
			return []byte(`\u0`)
		})
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root, next yaml.Node
	err := decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, syntaxError(err)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, &ParseError{
			Line:  lineAt(text, len(bytes.TrimSpace(text))),
			Cause: "more follows the end of the document: put --- between documents",
		}
	}
	_, invalid := anchorSizes{}.measure(root.Content[0], 1)
	return root.Content[0], invalid
}

// parseValue returns a document's value as kubectl reads it.
func (f *ParsedFile) parseValue(text []byte) (value manifest.Value, _ *ParseError) {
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

// The YAML libraries have no typed errors for bad syntax or for their own limits, so these patterns match the messages.
var (
	// safeSyntaxMessage matches the messages that quote none of the input. Its groups are the line and the cause.
	safeSyntaxMessage = regexp.MustCompile(
		`^yaml: (?:line (\d+): )?((?:did not|could not|found|mapping|block|invalid|control|incomplete) [^:]*(?:':')?[^:]*)$`)
	limitMessage = regexp.MustCompile(`exceeded max depth|excessive aliasing`)
)

// syntaxError converts a parser's error. A message that might quote the input, and so a secret, is replaced by a general one.
func syntaxError(err error) *ParseError {
	if limitMessage.MatchString(err.Error()) {
		return &ParseError{Line: 1, OverLimit: true, Cause: "the document is nested too deep or has too many aliases"}
	}
	match := safeSyntaxMessage.FindStringSubmatch(err.Error())
	if match == nil {
		return &ParseError{
			Line:  1,
			Cause: "the document is not YAML that Kubernetes can read: look for an unknown alias, a wrong tag or a {{ template }}",
		}
	}
	line, _ := strconv.Atoi(match[1])
	return &ParseError{Line: max(line, 1), Cause: "this is not valid YAML: " + match[2]}
}

var errTooManyValues = &ParseError{
	Line:      1,
	OverLimit: true,
	Cause:     fmt.Sprintf("the document has more than %d values, with its aliases expanded", MaxValues),
}

// checkValueEstimate rejects a document that could have far too many values, before its node tree takes up the memory.
// It counts YAML's punctuation marks, because every value but the first needs one.
func checkValueEstimate(text []byte) *ParseError {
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

// expandedSize is the size that a value has once its aliases are expanded.
type expandedSize struct{ values, bytes, depth int }

// anchorSizes remembers the size of each anchored value, so that an alias can be measured without expanding it.
type anchorSizes map[*yaml.Node]expandedSize

// measure returns the expanded size of a node that is nested at the given depth.
// It fails if the node exceeds a limit, holds an invalid key, or holds an alias to itself.
func (sizes anchorSizes) measure(node *yaml.Node, depth int) (expandedSize, *ParseError) {
	size := expandedSize{values: 1, bytes: len(node.Value), depth: 1}
	if node.Kind == yaml.AliasNode {
		var known bool
		size, known = sizes[node.Alias]
		if !known {
			return size, &ParseError{Line: node.Line, Cause: "an alias refers to the value that it is in"}
		}
	}
	if depth+size.depth-1 > MaxNesting {
		cause := fmt.Sprintf("the document is nested more than %d deep", MaxNesting)
		return size, &ParseError{Line: node.Line, OverLimit: true, Cause: cause}
	}
	if err := checkKeys(node); err != nil {
		return size, err
	}
	for _, child := range node.Content {
		inner, err := sizes.measure(child, depth+1)
		if err != nil {
			return size, err
		}
		size.values += inner.values
		size.bytes += inner.bytes
		size.depth = max(size.depth, inner.depth+1)
		switch {
		case size.values > MaxValues:
			return size, &ParseError{Line: child.Line, OverLimit: true, Cause: errTooManyValues.Cause}
		case size.bytes > MaxFileSize:
			cause := fmt.Sprintf("the document's aliases expand to more than %d MiB", MaxFileSize>>20)
			return size, &ParseError{Line: child.Line, OverLimit: true, Cause: cause}
		}
	}
	if node.Anchor != "" {
		sizes[node] = size
	}
	return size, nil
}
