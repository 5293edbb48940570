package values

import (
	"fmt"
	"unicode/utf8"

	"cuelang.org/go/cue"
)

// FromCUE returns a concrete CUE value as JSON. As with Timoni, bytes become the string that they spell, where CUE's own
// encoder would write base64.
//
// No string can hold bytes that are not UTF-8. Such bytes are written in base64 below the top-level field base64Field, and are
// an error anywhere else. base64Field may be empty.
func FromCUE(v cue.Value, base64Field string) (Values, error) {
	encoded, err := v.MarshalJSON()
	if err != nil || !hasBytes(v) {
		return encoded, err
	}
	return spellBytes(v, base64Field, false)
}

func hasBytes(v cue.Value) bool {
	v, _ = v.Default()
	if children := childrenOf(v); children != nil {
		for children.Next() {
			if hasBytes(children.Value()) {
				return true
			}
		}
	}
	return v.Kind() == cue.BytesKind
}

// childrenOf iterates over the fields of a struct or the items of a list. It returns nil for any other value.
func childrenOf(v cue.Value) *cue.Iterator {
	// Neither call fails for a value that MarshalJSON has accepted.
	switch v.Kind() {
	case cue.StructKind:
		fields, _ := v.Fields()
		return fields
	case cue.ListKind:
		items, _ := v.List()
		return &items
	default:
		return nil
	}
}

func spellBytes(v cue.Value, base64Field string, allowBase64 bool) (Values, error) {
	v, _ = v.Default()
	children := childrenOf(v)
	if children == nil {
		return spellScalar(v, allowBase64)
	}
	fields, items := newObject(), []Values{}
	for children.Next() {
		var key string
		if v.Kind() == cue.StructKind {
			key = children.Selector().Unquoted()
		}
		child, err := spellBytes(children.Value(), "", allowBase64 || (key != "" && key == base64Field))
		if err != nil {
			return nil, err
		}
		fields.set(key, child)
		items = append(items, child)
	}
	if v.Kind() == cue.StructKind {
		return fields.marshal(), nil
	}
	return marshal(items), nil
}

func spellScalar(v cue.Value, allowBase64 bool) (Values, error) {
	if v.Kind() != cue.BytesKind {
		return v.MarshalJSON()
	}
	content, err := v.Bytes()
	switch {
	case err != nil:
		return nil, err
	case utf8.Valid(content):
		return marshal(string(content)), nil
	case allowBase64:
		return v.MarshalJSON()
	default:
		return nil, fmt.Errorf("%s has bytes that are not text: use base64.Encode", v.Path())
	}
}
