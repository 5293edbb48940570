package mirror

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
)

var pendingMetric = prometheus.NewDesc("tideway_pending_changes",
	"Changes of a GitTarget that are not on the remote yet.", []string{"namespace", "target"}, nil)

// metrics are shared by all mirrors.
type metrics struct {
	commits *prometheus.CounterVec
	delay   prometheus.Histogram
}

func newMetrics() *metrics {
	return &metrics{
		commits: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_commits_total",
			Help: "Commits of a GitTarget that the remote has accepted, by origin.",
		}, []string{"namespace", "target", "origin"}),
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "tideway_push_delay_seconds",
			Help:    "Time from the hub seeing an edit to the remote accepting it.",
			Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 7.5, 10, 20, 30, 60, 90, 300, 900, 3600},
		}),
	}
}

// recordCommits counts the commits that the remote has accepted, and how long each of their changes has waited.
func (m *metrics) recordCommits(target types.NamespacedName, commits []plannedCommit, now time.Time) {
	for _, commit := range commits {
		m.commits.WithLabelValues(target.Namespace, target.Name, string(commit.origin)).Inc()
		for _, seen := range commit.changesSeen {
			m.delay.Observe(now.Sub(seen).Seconds())
		}
	}
}

// forget removes the series of a target whose mirror has stopped.
func (m *metrics) forget(target types.NamespacedName) {
	m.commits.DeletePartialMatch(prometheus.Labels{"namespace": target.Namespace, "target": target.Name})
}

// Describe implements prometheus.Collector.
func (m *Mirrors) Describe(out chan<- *prometheus.Desc) {
	out <- pendingMetric
	m.metrics.commits.Describe(out)
	m.metrics.delay.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *Mirrors) Collect(out chan<- prometheus.Metric) {
	for name, t := range m.all() {
		s := t.lock()
		pending := s.pendingChanges()
		t.unlock()
		out <- prometheus.MustNewConstMetric(pendingMetric, prometheus.GaugeValue, float64(pending), name.Namespace, name.Name)
	}
	m.metrics.commits.Collect(out)
	m.metrics.delay.Collect(out)
}
