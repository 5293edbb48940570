package document

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

func configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n", name)
}

func listOf(names ...string) string {
	var list strings.Builder
	list.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	for _, name := range names {
		list.WriteString("- " + configMap(name))
	}
	return list.String()
}

func configMapID(name string) manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Name: name}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		why, text string
		// objectLines maps the name of each object to its line.
		objectLines  map[string]int
		problemLines []int
		values       int
	}{
		{
			why: "comments and empty documents are no values", text: "# licence\n---\n" + configMap("a") + "---\n---\n" + configMap("b"),
			objectLines: map[string]int{"a": 3, "b": 6}, values: 2,
		},
		{why: "each item of a List is an object", text: listOf("a", "b"), objectLines: map[string]int{"a": 4, "b": 5}, values: 2},
		{
			why: "an invalid document leaves the others usable", text: "k: 1\nk: 2\n---\n" + configMap("a"),
			objectLines: map[string]int{"a": 4}, problemLines: []int{2}, values: 2,
		},
		{why: "a file in UTF-16 without its mark is one problem", text: "k\x00:\x00", problemLines: []int{1}, values: 1},
		{why: "another tool's YAML is no problem", text: "kind: pipeline\nmetadata: {name: ci}\n", values: 1},
		{
			why: "a namespaced object without a name is a problem", text: "{apiVersion: v1, kind: Pod, metadata: {namespace: shop}}",
			problemLines: []int{1}, values: 1,
		},
		{
			why: "a namespaced object without a kind is a problem", text: "{apiVersion: v1, metadata: {name: a, namespace: shop}}",
			problemLines: []int{1}, values: 1,
		},
		{why: "generateName needs no name", text: "{apiVersion: v1, kind: Pod, metadata: {generateName: a-, namespace: shop}}", values: 1},
	} {
		t.Run(c.why, func(t *testing.T) {
			file := Parse("a.yaml", []byte(c.text))
			require.Len(t, file.Objects, len(c.objectLines))
			for name, line := range c.objectLines {
				o, found := file.Find(configMapID(name))
				require.True(t, found, name)
				require.Equal(t, FileLine{File: "a.yaml", Line: line}, o.FileLine)
			}
			var problemLines []int
			for _, p := range file.Problems {
				problemLines = append(problemLines, p.Line)
			}
			require.Equal(t, c.problemLines, problemLines)
			require.Equal(t, c.values, file.ValueCount)
		})
	}
}

func TestHasMark(t *testing.T) {
	for _, c := range []struct {
		why, text string
		want      bool
	}{
		{"the mark is the first line", manifest.Mark + configMap("a"), true},
		{"the mark follows a separator", "---\n" + manifest.Mark + configMap("a"), true},
		{"an editor has changed the line endings", strings.ReplaceAll(manifest.Mark+configMap("a"), "\n", "\r\n"), true},
		{"the mark is further down", "# mine\n" + manifest.Mark + configMap("a"), false},
	} {
		t.Run(c.why, func(t *testing.T) { require.Equal(t, c.want, HasMark([]byte(c.text))) })
	}
}

func TestMightDescribe(t *testing.T) {
	utf16 := func(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }
	for _, c := range []struct {
		why, text     string
		renamed, want bool
	}{
		{"the kind and the name are mentioned", "kind: ConfigMap\nname: eu-web\n[", false, true},
		{"broken JSON is searched too", `{"kind": "ConfigMap", "name": "eu-web"`, false, true},
		{"UTF-16 is searched too", utf16("kind: ConfigMap\nname: eu-web\n"), false, true},
		{"a missing kind could be any kind", "apiVersion: v1\nname: eu-web\n[", false, true},
		{"another kind rules the object out", "kind: Secret\nname: eu-web\n[", false, false},
		{"a name alone belongs to some other tool", "name: eu-web\n[", false, false},
		{"a part of the name is not enough", "kind: ConfigMap\nname: web\n[", false, false},
		{"a part of the name is enough if kustomize renames objects", "kind: ConfigMap\nname: web\n[", true, true},
	} {
		t.Run(c.why, func(t *testing.T) {
			problems := Parse("a.yaml", []byte(c.text)).Problems
			require.Len(t, problems, 1)
			require.Equal(t, c.want, problems[0].MightDescribe(configMapID("eu-web"), c.renamed))
		})
	}
}
