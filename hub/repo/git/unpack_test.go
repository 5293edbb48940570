package git

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http/cgi" //nolint:gosec // Httpoxy was fixed in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// servedRepo is a repository behind git http-backend.
type servedRepo struct {
	t      *testing.T
	dir    string
	access RepoAccess
}

func newServedRepo(t *testing.T) servedRepo {
	t.Helper()
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	r := servedRepo{t: t, dir: t.TempDir()}
	r.git("init", "--initial-branch=main")
	r.git("config", "core.compression", "1")
	server := httptest.NewServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + os.DevNull},
	})
	t.Cleanup(server.Close)
	r.access.URL, err = ParseURL(server.URL + "/.git")
	require.NoError(t, err)
	return r
}

func (r servedRepo) git(args ...string) string { return runGit(r.t, r.dir, nil, args...) }

func (r servedRepo) commit(files map[string][]byte) {
	for name, content := range files {
		require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), content, 0o600))
	}
	r.git("add", "--all")
	r.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--message=edit")
}

func sqlDump(size int) (dump []byte) {
	for i := 0; len(dump) < size; i++ {
		dump = fmt.Appendf(dump, "INSERT INTO orders VALUES (%d, 'an item that someone has ordered');\n", i)
	}
	return dump
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLargeFilesAreStreamedPastOrNeverFetched(t *testing.T) {
	repo := newServedRepo(t)
	dump := sqlDump(maxBlobSize + 1<<20)
	edited := bytes.Replace(dump, []byte("(100000,"), []byte("(-1,"), 1)
	// Git looks for deltas among the files whose names end alike.
	const name = "-of-the-dump-of-all-orders.sql"
	files := map[string][]byte{"new" + name: dump, "old" + name: edited, "part" + name: dump[1<<20 : 2<<20], "note": []byte("one")}
	repo.commit(files)
	repo.git("repack", "-ad")
	require.Regexp(t, `(: 2 objects|length = 2: 1 object)`, repo.git("verify-pack", "-s", firstPack(t, repo.dir)),
		"a large and a small file are stored as deltas")

	requireFiles := func(dir Dir, hasHeads bool) {
		t.Helper()
		for name, content := range files {
			file, err := dir.File(name)
			require.NoError(t, err)
			require.Equal(t, BlobID(content), file.ID)
			require.Equal(t, len(content) > maxBlobSize, dir.Size(file) > maxBlobSize)
			head, err := dir.ReadAtMost(file, largeBlobHead)
			if len(content) > maxBlobSize && !hasHeads {
				require.ErrorIs(t, err, errBlobOmitted)
				continue
			}
			require.NoError(t, err)
			require.True(t, bytes.Equal(content[:min(len(content), largeBlobHead)], head), name)
		}
	}
	fetch := func(c *clone) (dir Dir) {
		t.Helper()
		require.Less(t, allocatedBy(func() { dir = fetchLatest(t, c, repo.access) }), uint64(maxBlobSize/2))
		require.Less(t, c.current.store.totalSize(), int64(maxBlobSize/2))
		return dir
	}
	streaming, filtering := newClone(t.TempDir(), "main"), newClone(t.TempDir(), "main")
	defer streaming.close()
	defer filtering.close()
	requireFiles(fetch(streaming), true)
	_, err := (&tipFetch{clone: newClone("", "main"), access: repo.access}).run(t.Context(), &revision{})
	require.ErrorContains(t, err, errBaseNotSpooled.Error(), "memory does not stand in for a missing data directory")

	store := streaming.current.store
	files["new"+name] = append(dump, "-- the end\n"...)
	repo.commit(files)
	requireFiles(fetch(streaming), true)
	require.Same(t, store, streaming.current.store, "a change of a large file needs no fetch from scratch")

	repo.git("config", "uploadpack.allowFilter", "true")
	requireFiles(fetch(filtering), false)
	filtering.discard(filtering.current.store, errBlobOmitted)
	requireFiles(fetch(filtering), true)
}

func firstPack(t *testing.T, dir string) string {
	t.Helper()
	packs, err := filepath.Glob(filepath.Join(dir, ".git", "objects", "pack", "*.idx"))
	require.NoError(t, err)
	return packs[0]
}

func TestTheHistoryOfARevisionIsFetchedAfterTheWorkerHasPushed(t *testing.T) {
	repo := newServedRepo(t)
	for i := range 20 {
		repo.commit(map[string][]byte{"note": fmt.Append(nil, i)})
	}
	c := newClone(t.TempDir(), "main")
	defer c.close()
	fetchLatest(t, c, repo.access)
	earlier := c.latest()
	defer earlier.release()
	oldest := repo.git("rev-parse", "HEAD~15")

	repo.commit(map[string][]byte{"note": []byte("pushed by the worker")})
	require.NoError(t, c.deepen(t.Context(), repo.access, earlier, 16))
	found := false
	for id := range earlier.store.objects {
		found = found || id.String() == oldest
	}
	require.True(t, found)

	repo.git("reset", "--hard", "HEAD~3")
	require.ErrorIs(t, c.deepen(t.Context(), repo.access, earlier, 16), errBranchMoved)
}

func TestAWritersHistoryIsFetchedWithoutLargeFiles(t *testing.T) {
	repo := newServedRepo(t)
	repo.git("config", "uploadpack.allowFilter", "true")
	dump := make([]byte, maxBlobSize+1)
	repo.commit(map[string][]byte{"dump": dump, "note": []byte("old")})
	repo.commit(map[string][]byte{"dump": {}, "note": []byte("new")})

	for why, filters := range map[string]bool{"the host filters": true, "the host refuses the filter by size": false} {
		repo.git("config", "uploadpackfilter.blob:limit.allow", fmt.Sprint(filters))
		c := newClone(t.TempDir(), "main")
		fetchLatest(t, c, repo.access)
		pending := newPendingPush(c.current.store, c.current.base)
		pending.history.deepen = newPlanBase(t.Context(), c, repo.access, c.current, nil).deepen
		commits, _, err := pending.CommitsSince(ID{1})
		require.NoError(t, err, why)
		require.Len(t, commits, 2, why)

		old, err := pending.history.log().Dir(commits[1].ID, pending.BaseDir())
		require.NoError(t, err, why)
		note, err := old.Read(File{ID: BlobID([]byte("old"))})
		require.NoError(t, err, why)
		require.Equal(t, "old", string(note), why)
		require.Greater(t, old.Size(File{ID: BlobID(dump)}), int64(maxBlobSize), why)
		require.Equal(t, filters, c.current.store.totalSize() < largeBlobHead, why)
		c.close()
	}
}

func TestAMalformedDeltaIsRefused(t *testing.T) {
	for name, delta := range map[string]string{
		"a copy beyond the base":    "\x04\x04\x91\x01\x04",
		"more bytes than announced": "\x04\x01\x02ab",
		"fewer bytes":               "\x04\x04\x02ab",
		"a cut instruction":         "\x04\x04\x91",
		"the reserved instruction":  "\x04\x00\x00",
	} {
		reader, err := newDeltaReader(bufio.NewReader(bytes.NewBufferString(delta)))
		require.NoError(t, err)
		require.Error(t, reader.apply(io.Discard, func(_, _ int64) error { return nil }), name)
	}
}
