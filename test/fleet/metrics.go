package fleet

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
)

// GetRaw sends a GET request for a path such as /metrics to the API server, and returns the response body.
func (c *Cluster) GetRaw(ctx context.Context, path string) (string, error) {
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Config.Host+path, nil)
	if err != nil {
		return "", err
	}
	return send(client, request)
}

// SumMetric adds up the series of a metric that have all of the given labels. The page is in Prometheus' text format, and each label is
// given as name="value".
func SumMetric(page, metric string, labels ...string) (sum float64) {
	for line := range strings.Lines(page) {
		rest, ok := strings.CutPrefix(strings.TrimSpace(line), metric)
		if ok && strings.IndexAny(rest, "{ ") == 0 && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(rest, label) }) {
			value, _ := strconv.ParseFloat(rest[strings.LastIndex(rest, " ")+1:], 64)
			sum += value
		}
	}
	return sum
}

// ScratchFiles returns a path under /proc for each file that the hub has open in its data directory. The hub unlinks those files,
// so they can be opened in no other way. It works only on Linux.
func (o *Operator) ScratchFiles() (paths []string) {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", o.PID()))
	for _, path := range open {
		if name, _ := os.Readlink(path); strings.HasPrefix(name, o.DataDir+"/") {
			paths = append(paths, path)
		}
	}
	return paths
}
