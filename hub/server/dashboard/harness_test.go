package dashboard

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // Httpoxy was fixed in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
)

// mirroredRepo is a repository that git http-backend serves, together with a Server that reads it. Each branch has one
// target, whose folder is east.
type mirroredRepo struct {
	t        *testing.T
	dir      string
	provider *v1alpha1.GitProvider
	targets  []*v1alpha1.GitTarget
	server   *Server
	clock    time.Time

	mu sync.Mutex
	// admit, unless it is nil, is called with the depth of each fetch. The host fails if it returns false.
	admit func(depth int) bool
}

// oneProvider is a hub's cache that has one GitProvider, and lists nothing.
type oneProvider struct {
	cache.Cache
	provider *v1alpha1.GitProvider
}

func (c oneProvider) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.provider.DeepCopyInto(into.(*v1alpha1.GitProvider))
	return nil
}

func (oneProvider) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

var deepenPattern = regexp.MustCompile(`deepen (\d+)`)

func newMirroredRepo(t *testing.T) *mirroredRepo {
	t.Helper()
	r := &mirroredRepo{t: t, dir: t.TempDir(), provider: &v1alpha1.GitProvider{}, clock: time.Now().AddDate(0, 0, -10)}
	r.git("", "init", "--bare", "--initial-branch=main")
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		request.URL.Path = strings.TrimPrefix(request.URL.Path, "/fleet.git")
		r.mu.Lock()
		admit := r.admit
		r.mu.Unlock()
		if match := deepenPattern.FindSubmatch(body); match != nil && admit != nil {
			if depth, _ := strconv.Atoi(string(match[1])); !admit(depth) {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
		}
		backend.ServeHTTP(w, request)
	}))
	t.Cleanup(host.Close)
	r.provider.Spec.URL, r.provider.Spec.AllowedBranches = host.URL+"/fleet.git", []string{v1alpha1.Wildcard}

	hub := HubResources{Cache: oneProvider{provider: r.provider}, Remotes: auth.Options{ScratchDir: t.TempDir()}}
	branches := newBranchCache(t.Context(), hub, historyindex.NewStore(t.TempDir(), []byte("key")))
	r.server = &Server{hub: hub, branches: branches, readSlots: semaphore.NewWeighted(1)}
	t.Cleanup(func() {
		for _, target := range r.targets {
			r.waitForIndexer(target.Spec.Branch)
		}
	})
	return r
}

func (r *mirroredRepo) setAdmit(admit func(depth int) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.admit = admit
}

func (r *mirroredRepo) git(input string, args ...string) string {
	cmd := exec.CommandContext(r.t.Context(), "git", args...) //nolint:gosec // The test's own arguments.
	cmd.Dir, cmd.Stdin, cmd.Env = r.dir, strings.NewReader(input), append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// mirror adds commits to a branch, each of which updates a ConfigMap that has padding bytes in it.
func (r *mirroredRepo) mirror(branch string, count, padding int) {
	var stream strings.Builder
	if r.git("", "branch", "--list", branch) == "" {
		r.targets = append(r.targets, &v1alpha1.GitTarget{Spec: v1alpha1.GitTargetSpec{Branch: branch, Path: "east"}})
	} else {
		fmt.Fprintf(&stream, "reset refs/heads/%s\nfrom refs/heads/%[1]s^0\n", branch)
	}
	message := commitmsg.Trailers{Cluster: "east", Target: "shop/east", Origin: commitmsg.OriginEvent}.Compose("mirror")
	for range count {
		r.clock = r.clock.Add(time.Minute)
		content := fmt.Sprintf("# Mirrored by Tideway.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n  namespace: shop\ndata:\n  key: v%d%s\n",
			r.clock.Unix(), strings.Repeat("x", padding))
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter Tideway <git@example.com> %d +0000\ndata %d\n%s\nM 100644 inline east/web.yaml\ndata %d\n%s\n",
			branch, r.clock.Unix(), len(message), message, len(content), content)
	}
	r.git(stream.String(), "fast-import", "--quiet")
	for _, target := range r.targets {
		target.Status.LastCommit = r.clock.String()
	}
}

func (r *mirroredRepo) cached(branch string) *cachedBranch {
	cached, err := r.server.branches.entry(r.provider, branch)
	require.NoError(r.t, err)
	return cached
}

// limitScratch gives a branch that has not been read yet less scratch space.
func (r *mirroredRepo) limitScratch(branch string, maxBytes int64) {
	cached := r.cached(branch)
	cached.fetcher = git.NewHistoryFetcher(r.t.TempDir(), branch, maxBytes)
	cached.indexer.fetcher = cached.fetcher
}

func (r *mirroredRepo) waitForIndexer(branch string) {
	for r.cached(branch).indexer.isRunning() {
		time.Sleep(time.Millisecond)
	}
}

// endPauses lets the workers of a branch try again at once.
func (r *mirroredRepo) endPauses(branch string) {
	r.waitForIndexer(branch)
	x := r.cached(branch).indexer
	x.mu.Lock()
	defer x.mu.Unlock()
	x.shallow.retryAt, x.deep.retryAt = time.Time{}, time.Time{}
}

// search returns the first page of the feed of all branches. It waits for the indexes no longer than wait.
func (r *mirroredRepo) search(limit int, wait time.Duration) history.Page {
	r.t.Helper()
	set := &branchSet{server: r.server, branches: groupByBranch(r.targets)}
	for _, b := range set.branches {
		b.state = r.server.fetchBranch(r.t.Context(), b)
		require.NoError(r.t, b.state.err)
	}
	set.waitUntil = time.Now().Add(wait)
	page, err := set.search(r.t.Context(), history.Query{Limit: limit})
	require.NoError(r.t, err)
	return page
}

// searchAll returns the whole feed, once the indexes have stopped growing.
func (r *mirroredRepo) searchAll() history.Page { return r.search(10_000, time.Minute) }

func (r *mirroredRepo) requireComplete(entries int) {
	r.t.Helper()
	page := r.searchAll()
	require.Empty(r.t, page.Warnings)
	require.False(r.t, page.Indexing)
	require.Len(r.t, page.Items, entries)
}
