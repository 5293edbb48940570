package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// maxSchemasSize limits the memory for the defaults of one definition. Nested defaults multiply, so a definition of a kilobyte
	// could otherwise take gigabytes.
	maxSchemasSize = 4 << 20
	// maxFilledSize limits the memory for the defaults that are filled into one object.
	maxFilledSize = 32 << 20
	// These are estimates of the memory of a Schema, a map, and any other value.
	schemaOverhead = 128
	mapOverhead    = 320
	valueOverhead  = 32
)

// SchemaOf returns the defaults of one version of a CustomResourceDefinition, as SchemasOf does.
func SchemaOf(definition Fields, version string) *Schema { return SchemasOf(definition)[version] }

// SchemasOf returns the defaults of a CustomResourceDefinition by version, except for those of the status. A version without
// defaults has no entry. If the defaults are too large, no version has one, and the type's objects keep their defaulted fields.
func SchemasOf(definition Fields) (schemas map[string]*Schema) {
	var builder schemaBuilder
	for _, version := range MapsAt(definition, "spec", "versions") {
		root := withoutStatus(Get[Fields](version, "schema", "openAPIV3Schema"))
		replicasPath := Get[string](version, "subresources", "scale", "specReplicasPath")
		schema := builder.build(root).withRequiredReplicas(root, strings.Split(replicasPath, ".")[1:])
		if builder.isFull() {
			return nil
		}
		if schema == nil {
			continue
		}
		if schemas == nil {
			schemas = map[string]*Schema{}
		}
		schemas[Get[string](version, "name")] = schema
	}
	return schemas
}

// withoutStatus returns a shallow copy of the root of an OpenAPI schema that does not describe the status.
func withoutStatus(root Fields) Fields {
	if root == nil {
		return nil
	}
	root, properties := maps.Clone(root), maps.Clone(Get[Fields](root, "properties"))
	delete(properties, "status")
	root["properties"] = properties
	return root
}

// withRequiredReplicas returns the schema with the replica count at a path noted, if the OpenAPI schema root requires that count.
func (s *Schema) withRequiredReplicas(root Fields, path []string) *Schema {
	var parent Fields
	node, pointer := root, ""
	for _, key := range path {
		parent, node, pointer = node, Get[Fields](node, "properties", key), ChildPointer(pointer, key)
	}
	if len(path) == 0 || !slices.Contains(Get[List](parent, "required"), Value(path[len(path)-1])) {
		return s
	}
	s = cmp.Or(s, &Schema{})
	s.replicasPointer = pointer
	s.minReplicas = max(1, Get[int64](node, "minimum"))
	return s
}

// schemaBuilder converts OpenAPI schemas, and counts the memory of the results. Once it is full, its results are incomplete.
type schemaBuilder struct{ size int }

func (b *schemaBuilder) isFull() bool { return b.size > maxSchemasSize }

// build converts a node of an OpenAPI schema. It returns nil if there is no default in or below the node.
func (b *schemaBuilder) build(node Fields) *Schema {
	if node == nil || b.isFull() {
		return nil
	}
	before := b.size
	s := &Schema{elements: b.build(Get[Fields](node, "items"))}
	if s.elements == nil {
		s.elements = b.build(Get[Fields](node, "additionalProperties"))
	}
	for name := range Get[Fields](node, "properties") {
		if property := b.build(Get[Fields](node, "properties", name)); property != nil {
			property.required = slices.Contains(Get[List](node, "required"), Value(name))
			property.name = name
			s.properties = append(s.properties, property)
			b.size += len(name)
		}
	}
	if node["default"] == nil && s.elements == nil && len(s.properties) == 0 {
		return nil
	}
	slices.SortFunc(s.properties, func(a, b *Schema) int { return strings.Compare(a.name, b.name) })
	b.setDefault(s, node["default"])
	b.size += schemaOverhead
	s.size = b.size - before
	return s
}

// setDefault gives a schema its default, with the defaults of nested fields filled in as the API server does.
func (b *schemaBuilder) setDefault(s *Schema, value Value) {
	s.defaultValue = runtime.DeepCopyJSONValue(value)
	s.defaultSize = sizeOf(value)
	s.defaultSize += s.fillDefaults(s.defaultValue, maxSchemasSize-b.size)
	b.size += s.defaultSize
}

// sizeOf estimates the memory of a value.
func sizeOf(value Value) (size int) {
	switch value := value.(type) {
	case nil:
		return 0
	case string:
		size = len(value)
	case List:
		for _, item := range value {
			size += valueOverhead + sizeOf(item)
		}
	case Fields:
		size = mapOverhead
		for key, field := range value {
			size += len(key) + valueOverhead + sizeOf(field)
		}
	}
	return size + valueOverhead
}
