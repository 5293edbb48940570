// Package values reads, merges and rewrites the values of a release. Values stay JSON text throughout, so merging never rounds
// a large number, a string can never turn into structure, and keys keep their order.
package values

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"tideway.dev/tideway/spoke/manifest"
)

// Values is a JSON value, usually an object. nil means that there are no values.
type Values = json.RawMessage

// Of returns the values in a spec's optional values field.
func Of(field *apiextensionsv1.JSON) Values {
	if field == nil {
		return nil
	}
	return field.Raw
}

// At returns values that hold only one string, at a dotted path such as database.password.
func At(path, text string) Values {
	v := marshal(text)
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		v = marshal(map[string]Values{key: v})
	}
	return v
}

// Merge returns base with over merged into it. Maps are merged key by key, at any depth. Anything else in over, also a list or
// a null, replaces what base has in that place.
// The keys are in the order of MergeKeys.
func Merge(base, over Values) Values { return merge(base, over, true) }

func merge(base, over Values, topLevel bool) Values {
	if over == nil {
		return base
	}
	lower := objectOf(base)
	upper := objectOf(over)
	if lower == nil || upper == nil {
		return over
	}
	merged := newObject()
	for _, key := range MergeKeys(lower.keys, upper.keys, topLevel) {
		merged.set(key, merge(lower.fields[key], upper.fields[key], false))
	}
	return merged.marshal()
}

// Leaves returns, sorted and as text, every string, number and boolean in the values. Callers use the result to redact
// secrets.
func Leaves(v Values) (leaves []string) {
	rewrite(v, func(leaf Values) Values {
		if !isNull(leaf) {
			leaves = append(leaves, textOf(leaf))
		}
		return leaf
	})
	slices.Sort(leaves)
	return leaves
}

// ReplaceStrings returns the values with each string, but no key, passed through replace. The result of replace is always
// taken as a string, whatever characters it has.
func ReplaceStrings(v Values, replace func(string) string) Values {
	return rewrite(v, func(leaf Values) Values {
		// Unmarshal would also accept null as a string.
		if !bytes.HasPrefix(leaf, []byte(`"`)) {
			return leaf
		}
		var text string
		if err := json.Unmarshal(leaf, &text); err != nil {
			return leaf
		}
		return marshal(replace(text))
	})
}

// rewrite returns the values with each scalar, also null, passed through leaf.
func rewrite(v Values, leaf func(Values) Values) Values {
	if v == nil {
		return nil
	}
	if parsed := objectOf(v); parsed != nil {
		for key, value := range parsed.fields {
			parsed.fields[key] = rewrite(value, leaf)
		}
		return parsed.marshal()
	}
	if items := itemsOf(v); items != nil {
		for i, value := range items {
			items[i] = rewrite(value, leaf)
		}
		return marshal(items)
	}
	return leaf(v)
}

// textOf returns a scalar as text: a string without its quotes, and anything else as it is written.
func textOf(scalar Values) string {
	text := string(scalar)
	// This fails for a number or a boolean, whose text is right as it is.
	_ = json.Unmarshal(scalar, &text)
	return text
}

func isNull(v Values) bool { return string(v) == "null" }

// itemsOf returns the items of a JSON array, or nil if v is anything else.
func itemsOf(v Values) (items []Values) {
	if err := json.Unmarshal(v, &items); err != nil {
		return nil
	}
	return items
}

// marshal encodes a value as JSON. That cannot fail, because every nested Values has come out of a JSON parser.
func marshal[T string | Values | []Values | map[string]Values](v T) Values {
	text, _ := json.Marshal(v)
	return text
}

// Canonical returns the values as an API server would store them: with sorted keys, and with one spelling for each number. Two
// canonical values can be compared byte by byte.
func Canonical(v Values) Values {
	var decoded manifest.Value
	if err := utiljson.Unmarshal(v, &decoded); err != nil {
		return v
	}
	text, _ := json.Marshal(decoded)
	return text
}
