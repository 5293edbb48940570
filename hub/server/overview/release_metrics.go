package overview

import (
	"context"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

var (
	releaseLabels        = []string{"kind", "namespace", "release", "cluster"}
	releaseReadyMetric   = prometheus.NewDesc("tideway_release_ready", "Whether a release is Ready.", releaseLabels, nil)
	releaseDriftedMetric = prometheus.NewDesc("tideway_release_drifted", "Whether the objects of a release differ from it.", releaseLabels, nil)
	releaseInfoMetric    = prometheus.NewDesc("tideway_release_info", "The version of a release that last succeeded.",
		[]string{"kind", "namespace", "release", "cluster", "application", "version"}, nil)
	bundleMetric = prometheus.NewDesc("tideway_bundle_clusters", "Clusters of a BundleRelease that are selected, updated, ready or failed.",
		[]string{"namespace", "bundle", "state"}, nil)
)

type gaugeFunc func(desc *prometheus.Desc, value float64, labels ...string)

func (m Metrics) collectReleases(ctx context.Context, fleet FleetObjects, gauge gaugeFunc) {
	objects, _ := ListReleases(ctx, m.Cache, client.UnsafeDisableDeepCopy)
	for _, object := range objects {
		r := summarizeRelease(object)
		if fleet.shardOf(r.Cluster) != m.Shard || r.suspended {
			continue
		}
		gauge(releaseReadyMetric, oneIf(conditions.IsReady(object)), r.Kind, r.Namespace, r.Name, r.Cluster)
		gauge(releaseDriftedMetric, oneIf(conditions.IsTrue(object, v1alpha1.DriftedCondition)), r.Kind, r.Namespace, r.Name, r.Cluster)
		if r.Digest+r.Version != "" {
			gauge(releaseInfoMetric, 1, r.Kind, r.Namespace, r.Name, r.Cluster, r.Application, r.Version)
		}
	}
	var bundles v1alpha1.BundleReleaseList
	if m.Shard != shard.Default || m.Cache.List(ctx, &bundles, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	for _, b := range bundles.Items {
		for state, n := range map[string]int32{"selected": b.Status.Clusters, "updated": b.Status.UpdatedClusters, "ready": b.Status.ReadyClusters, "failed": b.Status.FailedClusters} {
			if !b.Spec.Suspend {
				gauge(bundleMetric, float64(n), b.Namespace, b.Name, state)
			}
		}
	}
}

func (f FleetObjects) shardOf(cluster string) shard.Name {
	if provider, ok := f.Providers[cluster]; ok {
		return shard.Of(provider)
	}
	return shard.Default
}
