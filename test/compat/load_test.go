package compat

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// upgrade is a fleet as a released version has left it, on which today's hub starts. No Flux controller runs:
// Flux's objects keep their recorded statuses.
type upgrade struct {
	*servers
	dir string
	// recorded has the recording's objects, and loaded all objects just before the hub starts. Both are by cluster.
	recorded, loaded map[string]objects
	// recordedTip is the mirror's last commit in the recording.
	recordedTip string
	// migratedTip is the mirror's last commit once today's hub has added what the recording's folders lack.
	migratedTip string
	spokeWrites writeLog
}

// load starts the servers, and fills them with the recording in dir.
func load(t *testing.T, dir string) *upgrade {
	t.Helper()
	u := &upgrade{servers: startServers(t), dir: dir, recorded: map[string]objects{}, loaded: map[string]objects{}}
	u.UsePrivateSpoke()
	installFluxKinds(u.Spoke)
	u.Link.Intercept(u.spokeWrites.intercept)

	loadRepo(t, filepath.Join(dir, "mirror"), u.Repo)
	loadRepo(t, filepath.Join(dir, "sources"), u.sources)
	u.recordedTip = u.Repo.Tip()
	u.pushModule(readFile(t, filepath.Join(dir, "module.tar.gz")))
	artifacts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(dir, "artifact.tar.gz"))
	}))
	t.Cleanup(artifacts.Close)

	// Every time moves forward, as if the recording had just ended. So no soak, TTL or certificate ends, whatever the date is.
	recordedAt, err := time.Parse(time.RFC3339, strings.TrimSpace(string(readFile(t, filepath.Join(dir, "recorded-at.txt")))))
	require.NoError(t, err)
	age := time.Since(recordedAt).Truncate(time.Second)
	for name := range u.clusters() {
		u.recorded[name] = readObjects(t, filepath.Join(dir, name), func(text string) string {
			return shiftTimes(t, strings.ReplaceAll(text, artifactsURL, artifacts.URL), age)
		})
	}
	u.shiftCertificates(u.recorded["hub"], age)

	u.put(u.Spoke, u.recorded["east"])
	u.pointAtSpoke(u.recorded["hub"])
	u.put(u.Hub, u.recorded["hub"])
	for name, cluster := range u.clusters() {
		u.loaded[name] = listObjects(t, cluster)
	}
	return u
}

func (u *upgrade) put(cluster fleet.TestCluster, all objects) {
	for _, object := range all {
		fleet.Eventually(u.t, func() error { return cluster.PutInEtcd(u.t.Context(), object) })
	}
}

// start starts today's hub and today's agent.
func (u *upgrade) start() {
	u.startHub()
	u.Hub.StartAgent()
}

var timeInSeconds = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

func shiftTimes(t *testing.T, text string, by time.Duration) string {
	t.Helper()
	const layout = "2006-01-02T15:04:05"
	return timeInSeconds.ReplaceAllStringFunc(text, func(match string) string {
		parsed, err := time.Parse(layout, match)
		require.NoError(t, err)
		return parsed.Add(by).Format(layout)
	})
}

// writeLog lists the requests on a link that could change the cluster.
type writeLog struct {
	mu       sync.Mutex
	requests []string
}

func (l *writeLog) intercept(w http.ResponseWriter, r *http.Request, backend http.Handler) {
	if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
		l.mu.Lock()
		l.requests = append(l.requests, r.Method+" "+r.URL.Path)
		l.mu.Unlock()
	}
	backend.ServeHTTP(w, r)
}

func (l *writeLog) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}
