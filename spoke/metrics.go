package spoke

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	reachableMetric = prometheus.NewDesc("tideway_cluster_reachable",
		"Whether the latest probe of a cluster succeeded.", []string{"cluster"}, nil)
	streamsMetric = prometheus.NewDesc("tideway_streams",
		"Watches on a cluster, by state.", []string{"cluster", "state"}, nil)
	eventsMetric = prometheus.NewDesc("tideway_watch_events_total",
		"Events received from a cluster for wanted namespaces.", []string{"cluster", "operation"}, nil)
)

// Describe implements prometheus.Collector.
func (f *Fleet) Describe(out chan<- *prometheus.Desc) {
	out <- reachableMetric
	out <- streamsMetric
	out <- eventsMetric
}

// Collect implements prometheus.Collector. Only engaged clusters have series.
func (f *Fleet) Collect(out chan<- prometheus.Metric) {
	f.mu.Lock()
	clusters := maps.Clone(f.clusters)
	f.mu.Unlock()
	for name, c := range clusters {
		reachable := 0.0
		if state := c.State(); state.Probed && state.Err == nil {
			reachable = 1
		}
		out <- prometheus.MustNewConstMetric(reachableMetric, prometheus.GaugeValue, reachable, name)
		for state, count := range c.countStreams() {
			out <- prometheus.MustNewConstMetric(streamsMetric, prometheus.GaugeValue, float64(count), name, state)
		}
		for i, operation := range operations {
			count := float64(c.eventCounts[i].Load())
			out <- prometheus.MustNewConstMetric(eventsMetric, prometheus.CounterValue, count, name, string(operation))
		}
	}
}

// countStreams returns the number of the cluster's streams for each value of the label "state".
func (c *Cluster) countStreams() map[string]int {
	counts := map[string]int{"ready": 0, "replaying": 0, "blocked": 0}
	c.cachesMu.Lock()
	defer c.cachesMu.Unlock()
	for _, cache := range c.caches {
		cache.mu.Lock()
		for _, s := range cache.streams {
			switch {
			case s.err != nil:
				counts["blocked"]++
			case s.watching:
				counts["ready"]++
			default:
				counts["replaying"]++
			}
		}
		// A forbidden cluster-wide stream is stopped. Count it if no stream per namespace has taken its place.
		if cache.fallback != nil && len(cache.streams) == 0 {
			counts["blocked"]++
		}
		cache.mu.Unlock()
	}
	return counts
}
