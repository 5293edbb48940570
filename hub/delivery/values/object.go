package values

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// object is a JSON object that keeps the order of its keys.
type object struct {
	keys   []string
	fields map[string]Values
}

func newObject() *object { return &object{fields: map[string]Values{}} }

// objectOf parses a JSON object. It returns nil if v is anything else.
func objectOf(v Values) *object {
	decoder := json.NewDecoder(bytes.NewReader(v))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	parsed := newObject()
	for decoder.More() {
		token, err := decoder.Token()
		key, isKey := token.(string)
		if err != nil || !isKey {
			return nil
		}
		var value Values
		if err := decoder.Decode(&value); err != nil {
			return nil
		}
		parsed.set(key, value)
	}
	return parsed
}

// set adds a field at the end, or replaces the value of a field that exists.
func (o *object) set(key string, value Values) {
	if o.fields[key] == nil {
		o.keys = append(o.keys, key)
	}
	o.fields[key] = value
}

func (o *object) marshal() Values {
	text := []byte("{")
	for i, key := range o.keys {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, marshal(key)...)
		text = append(text, ':')
		text = append(text, o.fields[key]...)
	}
	return append(text, '}')
}

// MergeKeys returns the keys of a map that results from merging a map with the keys over into a map with the keys base.
// The order follows Timoni's, because a module may hash its values, or turn a map into a list.
//
// The keys of over keep their order, and each other key goes before the first of them that sorts after it.
// The top level of the values is an exception: there the keys of over are sorted from the first one that base has too, and the
// other keys follow them, sorted.
func MergeKeys(base, over []string, topLevel bool) []string {
	inBase, inOver := sets.New(base...), sets.New(over...)
	others := sets.List(inBase.Difference(inOver))
	if topLevel {
		merged := slices.Clone(over)
		if firstShared := slices.IndexFunc(over, inBase.Has); firstShared >= 0 {
			slices.Sort(merged[firstShared:])
		}
		return append(merged, others...)
	}
	var merged []string
	for _, key := range over {
		before, _ := slices.BinarySearch(others, key)
		merged = append(merged, others[:before]...)
		merged = append(merged, key)
		others = others[before:]
	}
	return append(merged, others...)
}
