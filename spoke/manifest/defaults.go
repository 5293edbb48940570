package manifest

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// fieldDefault is the value that the API server gives a field that is left out.
type fieldDefault struct {
	// parent is the path of the map that holds the field, in the form that eachMap takes.
	parent []string
	key    string
	// value computes the default from the map that holds the field and from the whole object. Its second result is false
	// if the field has no default in this object.
	value func(parent, object Fields) (Value, bool)
}

// drop removes the field from object wherever the field holds its default.
func (d fieldDefault) drop(object Fields) {
	eachMap(object, d.parent, func(parent Fields) {
		actual, present := parent[d.key]
		if !present {
			return
		}
		if defaultValue, ok := d.value(parent, object); ok && reflect.DeepEqual(actual, defaultValue) {
			delete(parent, d.key)
		}
	})
}

// defaultTable lists defaults in the order in which they are dropped. A field has to come before the map that holds it,
// which may be a default once it is empty. It also has to come before the fields that its default is computed from.
//
// The functions below build tables. Their paths are keys joined by dots, in which "*" stands for every item of a list.
type defaultTable []fieldDefault

// derived returns a table of one field, whose default is computed from other fields.
func derived(path string, value func(parent, object Fields) (Value, bool)) defaultTable {
	keys := strings.Split(path, ".")
	return defaultTable{{parent: keys[:len(keys)-1], key: keys[len(keys)-1], value: value}}
}

// fixed returns a table of constant defaults. text is a JSON object from paths to defaults, without its braces. The table
// has the deeper paths first.
func fixed(text string) defaultTable {
	values, err := Decode([]byte("{" + text + "}"))
	if err != nil {
		panic(err)
	}
	var t defaultTable
	for _, path := range KeyOrder(nil).Keys(values) {
		t = append(t, derived(path, func(_, _ Fields) (Value, bool) { return values[path], true })...)
	}
	slices.SortStableFunc(t, func(a, b fieldDefault) int { return len(b.parent) - len(a.parent) })
	return t
}

// sameAs returns a table of one field, whose default is the value of a sibling field.
func sameAs(path, sibling string) defaultTable {
	return derived(path, func(parent, _ Fields) (Value, bool) { return parent[sibling], true })
}

// when returns a table whose defaults apply only to the objects that match accepts.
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

// under joins tables, and puts prefix before each of their paths.
func under(prefix string, tables ...defaultTable) defaultTable {
	t := slices.Concat(tables...)
	for i := range t {
		t[i].parent = slices.Concat(strings.Split(prefix, "."), t[i].parent)
	}
	return t
}

// plainImage matches image names without a tag, or with the tag latest, that the API server is sure to parse.
var plainImage = regexp.MustCompile(`^[a-z0-9]{1,63}([.-][a-z0-9]+)*(:\d+)?(/[a-z0-9]+([._-][a-z0-9]+)*)*(:latest)?$`)

// pullPolicy computes the default imagePullPolicy of a container: Always for the tag latest and for an image with neither
// a tag nor a digest, and otherwise IfNotPresent.
func pullPolicy(parent, _ Fields) (Value, bool) {
	image := Get[string](parent, "image")
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		// The server defaults to IfNotPresent for a name that it cannot parse. So Always is a sure default only for a
		// plain name.
		return "Always", plainImage.MatchString(image)
	}
	return "IfNotPresent", true
}

// templateLabels computes a default that equals the labels of the object's pod template.
func templateLabels(_, object Fields) (Value, bool) {
	return Get[Fields](object, "spec", "template", "metadata", "labels"), true
}

// lacks returns a condition for when, which accepts the objects whose spec does not have the key.
func lacks(key string) func(Fields) bool {
	return func(object Fields) bool { return Get[Value](object, "spec", key) == nil }
}
