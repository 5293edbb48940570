package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const (
	// fullLimit is the hub's GOMEMLIMIT in the part "full", in MiB. It is too small for fullClusters.
	fullLimit    = 128
	fullClusters = 150
	// Each of those clusters mirrors this many ConfigMaps, and watches every other namespaced type.
	fullObjects = 200
)

// full is the part "full": a hub starts with more clusters than fit into its memory.
func (b *bench) full(ctx context.Context, spoke *fleet.Cluster) error {
	return b.runTrial(ctx, spoke, func(t *trial) (err error) {
		if err := t.registerTooMany(ctx); err != nil {
			return err
		}
		t.operator, err = fleet.StartOperator(ctx, t.binary, t.hub, t.dir, []string{fmt.Sprintf("GOMEMLIMIT=%dMiB", fullLimit)})
		if err != nil {
			return err
		}
		running, err := t.waitForVerdicts(ctx, 1)
		used, usageErr := t.usage(ctx, true)
		if err := errors.Join(err, usageErr); err != nil {
			return err
		}
		b.table.addRow(fmt.Sprintf("%d clusters at once, with a GOMEMLIMIT of %d MiB", fullClusters, fullLimit),
			"%d run and %d are declined after %.0f s; %.0f MiB of heap, %.0f MiB resident",
			len(running), fullClusters-len(running), time.Since(t.operator.Started).Seconds(), used.heap, used.resident)
		b.table.setTarget("some declined, heap within the limit", len(running) < fullClusters && used.heap < fullLimit)

		left := time.Now()
		for _, target := range running[:len(running)/2] {
			if err := t.hub.Client.Delete(ctx, target); err != nil {
				return err
			}
		}
		stayed := len(running) - len(running)/2
		running, err = t.waitForVerdicts(ctx, stayed+1)
		b.table.addRow("After half of those that run have left", "%d others run after %.0f s", len(running)-stayed, time.Since(left).Seconds())
		b.table.setTarget("60 s", time.Since(left) <= time.Minute)
		return err
	})
}

// registerTooMany registers clusters that all mirror the same namespace, each into a folder of its own.
func (t *trial) registerTooMany(ctx context.Context) error {
	populateErr := populate(ctx, t.spoke, 0, fullObjects, fullObjects, configMap)
	kubeconfig, readErr := os.ReadFile(t.spoke.KubeconfigPath)
	_, err := t.hub.Kubectl(ctx, fmt.Sprintf(gitProvider, t.git.Password, t.git.URL, time.Second), "create", "-f", "-")
	if err := errors.Join(populateErr, readErr, err); err != nil {
		return err
	}
	return inParallel(ctx, 0, fullClusters, func(ctx context.Context, i int) error {
		m := newSimulatedCluster(fmt.Sprintf("cluster-%04d", i), 0, kubeconfig)
		m.target.Spec.Path = fmt.Sprintf("clusters/%04d", i)
		m.rule.Spec.Rules[0].Resources = []string{"*"}
		return t.join(ctx, m)
	})
}

// waitForVerdicts waits until every GitTarget is either Ready or declined, and at least so many are Ready. It returns those.
func (t *trial) waitForVerdicts(ctx context.Context, atLeast int) (running []*v1alpha1.GitTarget, _ error) {
	err := fleet.Poll(ctx, func() error {
		time.Sleep(time.Second)
		var targets v1alpha1.GitTargetList
		if err := t.hub.Client.List(ctx, &targets); err != nil {
			return err
		}
		running = nil
		for i := range targets.Items {
			switch target := &targets.Items[i]; {
			case conditions.IsReady(target):
				running = append(running, target)
			case conditions.GetReason(target, meta.ReadyCondition) != v1alpha1.InsufficientMemoryReason:
				return fmt.Errorf("target %s: %s", target.Name, conditions.GetMessage(target, meta.ReadyCondition))
			}
		}
		if len(running) < atLeast {
			return fmt.Errorf("only %d targets are Ready", len(running))
		}
		return nil
	})
	return running, err
}
