package cue

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// oldStyle is laid out as modules were before CUE had dependencies. Its first object repeats the configuration that the module
// was given.
var oldStyle = fleet.Files{
	"cue.mod/module.cue":                     `module: "example.com/old"`,
	"cue.mod/gen/example.com/api/v1/map.cue": "package v1\n#Map: {apiVersion: \"v1\", kind: \"ConfigMap\", metadata: {...}, ...}",
	"cue.mod/pkg/example.com/core/core.cue":  "package core\n#Version: =~\"^[0-9]+\\\\.[0-9]+\\\\.[0-9]+\"",
	"values.cue": `@if(!debug)
package main
import "strings"
values: {size: *1 | int, image: {name: strings.ToLower("WEB"), tag: "1.0"}, ports: [80, 443], "a.b/c": 1}`,
	"debug_values.cue": "@if(debug)\npackage main\nvalues: size: \"wrong\"",
	"debug_tool.cue":   "package main\nimport \"tool/cli\"\ncommand: build: cli.Print & {text: \"\"}",
	"timoni.cue": `package main
import (
	"example.com/api/v1"
	"example.com/core"
)
#Config: {
	metadata!: {name: string, namespace: string}
	kubeVersion!: core.#Version
	moduleVersion!: string
	size: int & >0
	image: {name: string, tag: string}
	ports: [...int]
	"a.b/c": int
	password?: string
	mode: *"fast" | "slow"
}
values: #Config
timoni: {
	instance: config: values & {
		metadata: {name: string @tag(name), namespace: string @tag(namespace)}
		kubeVersion:   string @tag(kv, var=kubeVersion)
		moduleVersion: string @tag(mv, var=moduleVersion)
	}
	apply: zebra: [v1.#Map & {metadata: name: "first", given: instance.config}]
	apply: aardvark: [v1.#Map & {metadata: name: "second"}]
}`,
}

func request(files fleet.Files, values string, more ...*tar.Header) EvalRequest {
	return EvalRequest{
		Module:    ModuleArchive{Layers: [][]byte{files.Tarball(more...)}},
		EvalInput: EvalInput{Name: "shop", Namespace: "prod", KubeVersion: "1.30.2", ModuleVersion: "1.2.3", Values: []byte(values)},
	}
}

const language = "\nlanguage: version: \"v0.17.0\"\n"

// with returns oldStyle with a language version, and with one more file that has the given text.
func with(text string) fleet.Files {
	return oldStyle.With(fleet.Files{"more.cue": text, moduleFile: oldStyle[moduleFile] + language})
}

func TestValuesOverrideTheDefaultsDeeplyAndStepsKeepTheirOrder(t *testing.T) {
	result := evaluate(request(oldStyle, `{"image": {"tag": "\\(2)"}, "ports": [9007199254740993], "mode": "slow"}`))
	require.Nil(t, result.Problem)
	require.Equal(t, []string{"zebra", "aardvark"}, []string{result.Steps[0].Name, result.Steps[1].Name})
	require.JSONEq(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "first"}, "given": {
		"metadata": {"name": "shop", "namespace": "prod"}, "kubeVersion": "1.30.2", "moduleVersion": "1.2.3",
		"size": 1, "image": {"name": "web", "tag": "\\(2)"}, "ports": [9007199254740993], "a.b/c": 1, "mode": "slow"}}`, string(result.Steps[0].Objects[0]))
	require.Contains(t, string(result.Steps[0].Objects[0]), "9007199254740993")
}

func TestStepsAreInTheOrderWrittenHoweverTheyComeAbout(t *testing.T) {
	const head = "package main\n_last: [{apiVersion: \"v1\", kind: \"Pod\", metadata: name: \"a\"}]\n_on: true\n"
	for _, text := range []string{
		"timoni: apply: {z: [], if _on {m: []}, a: _last}",
		"timoni: apply: {if _on {z: []}, m: [for o in _last {o}], a: _last}",
		"timoni: {\nif _on {apply: z: []}\napply: m: []\napply: a: _last\n}",
		"timoni: apply: [string]: [...{...}]\ntimoni: apply: {z: [], if _on {m: []}, a: _last}",
		"timoni: apply: {for name in [\"z\", \"m\"] {(name): []}, a: _last}",
		"_steps: {z: [], if _on {m: []}, a: _last}\ntimoni: apply: _steps",
	} {
		result := evaluate(request(fleet.Files{"a.cue": head + text}, ""))
		require.Nil(t, result.Problem, text)
		var names []string
		for _, step := range result.Steps {
			names = append(names, step.Name)
		}
		require.Equal(t, []string{"z", "m", "a"}, names, text)
	}
}

func TestAListStandsForItsItemsAndFilesThatCUEIgnoresAreIgnored(t *testing.T) {
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`
	result := evaluate(request(fleet.Files{
		"a.cue": "package main\ntimoni: apply: all: [{apiVersion: \"v1\", kind: \"List\", items: [" + pod + "]}]", "._a.cue": "\x00", "_draft.cue": "{",
	}, ""))
	require.Nil(t, result.Problem)
	require.Equal(t, []ApplyStep{{Name: "all", Objects: []json.RawMessage{[]byte(pod)}}}, result.Steps)
}

func TestAModuleEmbedsItsOwnFiles(t *testing.T) {
	files := with("@extern(embed)\npackage main\n_all: _ @embed(glob=files/*.json)\nvalues: password: _all[\"files/a.json\"].word")
	result := evaluate(request(files.With(fleet.Files{"files/a.json": `{"word": "embedded"}`}), ""))
	require.Nil(t, result.Problem)
	require.Contains(t, string(result.Steps[0].Objects[0]), "embedded")
}

func TestAModuleCannotImportFromAFolderOfTheHost(t *testing.T) {
	host := fleet.Files{"cue.mod/module.cue": `module: "example.com/host@v0"` + language, "host.cue": "package host\nword: \"leaked\""}.Write(t)
	result := evaluate(request(oldStyle.With(fleet.Files{
		"cue.mod/module.cue":       `module: "example.com/old"` + language,
		"cue.mod/local-module.cue": fmt.Sprintf(`deps: "example.com/host@v0": {default: true, replaceWith: %q}`, host),
		"more.cue":                 "package main\nimport \"example.com/host\"\nvalues: password: host.word",
	}), ""))
	require.ErrorContains(t, result.Problem, "cannot find module providing package example.com/host")
}

func TestAProblemNamesTheMistakeInTheModuleOrTheValues(t *testing.T) {
	embed := func(path string) fleet.Files {
		return with("@extern(embed)\npackage main\nx: _ @embed(file=\"" + path + "\", type=text)")
	}
	many := make([]*tar.Header, MaxFiles)
	for i := range many {
		many[i] = &tar.Header{Name: fmt.Sprint("d", i), Typeflag: tar.TypeDir}
	}
	for why, c := range map[string]struct {
		files         fleet.Files
		values        string
		entries       []*tar.Header
		reason, cause string
	}{
		"a value out of bounds": {
			values: `{"size": 0}`, reason: "InvalidValues", cause: "values.size: invalid value 0 (out of bound >0) (timoni.cue:10)",
		},
		"a value of no alternative": {
			values: `{"mode": "odd"}`, reason: "InvalidValues", cause: `values.mode: conflicting values "slow" and "odd"`,
		},
		"a misspelt value": {values: `{"image": {"teg": "1"}}`, reason: "InvalidValues", cause: "values.image.teg: field not allowed"},
		"a missing value": {
			files: with("package main\nvalues: password!: string"), reason: "InvalidValues", cause: "config.password: field is required",
		},
		"a cluster that is too old": {
			files: with("package main\ntimoni: instance: config: kubeVersion: =~\"^1.31\""), reason: "RenderFailed", cause: `invalid value "1.30.2"`,
		},
		"an object without a name": {
			files: with("package main\ntimoni: apply: more: [{apiVersion: \"v1\", kind: \"Pod\"}]"), cause: "timoni.apply.more[0] has no metadata.name",
		},
		"a step that is no list":  {files: with("package main\ntimoni: apply: more: {}"), cause: "timoni.apply.more"},
		"a check without a group": {files: with("package main\ntimoni: healthChecks: [{kind: \"Pod\"}]"), cause: "has no group"},
		"a slip of syntax":        {files: with("package main\n{"), cause: "more.cue:2"},
		"a missing import":        {files: with("package main\nimport \"example.com/absent\"\nx: absent.y"), cause: "if cue.mod/pkg/example.com is one: put a copy"},
		"no package":              {files: fleet.Files{"README": ""}, cause: "no CUE package"},
		"no objects": {
			files: fleet.Files{"a.cue": "package main\ntimoni: apply: all: []"}, reason: "RenderFailed", cause: "no objects",
		},
		"no apply":                   {files: fleet.Files{"a.cue": "package main\ntimoni: {}"}, reason: "RenderFailed", cause: "apply"},
		"an embed from above":        {files: embed("../x"), reason: "RenderFailed", cause: "parent directory"},
		"an embed from the root":     {files: embed("/etc/hostname"), reason: "RenderFailed", cause: "only relative"},
		"an entry from above":        {entries: []*tar.Header{{Name: "a/../../x"}}, cause: "leaves its folder"},
		"an entry from the root":     {entries: []*tar.Header{{Name: "/x"}}, cause: "leaves its folder"},
		"a link that leaves":         {entries: []*tar.Header{{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "/elsewhere"}}, cause: `link "x" to "/elsewhere" leads outside`},
		"a hard link to nothing":     {entries: []*tar.Header{{Name: "x", Typeflag: tar.TypeLink, Linkname: "../a"}}, cause: `link "x"`},
		"a link that loops":          {entries: []*tar.Header{{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "."}}, cause: `link "x" to "." leads back`},
		"a special file":             {entries: []*tar.Header{{Name: "x", Typeflag: tar.TypeFifo}}, cause: "special file"},
		"too many entries":           {entries: many, reason: "LimitExceeded", cause: "20000 files"},
		"too large a file":           {entries: []*tar.Header{{Name: "x", Size: MaxUnpacked}}, reason: "LimitExceeded", cause: "128 MiB"},
		"an archive that is cut off": {entries: []*tar.Header{{Name: "x", Size: 10}}, cause: "damaged"},
	} {
		t.Run(why, func(t *testing.T) {
			if c.files == nil {
				c.files = oldStyle
			}
			result := evaluate(request(c.files, c.values, c.entries...))
			require.ErrorContains(t, result.Problem, c.cause)
			require.Equal(t, cmp.Or(c.reason, "InvalidModule"), result.Problem.Reason, result.Problem.Message)
			require.LessOrEqual(t, strings.Count(result.Problem.Message, " has no "), 1, "a cause is given once")
			require.Empty(t, result.Steps)
		})
	}
}

func TestNoErrorShowsASecretOrTextDerivedFromIt(t *testing.T) {
	const secret = `Zq7"wombat kx9` //nolint:gosec // This is not a real credential.
	for _, use := range []string{
		`x: values.password & int`, `x: strings.ToUpper(values.password) & "a"`, `x: strings.Split(values.password, " ")[0] & "a"`,
		`x: strconv.Atoi(values.password)`, `x: error("bad \(strings.ToUpper(values.password))")`, `x: close({}) & {(values.password): 1}`,
		`x: {a: 1}[values.password] & int, timoni: apply: more: [x]`, `values: password: =~"^[a-z]+$"`,
	} {
		const imports = "package main\nimport (\"strings\", \"strconv\")\n_use: [strings.ToUpper(\"\"), strconv.Quote(\"\")]\n"
		r := request(with(imports+use), fmt.Sprintf(`{"password":%q}`, secret))
		require.Regexp(t, "(?i)zq7|wombat", evaluate(r).Problem.Message, "%s shows a value that is no secret", use)
		r.Secrets = []string{secret}
		require.NotRegexp(t, "zq7|wombat|kx9", strings.ToLower(evaluate(r).Problem.Message), use)
	}
}
