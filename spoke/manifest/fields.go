// Package manifest turns a live object into the YAML that its author would apply.
// It drops only what the cluster set, and what it writes reads back exactly.
package manifest

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
)

// Value is nil, a bool, an int64, a float64, a string, a List or Fields.
type Value = any

// Fields is a JSON object.
type Fields = map[string]Value

// List is a JSON array.
type List = []Value

// Decode reads an object from JSON, keeping integers exact.
func Decode(data []byte) (Fields, error) {
	var object Fields
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, fmt.Errorf("decode an object: %w", err)
	}
	return object, nil
}

// Get returns the value at path if there is one of type T, and else T's zero value.
func Get[T any](object Fields, path ...string) T {
	var value Value = object
	for _, key := range path {
		parent, _ := value.(Fields)
		value = parent[key]
	}
	typed, _ := value.(T)
	return typed
}
