package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// neighbour is another GitTarget for the spoke's ConfigMaps. Its arguments are its name and folder, its GitProvider and its branch.
const neighbour = `---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata: {namespace: tideway-system, name: %[1]s}
spec:
  providerRef: {name: %[2]s}
  clusterProviderRef: {name: bench}
  branch: %[3]s
  path: %[1]s
  allowedSourceNamespaces: {selector: {matchLabels: {bench: "true"}}}
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata: {namespace: tideway-system, name: %[1]s}
spec: {targetRef: {name: %[1]s}, rules: [{resources: [configmaps], sourceNamespace: "*"}]}
`

// hangingProvider is a second GitProvider for the repository, which the Git server knows by its user name.
const hangingProvider = `---
{apiVersion: v1, kind: Secret, metadata: {namespace: tideway-system, name: hanging}, stringData: {username: hanging, password: %q}}
---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata: {namespace: tideway-system, name: hanging}
spec: {url: %q, secretRef: {name: hanging}, allowedBranches: ["*"], push: {maxPerMinute: 60, commitWindow: 0s}}
`

// branch is the part "branch": how long an edit waits beside a slow target or a hanging provider on the same branch.
func (b *bench) branch(ctx context.Context, spoke *fleet.Cluster) error {
	if err := populate(ctx, spoke, 0, 1, 1, configMap); err != nil {
		return err
	}
	// The hub would sample the many edits of one object, unless they come from a person's tool.
	spoke.Client = client.WithFieldOwner(spoke.Client, "kubectl-edit")
	if err := b.runTrial(ctx, spoke, func(t *trial) error { return t.besideSlowTarget(ctx) }); err != nil {
		return err
	}
	return b.runTrial(ctx, spoke, func(t *trial) error { return t.besideHangingProvider(ctx) })
}

// besideSlowTarget edits an object again and again, until a new target with a large kustomization is Ready.
func (t *trial) besideSlowTarget(ctx context.Context) error {
	const objects = 2000
	err := t.importCommit(ctx, func(w io.Writer) {
		add := func(name, content string) {
			fmt.Fprintf(w, "M 644 inline slow/%s\ndata %d\n%s\n", name, len(content), content)
		}
		var resources strings.Builder
		for i := range objects {
			add(fmt.Sprint(i, ".yaml"), fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: other-%d\n  namespace: other\n", i))
			fmt.Fprintf(&resources, "- %d.yaml\n", i)
		}
		add("kustomization.yaml", "resources:\n"+resources.String())
	})
	if err != nil {
		return err
	}
	if _, err := t.mirror(ctx, configMaps, 1, 0); err != nil {
		return err
	}
	objectsOfTarget := fmt.Sprintf(neighbour, "slow", "bench", "main")
	if _, err := t.hub.Kubectl(ctx, objectsOfTarget, "create", "-f", "-"); err != nil {
		return err
	}
	started := time.Now()
	longest, err := t.longestEdit(ctx, func() bool {
		target := &v1alpha1.GitTarget{}
		err := t.hub.Client.Get(ctx, client.ObjectKey{Namespace: fleet.HubNamespace, Name: "slow"}, target)
		return err == nil && conditions.IsReady(target)
	})
	if err != nil {
		return err
	}
	t.table.addRow("The slowest edit beside the first render of 2,000 objects", "%.2f s; that target takes %.1f s", longest.Seconds(), time.Since(started).Seconds())
	t.table.setTarget("2 s", longest < 2*time.Second)
	_, err = t.hub.Kubectl(ctx, objectsOfTarget, "delete", "-f", "-")
	return err
}

// besideHangingProvider edits an object again and again, while each push of another provider hangs for five seconds and then fails.
func (t *trial) besideHangingProvider(ctx context.Context) error {
	if _, err := t.mirror(ctx, configMaps, 1, 0); err != nil {
		return err
	}
	var hangs atomic.Int64
	t.git.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if user, _, _ := r.BasicAuth(); user == "hanging" && fleet.IsPush(r) {
			time.Sleep(5 * time.Second)
			hangs.Add(1)
			panic(http.ErrAbortHandler)
		}
		backend.ServeHTTP(w, r)
		if fleet.IsPush(r) {
			t.pushed.Store(new(time.Now()))
		}
	})
	objects := fmt.Sprintf(hangingProvider, t.git.Password, t.git.URL) + fmt.Sprintf(neighbour, "hanging", "hanging", "main")
	if _, err := t.hub.Kubectl(ctx, objects, "create", "-f", "-"); err != nil {
		return err
	}
	longest, err := t.longestEdit(ctx, func() bool { return hangs.Load() >= 3 })
	if err != nil {
		return err
	}
	t.table.addRow("The slowest edit beside a provider whose pushes hang", "%.2f s", longest.Seconds())
	t.table.setTarget("2 s", longest < 2*time.Second)
	t.timePushes()
	return nil
}

// longestEdit edits the only ConfigMap until done returns true, and returns the longest time that an edit took to reach Git.
// It pauses between the edits, so that none has to wait for the push budget.
func (t *trial) longestEdit(ctx context.Context, done func() bool) (longest time.Duration, _ error) {
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(time.Second) {
		took, err := t.timeEdit(ctx, 0, 1)
		if err != nil {
			return 0, err
		}
		if time.Now().After(deadline) {
			return 0, context.DeadlineExceeded
		}
		longest = max(longest, took)
	}
	return longest, nil
}
