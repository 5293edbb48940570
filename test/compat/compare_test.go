package compat

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// losses names the fields of a recorded JSON value that the live value lacks or has changed. The live value may have
// more fields, since a later version may add some. Fields with one of the ignored names are not compared, at any depth.
func losses(path string, recorded, live any, ignored ...string) []string {
	var found []string
	switch recorded := recorded.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(recorded)) {
			if !slices.Contains(ignored, name) {
				found = append(found, losses(path+"."+name, recorded[name], fields[name], ignored...)...)
			}
		}
	case []any:
		items, _ := live.([]any)
		if len(items) != len(recorded) {
			return []string{fmt.Sprintf("%s had %d items, and now is %v", path, len(recorded), live)}
		}
		for i := range recorded {
			found = append(found, losses(fmt.Sprintf("%s[%d]", path, i), recorded[i], items[i], ignored...)...)
		}
	default:
		if recorded != live {
			found = append(found, fmt.Sprintf("%s was %v, and now is %v", path, recorded, live))
		}
	}
	return found
}

func TestLossesAllowOnlyNewAndIgnoredFields(t *testing.T) {
	type fields = map[string]any
	recorded := fields{"a": fields{"b": "1", "message": "old"}, "list": []any{"x"}}
	for name, test := range map[string]struct {
		live   fields
		losses int
	}{
		"a new field and a new message": {fields{"a": fields{"b": "1", "c": "2", "message": "new"}, "list": []any{"x"}}, 0},
		"a changed field":               {fields{"a": fields{"b": "2"}, "list": []any{"x"}}, 1},
		"a missing parent":              {fields{"list": []any{"x"}}, 1},
		"a changed item":                {fields{"a": fields{"b": "1"}, "list": []any{"y"}}, 1},
		"a new item":                    {fields{"a": fields{"b": "1"}, "list": []any{"x", "y"}}, 1},
		"a missing object":              {nil, 2},
	} {
		require.Len(t, losses("object", recorded, test.live, "message"), test.losses, name)
	}
}
