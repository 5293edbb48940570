package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
)

// A change can alter what the default of another field is, so a document is adapted until it stays the same.
const maxPasses = 4

// Adaptation is a hand-written document that has been brought in line with a live object.
type Adaptation struct {
	Document Fields
	// Changed is false if the document described the object already.
	Changed bool
	// Stuck is a variable in a field that cannot come to hold the live value. That field is left as it is.
	Stuck string
}

// Adapt changes as little of a document as makes it describe a live manifest of the same version.
// Defaults, allocated values, spellings, Flux variables and the ignored fields are no difference, and neither are
// the name and the namespace. It changes none of its arguments.
func Adapt(document, live Fields, facts Facts, ignored []string) Adaptation {
	live, essence := Copy(live), Copy(live)
	Remove(essence, facts.Unowned)
	for _, object := range []Fields{live, essence} {
		copyAtPointers(object, document, slices.Concat(ignored, facts.Automated, []string{"/metadata/name", "/metadata/namespace"}))
		asStringData(object, Get[Fields](document, "stringData"))
	}
	dropAllDefaults(essence, facts.Schema)

	a := adapter{Adaptation{Document: document}}
	for range maxPasses {
		written := comparedValue{value: a.Document, normalized: normalize(a.Document, live, facts.Schema)}
		next := a.adapt("", written, comparedValue{value: live, normalized: essence}).(Fields)
		restoreDefaults(next, facts.Schema)
		if Equal(next, a.Document) {
			break
		}
		a.Document, a.Changed = next, true
	}
	return a.Adaptation
}

// normalize returns what would be left of a document if it were applied and then sanitized.
func normalize(document, live Fields, schema *Schema) Fields {
	object := asStored(resolveVariables("", document, live).(Fields))
	schema.fillDefaults(object)
	metadata := Get[Fields](object, "metadata")
	DropServerFields(object)
	// What a Service may have allocated depends on its type.
	sameType := Get[string](document, "spec", "type") == Get[string](live, "spec", "type") || Get[string](document, "spec", "type") == "ClusterIP"
	if drop, ok := dropAssignedByKind[typeKey(object)]; ok && (typeKey(object) != "v1/Service" || sameType) {
		drop(object, managedFields{{manager: controlPlaneManagers[0], ownsAll: true}})
	}
	dropBookkeeping(metadata, nil)
	dropAllDefaults(object, schema)
	dropEmptyMetadata(metadata)
	return object
}

// asStringData moves a Secret's values to where its document has them.
func asStringData(secret, stringData Fields) {
	if typeKey(secret) != "v1/Secret" || len(stringData) == 0 {
		return
	}
	data, moved := Get[Fields](secret, "data"), Fields{}
	for key := range stringData {
		if encoded, ok := data[key].(string); ok {
			text, _ := base64.StdEncoding.DecodeString(encoded)
			moved[key] = string(text)
			delete(data, key)
		}
	}
	secret["stringData"] = moved
	if len(data) == 0 {
		delete(secret, "data")
	}
}

// comparedValue is a value, and the part of it that makes a difference.
type comparedValue struct{ value, normalized Value }

func (s comparedValue) field(key string) comparedValue {
	value, _ := s.value.(Fields)
	essence, _ := s.normalized.(Fields)
	return comparedValue{value: value[key], normalized: essence[key]}
}

// items gives an item that is not in the essence a nil one.
func (s comparedValue) items(field string) []comparedValue {
	values, _ := s.value.(List)
	essences, _ := s.normalized.(List)
	var from []int
	if len(essences) != len(values) {
		from = Align(field, essences, values)
	}
	items := make([]comparedValue, len(values))
	for i, value := range values {
		items[i] = (comparedValue{value: value, normalized: At(essences, i)})
		if from != nil {
			items[i].normalized = At(essences, from[i])
		}
	}
	return items
}

type adapter struct{ Adaptation }

// adapt returns a value that shares nothing with its arguments.
func (a *adapter) adapt(field string, written, live comparedValue) Value {
	_, liveMap := live.value.(Fields)
	_, liveList := live.value.(List)
	switch value := written.value.(type) {
	case Fields:
		if liveMap {
			return a.adaptFields(written, live)
		}
	case List:
		if liveList {
			return a.adaptList(field, written, live)
		}
	case string:
		if wasSubstituted(value, live.value) {
			if !canBecomeValue(value, live.value) {
				a.Stuck = firstVariable(value)
			}
			return value
		}
	}
	if written.normalized != nil && Equal(written.normalized, live.value) {
		return Copy(written.value)
	}
	return Copy(live.value)
}

func (a *adapter) adaptFields(written, live comparedValue) Fields {
	writtenFields, _ := written.value.(Fields)
	liveFields, _ := live.value.(Fields)
	fields := make(Fields, len(writtenFields))
	var templates []string
	for key, value := range writtenFields {
		mine, theirs := written.field(key), live.field(key)
		_, isMap := value.(Fields)
		_, exists := liveFields[key]
		switch {
		case exists && (value != nil || theirs.normalized != nil):
			fields[key] = a.adapt(key, mine, theirs)
		case HasVariable(key):
			fields[key], templates = Copy(value), append(templates, key)
		case value == nil || mine.normalized == nil:
			fields[key] = Copy(value)
		case isMap && (key == "labels" || key == "annotations"):
			if rest := a.adaptFields(mine, theirs); slices.ContainsFunc(slices.Collect(maps.Values(rest)), isKept) {
				fields[key] = rest
			}
		case isMap:
		default:
			fields[key] = removedValue{}
		}
	}
	for key, value := range liveFields {
		_, exists := writtenFields[key]
		essence, _ := live.normalized.(Fields)
		if _, matters := essence[key]; !exists && matters && (value == nil || !Equal(written.field(key).normalized, value)) &&
			!slices.ContainsFunc(templates, func(template string) bool { return CanBecome(template, key) }) {
			fields[key] = Copy(value)
		}
	}
	return fields
}

func isKept(value Value) bool { return !isRemoved(value) }

func (a *adapter) adaptList(field string, written, live comparedValue) List {
	mine, theirs := written.items(field), live.items(field)
	list, used := make(List, len(theirs)), make([]bool, len(mine))
	origins := Align(field, normalizedValues(mine), normalizedValues(theirs))
	// An item that has been renamed, or has moved too far to be known again, would come back with its variable filled in.
	for i := 0; i < len(mine) && slices.Contains(origins, -1); i++ {
		if name := firstVariable(mine[i].value); name != "" && !slices.Contains(origins, i) {
			a.Stuck = name
			return Copy(written.value).(List)
		}
	}
	for j, i := range origins {
		if i < 0 {
			list[j] = Copy(theirs[j].value)
		} else {
			list[j], used[i] = a.adapt("", mine[i], theirs[j]), true
		}
	}
	for i, item := range mine {
		if !used[i] && item.normalized == nil && item.value != nil {
			list = slices.Insert(list, min(i, len(list)), Copy(item.value))
		}
	}
	return list
}

func normalizedValues(items []comparedValue) List {
	list := make(List, len(items))
	for i, item := range items {
		list[i] = item.normalized
		if item.normalized == nil {
			list[i] = item.value
		}
	}
	return list
}

// restoreDefaults writes the default into each field that is marked as removed and has one: the cluster still has
// such a field, with that value. The other marked fields go.
func restoreDefaults(object Fields, schema *Schema) {
	for _, d := range builtinDefaults[typeKey(object)] {
		eachMap(object, d.parent, func(parent Fields) {
			if !isRemoved(parent[d.key]) {
				return
			}
			if value, ok := d.value(parent, object); ok && isScalar(value) {
				parent[d.key] = value
			}
		})
	}
	schema.walk(object, func(s *Schema, fields Fields) {
		for name, property := range s.properties {
			if isRemoved(fields[name]) && isScalar(property.defaultValue) {
				fields[name] = property.defaultValue
			}
		}
	})
	sweepRemoved(object)
}

func isScalar(value Value) bool {
	switch value := value.(type) {
	case string:
		return value != ""
	case bool, int64, float64:
		return true
	default:
		return false
	}
}
