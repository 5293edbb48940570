// Package values merges the values of a release. They stay JSON throughout, so no number is rounded.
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

// Values is a JSON value. Nil stands for none.
type Values = json.RawMessage

// Of returns those of a spec.
func Of(field *apiextensionsv1.JSON) Values {
	if field == nil {
		return nil
	}
	return field.Raw
}

// Parse reads a map in YAML or JSON. An error may quote the text.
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

// At returns values that have nothing but text, at a path such as database.password.
func At(path, text string) Values {
	v := marshal(text)
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		v = marshal(map[string]Values{key: v})
	}
	return v
}

// Merge merges maps deeply. Anything else in over, a list or a null too, replaces what base has.
func Merge(base, over Values) Values {
	merged, fields := fieldsOf(base), fieldsOf(over)
	if over == nil {
		return base
	} else if merged == nil || fields == nil {
		return over
	}
	for key, value := range fields {
		merged[key] = Merge(merged[key], value)
	}
	return marshal(merged)
}

// Leaves returns each string, number and boolean as text.
func Leaves(v Values) (leaves []string) {
	rewrite(v, func(leaf Values) Values {
		text := string(leaf)
		_ = json.Unmarshal(leaf, &text)
		if string(leaf) != "null" {
			leaves = append(leaves, text)
		}
		return leaf
	})
	slices.Sort(leaves)
	return leaves
}

// ReplaceStrings passes each string through replace. What comes of it stays a string.
func ReplaceStrings(v Values, replace func(string) string) Values {
	return rewrite(v, func(leaf Values) Values {
		var text string
		if !bytes.HasPrefix(leaf, []byte(`"`)) || json.Unmarshal(leaf, &text) != nil {
			return leaf
		}
		return marshal(replace(text))
	})
}

func rewrite(v Values, leaf func(Values) Values) Values {
	var list []Values
	switch fields := fieldsOf(v); {
	case v == nil:
		return nil
	case fields != nil:
		for key, value := range fields {
			fields[key] = rewrite(value, leaf)
		}
		return marshal(fields)
	case json.Unmarshal(v, &list) == nil && list != nil:
		for i, value := range list {
			list[i] = rewrite(value, leaf)
		}
		return marshal(list)
	default:
		return leaf(v)
	}
}

// fieldsOf returns nil for anything but a map.
func fieldsOf(v Values) (fields map[string]Values) {
	if json.Unmarshal(v, &fields) != nil {
		return nil
	}
	return fields
}

// marshal cannot fail for these types, whose parts have been parsed.
func marshal[T string | []Values | map[string]Values](v T) Values {
	text, _ := json.Marshal(v)
	return text
}

// Canonical spells equal values alike, as an API server would give them back.
func Canonical(v Values) Values {
	return rewrite(v, func(leaf Values) Values {
		var scalar manifest.Value
		if utiljson.Unmarshal(leaf, &scalar) != nil {
			return leaf
		}
		text, _ := json.Marshal(scalar)
		return text
	})
}
