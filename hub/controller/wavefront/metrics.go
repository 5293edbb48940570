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
		"Age of the oldest commit that the wave has taken, and to which a source of it has not been admitted.", []string{"wavefront", "wave"}, nil)
	sourcesMetric = prometheus.NewDesc("tideway_wavefront_sources", "Sources that are pinned, pending or held.", []string{"wavefront", "state"}, nil)
	blockedMetric = prometheus.NewDesc("tideway_wavefront_blocked", "Things that stand still until someone acts.", []string{"wavefront"}, nil)
)

// collector has the last pass of each Wavefront.
type collector struct {
	failures *prometheus.CounterVec

	mu     sync.Mutex
	passes map[string]summary
}

type summary struct {
	counts v1alpha1.WavefrontCounts
	delays map[string]wavefront.WaveLag
}

func newCollector() *collector {
	return &collector{passes: map[string]summary{}, failures: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tideway_wavefront_listing_failures_total", Help: "Listings of refs that have failed.",
	}, []string{"wavefront", "host"})}
}

func (c *collector) listed(name, host string, failed bool) {
	if counter := c.failures.WithLabelValues(name, host); failed {
		counter.Inc()
	}
}

func (c *collector) record(name string, d wavefront.Decision) {
	s := summary{counts: d.Status.Counts, delays: map[string]wavefront.WaveLag{}}
	for _, wave := range d.Status.Waves {
		s.delays[wave.Name] = d.Lags[wave.Name]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes[name] = s
}

func (c *collector) forget(name string) {
	c.failures.DeletePartialMatch(prometheus.Labels{"wavefront": name})
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.passes, name)
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagMetric, waitingMetric, sourcesMetric, blockedMetric} {
		out <- desc
	}
	c.failures.Describe(out)
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.failures.Collect(out)
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	age := func(since time.Time) float64 {
		if since.IsZero() {
			return 0
		}
		return time.Since(since).Seconds()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, s := range c.passes {
		gauge(blockedMetric, float64(s.counts.Blocked), name)
		for state, n := range map[string]int32{"pinned": s.counts.Pinned, "pending": s.counts.Pending, "held": s.counts.Held} {
			gauge(sourcesMetric, float64(n), name, state)
		}
		for wave, delay := range s.delays {
			gauge(lagMetric, age(delay.Tip), name, wave)
			gauge(waitingMetric, age(delay.Wave), name, wave)
		}
	}
}
