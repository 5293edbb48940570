package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/textfile"
)

// These limit the values of one file after its aliases are expanded.
const (
	maxExpandedSize = 8 << 20
	maxDepth        = 100
)

// Parse reads a file of values: a map in YAML or JSON. As with Timoni, the file may wrap the map in a top-level field named
// values. An empty file gives nil. The error may quote the text, so a caller must not show the error if the text is secret.
func Parse(file []byte) (Values, error) {
	parsed, err := yamlToJSON(textfile.Decode(file))
	if err != nil {
		return nil, errors.New(phrase.Cause(err))
	}
	return asMap(unwrap(parsed))
}

// unwrap returns the field named values if that is the only field, and is a map or empty. Otherwise it returns v.
func unwrap(v Values) Values {
	wrapper := objectOf(v)
	if wrapper == nil || len(wrapper.keys) != 1 {
		return v
	}
	if inner := wrapper.fields["values"]; isNull(inner) || objectOf(inner) != nil {
		return inner
	}
	return v
}

// asMap returns v if v is a map, and nil if v is empty.
func asMap(v Values) (Values, error) {
	switch {
	case v == nil || isNull(v):
		return nil, nil
	case objectOf(v) == nil:
		return nil, errors.New("it is no map")
	}
	return v, nil
}

// yamlToJSON converts the one document in text that is not empty.
func yamlToJSON(text []byte) (found Values, _ error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var c converter
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil && json.Valid(text):
			// The YAML parser refuses some JSON, such as an emoji that is escaped as two UTF-16 units.
			return marshal(Values(text)), nil
		case err != nil:
			return nil, err
		}
		converted, err := c.convert(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case isNull(converted):
			continue
		case found != nil:
			return nil, fmt.Errorf("line %d starts a second document: put it into a file of its own", document.Line)
		}
		found = converted
	}
}

// converter turns YAML into JSON. Scalars mean what they mean to kubectl. Unlike kubectl, it keeps the order of keys, and the
// difference between 1.0 and 1.
type converter struct{ size int }

func (c *converter) convert(node *yaml.Node, depth int) (Values, error) {
	const sizeOfNode = 8
	c.size += sizeOfNode + len(node.Value)
	if c.size > maxExpandedSize || depth > maxDepth {
		return nil, fmt.Errorf("line %d: the values have more than %d levels or %d MiB", node.Line, maxDepth, maxExpandedSize>>20)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, depth)
	case yaml.MappingNode:
		return c.convertMap(node, depth)
	case yaml.SequenceNode:
		items := []Values{}
		for _, child := range node.Content {
			item, err := c.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return marshal(items), nil
	default:
		scalar, err := convertScalar(node)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, err)
		}
		return scalar, nil
	}
}

func (c *converter) convertMap(node *yaml.Node, depth int) (Values, error) {
	converted := newObject()
	written := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		value, err := c.convert(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keyNode.ShortTag() == "!!merge" {
			if !inherit(converted, value) {
				return nil, fmt.Errorf("line %d: << takes a map, or a list of maps", keyNode.Line)
			}
			continue
		}
		keyJSON, err := c.convert(keyNode, depth+1)
		if err != nil {
			return nil, err
		}
		key := textOf(keyJSON)
		switch {
		case isNull(keyJSON) || keyJSON[0] == '{' || keyJSON[0] == '[':
			return nil, fmt.Errorf("line %d: a key has to be text", keyNode.Line)
		case written[key]:
			return nil, fmt.Errorf("line %d: key %q is already set", keyNode.Line, key)
		}
		written[key] = true
		converted.set(key, value)
	}
	return converted.marshal(), nil
}

// inherit adds the fields that a map lacks from the value of its merge key, <<. It reports whether that value is valid.
func inherit(heir *object, merged Values) bool {
	sources := itemsOf(merged)
	if sources == nil {
		sources = []Values{merged}
	}
	for _, source := range sources {
		inherited := objectOf(source)
		if inherited == nil {
			return false
		}
		for _, key := range inherited.keys {
			if heir.fields[key] == nil {
				heir.set(key, inherited.fields[key])
			}
		}
	}
	return true
}

// oldBooleans are the booleans of YAML 1.1, which kubectl still reads, and which are strings in later versions of YAML.
var oldBooleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

func convertScalar(node *yaml.Node) (Values, error) {
	switch node.ShortTag() {
	case "!!null":
		return Values("null"), nil
	case "!!bool", "!!int":
		return kubeyaml.YAMLToJSON([]byte(node.Value))
	case "!!float":
		return convertFloat(node.Value)
	case "!!binary":
		var text string
		err := node.Decode(&text)
		return marshal(text), err
	}
	if boolean, isOld := oldBooleans[node.Value]; isOld && node.Style == 0 {
		return Values(boolean), nil
	}
	return marshal(node.Value), nil
}

// convertFloat keeps the digits of a number if JSON allows them. Any other spelling, such as +1.0 or 1., still stays a float.
func convertFloat(text string) (Values, error) {
	if json.Valid([]byte(text)) {
		return Values(text), nil
	}
	number, err := kubeyaml.YAMLToJSON([]byte(text))
	if err == nil && strings.Contains(text, ".") && !bytes.ContainsAny(number, `.e"`) {
		number = append(number, ".0"...)
	}
	return number, err
}
