package e2e

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

func TestADrillProvesAFolderAndTouchesNothing(t *testing.T) {
	f := fleet.For(t)
	var calls atomic.Int32
	webhook := httptest.NewUnstartedServer(http.NotFoundHandler())
	webhook.Config.ConnState = func(net.Conn, http.ConnState) { calls.Add(1) }
	webhook.StartTLS()
	defer webhook.Close()
	server, err := fleet.Program(t.Context(), "kube-apiserver")
	require.NoError(t, err)
	// drill returns the report, or the error if there is no report. Progress goes to stderr too, and must not get into the report.
	drill := func(assets string, args ...string) (out, status string) {
		stderr := filepath.Join(t.TempDir(), "stderr")
		out = f.Hub.MustShell(`tideway drill `+strings.Join(args, " ")+` 2>"$STDERR" && echo 0 || echo $?`,
			"KUBEBUILDER_ASSETS="+assets, "PATH=/nonexistent", "STDERR="+stderr)
		return cmp.Or(out[:len(out)-2], fleet.ReadFile(t, stderr)), out[len(out)-2 : len(out)-1]
	}

	identity := newIdentity(t)
	password, _ := secret(f, "database", "correct-horse")
	f.Spoke.Create(password)
	dir := exportOf(t, f, "secrets", "--age-recipient", identity.Recipient().String())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "more.yaml"), fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: all}
webhooks:
- name: all.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[1]q}
  rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gears.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: gears, kind: Gear}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %[1]q}}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {teeth: {type: integer}}}}}
---
{apiVersion: example.com/v2, kind: Gear, metadata: {name: large}, teeth: 40}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: metrics}, spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: both}, spec: {ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: metrics, port: %[2]d}}
`, webhook.URL, webhook.Listener.Addr().(*net.TCPAddr).Port), 0o600))

	// This etcd keeps its write-ahead log where the drill does not remove it.
	assets, log := t.TempDir(), filepath.Join(t.TempDir(), "wal")
	etcd, err := fleet.Program(t.Context(), "etcd")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(server, filepath.Join(assets, "kube-apiserver")))
	f.Hub.MustShell(`printf '#!/bin/sh\nexec "%s" "$@" --wal-dir="%s"\n' "$ETCD" "$LOG" > "$ASSETS/etcd"; chmod +x "$ASSETS/etcd"`,
		"ETCD="+etcd, "LOG="+log, "ASSETS="+assets)
	out, status := drill(assets, dir, keyFlag(t, identity.String()))
	require.Equal(t, "0", status, out)
	require.Contains(t, out, "The folder restores: 8 restored")
	require.Equal(t, "/secrets/"+f.Name+"/database\n",
		f.Hub.MustShell(`grep -aoh -e "/secrets/$NAME/database" -e correct-horse "$LOG"/*.wal | sort -u`, "LOG="+log, "NAME="+f.Name),
		"etcd stores the Secret's name, and not its value")

	out, status = drill(filepath.Dir(server), dir)
	require.Equal(t, "2", status, out)
	require.Regexp(t, `Not proved: Secret \S+/database: it is encrypted`, out)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, data: {"<a b>": c}}`), 0o600))
	out, status = drill(filepath.Dir(server), dir, "-o", "junit")
	require.Equal(t, "1", status, out)
	var report struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Skipped  int `xml:"skipped,attr"`
		} `xml:"testsuite"`
	}
	require.NoError(t, xml.Unmarshal([]byte(out), &report))
	require.Equal(t, []int{9, 1, 1}, []int{report.Suite.Tests, report.Suite.Failures, report.Suite.Skipped})
	require.Zero(t, calls.Load(), "the throwaway server has dialled a webhook or an aggregated API server")

	f.Repo.Commit("east/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	good := f.Repo.Tip()
	f.Repo.Commit("east/a.yaml", "{apiVersion: v1, kind: Unknown, metadata: {name: a}}")
	out, status = drill(filepath.Dir(server), filepath.Join(f.Repo.Clone(), "east"), "--at", good, "-o", "json")
	require.Equal(t, "0", status, out)
	require.Equal(t, "Restored", decode[struct{ Result string }](t, out).Result)

	out, status = drill(t.TempDir(), dir)
	require.Equal(t, "2", status, out)
	require.Contains(t, out, "setup-envtest")
}
