package e2e

import (
	"archive/tar"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestAModuleWrittenForTimoniGivesWhatItGivesThere(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	files := fleet.Files{
		"cue.mod/module.cue":     `module: "example.com/login"`,
		"schemas/core/types.cue": "package core\n#Secret: {apiVersion: \"v1\", kind: \"Secret\", metadata: name: string, data: [string]: bytes}",
		"timoni.cue": `package main
import ("encoding/base64", "encoding/json", "example.com/core")
values: {password: string, ratio: float, env: [string]: string}
timoni: healthChecks: databases: #HealthCheckForCondition & {group: "example.com"}
timoni: apply: all: [
	null,
	core.#Secret & {metadata: name: "login", data: password: '\(base64.Encode(null, values.password))'},
	{apiVersion: "v1", kind: "ConfigMap", metadata: name: "login", data: value: "\(values.ratio)\(json.Marshal(values.env))"},
]`,
	}
	link := &tar.Header{Name: "cue.mod/pkg/example.com", Typeflag: tar.TypeSymlink, Linkname: "../../schemas"}
	_, err := d.registry.Push(t.Context(), "login", "1.2.3-0", fleet.ModuleConfig, fleet.Layer{Type: fleet.ModuleContent, Content: files.Tarball(link)})
	require.NoError(t, err)

	// PowerShell writes UTF-16, which kubectl puts into binaryData.
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("values:\r\n  password: sesame\r\n  env: {z: last, a: first}\r\n")
	require.NoError(t, err)
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: "settings"}, BinaryData: map[string][]byte{"values.yaml": []byte(saved)}}
	r := d.release("login")
	r.Spec.Module.URL = d.registry.URL("login")
	r.Spec.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "ConfigMap", Name: "settings"}}
	r.Spec.Values = valuesOf(t, "ratio: 1.0")
	d.Hub.Create(settings, r)
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/VersionNotFound"), `the range "^1.2.3-0"`)

	d.Hub.MustKubectl("-n", d.Name, "patch", "modulerelease/login", "--type=merge", "-p", `{"spec": {"module": {"version": "^1.2.3-0"}}}`)
	d.waitForConfigMaps(`login=1.0{"z":"last","a":"first"}`)
	d.Hub.WaitForReady(r)
	require.Equal(t, "sesame", d.Spoke.MustKubectl("-n", d.Name, "get", "secret/login", "-o", "go-template={{.data.password | base64decode}}"))
}
