package postbuild

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/envsubst"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/spoke/manifest"
)

// inline returns the variables of a Kustomization that has only postBuild.substitute. pairs holds each name followed by its value.
func inline(pairs ...string) Variables { return Variables{Sources: []Source{readable(pairs...)}} }

func readable(pairs ...string) Source {
	source := Source{Values: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		source.Values[pair[0]] = pair[1]
	}
	return source
}

// substitute does to a whole document what kustomize-controller does.
func substitute(t *testing.T, document manifest.Fields, values map[string]string) manifest.Fields {
	t.Helper()
	printed, err := yaml.Marshal(document)
	require.NoError(t, err)
	text, err := envsubst.Eval(string(printed), func(name string) (string, bool) { return values[name], true })
	require.NoError(t, err, "%s", printed)
	object, err := manifest.Parse([]byte(text))
	require.NoError(t, err, "%s", text)
	return object
}

func TestALaterSourceOverridesAnEarlierOneAndAHiddenSourceMayOverrideAny(t *testing.T) {
	v := Variables{Sources: []Source{readable("a", "1", "b", "1"), {Hidden: true}, readable("b", "2", "c", "2"), readable("c", "3\n")}}
	for written, want := range map[string]string{"${b}": "2", "${c}": "3", "${c:=x}-$${a}": "3-${a}", "$b": "$b"} {
		text, known := v.Text(written)
		require.True(t, known, written)
		require.Equal(t, want, text)
	}
	for _, written := range []string{"${a}", "${unset}", "${b:=${a}}", "${b"} {
		_, known := v.Text(written)
		require.False(t, known, written)
	}
}

func TestFluxSubstitutesOnlyIfThereIsAVariable(t *testing.T) {
	for name, tc := range map[string]struct {
		variables Variables
		want      Mode
	}{
		"no postBuild":                    {Variables{}, Off},
		"an optional ConfigMap is absent": {Variables{Sources: []Source{{Optional: true}, readable()}}, Off},
		"the strategy is Always":          {Variables{Always: true}, On},
		"one variable":                    {inline("a", ""), On},
		"a required Secret":               {Variables{Sources: []Source{{Hidden: true}}}, On},
		"only an optional Secret":         {Variables{Sources: []Source{{Hidden: true, Optional: true}}}, Uncertain},
	} {
		require.Equal(t, tc.want, tc.variables.Mode(), name)
	}
	for _, key := range []string{"labels", "annotations"} {
		require.Equal(t, Off, inline("a", "1").ModeFor(manifest.Fields{"metadata": manifest.Fields{key: manifest.Fields{substituteKey: "disabled"}}}))
	}
}

func TestVariablesAreSubstitutedInTheYAMLText(t *testing.T) {
	v := inline("n", "3", "word", "Hello", "list", "[a, b]", "quote", `"`, "empty", "")
	for written, want := range map[string]manifest.Value{
		"${n}": int64(3), "v${n}": "v3", "${list}": manifest.List{"a", "b"}, "${quote}${n}${quote}": "3", "${unset}": nil,
		"${empty:=true}": true, "${unset:-${word}}": "Hello", "${word,,}": "hello", "${word:1:2}": "el", "${word/l/L}": "HeLlo",
		"${#word}": int64(5), "${word%lo}": "Hel", "$${n} $$ $n": "${n} $ $n", "a: ${n}": "a: 3", "${n}\n${word}\n": "3\nHello\n",
	} {
		got, err := render(written, v)
		require.NoError(t, err, written)
		require.Equal(t, want, got, written)
		require.Equal(t, want, substitute(t, manifest.Fields{"k": written}, v.Sources[0].Values)["k"], written)
	}
}

// randomText returns text that is dense with everything that envsubst or YAML gives a meaning.
func randomText(random *rand.Rand) string {
	words := []string{
		"$", "$$", "${", "}", "{", "${PORT:-8080}", "$${X}", "${A}", "$HOME", "${1+}", "${#", "$(date)", `\`, `\\`, "/", " ", "  ", "\n", "\n", "\t",
		"'", `"`, ": ", " #", "é", "run", "1", "true", "eu-west", strings.Repeat("long ", 12),
	}
	var text strings.Builder
	for range random.IntN(10) {
		text.WriteString(words[random.IntN(len(words))])
	}
	return text.String()
}

func TestEnvsubstGivesBackAnyEscapedText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test has to be repeatable.
	for range 3000 {
		object := manifest.Fields{"k" + randomText(random): manifest.List{randomText(random)}}
		require.Equal(t, object, substitute(t, EscapeValue(object).(manifest.Fields), map[string]string{"A": "a", "PORT": "1"}))
	}
}

func TestAnyEditOfAScriptKeepsItsVariablesAndComesOutOfEnvsubstAsTheClusterHasIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The test has to be repeatable.
	v := inline("REGION", "eu-west", "A", "a")
	for range 3000 {
		head, tail := randomText(random), randomText(random)
		document := configMap(manifest.Fields{"run.sh": Escape(head) + "\nregion ${REGION} $${KEPT}\n" + Escape(tail)})
		switch random.IntN(3) {
		case 0:
			head = randomText(random)
		case 1:
			tail += randomText(random)
		}
		script := head + "\nregion eu-west ${KEPT}" + []string{"", " " + randomText(random)}[random.IntN(2)] + "\n" + tail
		live := configMap(manifest.Fields{"run.sh": script, "new": randomText(random)})

		result := Adapt(Comparison{Document: document, Live: State{Fields: live}, InFolder: v, OnCluster: v})
		require.Empty(t, result.Blocked, "%q to %q", document, script)
		require.Empty(t, result.Definitions)
		require.Equal(t, live, substitute(t, result.Document, v.Sources[0].Values))
		require.Contains(t, manifest.Get[string](result.Document, "data", "run.sh"), "region ${REGION} $${KEPT}", "%q to %q", document, script)
		require.False(t, Adapt(Comparison{Document: result.Document, Live: State{Fields: live}, InFolder: v, OnCluster: v}).Changed)
	}
}
