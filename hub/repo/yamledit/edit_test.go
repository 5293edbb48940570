package yamledit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func parse(t *testing.T, name, text string) *ParsedFile {
	t.Helper()
	f, err := Parse(name, []byte(text))
	require.Nil(t, err)
	return f
}

// diffs holds the test cases as unified diffs. The editor gets the old text and the new text's value, and must produce the new text.
var diffs = map[string]string{
	"a value keeps its quotes, its spacing and its comment": `
 # head
-a:   'x'   # why
+a:   'it''s'   # why
 
-b: "1"
+b: "2"
-c: 1.2.3
+c: 1.2.4
-mode: 0644
+mode: 0400
-é€: x # wide
+é€: "true" # wide`,
	"a removed key takes its own lines": `
 a: 1
 # about b
-b:
-  c: 1 # gone
 d: 2`,
	"new keys keep a sorted map sorted": `
 m:
+    a: 1
     b: 1
+    c:
+        d: 1
     e: 1`,
	"new keys go last in any other, with its indentation": `
 z:
   - x
 a: 1
+l:
+  - name: m
+    v: 1
 # tail`,
	"items are matched by name": `
 env:
+- name: NEW
+  value: new
 # about A
 - name: A
   value: a # kept
-- name: B
-  value: b
 - value: c # kept
   name: C`,
	"items move with their comments": `
 l:
-  # one
-  - name: a
   # two
   - name: b
+  # one
+  - name: a
+    v: 1`,
	"a port that changes its merge key stays in its place": `
 ports:
-- port: 80 # web
+- port: 81 # web
 - port: 90`,
	"the key beside a dash can go": `
 l:
-- args: [a]
-  name: x
+- name: x
   v: 1`,
	"a key is added after the one beside a dash": `
 l:
 - image: a
+  args: b
   name: x`,
	"a block of text keeps its indentation": `
 a: | # conf
      one
-     two
+     2
 
      three
 
 b: |-
-  x
+  y`,
	"folded text changes in its line": `
 a: >
   one two
-  three four
+  three 4
 b: one
-  two
+  2nd`,
	"values change their type": `
-a: x # why
+a: | # why
+  one
+  two
-b: {} # empty
+b: # empty
+  c: 1
-d: # full
-- 1
+d: [] # full
-e:
+e: 1
-f: |
-  text
+f: 2`,
	"flow style stays": `
-a: {x: 1, z: [p, q]}
+a: {x: 2, z: [q, "r,s"], zz: {k: v}}
-b: [ "x", "y" ]
+b: [ "x", "y", "z" ]
 c: [
   p, # first
-  q # second
+  q, # second
+  r
 ]`,
	"an alias is replaced, and a merged key overridden": `
 base: &base
   a: 1
-copy: *base
+copy:
+  a: 2
 merged:
   <<: *base
+  a: 3`,
	"an anchor and its aliases change alike": `
-a: &image web:1 # {"$imagepolicy": "flux-system:web"}
+a: &image web:2 # {"$imagepolicy": "flux-system:web"}
 b: *image
 c: [*image, {d: *image}]
 e: &probe
-  port: 80
+  port: 81
 f: *probe
 g:
   <<: *probe
   path: x`,
	"only an anchored value changes": `
 # renovate: datasource=docker
-a: &x one # why
+a: &x two # why
-b: *x # because
+b: one # because
 c: &y 1
 d: *y`,
	"the aliases that keep a value still share it": `
-a: &x one
+a: two
-b: *x
+b: &x one
 c: *x`,
	"the first alias takes over a removed anchor": `
-a: &x
-  k: 1
 l:
-- *x
+- &x
+  k: 1
 c: *x`,
	"an alias of a map gets overrides": `
 a: &probe
   path: x
   port: 80
-b: *probe # ready
+b: # ready
+  <<: *probe
+  port: 81
 l:
-- *probe
+- <<: *probe
+  path: z
-f: [*probe]
+f: [{<<: *probe, port: 82}]`,
	"a merged map keeps what its anchor loses": `
 a: &base
-  j: 1
+  j: 2
-  k: 1
   l: 1
 b:
   <<: *base
   z: 1
+  j: 1
+  k: 1`,
	"a merge key goes if it would bring back a removed key": `
 a: &base {j: 1, k: 1}
 b:
-  <<: *base
+  j: 1
   z: 1
 c: *base`,
	"an alias as a key": `
 name: &app web
 controllers:
   *app :
-    tag: 1
+    tag: 2`,
	"an anchored block of text": `
 a: &script |
-  one
+  two
 b: *script`,
	"an anchor moves with the order of a list": `
 l:
-- {name: a, v: &x 1}
-- {name: b, v: *x}
+- {name: b, v: &x 1}
+- {name: a, v: 1}`,
	"an anchor without an alias stays": `
-a: &x 1
+a: &x 2`,
	"a key that YAML reads as a boolean": `
-on: 1
+on: 2`,
	"lists in lists": `
 - - a
-  - b
+  - c
+  - d`,
	"JSON": `
 {
 	"a": "\ud83d\ude00\/",
-	"b": 1,
-	"c": 2
+	"b": "<x>",
+	"d": {
+		"e": [
+			1
+		]
+	}
 }`,
}

// splitDiff returns the old and the new text of one of the diffs.
func splitDiff(diff string) (before, after string) {
	for line := range strings.Lines(diff[1:] + "\n") {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	return before, after
}

func TestOnlyWhatDiffersGetsNewBytes(t *testing.T) {
	saved := map[string]func(string) string{
		"clean":            func(s string) string { return s },
		"CRLF and BOM":     func(s string) string { return bom + strings.ReplaceAll(s, "\n", "\r\n") },
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"among others":     func(s string) string { return "---\n--- # first\n" + s + "---\nbroken: [\n--- \nlast:   1" },
	}
	for why, diff := range diffs {
		for how, save := range saved {
			name, index := "a.yaml", 0
			if why == "JSON" {
				name = "a.JSON"
			}
			if how == "among others" {
				index = 1
				if why == "JSON" {
					continue
				}
			}
			t.Run(why+"/"+how, func(t *testing.T) {
				before, after := splitDiff(diff)
				want := parse(t, name, save(after)).Documents[index]
				require.Nil(t, want.Err)
				got, err := parse(t, name, save(before)).Revise(DocumentChanges{Set: map[int]manifest.Value{index: want.Value}})
				require.NoError(t, err)
				require.Equal(t, save(after), string(got))
			})
		}
	}
}

func TestADocumentThatCannotBeEditedExactlyIsWrittenFromScratch(t *testing.T) {
	changes := DocumentChanges{Set: map[int]manifest.Value{1: manifest.Fields{"a": int64(2), "b": int64(1), "c": int64(1)}}}
	got, err := parse(t, "a.yaml", "keep:   1\n---\n# head\n? a\nb: 1\nc: 1\n---\nkeep:   2\n").Revise(changes)
	require.NoError(t, err)
	require.Equal(t, "keep:   1\n---\n# head\na: 2\nb: 1\nc: 1\n---\nkeep:   2\n", string(got))

	for _, needed := range []string{"b: &x 1\nc: *x\n", "b: 1 # renovate: datasource=docker\nc: 1\n"} {
		_, err = parse(t, "a.yaml", "keep:   1\n---\n? a\n"+needed).Revise(changes)
		require.ErrorContains(t, err, "would lose", needed)
	}
}

func TestRemovingAndAddingDocuments(t *testing.T) {
	for _, c := range []struct {
		before string
		remove int
		add    string
		after  string
	}{
		{"a: 1\n---\nb: 1\n", 0, "", "b: 1\n"},
		{"---\na: 1\n---\nb: 1\n", 0, "", "---\nb: 1\n"},
		{bom + "a: 1\r\n---\r\nb: 1\r\n", 0, "", bom + "b: 1\r\n"},
		{"a: 1\n---\nb: 1\n", 1, "", "a: 1\n"},
		{"# licence\n---\na: 1\n---\n", 1, "", ""},
		{"a: 1\n---\nbroken: [\n", 0, "", "broken: [\n"},
		{"a: 1\r\nb: 1", -1, "c: 1\n", "a: 1\r\nb: 1\r\n---\r\nc: 1\r\n"},
		{"a: 1\n---\n", -1, "c: 1\n", "a: 1\n---\nc: 1\n"},
	} {
		revision := DocumentChanges{Set: map[int]manifest.Value{c.remove: nil}}
		if c.add != "" {
			revision.Append = [][]byte{[]byte(c.add)}
		}
		got, err := parse(t, "a.yaml", c.before).Revise(revision)
		require.NoError(t, err)
		require.Equal(t, c.after, string(got), c.before)
	}
	_, err := parse(t, "a.yaml", "a: |\n  text").Revise(DocumentChanges{Append: [][]byte{[]byte("b: 1\n")}})
	require.ErrorContains(t, err, "no line break")
}

func TestAnEditKeepsTheByteOrderMarkAndInvalidUTF8InOtherDocuments(t *testing.T) {
	const latin1 = "---\nname: caf\xe9\n"
	f := parse(t, "a.yaml", bom+"a: 1\n"+latin1)
	got, err := f.Revise(DocumentChanges{Set: map[int]manifest.Value{0: manifest.Fields{"a": int64(2)}}})
	require.NoError(t, err)
	require.Equal(t, bom+"a: 2\n"+latin1, string(got))
}

func TestAnEditKeepsUTF16(t *testing.T) {
	for before, after := range map[string]string{
		"\xff\xfea\x00:\x00 \x001\x00\n\x00": "\xff\xfea\x00:\x00 \x002\x00\n\x00",
		"\xfe\xff\x00a\x00:\x00 \x001\x00\n": "\xfe\xff\x00a\x00:\x00 \x002\x00\n",
	} {
		got, err := parse(t, "a.yaml", before).Revise(DocumentChanges{Set: map[int]manifest.Value{0: manifest.Fields{"a": int64(2)}}})
		require.NoError(t, err)
		require.Equal(t, after, string(got))
	}
}
