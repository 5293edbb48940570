package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestPropagate(t *testing.T) {
	for _, c := range []struct {
		why, written, from, to string
		addNew                 bool
		wantWritten, wantFrom  string
	}{
		{
			why: "a written field takes its change, and from moves along", written: "{a: 1}", from: "{a: 1, b: 1}", to: "{a: 2, b: 2}",
			wantWritten: "{a: 2}", wantFrom: "{a: 2, b: 1}",
		},
		{
			why: "a field that something else overrides is left alone", written: "{a: 0}", from: "{a: 1}", to: "{a: 2}",
			wantWritten: "{a: 0}", wantFrom: "{a: 1}",
		},
		{
			why: "a patch takes no new field", written: "{a: 1}", from: "{a: 1, b: 1}", to: "{a: 1, b: 1, c: 1}",
			wantWritten: "{a: 1}", wantFrom: "{a: 1, b: 1}",
		},
		{
			why: "a document takes a new field", written: "{a: 1}", from: "{a: 1, b: 1}", to: "{a: 1, b: 1, c: 1}", addNew: true,
			wantWritten: "{a: 1, c: 1}", wantFrom: "{a: 1, b: 1, c: 1}",
		},
		{
			why: "a removed field stays in from, for the next file", written: "{a: 1}", from: "{a: 1, b: 1}", to: "{b: 1}",
			wantWritten: "{}", wantFrom: "{a: 1, b: 1}",
		},
		{
			why:     "list items keep their written order",
			written: "[{name: b, v: 1}, {name: a}]", from: "[{name: a}, {name: b, v: 1}]", to: "[{name: a}, {name: b, v: 2}]",
			wantWritten: "[{name: b, v: 2}, {name: a}]", wantFrom: "[{name: a}, {name: b, v: 2}]",
		},
		{
			why:     "a new item goes after its predecessor, and an item from elsewhere is not copied",
			written: "[{name: a}, {name: c}]", from: "[{name: x}, {name: a}, {name: c}]", to: "[{name: x}, {name: a}, {name: b}, {name: c}]",
			addNew:      true,
			wantWritten: "[{name: a}, {name: b}, {name: c}]", wantFrom: "[{name: x}, {name: a}, {name: c}]",
		},
		{
			why:     "a removed item goes",
			written: "[{name: a}, {name: b}]", from: "[{name: x}, {name: a}, {name: b}]", to: "[{name: x}, {name: b}]",
			wantWritten: "[{name: b}]", wantFrom: "[{name: x}, {name: a}, {name: b}]",
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			written, from := propagate("env", parseValue(t, c.written), parseValue(t, c.from), parseValue(t, c.to), c.addNew)
			require.Equal(t, parseValue(t, c.wantWritten), written)
			require.Equal(t, parseValue(t, c.wantFrom), from)
		})
	}
}

func TestPropagateToJSONPatch(t *testing.T) {
	const from = "{count: 1, env: [{name: a, v: 1}, {name: b, v: 1}]}"
	for _, c := range []struct{ why, patch, to, want string }{
		{
			"the operation that sets the field takes the change",
			"[{op: replace, path: /count, value: 1}]", replaced(from, "count: 1", "count: 2"), "[{op: replace, path: /count, value: 2}]",
		},
		{
			"only the last of two operations takes the change",
			"[{op: add, path: /count, value: 1}, {op: replace, path: /count, value: 1}]", replaced(from, "count: 1", "count: 2"),
			"[{op: add, path: /count, value: 1}, {op: replace, path: /count, value: 2}]",
		},
		{
			"a test is left alone",
			"[{op: test, path: /count, value: 1}]", replaced(from, "count: 1", "count: 2"), "[{op: test, path: /count, value: 1}]",
		},
		{
			"an item is followed to its new index",
			"[{op: add, path: /env/0/v, value: 1}]", "{count: 1, env: [{name: b, v: 1}, {name: a, v: 2}]}",
			"[{op: add, path: /env/0/v, value: 2}]",
		},
		{
			"an appended item is found by its value",
			"[{op: add, path: /env/-, value: {name: b, v: 1}}]", replaced(from, "b, v: 1", "b, v: 2"),
			"[{op: add, path: /env/-, value: {name: b, v: 2}}]",
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			patch := parseValue(t, c.patch).(manifest.List)
			propagateToJSONPatch(patch, parseFields(t, from), parseFields(t, c.to))
			require.Equal(t, parseValue(t, c.want), patch)
		})
	}
}
