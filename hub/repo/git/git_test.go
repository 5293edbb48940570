package git

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"
)

func runGit(t *testing.T, dir string, stdin []byte, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...) //nolint:gosec // The test's own arguments.
	cmd.Dir = dir
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func TestCommitsHaveTheTreesThatGitBuilds(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // Seeded, so that a failure repeats.
	// These names sort differently as files and as directories.
	dirs := []string{"", "a/", "a-b/", "a/a/", "a0/"}
	names := []string{"a.yaml", "a-", "a_", "b"}
	work := t.TempDir()
	at := newClone("", "main").latest()
	runGit(t, work, nil, "init")

	for range 30 {
		edits := map[string][]byte{}
		for range 1 + r.IntN(12) {
			path := dirs[r.IntN(len(dirs))] + names[r.IntN(len(names))]
			edits[path] = [][]byte{nil, nil, {}, bytes.Repeat([]byte("x"), r.IntN(5000))}[r.IntN(4)]
		}
		commit := Commit{Dir: ".", Message: "edit\n", Committer: CommitIdentity{Name: "<>", Email: "a>\nb"}, Seen: time.Now()}
		for path, content := range edits {
			commit.Edits = append(commit.Edits, FileEdit{Path: path, Content: content})
			path = filepath.Join(work, path)
			require.NoError(t, os.RemoveAll(path))
			if content != nil {
				require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
				require.NoError(t, os.WriteFile(path, content, 0o600))
			}
		}
		pending := newPendingPush(at.store, at.base)
		_, err := pending.Commit(commit)
		require.NoError(t, err)
		outgoing := newOutgoingPush(at, nil)
		_, err = outgoing.add(pending)
		require.NoError(t, err)
		at = &revision{store: at.store, base: outgoing.head}
		id := outgoing.head.commit

		var encoded bytes.Buffer
		_, packErr := newPackStream(outgoing.objects...).WriteTo(&encoded)
		require.NoError(t, packErr)
		runGit(t, work, encoded.Bytes(), "unpack-objects", "--strict")
		runGit(t, work, nil, "add", "--all")
		require.Equal(t, runGit(t, work, nil, "write-tree"), runGit(t, work, nil, "rev-parse", id.String()+"^{tree}"))
	}
}

func TestACommitRefusesPathsThatLeaveTheFolderOrFailFsck(t *testing.T) {
	for _, path := range []string{"../x", "a/../../x", "/x", "a//x", ".git/x", ".GIT./x", ".git:x", "git~1/x", ".g\u200cit/x", `a\b`} {
		_, err := NewPendingPush().Commit(Commit{Dir: "east", Edits: []FileEdit{{Path: path, Content: []byte("x")}}})
		require.Error(t, err, path)
	}
}

func TestSpellingsOfOneRepository(t *testing.T) {
	for _, raw := range []string{
		"https://git.example.com/org/fleet.git", "https://GIT.example.com:443/Org/fleet/", "http://token@git.example.com//org/fleet.git/",
		"git@git.example.com:org/fleet.git", "ssh://git@git.example.com:22/org/fleet",
	} {
		u, err := ParseURL(raw)
		require.NoError(t, err, raw)
		require.Equal(t, "git.example.com/org/fleet", u.Repository(), raw)
		require.NotContains(t, u.String(), "token")
	}
	for _, raw := range []string{"/srv/fleet.git", "file:///srv/fleet.git", "https://bot:hunter2@host/a", "https://bot:hunter2@host:port/a"} {
		_, err := ParseURL(raw)
		require.Error(t, err, raw)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheStoreNoticesDamageAndDropsGarbage(t *testing.T) {
	c := newClone(t.TempDir(), "main")
	defer c.close()
	first := c.current.store
	for i := range 100 {
		outgoing, err := commitOnto(c.current, FileEdit{Path: "big", Content: fmt.Appendf(make([]byte, 1<<20), "%d", i)})
		require.NoError(t, err)
		c.advance(outgoing)
		c.compact()
		require.Less(t, c.current.store.totalSize(), int64(garbageAllowance+4<<20))
	}
	_, err := first.file.Stat()
	require.ErrorIs(t, err, os.ErrClosed)
	store := c.current.store
	big, _ := c.current.base.root.find("big")
	o, err := store.get(big.id)
	require.NoError(t, err)
	require.Equal(t, plumbing.BlobObject, o.kind)

	_, err = store.file.WriteAt([]byte("damage"), store.objects[big.id].offset)
	require.NoError(t, err)
	_, err = store.get(big.id)
	require.ErrorIs(t, err, errCloneDamaged)
}

func TestAPushThatWasUnderWayDuringACompactionMovesTheClone(t *testing.T) {
	c := newClone(t.TempDir(), "main")
	defer c.close()
	for _, content := range [][]byte{{1}, make([]byte, 2*garbageAllowance), {2}} {
		outgoing, err := commitOnto(c.current, FileEdit{Path: "file", Content: content})
		require.NoError(t, err)
		c.advance(outgoing)
	}
	before := c.latest()
	defer before.release()
	outgoing, err := commitOnto(before, FileEdit{Path: "other", Content: []byte{3}})
	require.NoError(t, err)

	c.compact()
	c.advance(outgoing)
	require.Equal(t, outgoing.head.commit, c.current.tip)
	require.Less(t, c.current.store.totalSize(), int64(garbageAllowance))
	_, err = loadTree(c.current.store, outgoing.head.root.id, emptyTree)
	require.NoError(t, err)
}

// fetchLatest moves a clone to the host's tip.
func fetchLatest(t *testing.T, c *clone, access RepoAccess) Dir {
	t.Helper()
	fetched, err := c.fetch(t.Context(), access, c.current, nil)
	require.NoError(t, err)
	fetched.release()
	return Dir{tree: fetched.base.root, blobs: fetched.store}
}

func TestDamageDoesNotOutlastABranchThatIsDeletedAndComesBack(t *testing.T) {
	host := newFakeHost(t)
	access, err := host.Access(t.Context(), false)
	require.NoError(t, err)
	c := newClone(t.TempDir(), "main")
	defer c.close()
	fetchLatest(t, c, access)
	require.NoError(t, c.current.store.file.Truncate(0))

	for _, tip := range []ID{{}, c.current.tip} {
		host.locked(func() { host.tip = tip })
		fetchLatest(t, c, access)
		require.Equal(t, tip, c.current.tip)
	}
}

func TestTheBudgetStartsFullAndTheLowestPusherWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newPushBudget()
		fast, slow := &credentialGroup{}, &credentialGroup{}
		wait := func(group *credentialGroup, perMinute int) time.Duration {
			return time.Until(b.reserve(group, perMinute)).Round(time.Millisecond)
		}
		for range 60 {
			require.Zero(t, wait(fast, 60))
			b.recordPush(fast, 60)
		}
		require.Equal(t, time.Second, wait(fast, 60))
		require.Equal(t, 2*time.Second, wait(slow, 2), "a provider that has not pushed slows nobody, and waits in line")

		time.Sleep(time.Hour)
		b.recordPush(slow, 2)
		require.Zero(t, wait(fast, 60))
		require.Zero(t, wait(fast, 60))
		require.Equal(t, 30*time.Second, wait(fast, 60))

		b.forget(slow)
		require.Equal(t, 2*time.Second, wait(fast, 60))
	})
}
