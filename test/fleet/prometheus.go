package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartPrometheus runs a Prometheus server until the test ends, and returns its URL. The server scrapes the text that metrics
// returns, once a second.
func StartPrometheus(t *testing.T, metrics func() string) string {
	t.Helper()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, metrics())
	}))
	t.Cleanup(target.Close)

	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: test, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target.Listener.Addr())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	address, err := freeAddress(t.Context())
	require.NoError(t, err)
	process, err := startProcess(filepath.Join(dir, "log"), nil, Require(t, "prometheus"),
		"--config.file", filepath.Join(dir, "config.yaml"), "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	process.WaitForOutput(t, "Server is ready to receive web requests")
	return "http://" + address
}
