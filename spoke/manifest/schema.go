package manifest

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Schema is the part of a custom type's schema that leads to defaults. A nil Schema has none.
type Schema struct {
	// defaultValue is the default, with the defaults inside it filled in. It is nil if there is none.
	defaultValue Value
	// required is kept even at its default, for tools that validate without defaulting.
	required   bool
	properties map[string]*Schema
	// elements describes the items of a list, or the values of a map.
	elements *Schema
}

// SchemaOf returns the defaults of one version of a CustomResourceDefinition.
func SchemaOf(definition Fields, version string) (schema *Schema) {
	eachMap(definition, []string{"spec", "versions", "*"}, func(v Fields) {
		if v["name"] == version {
			root := Get[Fields](v, "schema", "openAPIV3Schema")
			delete(Get[Fields](root, "properties"), "status")
			schema = newSchema(root)
		}
	})
	return schema
}

// Equal reports whether two schemas have the same defaults.
func (s *Schema) Equal(other *Schema) bool { return reflect.DeepEqual(s, other) }

func newSchema(node Fields) *Schema {
	if node == nil {
		return nil
	}
	s := &Schema{elements: newSchema(Get[Fields](node, "items")), properties: map[string]*Schema{}}
	if s.elements == nil {
		s.elements = newSchema(Get[Fields](node, "additionalProperties"))
	}
	for name := range Get[Fields](node, "properties") {
		if property := newSchema(Get[Fields](node, "properties", name)); property != nil {
			property.required = slices.Contains(Get[List](node, "required"), Value(name))
			s.properties[name] = property
		}
	}
	s.defaultValue = node["default"]
	if s.defaultValue == nil && s.elements == nil && len(s.properties) == 0 {
		return nil
	}
	s.fillDefaults(s.defaultValue)
	return s
}

// walk calls visit for each map that has properties, from the outside in.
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
			s.properties[key].walk(field, visit)
			s.elements.walk(field, visit)
		}
	}
}

func (s *Schema) fillDefaults(value Value) {
	s.walk(value, func(s *Schema, fields Fields) {
		for name, property := range s.properties {
			if _, ok := fields[name]; !ok && property.defaultValue != nil {
				fields[name] = runtime.DeepCopyJSONValue(property.defaultValue)
			}
		}
	})
}

// dropDefaults leaves a map that it has emptied: without it, the defaults inside would not apply.
func (s *Schema) dropDefaults(object Fields) {
	s.walk(object, func(s *Schema, fields Fields) {
		for name, property := range s.properties {
			if property.defaultValue != nil && !property.required && reflect.DeepEqual(fields[name], property.defaultValue) {
				delete(fields, name)
			}
		}
	})
}
