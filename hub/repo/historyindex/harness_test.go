package historyindex

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/cgi" //nolint:gosec // Httpoxy was fixed in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
)

// branch is the branch main of a repository that git http-backend serves, together with an index of that branch.
type branch struct {
	t *testing.T
	// repo is the checkout, and data is the hub's data directory.
	repo, data string
	access     git.RepoAccess
	// sent counts the bytes of the host's answers. If onlyTips is true, the host sends no commit by its ID.
	sent     atomic.Int64
	onlyTips atomic.Bool

	index   *Index
	fetcher *git.HistoryFetcher
	folders sets.Set[string]

	// stream has the commits that git has not been given yet, and marks counts all commits.
	stream strings.Builder
	marks  int
	// clock is the date of the latest commit of the hub's.
	clock time.Time
}

// newBranch returns a branch on which the clusters east and west have been mirrored some days ago.
func newBranch(t *testing.T, daysAgo int) *branch {
	t.Helper()
	b := &branch{t: t, repo: t.TempDir(), data: t.TempDir(), folders: sets.New("east", "west")}
	b.clock = time.Now().AddDate(0, 0, -daysAgo).Truncate(time.Second).UTC()
	b.git("", "init", "--initial-branch=main")
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + b.repo, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if b.onlyTips.Load() && len(body) > 0 && !bytes.Contains(body, []byte("want "+b.tip().String())) {
			w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
			_, _ = io.WriteString(w, "0020ERR upload-pack: not our ref")
			return
		}
		answer := httptest.NewRecorder()
		backend.ServeHTTP(answer, r)
		b.sent.Add(int64(answer.Body.Len()))
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	b.access.URL, err = git.ParseURL(server.URL + "/.git")
	require.NoError(t, err)
	b.restart("key")
	for _, cluster := range []string{"east", "west"} {
		b.commit("main", b.clock, trailers(cluster).Compose("snapshot"), nil, cluster+"/.tideway", "target: shop/"+cluster)
	}
	return b
}

// restart leaves nothing of the hub but its data directory.
func (b *branch) restart(key string) {
	index, err := NewStore(b.data, []byte(key)).Open("main")
	require.NoError(b.t, err)
	b.index, b.fetcher = index, git.NewHistoryFetcher(b.t.TempDir(), "main", 1<<30)
}

func (b *branch) git(input string, args ...string) {
	cmd := exec.CommandContext(b.t.Context(), "git", args...) //nolint:gosec // The test's own arguments.
	cmd.Dir, cmd.Stdin, cmd.Env = b.repo, strings.NewReader(input), append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(b.t, err, "%s", out)
}

func trailers(cluster string) commitmsg.Trailers {
	return commitmsg.Trailers{Cluster: cluster, Target: "shop/" + cluster, Origin: commitmsg.OriginEvent, Actor: commitmsg.ActorManual}
}

func configMap(name string, value int) string {
	return fmt.Sprintf("# Mirrored by Tideway.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: shop\ndata:\n  key: value-%d\n", name, value)
}

// commit adds a commit that writes one file, and returns the commit's mark. Without parents, it continues the ref.
func (b *branch) commit(ref string, date time.Time, message string, parents []int, file, content string) int {
	b.marks++
	fmt.Fprintf(&b.stream, "commit refs/heads/%s\nmark :%d\ncommitter Ada <ada@example.com> %d +0000\ndata %d\n%s\n",
		ref, b.marks, date.Unix(), len(message), message)
	for i, parent := range parents {
		fmt.Fprintf(&b.stream, "%s :%d\n", []string{"from", "merge"}[min(i, 1)], parent)
	}
	fmt.Fprintf(&b.stream, "M 100644 inline %s\ndata %d\n%s\n", file, len(content), content)
	return b.marks
}

// mirror adds commits of the hub's on top of a mark, a minute apart, and returns the last one's mark.
func (b *branch) mirror(tip int, cluster string, count int) int {
	for range count {
		b.clock = b.clock.Add(time.Minute)
		name := fmt.Sprint("item-", b.marks%7)
		tip = b.commit("main", b.clock, trailers(cluster).Compose("mirror "+name), []int{tip}, cluster+"/"+name+".yaml", configMap(name, b.marks))
	}
	return tip
}

// push gives git the waiting commits, and moves the branch to a mark.
func (b *branch) push(tip int) {
	marks := filepath.Join(b.repo, ".git", "marks")
	fmt.Fprintf(&b.stream, "reset refs/heads/main\nfrom :%d\n", tip)
	b.git(b.stream.String(), "fast-import", "--quiet", "--force", "--import-marks-if-exists="+marks, "--export-marks="+marks)
	b.stream.Reset()
}

func (b *branch) tip() git.ID {
	text, _ := os.ReadFile(filepath.Join(b.repo, ".git", "refs", "heads", "main"))
	return plumbing.NewHash(strings.TrimSpace(string(text)))
}

// update completes the index, and returns the total depth of its fetches.
func (b *branch) update() (depth int) {
	b.t.Helper()
	for {
		missing, found := b.index.Next(b.tip(), b.folders)
		if !found {
			require.True(b.t, b.index.View().IsComplete())
			return depth
		}
		depth += missing.Depth
		b.add(missing)
	}
}

func (b *branch) add(missing Range) {
	b.t.Helper()
	window, err := b.fetcher.Fetch(b.t.Context(), b.access, missing.From, missing.Depth)
	require.NoError(b.t, err)
	require.NoError(b.t, b.index.Add(b.t.Context(), missing, window))
}

func visible(clusters ...string) map[string]history.MirroredFolder {
	folders := map[string]history.MirroredFolder{}
	for _, cluster := range clusters {
		folders[cluster] = history.MirroredFolder{Cluster: cluster, Target: "shop/" + cluster, Path: cluster}
	}
	return folders
}

// indexed returns the branch as someone sees it who may read the folders of some clusters.
func (b *branch) indexed(clusters ...string) history.Branch {
	return history.Branch{Name: "main", Source: b.index.View(), Folders: visible(clusters...), CommitURL: func(git.ID) string { return "" }}
}

// search reads all pages of a feed.
func (b *branch) search(source history.Branch, q history.Query) (all history.Page) {
	b.t.Helper()
	q.MaxChanges, q.Limit = math.MaxInt, 97
	for {
		page, err := history.Search(b.t.Context(), []history.Branch{source}, q)
		require.NoError(b.t, err)
		all.Append(page)
		all.Shallow = append(all.Shallow, page.Shallow...)
		all.Skipped = append(all.Skipped, page.Skipped...)
		q.Continue = page.Continue
		if q.Continue == "" {
			return all
		}
	}
}

// requireSameAsClone requires that the index gives the feed that a clone gives, for one cluster or for "" as both.
func (b *branch) requireSameAsClone(cluster string, q history.Query) {
	b.t.Helper()
	clone, err := history.OpenClone(b.repo, cluster, nil)
	require.NoError(b.t, err)
	defer clone.Close()
	indexed := b.indexed("east", "west")
	if cluster != "" {
		indexed = b.indexed(cluster)
	}
	want, got := b.search(clone.Branch, q), b.search(indexed, q)
	require.NotEmpty(b.t, want.Items)
	require.Equal(b.t, want, got)
}

func (b *branch) files() []string {
	files, err := filepath.Glob(filepath.Join(b.data, "*", "*"))
	require.NoError(b.t, err)
	return files
}
