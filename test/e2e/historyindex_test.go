package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/test/fleet"
)

func TestTheDashboardReadsMonthsOfHistoryThroughAnIndexThatIsOnlyACache(t *testing.T) {
	f := fleet.Alone(t)
	const commits = 5200
	require.NoError(t, fleet.WriteHistories(t.Context(), f.Repo.Dir, fleet.LongHistory{
		Branch: "main", Folder: "east", Cluster: f.Name, Target: f.Name + "/main", Objects: 10, Commits: commits, Age: 89 * 24 * time.Hour,
	}))
	snapshot := strings.TrimSpace(f.Repo.Git("rev-list", "--max-parents=0", "main"))
	f.Start()
	m := f.NewMirror("configmaps")
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git, m.Target)
	f.Hub.WaitFor(m.Target, "Validated", "True")

	const oldest = "changes?until=88d23h59m"
	requireSnapshot := func() {
		t.Helper()
		admin := adminOf(t, f)
		page := decode[history.Page](t, admin.waitFor(oldest, snapshot))
		require.Empty(t, page.ReadFailures())
		require.Contains(t, admin.get("targets/"+f.Name+"/main/commits/"+snapshot[:8]), "+  key: value-0")
	}
	requireSnapshot()
	counted := 0
	for _, bucket := range decode[struct{ Buckets []struct{ Changes int } }](t, adminOf(t, f).get("activity?since=95d")).Buckets {
		counted += bucket.Changes
	}
	require.Equal(t, commits+10, counted)

	// After a restart the hub fetches only the tip. The host then refuses deeper fetches.
	var refusesHistory atomic.Bool
	refusesHistory.Store(true)
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if refusesHistory.Load() && deepFetch.Match(body) {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		backend.ServeHTTP(w, r)
	})
	f.Stop()
	f.Start()
	requireSnapshot()

	require.NoError(t, os.RemoveAll(filepath.Join(f.Operator.DataDir, "history")))
	page := decode[history.Page](t, adminOf(t, f).waitFor(oldest, "not fully indexed"))
	require.Empty(t, page.Items)
	refusesHistory.Store(false)
	requireSnapshot()

	newest := f.Repo.Tip()
	f.Repo.Git("update-ref", "refs/heads/main", "main~100")
	f.Stop()
	f.Start()
	require.NotContains(t, adminOf(t, f).waitFor("changes?limit=200", f.Repo.Tip()), newest)
}

// deepFetch matches a request for a hundred commits or more.
var deepFetch = regexp.MustCompile(`deepen \d{3,}\n`)
