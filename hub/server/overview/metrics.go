package overview

import (
	"context"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

var (
	leadingMetric = prometheus.NewDesc("tideway_leading", "Whether this replica runs its shard.", []string{"shard"}, nil)

	expiryMetric = prometheus.NewDesc("tideway_cluster_credential_expiry_timestamp_seconds",
		"When the credential for a cluster ends, where that is known.", []string{"cluster"}, nil)
	expiringMetric = prometheus.NewDesc("tideway_cluster_credential_expiring",
		"Whether the credential for a cluster is near its end or past it.", []string{"cluster"}, nil)
	declinedMetric = prometheus.NewDesc("tideway_cluster_declined",
		"Whether the hub lacks the memory to connect to a cluster, or to start one of its targets.", []string{"cluster"}, nil)

	targetLabels   = []string{"namespace", "target", "cluster"}
	readyMetric    = prometheus.NewDesc("tideway_target_ready", "Whether a GitTarget is Ready.", targetLabels, nil)
	completeMetric = prometheus.NewDesc("tideway_target_complete", "Whether everything that a GitTarget selects is in Git.",
		targetLabels, nil)
	objectsMetric = prometheus.NewDesc("tideway_target_objects", "Objects that a GitTarget mirrors.", targetLabels, nil)
	behindMetric  = prometheus.NewDesc("tideway_target_behind_seconds", "Age of the oldest change of a GitTarget that is not on the remote.",
		targetLabels, nil)
	failingMetric = prometheus.NewDesc("tideway_target_push_failing", "Whether the Git host fails a GitTarget, or turns it down.",
		targetLabels, nil)
	heldMetric         = prometheus.NewDesc("tideway_target_held_deletes", "Deletes of a GitTarget that wait for approval.", targetLabels, nil)
	pullRequestsMetric = prometheus.NewDesc("tideway_target_open_pull_requests", "Open pull requests of a GitTarget.", targetLabels, nil)
)

// Metrics exports the statuses of one shard's clusters, targets, releases and rollouts, while this replica leads the shard.
// A suspended object has no series, so that it raises no alert.
type Metrics struct {
	// Cache is the manager's cache.
	Cache client.Reader
	Shard shard.Name
	// IsLeader reports whether this replica leads Shard.
	IsLeader func() bool
}

// Describe implements prometheus.Collector.
func (m Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leadingMetric, expiryMetric, expiringMetric, readyMetric, completeMetric, objectsMetric, behindMetric, failingMetric, heldMetric,
		pullRequestsMetric, declinedMetric, releaseReadyMetric, releaseDriftedMetric, releaseInfoMetric, bundleMetric,
		rolloutFailingMetric, rolloutBlockedMetric, rolloutApprovalMetric, rolloutRolledBackMetric, rolloutLagMetric,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m Metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	isLeader := m.IsLeader()
	gauge(leadingMetric, oneIf(isLeader), string(m.Shard))
	// A list blocks while the cache is starting. The timeout keeps a scrape from waiting for the cache.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	fleet, err := ListFleet(ctx, m.Cache, client.UnsafeDisableDeepCopy)
	if !isLeader || err != nil {
		return
	}
	m.collectReleases(ctx, fleet, gauge)
	m.collectBundles(ctx, gauge)
	m.collectRollouts(ctx, fleet.Now, gauge)
	m.collectClusters(fleet, gauge)
	m.collectTargets(fleet, gauge)
}

// gaugeFunc emits one sample of a gauge.
type gaugeFunc func(desc *prometheus.Desc, value float64, labels ...string)

func (m Metrics) collectClusters(fleet FleetObjects, gauge gaugeFunc) {
	for name, provider := range fleet.Providers {
		if shard.Of(provider) != m.Shard || provider.Spec.Suspend {
			continue
		}
		gauge(declinedMetric, oneIf(conditions.IsTrue(provider, v1alpha1.DeclinedCondition)), name)
		if expiry := provider.Status.CredentialExpiresAt; expiry != nil {
			gauge(expiryMetric, float64(expiry.Unix()), name)
			gauge(expiringMetric, oneIf(conditions.IsTrue(provider, v1alpha1.CredentialExpiringCondition)), name)
		}
	}
}

func (m Metrics) collectTargets(fleet FleetObjects, gauge gaugeFunc) {
	for _, target := range fleet.Targets {
		t := fleet.summarizeTarget(target)
		if fleet.shardOf(t.Cluster) != m.Shard || conditions.GetReason(target, meta.ReadyCondition) == meta.SuspendedReason {
			continue
		}
		behind := 0.0
		if t.PendingSince != nil {
			behind = max(fleet.Now.Sub(t.PendingSince.Time).Seconds(), 0)
		}
		gitStep := t.Steps[len(t.Steps)-1]
		labels := []string{t.Namespace, t.Name, t.Cluster}
		gauge(readyMetric, oneIf(conditions.IsReady(target)), labels...)
		gauge(completeMetric, oneIf(conditions.IsTrue(target, v1alpha1.CompleteCondition)), labels...)
		gauge(objectsMetric, float64(t.Objects), labels...)
		gauge(behindMetric, behind, labels...)
		gauge(failingMetric, oneIf(gitStep.Health == Failing), labels...)
		gauge(heldMetric, float64(t.Held.Count), labels...)
		gauge(pullRequestsMetric, float64(t.OpenPullRequests), labels...)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
