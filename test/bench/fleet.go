package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/browser"
	"tideway.dev/tideway/test/fleet"
)

// perCluster is the number of ConfigMaps that each simulated cluster mirrors.
const perCluster = 20

// simulatedCluster holds the hub objects that register the one real spoke as another cluster. Each simulated cluster has its own
// connection, its own namespace on the spoke and its own folder in Git.
type simulatedCluster struct {
	secret  *corev1.Secret
	cluster *v1alpha1.ClusterProvider
	rule    *v1alpha1.WatchRule
	target  *v1alpha1.GitTarget
}

// newSimulatedCluster returns the objects of a simulated cluster. The slot selects its namespace and its folder.
func newSimulatedCluster(name string, slot int, kubeconfig []byte) simulatedCluster {
	id, namespace := metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: name}, namespaceName(slot)
	m := simulatedCluster{
		secret: &corev1.Secret{ObjectMeta: id, Data: map[string][]byte{"value": kubeconfig}},
		cluster: &v1alpha1.ClusterProvider{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": []string{"prod", "staging"}[slot%2]}},
			Spec:       v1alpha1.ClusterProviderSpec{KubeConfig: &v1alpha1.KubeConfig{}, AllowedNamespaces: fleet.NamespacesNamed(fleet.HubNamespace), AllowSourceNamespaceOverride: true},
		},
		rule: &v1alpha1.WatchRule{ObjectMeta: id, Spec: v1alpha1.WatchRuleSpec{
			TargetRef: v1alpha1.GitTargetReference{Name: v1alpha1.ObjectName(name)},
			Rules:     []v1alpha1.NamespacedResourceRule{{ResourceRule: v1alpha1.ResourceRule{Resources: configMaps}, SourceNamespace: namespace}},
		}},
		target: &v1alpha1.GitTarget{ObjectMeta: id, Spec: v1alpha1.GitTargetSpec{
			ProviderRef: v1alpha1.GitProviderReference{Name: "bench"}, ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(name)},
			Branch: "main", Path: fmt.Sprintf("clusters/%04d", slot), AllowedSourceNamespaces: fleet.NamespacesNamed(namespace),
		}},
	}
	m.cluster.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(name)
	return m
}

func (m simulatedCluster) objects() []client.Object {
	return []client.Object{m.secret, m.cluster, m.target, m.rule}
}

func (t *trial) join(ctx context.Context, m simulatedCluster) error {
	for _, object := range m.objects() {
		if err := t.hub.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// startEmptyHub creates the ConfigMaps of the simulated clusters on the spoke, and starts a hub with no cluster registered. It
// returns a kubeconfig for a ServiceAccount on the spoke, like the kubeconfig that tideway join creates.
func (t *trial) startEmptyHub(ctx context.Context, clusters int) ([]byte, error) {
	if err := populate(ctx, t.spoke, 0, clusters*perCluster, perCluster, configMap); err != nil {
		return nil, err
	}
	_, accountErr := t.spoke.Shell(ctx, "", `kubectl create serviceaccount hub
		kubectl create clusterrolebinding hub --clusterrole=cluster-admin --serviceaccount=default:hub`)
	token, tokenErr := t.spoke.Token(ctx, "default", "hub")
	_, err := t.hub.Kubectl(ctx, fmt.Sprintf(gitProvider, t.git.Password, t.git.URL, time.Second), "create", "-f", "-")
	if err := errors.Join(accountErr, tokenErr, err, t.start(ctx)); err != nil {
		return nil, err
	}
	config := t.spoke.Kubeconfig()
	config.AuthInfos["default"].Token = token
	return clientcmd.Write(*config)
}

// fleet is the part "fleet": the cost of registering many clusters, of keeping them while idle, and of showing them in the
// dashboard.
func (b *bench) fleet(ctx context.Context, spoke *fleet.Cluster) error {
	return b.runTrial(ctx, spoke, func(t *trial) error {
		kubeconfig, err := t.startEmptyHub(ctx, b.clusters)
		if err != nil {
			return err
		}
		empty, err := t.usage(ctx, true)
		if err != nil {
			return err
		}
		b.table.addRow("A hub with no clusters", "%.0f MiB resident, %.0f MiB of heap", empty.resident, empty.heap)
		if err := t.registerFleet(ctx, kubeconfig); err != nil {
			return err
		} else if err := t.measureIdle(ctx, empty); err != nil {
			return err
		}
		return t.dashboard(ctx)
	})
}

// registerFleet registers all simulated clusters, and measures how long their objects take to reach Git.
func (t *trial) registerFleet(ctx context.Context, kubeconfig []byte) error {
	defer t.profile(ctx, "register", 30)()
	first := time.Now()
	if err := inParallel(ctx, 0, t.clusters, func(ctx context.Context, i int) error {
		return t.join(ctx, newSimulatedCluster(fmt.Sprintf("cluster-%04d", i), i, kubeconfig))
	}); err != nil {
		return err
	}
	last := time.Now()
	pushed, err := t.waitFor(ctx, time.Time{}, t.hasObjects(ctx, t.clusters*perCluster))
	used, usageErr := t.usage(ctx, false)
	t.table.addRow(fmt.Sprint(t.clusters, " clusters in Git, after the last"), "%.1f s (%.1f s after the first), %.1f s CPU",
		pushed.Sub(last).Seconds(), pushed.Sub(first).Seconds(), used.cpu.Seconds())
	t.table.setTarget("60 s", pushed.Sub(last) <= time.Minute)
	if err := errors.Join(err, usageErr); err != nil {
		return err
	}
	return t.waitForTargets(ctx)
}

// waitForTargets waits until every GitTarget is Complete.
func (t *trial) waitForTargets(ctx context.Context) error {
	return fleet.Poll(ctx, func() error {
		var targets v1alpha1.GitTargetList
		err := t.hub.Client.List(ctx, &targets)
		for _, target := range targets.Items {
			if !conditions.IsTrue(&target, v1alpha1.CompleteCondition) {
				time.Sleep(time.Second)
				return fmt.Errorf("target %s: %s", target.Name, conditions.GetMessage(&target, v1alpha1.CompleteCondition))
			}
		}
		return err
	})
}

// hubRequestCounts returns how many requests the hub has sent to each of two API servers. It counts the requests of all
// ServiceAccounts, because only the hub uses a ServiceAccount here.
func hubRequestCounts(ctx context.Context, clusters ...*fleet.Cluster) (counts [2]float64, _ error) {
	for i, cluster := range clusters {
		page, err := cluster.GetRaw(ctx, "/metrics")
		if err != nil {
			return counts, err
		}
		counts[i] = fleet.SumMetric(page, "apiserver_flowcontrol_dispatched_requests_total", `flow_schema="service-accounts"`)
	}
	return counts, nil
}

// measureIdle measures the hub's memory, CPU and requests while nothing changes. The argument empty is the hub's usage with no
// clusters. The measurement lasts for one period of the hub's slowest periodic task, or for 40 seconds when profiling.
func (t *trial) measureIdle(ctx context.Context, empty hubUsage) error {
	span := 5 * time.Minute
	if t.profiles != "" {
		span = 40 * time.Second
	}
	log.Printf("Leaving the fleet idle for %s", span)
	time.Sleep(10 * time.Second)
	before, beforeErr := t.usage(ctx, false)
	sent, sentErr := hubRequestCounts(ctx, t.spoke, t.hub)
	defer t.profile(ctx, "idle", 40)()
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
	sentAfter, countErr := hubRequestCounts(ctx, t.spoke, t.hub)
	after, afterErr := t.usage(ctx, false)
	live, err := t.usage(ctx, true)

	n, core := float64(t.clusters), 100*float64(after.cpu-before.cpu)/float64(span)
	t.table.addRow("Memory for each of them", "%.2f MiB resident, %.2f MiB of heap, %.0f goroutines",
		(after.resident-empty.resident)/n, (live.heap-empty.heap)/n, (after.goroutines-empty.goroutines)/n)
	t.table.setTarget("1 MiB", after.resident-empty.resident <= n)
	t.table.addRow("All of them idle", "%.1f%% of a core", core)
	t.table.setTarget("5%", core <= 5)
	t.table.addRow("Requests a minute when idle", "%.1f to each spoke, %.0f to the hub's API server", (sentAfter[0]-sent[0])/n/span.Minutes(), (sentAfter[1]-sent[1])/span.Minutes())
	return errors.Join(beforeErr, sentErr, countErr, afterErr, err)
}

// dashboard times the fleet view in a browser.
func (t *trial) dashboard(ctx context.Context) error {
	chromium, installErr := fleet.Install(ctx, "chromium")
	token, err := t.hub.NewViewer(ctx)
	if err := errors.Join(installErr, err); err != nil {
		return err
	}
	b, err := browser.Start(chromium)
	if err != nil {
		return err
	}
	defer b.Close()
	timings, err := b.TimeFleetView(t.operator.DashboardURL, token, t.clusters)
	for _, timing := range timings {
		t.table.addRow("Their dashboard, "+timing.Name, "%s", timing)
		t.table.setTarget("1 s", timing.Took[len(timing.Took)/2] <= time.Second)
	}
	return err
}
