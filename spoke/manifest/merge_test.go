package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func fieldsOf(t *testing.T, text string) Fields {
	t.Helper()
	fields, err := Parse([]byte(text))
	require.NoError(t, err)
	return fields
}

func TestMergeCarriesOnlyWhatChanged(t *testing.T) {
	for why, c := range map[string]struct {
		document, before, after, want string
		documentWins                  bool
	}{
		"another difference stays": {document: "{a: 1, b: x}", before: "{a: 1, b: z}", after: "{a: 2, b: z}", want: "{a: 2, b: x}"},
		"a change wins its field":  {document: "{a: 0}", before: "{a: 1}", after: "{a: 2}", want: "{a: 2}"},
		"a later edit wins its field": {
			document: "{a: 0, b: 1}", before: "{a: 1, b: 1}", after: "{a: 2, b: 2}", want: "{a: 0, b: 2}", documentWins: true,
		},
		"an added label comes without its neighbours": {
			document: "{}", before: "{labels: {a: x}}", after: "{labels: {a: x, b: z}}", want: "{labels: {b: z}}",
		},
		"a probe is valid only as a whole": {
			document: "{}", before: "{probe: {port: 1, period: 1}}", after: "{probe: {port: 1, period: 2}}", want: "{probe: {port: 1, period: 2}}",
		},
		"the last label goes without the document's own": {
			document: "{labels: {a: x, b: z}}", before: "{labels: {a: x}}", after: "{}", want: "{labels: {b: z}}",
		},
		"an injected item stays out, and the document's own stays in": {
			document: "{env: [{name: a}, {name: own}]}", before: "{env: [{name: injected}, {name: a}]}",
			after: "{env: [{name: injected}, {name: a, value: v}, {name: new}]}", want: "{env: [{name: a, value: v}, {name: own}, {name: new}]}",
		},
		"a removed item goes": {
			document: "{env: [{name: a}, {name: own}]}", before: "{env: [{name: a}]}", after: "{}", want: "{env: [{name: own}]}",
		},
		"a patched argument stays": {
			document: "{args: [a, staging]}", before: "{args: [a, production]}", after: "{args: [b, production, c]}", want: "{args: [b, staging, c]}",
		},
		"an argument is not removed for its position": {document: "{args: [a, own]}", before: "{args: [a, b]}", after: "{args: [a]}", want: "{args: [a, own]}"},
		"items change their order": {
			document: "{args: [a, b, own]}", before: "{args: [a, b]}", after: "{args: [b, a]}", want: "{args: [b, a, own]}",
		},
		"a new tag leaves the registry": {
			document: "{image: 'web:1'}", before: "{image: 'mirror.example/web:1'}", after: "{image: 'mirror.example/web:2'}", want: "{image: 'web:2'}",
		},
	} {
		before, after, want := fieldsOf(t, c.before), fieldsOf(t, c.after), fieldsOf(t, c.want)
		require.Equal(t, want, Merge(fieldsOf(t, c.document), before, after, c.documentWins), why)
		require.Equal(t, want, Merge(want, before, after, c.documentWins), "%s: merging again changes nothing", why)
	}
}

func TestDropPins(t *testing.T) {
	for why, c := range map[string]struct{ written, live, want string }{
		"a pinned tag":                  {"web:1", "web:1@sha256:a", "web:1"},
		"a new tag":                     {"web:1", "web:2@sha256:a", "web:2"},
		"a name that is spelt out":      {"web:1", "docker.io/library/web:2@sha256:a", "web:2"},
		"no tag":                        {"web", "web:latest@sha256:a", "web"},
		"a registry's port":             {"r:5000/web", "r:5000/web@sha256:a", "r:5000/web"},
		"the document pins":             {"web:1@sha256:a", "web:2@sha256:b", "web:2@sha256:b"},
		"only the digest has a version": {"web:1", "web@sha256:a", "web@sha256:a"},
	} {
		pod := func(image string) Fields { return Fields{"containers": List{Fields{"name": "c", "image": image}}} }
		live := pod(c.live)
		require.Equal(t, c.live != c.want, DropPins(pod(c.written), live), why)
		require.Equal(t, pod(c.want), live, why)
	}
}
