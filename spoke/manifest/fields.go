package manifest

import (
	"fmt"
	"math"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// Value is nil, a bool, an int64, a float64, a string, a List or Fields.
type Value = any

// Fields is a JSON object.
type Fields = map[string]Value

// List is a JSON array.
type List = []Value

// Parse reads an object from one YAML document. It returns nil for a document that holds only comments.
func Parse(text []byte) (Fields, error) {
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("parse a document: %w", err)
	}
	return Decode(data)
}

// ParseValue reads one YAML document that may hold any value, and not only a map.
func ParseValue(text []byte) (Value, error) {
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	return decodeValue(data, math.MaxInt)
}

// Copy returns a deep copy of a value.
func Copy[T Value](value T) T {
	copied, _ := runtime.DeepCopyJSONValue(value).(T)
	return copied
}

// Equal reports whether two values are the same JSON.
func Equal(a, b Value) bool { return reflect.DeepEqual(a, b) }

// At returns item i of a list, or nil if i is out of range.
func At(list List, i int) Value {
	if i < 0 || i >= len(list) {
		return nil
	}
	return list[i]
}

// Annotate sets an annotation on an object, which must have metadata.
func Annotate(object Fields, key, value string) {
	metadata := Get[Fields](object, "metadata")
	if Get[Fields](metadata, "annotations") == nil {
		metadata["annotations"] = Fields{}
	}
	Get[Fields](metadata, "annotations")[key] = value
}

// Labels returns an object's labels, or nil if it has none.
func Labels(object Fields) map[string]string {
	values := Get[Fields](object, "metadata", "labels")
	if len(values) == 0 {
		return nil
	}
	labels := make(map[string]string, len(values))
	for key, value := range values {
		labels[key], _ = value.(string)
	}
	return labels
}

// Get follows a path of map keys and returns the value there. It returns the zero value if the path does not exist or the
// value is not a T.
func Get[T any](object Fields, path ...string) T {
	var value Value = object
	for _, key := range path {
		parent, _ := value.(Fields)
		value = parent[key]
	}
	typed, _ := value.(T)
	return typed
}

// MapsAt returns the maps in the list at a path of map keys.
func MapsAt(object Fields, path ...string) (items []Fields) {
	for _, item := range Get[List](object, path...) {
		if fields, isMap := item.(Fields); isMap {
			items = append(items, fields)
		}
	}
	return items
}
