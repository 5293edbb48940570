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

func (m Metrics) collectReleases(ctx context.Context, fleet FleetObjects, gauge gaugeFunc) {
	// If the list fails, this scrape has no series for releases.
	objects, _ := ListReleases(ctx, m.Cache, client.UnsafeDisableDeepCopy)
	for _, object := range objects {
		r := summarizeRelease(object)
		if fleet.shardOf(r.Cluster) != m.Shard || r.suspended {
			continue
		}
		gauge(releaseReadyMetric, oneIf(conditions.IsReady(object)), r.Kind, r.Namespace, r.Name, r.Cluster)
		gauge(releaseDriftedMetric, oneIf(conditions.IsTrue(object, v1alpha1.DriftedCondition)), r.Kind, r.Namespace, r.Name, r.Cluster)
		if r.Digest != "" || r.Version != "" {
			gauge(releaseInfoMetric, 1, r.Kind, r.Namespace, r.Name, r.Cluster, r.Application, r.Version)
		}
	}
}

// collectBundles emits series only in the default shard, which reconciles all BundleReleases.
func (m Metrics) collectBundles(ctx context.Context, gauge gaugeFunc) {
	if m.Shard != shard.Default {
		return
	}
	var bundles v1alpha1.BundleReleaseList
	if err := m.Cache.List(ctx, &bundles, client.UnsafeDisableDeepCopy); err != nil {
		return
	}
	for _, b := range bundles.Items {
		if b.Spec.Suspend {
			continue
		}
		gauge(bundleMetric, float64(b.Status.Clusters), b.Namespace, b.Name, "selected")
		gauge(bundleMetric, float64(b.Status.UpdatedClusters), b.Namespace, b.Name, "updated")
		gauge(bundleMetric, float64(b.Status.ReadyClusters), b.Namespace, b.Name, "ready")
		gauge(bundleMetric, float64(b.Status.FailedClusters), b.Namespace, b.Name, "failed")
	}
}

// shardOf returns the shard that runs a cluster. A cluster without a ClusterProvider belongs to the default shard.
func (f FleetObjects) shardOf(cluster string) shard.Name {
	if provider, ok := f.Providers[cluster]; ok {
		return shard.Of(provider)
	}
	return shard.Default
}
