package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

func TestMetricsAndLogs(t *testing.T) {
	f := fleet.For(t)
	prices := f.ConfigMap("name-of-an-object", "one")
	f.Spoke.Create(prices)
	m := f.Mirror("configmaps")
	editAndWaitForCommit(f, prices)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Tip() })

	page := metrics(t, f)
	for _, series := range []string{
		`tideway_cluster_reachable{cluster=%q} 1`,
		`tideway_streams{cluster=%q,state="ready"} 1`,
		`tideway_watch_events_total{cluster=%q,operation="UPDATE"} 1`,
		`tideway_pending_changes{namespace=%q,target="main"} 0`,
		`tideway_commits_total{namespace=%q,origin="event",target="main"} 1`,
		`tideway_pushes_total{namespace=%q,provider="main",result="success"} 2`,
	} {
		require.Contains(t, page, fmt.Sprintf(series, f.Name)+"\n")
	}
	require.Regexp(t, `tideway_push_delay_seconds_count [1-9]`, page)
	require.NotContains(t, page, prices.Name)

	log := f.Operator.Log()
	require.Contains(t, log, f.Name)
	for line := range strings.Lines(log[:strings.LastIndex(log, "\n")]) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestTheCommandLine(t *testing.T) {
	f := fleet.For(t)
	version, err := f.Tideway("version")
	require.NoError(t, err)
	require.Regexp(t, `^tideway \S+\n$`, version)

	definitions, err := f.Tideway("crds")
	require.NoError(t, err)
	applied, err := f.Spoke.Kubectl(t.Context(), definitions, "apply", "--server-side", "--dry-run=server", "-f", "-")
	require.NoError(t, err)
	require.Equal(t, 15, strings.Count(applied, ".tideway.dev serverside-applied"))

	_, err = f.Tideway("hub", "--kubeconfig", f.Spoke.KubeconfigPath, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	require.ErrorContains(t, err, "run tideway crds")
	_, err = f.Tideway("hub", "--kubeconfig", f.Spoke.KubeconfigPath, "--additional-sensitive-resources=widgets.example.com")
	require.ErrorContains(t, err, "[group/]resource")
}
