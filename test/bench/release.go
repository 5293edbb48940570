package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const releaseClusters = 100

// twentyObjects is a module that renders twenty objects. It turns off waiting for its Deployments, because the spoke has no
// controller to roll them out.
var twentyObjects = fleet.Files{"cue.mod/module.cue": `module: "example.com/twenty"`, "timoni.cue": `package main
import "strings"
_names: ["a", "b", "c", "d", "e"]
timoni: apply: {
	settings: [for n in _names for k, field in {ConfigMap: "data", Secret: "stringData"} {
		apiVersion: "v1", kind: k, metadata: name: n, (field): value: strings.Repeat(n, 1024)
	}]
	services: [for n in _names {apiVersion: "v1", kind: "Service", metadata: name: n, spec: {clusterIP: "None", selector: app: n, ports: [{port: 80}]}}]
	workloads: [for n in _names {
		apiVersion: "apps/v1", kind: "Deployment"
		metadata: {name: n, annotations: "action.timoni.sh/wait": "disabled"}
		spec: selector: matchLabels: app: n
		spec: template: {metadata: labels: app: n, spec: containers: [{name: n, image: "example.com/\(n):1", envFrom: [{secretRef: name: n}]}]}
	}]
}`}

const bundleRelease = `
apiVersion: tideway.dev/v1alpha1
kind: BundleRelease
metadata: {namespace: %s, name: bench}
spec: {clusterSelector: {}, maxConcurrent: 100%%, serviceAccountName: deployer, modules: [{name: app, module: {url: %q, insecure: true}}]}`

// release is the part "release": the time to deliver one module to 100 clusters at once.
func (b *bench) release(ctx context.Context, spoke *fleet.Cluster) error {
	return b.runTrial(ctx, spoke, func(t *trial) error {
		registry, err := fleet.StartRegistry(ctx, filepath.Join(t.dir, "registry"), false)
		if err != nil {
			return err
		}
		defer registry.Kill()
		slices, err := startNamespaceProxy(spoke)
		if err != nil {
			return err
		}
		defer slices.Close()
		_, err = registry.PushModule(ctx, "twenty", "1.0.0", twentyObjects)
		if err := errors.Join(err, t.start(ctx)); err != nil {
			return err
		}
		if err := t.registerProxiedClusters(ctx, slices); err != nil {
			return err
		}
		return t.rollOut(ctx, registry.URL("twenty"))
	})
}

// registerProxiedClusters registers a cluster for each namespace behind the proxy, and waits until all of the clusters are Ready.
func (t *trial) registerProxiedClusters(ctx context.Context, slices *namespaceProxy) error {
	_, bindErr := t.spoke.Kubectl(ctx, "", "create", "clusterrolebinding", "deployers", "--clusterrole=cluster-admin", "--group=system:serviceaccounts")
	err := inParallel(ctx, 0, releaseClusters, func(ctx context.Context, i int) error {
		kubeconfig, err := slices.kubeconfig(i)
		m := newSimulatedCluster(fmt.Sprintf("cluster-%04d", i), i, kubeconfig)
		m.cluster.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed(aliasNamespace)
		return errors.Join(err,
			t.spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceName(i)}}),
			t.spoke.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespaceName(i), Name: "deployer"}}),
			t.hub.Client.Create(ctx, m.secret), t.hub.Client.Create(ctx, m.cluster))
	})
	if err := errors.Join(bindErr, err); err != nil {
		return err
	}
	_, err = t.hub.Shell(ctx, "", "kubectl create namespace "+aliasNamespace+"; kubectl wait clusterproviders --all --for=condition=Ready --timeout=2m")
	return err
}

// rollOut creates a BundleRelease of the module at url, and measures how long it takes until every cluster is Ready.
func (t *trial) rollOut(ctx context.Context, url string) error {
	before, err := t.usage(ctx, false)
	started := time.Now()
	_, createErr := t.hub.Kubectl(ctx, fmt.Sprintf(bundleRelease, aliasNamespace, url), "create", "-f", "-")
	if err := errors.Join(err, createErr); err != nil {
		return err
	}
	if err := fleet.Poll(ctx, func() error {
		var bundle v1alpha1.BundleRelease
		err := t.hub.Client.Get(ctx, client.ObjectKey{Namespace: aliasNamespace, Name: "bench"}, &bundle)
		if err == nil && bundle.Status.ReadyClusters < releaseClusters {
			err = fmt.Errorf("the bundle is not Ready: %v", bundle.Status.Conditions)
		}
		return err
	}); err != nil {
		return err
	}
	took := time.Since(started)
	after, err := t.usage(ctx, false)
	page, metricsErr := fleet.Fetch(ctx, t.operator.MetricsURL)
	owners, listErr := t.spoke.Kubectl(ctx, "", "get", "configmaps,secrets,services,deployments", "-A", "-o", `jsonpath={..annotations.tideway\.dev/release}`)
	objects, renders := len(strings.Fields(owners)), fleet.SumMetric(page, "tideway_module_evaluations_total")

	t.table.addRow(fmt.Sprintf("A module on %d clusters at once", releaseClusters), "%.1f s, %.1f s CPU, %d objects", took.Seconds(), (after.cpu - before.cpu).Seconds(), objects)
	t.table.setTarget("30 s", took <= 30*time.Second && objects == 20*releaseClusters)
	t.table.addRow("Its renders", "%.0f", renders)
	t.table.setTarget("1", renders == 1)
	return errors.Join(err, metricsErr, listErr)
}
