package manifest

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// fieldDefault is the value that the API server gives a field that is left out.
type fieldDefault struct {
	parent []string
	key    string
	// value derives the default from the field's parent and the whole object. It reports false if there is none.
	value func(parent, object Fields) (Value, bool)
}

func (d fieldDefault) drop(object Fields) {
	eachMap(object, d.parent, func(parent Fields) {
		if got, ok := parent[d.key]; ok {
			if want, ok := d.value(parent, object); ok && reflect.DeepEqual(got, want) {
				delete(parent, d.key)
			}
		}
	})
}

// defaultTable lists defaults in the order that they are dropped, so a field comes before the map that it may leave empty,
// and before the fields that its default depends on.
type defaultTable []fieldDefault

func derived(path string, value func(parent, object Fields) (Value, bool)) defaultTable {
	keys := strings.Split(path, ".")
	return defaultTable{{parent: keys[:len(keys)-1], key: keys[len(keys)-1], value: value}}
}

// fixed takes a JSON object from paths to their constant defaults. Deeper paths go first.
func fixed(text string) defaultTable {
	values, err := Decode([]byte("{" + text + "}"))
	if err != nil {
		panic(err)
	}
	var t defaultTable
	for _, path := range Position(nil).Keys(values) {
		t = append(t, derived(path, func(_, _ Fields) (Value, bool) { return values[path], true })...)
	}
	slices.SortStableFunc(t, func(a, b fieldDefault) int { return len(b.parent) - len(a.parent) })
	return t
}

// sameAs is a default that repeats a sibling.
func sameAs(path, sibling string) defaultTable {
	return derived(path, func(parent, _ Fields) (Value, bool) { return parent[sibling], true })
}

// when limits a table to the objects that match.
func when(match func(object Fields) bool, t defaultTable) defaultTable {
	limited := slices.Clone(t)
	for i, d := range t {
		limited[i].value = func(parent, object Fields) (Value, bool) {
			value, ok := d.value(parent, object)
			return value, ok && match(object)
		}
	}
	return limited
}

func under(prefix string, tables ...defaultTable) defaultTable {
	t := slices.Concat(tables...)
	for i := range t {
		t[i].parent = slices.Concat(strings.Split(prefix, "."), t[i].parent)
	}
	return t
}

var plainImage = regexp.MustCompile(`^[a-z0-9]{1,63}([.-][a-z0-9]+)*(:\d+)?(/[a-z0-9]+([._-][a-z0-9]+)*)*(:latest)?$`)

func pullPolicy(parent, _ Fields) (Value, bool) {
	image := Get[string](parent, "image")
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		// The server gives IfNotPresent to a name that it cannot parse, so only plain names are safe.
		return "Always", plainImage.MatchString(image)
	}
	return "IfNotPresent", true
}

func templateLabels(_, object Fields) (Value, bool) {
	return Get[Fields](object, "spec", "template", "metadata", "labels"), true
}

// lacks matches the objects whose spec does not have a field.
func lacks(key string) func(Fields) bool {
	return func(object Fields) bool { return Get[Value](object, "spec", key) == nil }
}
