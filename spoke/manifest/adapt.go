package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
)

// maxPasses limits how often Adapt goes over a document. One pass may not be enough, because changing one field can change
// the default of another.
const maxPasses = 4

// Adaptation is the result of Adapt.
type Adaptation struct {
	// Document is the hand-written document with the changes that make it describe the live object.
	Document Fields
	// Changed is false if the document needed no change.
	Changed bool
	// BlockingVariable names a variable, as "${name}", in a field that cannot be made to describe the live value without replacing
	// the variable. Such a field is left unchanged. The string is empty if there is no such field.
	BlockingVariable string

	// The other fields are set only by a caller that knows the values of Flux's variables.

	// Blocked are the changes that the document cannot take because of variables. Document has all other changes.
	Blocked []BlockedChange
	// Definitions are the new values that variables need, so that the document gives the live object. Changed is then true.
	Definitions []Definition
	// DependsOnVariables is true if other values of the variables could give another result for the same document and object.
	DependsOnVariables bool
}

// Adapt makes the smallest change to a hand-written document after which the document describes a live object.
// live is the sanitized object, in the same API version as the document. Adapt changes none of its arguments.
//
// These do not count as differences: defaults, values that the cluster has assigned, other spellings of the same value,
// variables that can expand to the live value, the fields at the ignored pointers, the name and the namespace.
func Adapt(document, live Fields, facts LiveFacts, ignored []string) Adaptation {
	a := adapter{Adaptation: Adaptation{Document: document}, guessesVariables: true}
	return a.run(live, facts, ignored)
}

// AdaptLiteral is Adapt for a document that has no variables, so that "${name}" is text like any other.
func AdaptLiteral(document, live Fields, facts LiveFacts, ignored []string) Adaptation {
	a := adapter{Adaptation: Adaptation{Document: document}}
	return a.run(live, facts, ignored)
}

func (a *adapter) run(live Fields, facts LiveFacts, ignored []string) Adaptation {
	document := a.Document
	live = Copy(live)
	normalizedLive := Copy(live)
	Remove(normalizedLive, facts.Unowned)
	// Give the live object the document's values wherever a difference is to be ignored.
	keptAsWritten := slices.Concat(ignored, facts.Automated, []string{"/metadata/name", "/metadata/namespace"})
	for _, object := range []Fields{live, normalizedLive} {
		copyAtPointers(object, document, keptAsWritten)
		AsStringData(object, Get[Fields](document, "stringData"))
	}
	dropAllDefaults(normalizedLive, facts.Schema)

	for range maxPasses {
		written := comparedValue{value: a.Document, normalized: a.normalize(live, facts.Schema)}
		next := a.adapt("", written, comparedValue{value: live, normalized: normalizedLive}).(Fields)
		restoreDefaults(next, facts.Schema)
		if Equal(next, a.Document) {
			break
		}
		a.Document = next
		a.Changed = true
	}
	return a.Adaptation
}

// normalize returns what would remain of the document if it were applied to the cluster and then stripped of everything that
// makes no difference: server fields, assigned values, bookkeeping and all known defaults.
func (a *adapter) normalize(live Fields, schema *Schema) Fields {
	document := a.Document
	var object Fields
	if a.guessesVariables {
		object = asStored(resolveVariables("", document, live).(Fields))
	} else {
		object = asStored(Copy(document))
	}
	schema.fillDefaults(object, maxFilledSize)
	metadata := Get[Fields](object, "metadata")
	dropClaimUID(object)
	DropServerFields(object)
	// Which values a Service is assigned depends on its type. If the type has changed, values such as node ports count
	// as differences, so that they are removed from the document together with the old type.
	writtenType := Get[string](document, "spec", "type")
	serviceTypeChanged := typeKey(object) == "v1/Service" && writtenType != Get[string](live, "spec", "type") && writtenType != "ClusterIP"
	if drop, ok := dropAssignedByKind[typeKey(object)]; ok && !serviceTypeChanged {
		// Pretend that the control plane has set every field, so that every value that can be assigned is dropped.
		drop(object, managedFields{{manager: controlPlaneManagers[0], ownsAll: true}})
	}
	DropRequests(object)
	dropBookkeeping(object, nil)
	dropAllDefaults(object, schema)
	dropEmptyMetadata(metadata)
	return object
}

// AsStringData decodes the values of a live Secret from data into stringData, for the keys that the document has in
// its stringData, so that the two compare equal.
func AsStringData(secret, stringData Fields) {
	if typeKey(secret) != "v1/Secret" || len(stringData) == 0 {
		return
	}
	data := Get[Fields](secret, "data")
	moved := Fields{}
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

// comparedValue is one side of a comparison, either the document's or the live object's.
type comparedValue struct {
	// value is the value as it stands.
	value Value
	// normalized is value without the parts that make no difference. It is nil if all of value makes no difference.
	normalized Value
}

// field returns the value of one key of a map.
func (c comparedValue) field(key string) comparedValue {
	value, _ := c.value.(Fields)
	normalized, _ := c.normalized.(Fields)
	return comparedValue{value: value[key], normalized: normalized[key]}
}

// items returns the items of the list called field. An item that normalizing has removed gets a nil normalized value.
func (c comparedValue) items(field string) []comparedValue {
	values, _ := c.value.(List)
	normalized, _ := c.normalized.(List)
	var origins []int
	if len(normalized) != len(values) {
		origins = Align(field, normalized, values)
	}
	items := make([]comparedValue, len(values))
	for i, value := range values {
		origin := i
		if origins != nil {
			origin = origins[i]
		}
		items[i] = comparedValue{value: value, normalized: At(normalized, origin)}
	}
	return items
}

// adapter builds an Adaptation while it walks a document and a live object side by side.
type adapter struct {
	Adaptation
	// guessesVariables makes text such as "${name}" stand for any value, unless the live object has the same text.
	guessesVariables bool
}

// adapt returns the value that the document should have for the field. It keeps the written value if that means the same
// as the live value. The result shares no memory with the arguments.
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
		if a.guessesVariables && wasSubstituted(value, live.value) {
			if !canBecomeValue(value, live.value) {
				a.BlockingVariable = firstVariable(value)
			}
			return value
		}
	}
	if written.normalized != nil && Equal(written.normalized, live.value) {
		return Copy(written.value)
	}
	return Copy(live.value)
}

// adaptFields is adapt for two maps. A field that the live object no longer has may be left in the result as a
// removedValue, for restoreDefaults to deal with.
func (a *adapter) adaptFields(written, live comparedValue) Fields {
	writtenFields, _ := written.value.(Fields)
	liveFields, _ := live.value.(Fields)
	fields := make(Fields, len(writtenFields))
	var keysWithVariables []string
	for key, value := range writtenFields {
		writtenField, liveField := written.field(key), live.field(key)
		_, isMap := value.(Fields)
		_, isLive := liveFields[key]
		switch {
		case isLive && (value != nil || liveField.normalized != nil):
			fields[key] = a.adapt(key, writtenField, liveField)
		case a.guessesVariables && HasVariable(key):
			fields[key] = Copy(value)
			keysWithVariables = append(keysWithVariables, key)
		case value == nil || writtenField.normalized == nil:
			// The written field makes no difference, so it does not matter that the live object lacks it.
			fields[key] = Copy(value)
		case isMap && (key == "labels" || key == "annotations"):
			// Single labels and annotations may make no difference, and those stay in the document.
			if rest := a.adaptFields(writtenField, liveField); slices.ContainsFunc(slices.Collect(maps.Values(rest)), isKept) {
				fields[key] = rest
			}
		case !isMap:
			// The field is gone from the live object. Any other map that is gone is simply not copied.
			fields[key] = removedValue{}
		}
	}

	// Add the live fields that the document lacks, if they make a difference.
	normalizedLive, _ := live.normalized.(Fields)
	for key, value := range liveFields {
		_, isWritten := writtenFields[key]
		_, makesDifference := normalizedLive[key]
		if isWritten || !makesDifference {
			continue
		}
		// Applying the document may give the field this value although the document does not spell it out.
		implied := value != nil && Equal(written.field(key).normalized, value)
		if implied || slices.ContainsFunc(keysWithVariables, func(template string) bool { return CanExpandTo(template, key) }) {
			continue
		}
		fields[key] = Copy(value)
	}
	return fields
}

func isKept(value Value) bool { return !isRemoved(value) }

// adaptList is adapt for two lists. The result has the live items in their live order.
func (a *adapter) adaptList(field string, written, live comparedValue) List {
	writtenItems, liveItems := written.items(field), live.items(field)
	origins := Align(field, normalizedValues(writtenItems), normalizedValues(liveItems))

	// If a written item with a variable has no match, an unmatched live item may be that same item, renamed or moved.
	// Copying the live item would put the variable's value, which may be a secret, into Git. So leave the list alone.
	if a.guessesVariables && slices.Contains(origins, -1) {
		for i, item := range writtenItems {
			if name := firstVariable(item.value); name != "" && !slices.Contains(origins, i) {
				a.BlockingVariable = name
				return Copy(written.value).(List)
			}
		}
	}

	list := make(List, len(liveItems))
	matched := make([]bool, len(writtenItems))
	for j, i := range origins {
		if i < 0 {
			list[j] = Copy(liveItems[j].value)
			continue
		}
		list[j] = a.adapt("", writtenItems[i], liveItems[j])
		matched[i] = true
	}
	// Keep the written items that make no difference, as near as possible to where they were.
	for i, item := range writtenItems {
		if !matched[i] && item.normalized == nil && item.value != nil {
			list = slices.Insert(list, min(i, len(list)), Copy(item.value))
		}
	}
	return list
}

// normalizedValues returns the normalized value of each item, or the plain value of an item that has none.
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

// restoreDefaults resolves the removedValues in an adapted document. A field with a scalar default is set to that default,
// because the cluster still has the field and only sanitizing has hidden it. Every other marked field is deleted.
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
		for _, property := range s.properties {
			if isRemoved(fields[property.name]) && isScalar(property.defaultValue) {
				fields[property.name] = property.defaultValue
			}
		}
	})
	sweepRemoved(object)
}

// isScalar reports whether a value is a bool, a number or a string that is not empty.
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
