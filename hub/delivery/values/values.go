// Package values reads, merges and rewrites the values of a release. Values stay JSON text throughout, so merging never rounds
// a large number, and a string can never turn into structure.
package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/internal/phrase"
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

// Parse reads a map in YAML or JSON. An empty document gives nil. The error may quote the text, so a caller must not show the
// error if the text is secret.
func Parse(text []byte) (Values, error) {
	parsed, err := yaml.YAMLToJSONStrict(text)
	switch {
	case err != nil:
		return nil, errors.New(phrase.Cause(err))
	case string(parsed) == "null":
		return nil, nil
	case fieldsOf(parsed) == nil:
		return nil, errors.New("it is no map")
	}
	return parsed, nil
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
func Merge(base, over Values) Values {
	if over == nil {
		return base
	}
	merged := fieldsOf(base)
	fields := fieldsOf(over)
	if merged == nil || fields == nil {
		return over
	}
	for key, value := range fields {
		merged[key] = Merge(merged[key], value)
	}
	return marshal(merged)
}

// Leaves returns, sorted and as text, every string, number and boolean in the values. Callers use the result to redact
// secrets.
func Leaves(v Values) (leaves []string) {
	rewrite(v, func(leaf Values) Values {
		text := string(leaf)
		// This unquotes a string. It fails for a number or a boolean, whose text is right as it is.
		_ = json.Unmarshal(leaf, &text)
		if string(leaf) != "null" {
			leaves = append(leaves, text)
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
	if fields := fieldsOf(v); fields != nil {
		for key, value := range fields {
			fields[key] = rewrite(value, leaf)
		}
		return marshal(fields)
	}
	if items := itemsOf(v); items != nil {
		for i, value := range items {
			items[i] = rewrite(value, leaf)
		}
		return marshal(items)
	}
	return leaf(v)
}

// fieldsOf returns the fields of a JSON object, or nil if v is anything else.
func fieldsOf(v Values) (fields map[string]Values) {
	if err := json.Unmarshal(v, &fields); err != nil {
		return nil
	}
	return fields
}

// itemsOf returns the items of a JSON array, or nil if v is anything else.
func itemsOf(v Values) (items []Values) {
	if err := json.Unmarshal(v, &items); err != nil {
		return nil
	}
	return items
}

// marshal encodes a value as JSON. That cannot fail, because every nested Values has come out of a JSON parser.
func marshal[T string | []Values | map[string]Values](v T) Values {
	text, _ := json.Marshal(v)
	return text
}

// Canonical returns the values as an API server would store them: with sorted keys, and with one spelling for each number. Two
// canonical values can be compared byte by byte.
func Canonical(v Values) Values {
	return rewrite(v, func(leaf Values) Values {
		var scalar manifest.Value
		if err := utiljson.Unmarshal(leaf, &scalar); err != nil {
			return leaf
		}
		text, _ := json.Marshal(scalar)
		return text
	})
}
