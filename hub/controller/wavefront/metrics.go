package wavefront

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
)

var (
	lagMetric = prometheus.NewDesc("tideway_wavefront_pin_lag_seconds",
		"Age of the oldest commit that a source of the wave lacks.", []string{"wavefront", "wave"}, nil)
	waitingMetric = prometheus.NewDesc("tideway_wavefront_waiting_seconds",
		"Age of the oldest commit that the wave has taken, and to which a source of it has not been admitted.",
		[]string{"wavefront", "wave"}, nil)
	sourcesMetric = prometheus.NewDesc("tideway_wavefront_sources",
		"Sources that are pinned, pending or held.", []string{"wavefront", "state"}, nil)
	blockedMetric = prometheus.NewDesc("tideway_wavefront_blocked",
		"Things that stand still until someone acts.", []string{"wavefront"}, nil)
)

// metrics exports the last decision of each Wavefront. Ages are computed at the time of the scrape, so they keep growing
// while no reconcile runs.
type metrics struct {
	listingFailures *prometheus.CounterVec

	mu sync.Mutex
	// decisions are keyed by the name of the Wavefront.
	decisions map[string]decisionMetrics
}

// decisionMetrics is the part of a decision that the gauges show.
type decisionMetrics struct {
	counts v1alpha1.WavefrontCounts
	// lags has an entry for every wave, so that a wave without lag is exported as zero.
	lags map[string]wavefront.WaveLag
}

func newMetrics() *metrics {
	failures := prometheus.CounterOpts{Name: "tideway_wavefront_listing_failures_total", Help: "Listings of refs that have failed."}
	return &metrics{
		listingFailures: prometheus.NewCounterVec(failures, []string{"wavefront", "host"}),
		decisions:       map[string]decisionMetrics{},
	}
}

// countListing counts a failed listing. A successful listing creates the series at zero, so that the first failure shows
// as an increase.
func (m *metrics) countListing(name, host string, failed bool) {
	counter := m.listingFailures.WithLabelValues(name, host)
	if failed {
		counter.Inc()
	}
}

func (m *metrics) record(name string, decision wavefront.PinDecision) {
	recorded := decisionMetrics{counts: decision.Status.Counts, lags: map[string]wavefront.WaveLag{}}
	for _, wave := range decision.Status.Waves {
		recorded.lags[wave.Name] = decision.Lags[wave.Name]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.decisions[name] = recorded
}

func (m *metrics) forget(name string) {
	m.listingFailures.DeletePartialMatch(prometheus.Labels{"wavefront": name})
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.decisions, name)
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagMetric, waitingMetric, sourcesMetric, blockedMetric} {
		out <- desc
	}
	m.listingFailures.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.listingFailures.Collect(out)
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, decision := range m.decisions {
		gauge(blockedMetric, float64(decision.counts.Blocked), name)
		gauge(sourcesMetric, float64(decision.counts.Pinned), name, "pinned")
		gauge(sourcesMetric, float64(decision.counts.Pending), name, "pending")
		gauge(sourcesMetric, float64(decision.counts.Held), name, "held")
		for wave, lag := range decision.lags {
			gauge(lagMetric, secondsSince(lag.BehindTip), name, wave)
			gauge(waitingMetric, secondsSince(lag.BehindWave), name, wave)
		}
	}
}

// secondsSince returns 0 for the zero time.
func secondsSince(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return time.Since(t).Seconds()
}
