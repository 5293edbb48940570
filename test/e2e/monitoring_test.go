package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

// renderMonitoring returns the alerts as the chart renders them, and the PromQL queries of the alerts and of the Grafana dashboard.
func renderMonitoring(t *testing.T, f *fleet.Fleet) (alerts []alert, queries []string) {
	t.Helper()
	render := func(values string, into any) {
		text := f.Hub.MustShell("helm template charts/tideway-hub --show-only templates/monitoring.yaml --set " + values)
		require.NoError(t, yaml.Unmarshal([]byte(text), into))
	}
	var (
		rule struct {
			Spec struct{ Groups []struct{ Rules []alert } }
		}
		configMap corev1.ConfigMap
	)
	render("prometheusRule.enabled=true,prometheusRule.runbookURL=https://example.com/alerts", &rule)
	render("grafanaDashboard.enabled=true", &configMap)
	for _, a := range rule.Spec.Groups[0].Rules {
		alerts, queries = append(alerts, a), append(queries, a.Expr)
	}
	for _, panel := range decode[struct{ Panels []struct{ Targets []alert } }](t, configMap.Data["tideway.json"]).Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	return alerts, queries
}

func TestEveryMetricThatTheAlertsAndGrafanaNameIsExported(t *testing.T) {
	f := fleet.For(t)
	prices := f.ConfigMap("prices", "one")
	f.Spoke.Create(prices, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "reader"}})
	f.Spoke.Allow("system:serviceaccount:"+f.Name+":reader", f.Name, "configmaps")
	m, config := f.NewMirror("configmaps"), f.Link.Kubeconfig()
	config.AuthInfos["default"].Token = strings.TrimSpace(f.Spoke.MustKubectl("-n", f.Name, "create", "token", "reader"))
	m.UseKubeconfig(config)
	m.Start()
	editAndWaitForCommit(f, prices)
	f.Hub.Apply("{apiVersion: tideway.dev/v1alpha1, kind: ModuleRelease, metadata: {name: denied}, spec: {clusterProviderRef: {name: "+f.Name+"}, module: {path: example.com/a}}}", "-n", f.Name)
	f.Hub.Create(&v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: f.Name}})
	exported := func(patterns ...string) {
		fleet.Eventually(t, func() error {
			page := metrics(t, f)
			for _, pattern := range patterns {
				if !regexp.MustCompile("(?m)^" + pattern).MatchString(page) {
					return fmt.Errorf("no series matches %s", pattern)
				}
			}
			return nil
		})
	}

	_, queries := renderMonitoring(t, f)
	// Removing the functions, labels, ranges and operators from a query leaves the names of its metrics.
	syntax := regexp.MustCompile(`\b(by|on|group_left) \(.*?\)|\{.*?\}|\[.*?\]|\b(or|and|unless|sum|max|min)\b|\w+\(`)
	for _, query := range queries {
		names := regexp.MustCompile(`[a-z_]\w*`).FindAllString(syntax.ReplaceAllString(query, " "), -1)
		require.NotEmpty(t, names, query)
		for _, name := range names {
			exported(name + "[{ ]")
		}
	}

	target := fmt.Sprintf(`\{cluster=%q,namespace=%[1]q,target="main"\} `, f.Name)
	exported("tideway_target_push_failing"+target+"0", "tideway_target_behind_seconds"+target+"0$", "tideway_target_ready"+target+"1",
		fmt.Sprintf(`tideway_cluster_credential_expiring\{cluster=%q\} 0`, f.Name))
	f.Repo.Down()
	setValue(f.Spoke, prices, "two")
	exported("tideway_target_push_failing"+target+"1", "tideway_target_behind_seconds"+target+"[1-9]", "tideway_target_ready"+target+"0")
}

func TestEachAlertFiresAndHasARunbookEntry(t *testing.T) {
	f := fleet.For(t)
	alerts, queries := renderMonitoring(t, f)
	runbook, cases := fleet.ReadFile(t, "../../docs/alerts.md"), fleet.ReadFile(t, "testdata/alerts.yaml")
	values := regexp.MustCompile("(?s)```yml\n(.*?)```").FindStringSubmatch(runbook)[1]
	require.Contains(t, f.Hub.MustShell(`printf %s "$VALUES" | helm template charts/tideway-hub --values -`, "VALUES="+values), "kind: PrometheusRule")
	require.Len(t, alerts, strings.Count(runbook, "\n### "))
	for _, a := range alerts {
		require.Contains(t, runbook, "\n### "+a.Alert+"\n")
		require.Contains(t, cases, `alertname="`+a.Alert+`"`)
		require.Equal(t, "https://example.com/alerts#"+strings.ToLower(a.Alert), a.Annotations["runbook_url"])
	}
	fleet.Run(t, "promtool", "test", "rules", "testdata/alerts.yaml")

	rules, file := "groups:\n- name: all\n  rules:\n", filepath.Join(t.TempDir(), "rules.yaml")
	for i, query := range queries {
		rules += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", i, query)
	}
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	fleet.Run(t, "promtool", "check", "rules", file)
}
