package overview

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/hub/shard"
)

var (
	rolloutLabels        = []string{"kind", "namespace", "name"}
	rolloutFailingMetric = prometheus.NewDesc("tideway_rollout_failing",
		"Whether a Wavefront, a BundleRelease or a fleet Blueprint is not Ready because of a failure.", rolloutLabels, nil)
	rolloutBlockedMetric = prometheus.NewDesc("tideway_rollout_blocked",
		"Problems that stop a rollout until someone acts, apart from missing approvals.", rolloutLabels, nil)
	rolloutApprovalMetric = prometheus.NewDesc("tideway_rollout_awaiting_approval",
		"Approvals without which a rollout cannot go on.", rolloutLabels, nil)
	rolloutRolledBackMetric = prometheus.NewDesc("tideway_rollout_rolled_back",
		"Whether the latest revision of a rollout has failed and has been rolled back.", rolloutLabels, nil)
	rolloutLagMetric = prometheus.NewDesc("tideway_rollout_lag_seconds",
		"Age of the oldest revision that a cluster of the wave has yet to get.", []string{"kind", "namespace", "name", "wave"}, nil)
)

// ListRollouts returns the view of every Wavefront, BundleRelease and fleet Blueprint, sorted by its Key.
func ListRollouts(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]rolloutview.View, error) {
	var (
		wavefronts v1alpha1.WavefrontList
		bundles    v1alpha1.BundleReleaseList
		blueprints v1alpha1.BlueprintList
	)
	err := errors.Join(
		reader.List(ctx, &wavefronts, options...), reader.List(ctx, &bundles, options...), reader.List(ctx, &blueprints, options...))
	if err != nil {
		return nil, fmt.Errorf("list the rollouts: %w", err)
	}
	return rolloutview.OfLists(wavefronts.Items, bundles.Items, blueprints.Items), nil
}

func (m Metrics) collectRollouts(ctx context.Context, now time.Time, gauge gaugeFunc) {
	// If the list fails, this scrape has no series for rollouts.
	views, _ := ListRollouts(ctx, m.Cache, client.UnsafeDisableDeepCopy)
	for _, v := range views {
		if shardOfRollout(v) != m.Shard || v.Suspended {
			continue
		}
		approvals, others := v.CountBlockages()
		gauge(rolloutFailingMetric, oneIf(v.Failing()), v.Kind, v.Namespace, v.Name)
		gauge(rolloutBlockedMetric, float64(others), v.Kind, v.Namespace, v.Name)
		gauge(rolloutApprovalMetric, float64(approvals), v.Kind, v.Namespace, v.Name)
		gauge(rolloutRolledBackMetric, oneIf(v.RolledBack()), v.Kind, v.Namespace, v.Name)
		for _, wave := range v.Waves {
			gauge(rolloutLagMetric, v.Lag(wave.Name, now).Seconds(), v.Kind, v.Namespace, v.Name, wave.Name)
		}
	}
}

// shardOfRollout returns the shard that runs a rollout. Only a Wavefront can be moved out of the default shard.
func shardOfRollout(v rolloutview.View) shard.Name {
	if v.Kind == v1alpha1.WavefrontKind {
		return shard.Wanted(v.Object)
	}
	return shard.Default
}
