package cue

import (
	"archive/tar"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// renderOne renders a module whose one object has the given kind and fields, and returns that object's JSON.
func renderOne(files fleet.Files, kind, fields, values string) (string, error) {
	module := files.With(fleet.Files{"timoni.cue": `package main
import ("encoding/base64", "encoding/json")
_imports: [base64.Encode(null, ""), json.Marshal(0)]
timoni: apply: all: [{apiVersion: "v1", kind: "` + kind + `", metadata: name: "a", ` + fields + `}]`})
	result := evaluate(request(module, values))
	if result.Problem != nil {
		return "", result.Problem
	}
	return string(result.Steps[0].Objects[0]), nil
}

func TestBytesAreRenderedAsTheTextThatTheySpell(t *testing.T) {
	for why, c := range map[string]struct{ kind, fields, want, cause string }{
		"a Secret's data is not encoded twice": {kind: "Secret", fields: `data: a: '\(base64.Encode(null, "pw"))'`, want: `"data":{"a":"cHc="}`},
		"a Secret's stringData":                {kind: "Secret", fields: `stringData: a: base64.Decode(null, "cHc=")`, want: `"stringData":{"a":"pw"}`},
		"an annotation":                        {kind: "Pod", fields: `metadata: annotations: a: 'é'`, want: `"annotations":{"a":"é"}`},
		"a default in a list":                  {kind: "Pod", fields: `args: [1.5, *'a' | bytes, {}, []]`, want: `"args":[1.5,"a",{},[]]`},
		"binary data in a Secret":              {kind: "Secret", fields: `data: a: '\xff'`, want: `"data":{"a":"/w=="}`},
		"binary data in a ConfigMap":           {kind: "ConfigMap", fields: `binaryData: a: '\xff'`, want: `"binaryData":{"a":"/w=="}`},
		"binary data where text belongs":       {kind: "ConfigMap", fields: `data: a: '\xff'`, cause: "data.a has bytes that are not text"},
	} {
		object, err := renderOne(fleet.Files{}, c.kind, c.fields, "")
		if c.cause != "" {
			require.ErrorContains(t, err, c.cause, why)
			continue
		}
		require.NoError(t, err, why)
		require.Contains(t, object, c.want, why)
	}
}

func TestAValueTakesTheTypeThatTheModuleAsksFor(t *testing.T) {
	for why, c := range map[string]struct{ schema, value, want, cause string }{
		"a float is a float":             {schema: "float", value: "1.0", want: "1.0"},
		"an API server has dropped .0":   {schema: "*0.5 | float & <=1", value: "1", want: "1.0"},
		"inside a list and a choice":     {schema: "null | [...{a: float, b: int}]", value: `[{"a":-2,"b":3}]`, want: `[{\"a\":-2.0,\"b\":3}]`},
		"a whole float is an int":        {schema: "*2 | int", value: "3.0", want: "3"},
		"a number keeps its spelling":    {schema: "*2 | number", value: "1.0", want: "1.0"},
		"a string is bytes":              {schema: "bytes", value: `"pw"`, want: `\"cHc=\"`},
		"a fraction is no int":           {schema: "int", value: "1.5", cause: "mismatched types"},
		"the bound is what is wrong":     {schema: "float & <=1", value: "2", cause: "out of bound <=1"},
		"a string is never a number":     {schema: "float", value: `"1"`, cause: "mismatched types"},
		"neither type fits, and it ends": {schema: "0.5 | 7", value: "1", cause: "conflicting values"},
	} {
		files := fleet.Files{"schema.cue": "package main\nvalues: x: " + c.schema}
		object, err := renderOne(files, "ConfigMap", "data: x: json.Marshal(values.x)", `{"x":`+c.value+`}`)
		if c.cause != "" {
			require.ErrorContains(t, err, c.cause, why)
			continue
		}
		require.NoError(t, err, why)
		require.Contains(t, object, `"x":"`+c.want+`"`, why)
	}
}

func TestAModuleSeesItsValuesInTheOrderWritten(t *testing.T) {
	files := fleet.Files{"values.cue": "package main\nvalues: {env: {m: 1, b: 1}, kept: {y: 1, c: 1}}"}
	const lists = "env: [for key, _ in values.env {key}], kept: [for key, _ in values.kept {key}]"
	object, err := renderOne(files, "Pod", lists, `{"env": {"z": 2, "a": 2}}`)
	require.NoError(t, err)
	require.Contains(t, object, `"env":["b","m","z","a"],"kept":["y","c"]`)
}

// A release's fingerprint is a digest of this very text.
func TestTheOrderOfValuesAloneDoesNotChangeHowAnObjectIsSpelled(t *testing.T) {
	files := fleet.Files{"values.cue": "package main\nvalues: spec: {m: 1, b: 1}"}
	for _, values := range []string{`{"spec":{"z":2.0,"a":"<"}}`, `{"spec":{"a":"<","z":2}}`} {
		object, err := renderOne(files, "Pod", "spec: values.spec", values)
		require.NoError(t, err)
		require.Contains(t, object, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"m":1,"b":1,"a":"<","z":2}}`)
	}
}

func TestWhichItemsOfAStepAreObjects(t *testing.T) {
	const (
		pod  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`
		acl  = `{"apiVersion":"example.com/v1","kind":"AccessList","metadata":{"name":"a"},"items":[1]}`
		rest = `null, *null | {...}, {apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization"}`
	)
	text := "package main\ntimoni: apply: all: [" + rest + `, {kind: "PodList", items: [null, ` + pod + "]}, " + acl + "]"
	result := evaluate(request(fleet.Files{"a.cue": text}, ""))
	require.Nil(t, result.Problem)
	require.Equal(t, []json.RawMessage{[]byte(pod), []byte(acl)}, result.Steps[0].Objects)
}

func TestAModuleMayUseTheHealthChecksThatTimoniSupplies(t *testing.T) {
	const checks = `package main
timoni: healthChecks: {
	plain: #HealthCheck & {group: "example.com", kind: "Cache", #object: {...}, current: #object.status.up}
	synced: #HealthCheckForCondition & {group: "example.com", kind: "Database", conditionType: "Synced"}
}`
	const synced = `{"type": "Synced", "status": "True"}`
	for why, c := range map[string]struct {
		kind, status string
		want         HealthStatus
	}{
		"a plain check":           {"Cache", `"up": true`, Current},
		"no status yet":           {"Database", ``, InProgress},
		"the condition holds":     {"Database", `"conditions": [` + synced + `]`, Current},
		"for this generation":     {"Database", `"observedGeneration": 2, "conditions": [{"type": "Synced", "status": "True", "observedGeneration": 2}]`, Current},
		"another condition holds": {"Database", `"conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False"}]`, InProgress},
		"the status is stale":     {"Database", `"observedGeneration": 1, "conditions": [` + synced + `]`, InProgress},
		"the condition is stale":  {"Database", `"conditions": [{"type": "Synced", "status": "True", "observedGeneration": 1}]`, InProgress},
		"it has stalled":          {"Database", `"conditions": [` + synced + `, {"type": "Stalled", "status": "True"}]`, Failed},
	} {
		r := request(with(checks), "")
		r.Live = []json.RawMessage{[]byte(`{"apiVersion": "example.com/v1", "kind": "` + c.kind + `", "metadata": {"generation": 2}, "status": {` + c.status + `}}`)}
		result := evaluate(r)
		require.Nil(t, result.Problem, why)
		require.Equal(t, []HealthStatus{c.want}, result.Health, why)
	}
	require.Len(t, evaluate(request(with(checks), "")).HealthCheckKinds, 2)
	require.Nil(t, evaluate(request(with("package main\n#HealthCheck: string"), "")).Problem, "a module's own definition wins")
}

func TestLinksWithinAnArchiveAreFollowed(t *testing.T) {
	link := func(name, target string) *tar.Header {
		return &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	files := fleet.Files{
		"schemas/cue.mod/module.cue":            `module: "example.com/app"` + language,
		"schemas/cue.mod/gen/k8s.io/core/a.cue": "package core\n#Pod: {apiVersion: \"v1\", kind: \"Pod\", metadata: name: string}",
		"common/values.cue":                     "package main\nvalues: name: \"linked\"",
		"modules/app/timoni.cue":                "package main\nimport \"k8s.io/core\"\nvalues: _\ntimoni: apply: all: [core.#Pod & {metadata: name: values.name}]",
	}
	ownModuleFile := files.With(fleet.Files{"modules/app/" + moduleFile: files["schemas/"+moduleFile]})
	defaults := &tar.Header{Name: "modules/app/values.cue", Typeflag: tar.TypeLink, Linkname: "./common/values.cue"}
	for why, c := range map[string]struct {
		files       fleet.Files
		link        *tar.Header
		path, cause string
	}{
		"a link in cue.mod":      {files: ownModuleFile, link: link("modules/app/cue.mod/gen/k8s.io", "../../../../schemas/cue.mod/gen/k8s.io"), path: "modules/app"},
		"cue.mod is a link":      {files: files, link: link("modules/app/cue.mod", "../../schemas/cue.mod"), path: "modules/app"},
		"the path is a link too": {files: files, link: link("modules/app/cue.mod", "../../schemas/cue.mod"), path: "current"},
		"cue.mod leads nowhere":  {files: files, link: link("modules/app/cue.mod", "../absent"), path: "modules/app", cause: `link "modules/app/cue.mod"`},
		"the link was left out":  {files: ownModuleFile, link: link("other", "common"), path: "modules/app", cause: "if cue.mod/gen/k8s.io is one"},
	} {
		r := request(c.files, "", c.link, defaults, link("current", "modules/app"), link("unrelated", "/elsewhere"))
		r.Path = c.path
		result := evaluate(r)
		if c.cause != "" {
			require.ErrorContains(t, result.Problem, c.cause, why)
			continue
		}
		require.Nil(t, result.Problem, why)
		require.Contains(t, string(result.Steps[0].Objects[0]), `"name":"linked"`, why)
	}
}
