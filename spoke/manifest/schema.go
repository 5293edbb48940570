package manifest

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// Schema holds the defaults of a custom type. It is the tree of the type's OpenAPI schema, without the branches that
// contain no default. A nil Schema has no defaults.
type Schema struct {
	// defaultValue is the default of this field, with the defaults of nested fields filled in. It is nil if the field has
	// no default.
	defaultValue Value
	// required fields stay in the manifest even if they hold their default, because some tools validate a manifest without
	// applying defaults.
	required bool
	// name is the name of the field in its parent, and properties are sorted by it. A map would take several times the memory.
	name       string
	properties []*Schema
	// elements describes the items of a list, or the values of a map.
	elements *Schema
	// replicasPointer is set in the root of a type that requires its replica count. minReplicas is the least positive count
	// that the type allows.
	replicasPointer string
	minReplicas     int64
	// size estimates the memory of this schema and of those below it, and defaultSize that of defaultValue alone.
	size, defaultSize int
}

// Size estimates the bytes of memory that the schema takes.
func (s *Schema) Size() int64 {
	if s == nil {
		return 0
	}
	return int64(s.size)
}

// FillRequiredReplicas gives a manifest the least replica count that its type allows, if the type requires a count and an
// autoscaler's count was left out. The manifest then applies, and still does not change whenever the autoscaler acts.
func (s *Schema) FillRequiredReplicas(object Fields) {
	if s == nil || s.replicasPointer == "" {
		return
	}
	tokens := PointerTokens(s.replicasPointer)
	if lookUp(object, tokens[:len(tokens)-1]) != nil && lookUp(object, tokens) == nil {
		put(object, tokens, s.minReplicas)
	}
}

// hasDefault reports whether the field at the tokens of a pointer has a default.
func (s *Schema) hasDefault(tokens []string) bool {
	if s == nil {
		return false
	}
	if len(tokens) == 0 {
		return s.defaultValue != nil
	}
	return cmp.Or(s.property(tokens[0]), s.elements).hasDefault(tokens[1:])
}

// property returns the schema of a named field, or nil.
func (s *Schema) property(name string) *Schema {
	i, found := slices.BinarySearchFunc(s.properties, name, func(property *Schema, name string) int { return strings.Compare(property.name, name) })
	if !found {
		return nil
	}
	return s.properties[i]
}

// Equal reports whether two schemas have the same defaults.
func (s *Schema) Equal(other *Schema) bool { return reflect.DeepEqual(s, other) }

// walk calls visit for each map in value that the schema describes, with the schema of that map. It visits a map before
// the maps inside it.
func (s *Schema) walk(value Value, visit func(*Schema, Fields)) {
	if s == nil {
		return
	}
	switch value := value.(type) {
	case List:
		for _, item := range value {
			s.elements.walk(item, visit)
		}
	case Fields:
		visit(s, value)
		for key, field := range value {
			s.property(key).walk(field, visit)
			s.elements.walk(field, visit)
		}
	}
}

// fillDefaults adds the missing fields that have a default to value, as the API server does. It returns the size of what it has
// added, and stops once that exceeds limit.
func (s *Schema) fillDefaults(value Value, limit int) (added int) {
	s.walk(value, func(s *Schema, fields Fields) {
		for _, property := range s.properties {
			if _, ok := fields[property.name]; !ok && property.defaultValue != nil && added <= limit {
				fields[property.name] = runtime.DeepCopyJSONValue(property.defaultValue)
				added += valueOverhead + property.defaultSize
			}
		}
	})
	return added
}

// dropDefaults removes the optional fields that hold their default. A map that becomes empty is kept, because the server
// applies the defaults inside a map only if the map exists.
func (s *Schema) dropDefaults(object Fields) {
	s.walk(object, func(s *Schema, fields Fields) {
		for _, property := range s.properties {
			if property.defaultValue != nil && !property.required && reflect.DeepEqual(fields[property.name], property.defaultValue) {
				delete(fields, property.name)
			}
		}
	})
}
