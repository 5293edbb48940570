package fleet

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repo is a test's handle on one branch of its repository. It reads and writes with the git command directly on the server's
// disk, so injected faults do not affect it.
type Repo struct {
	*GitServer
	Branch string
	t      *testing.T
}

// NewRepo starts a Git server for a test. The repository has to pass git fsck --strict at the end.
func NewRepo(t *testing.T) *Repo {
	t.Helper()
	r := startRepo(t)
	t.Cleanup(func() {
		r.Stop()
		r.Git("fsck", "--strict")
	})
	return r
}

// NewLenientRepo starts a Git server that accepts malformed objects. The repository is not checked with git fsck at the end.
func NewLenientRepo(t *testing.T) *Repo {
	t.Helper()
	r := startRepo(t)
	r.Git("config", "receive.fsckObjects", "false")
	t.Cleanup(r.Stop)
	return r
}

func startRepo(t *testing.T) *Repo {
	t.Helper()
	server, err := StartGitServer(t.Context(), t.TempDir())
	require.NoError(t, err)
	return &Repo{GitServer: server, Branch: "main", t: t}
}

// OnBranch returns a handle on another branch of the same repository.
func (r *Repo) OnBranch(branch string) *Repo {
	return &Repo{GitServer: r.GitServer, Branch: branch, t: r.t}
}

// Git runs git in the bare repository.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	out, err := Git(context.Background(), r.Dir, args...)
	require.NoError(r.t, err)
	return out
}

// Tip returns the ID of the branch's latest commit, or "" if the branch does not exist.
func (r *Repo) Tip() string {
	return strings.TrimSpace(r.Git("for-each-ref", "--format=%(objectname)", "refs/heads/"+r.Branch))
}

// Files returns the paths of the files on the branch, except Tideway's .tideway marker files.
func (r *Repo) Files() []string {
	out, _ := Git(r.t.Context(), r.Dir, "ls-tree", "-r", "-z", "--name-only", r.Branch)
	return slices.DeleteFunc(strings.Split(out, "\x00"), func(path string) bool { return path == "" || filepath.Base(path) == ".tideway" })
}

// Read returns the content of a file, or "" if there is none.
func (r *Repo) Read(path string) string {
	out, _ := Git(r.t.Context(), r.Dir, "cat-file", "blob", r.Branch+":"+path)
	return out
}

// Log returns one entry for each commit on the branch, oldest first. The format is that of git log --format, and args are further
// arguments of git log.
func (r *Repo) Log(format string, args ...string) []string {
	out := r.Git(append([]string{"log", "-z", "--reverse", "--format=" + format, r.Branch}, args...)...)
	entries := strings.Split(out, "\x00")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return entries[:len(entries)-1]
}

// Trailers returns the value of a trailer in each commit, oldest first.
func (r *Repo) Trailers(key string) []string { return r.Log("%(trailers:valueonly,key=" + key + ")") }

// History returns every commit with its patch.
func (r *Repo) History() string { return r.Git("log", "--all", "--patch", "--text") }

// Edit clones the branch, lets edit change the work tree, and pushes the result as another writer.
func (r *Repo) Edit(edit func(dir string)) {
	r.t.Helper()
	dir := r.t.TempDir()
	r.Git("init", "--initial-branch", r.Branch, dir)
	if r.Tip() != "" {
		r.Git("-C", dir, "pull", r.Dir, r.Branch)
	}
	edit(dir)
	r.Git("-C", dir, "add", "--all")
	r.Git("-C", dir, "commit", "--message", "Edit by hand")
	r.Git("-C", dir, "push", r.Dir, r.Branch)
}

// Commit writes files, given as pairs of path and content, as another writer.
func (r *Repo) Commit(pairs ...string) {
	r.t.Helper()
	r.Edit(func(dir string) {
		for pair := range slices.Chunk(pairs, 2) {
			path := filepath.Join(dir, pair[0])
			require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(r.t, os.WriteFile(path, []byte(pair[1]), 0o600))
		}
	})
}

// WaitForFiles waits until the branch holds exactly these files, not counting Tideway's marker files.
func (r *Repo) WaitForFiles(paths ...string) {
	r.t.Helper()
	want := slices.Sorted(slices.Values(paths))
	Eventually(r.t, func() error {
		if got := slices.Sorted(slices.Values(r.Files())); !slices.Equal(got, want) {
			return fmt.Errorf("the branch holds %q, want %q", got, want)
		}
		return nil
	})
}

// WaitForText waits until a file contains text.
func (r *Repo) WaitForText(path, text string) {
	r.t.Helper()
	Eventually(r.t, func() error {
		if got := r.Read(path); !strings.Contains(got, text) {
			return fmt.Errorf("%s lacks %q: it holds %q, and the branch %q", path, text, got, r.Files())
		}
		return nil
	})
}

// Down makes the Git server answer every request with 503 until Up is called.
func (r *Repo) Down() {
	r.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
}

// Up removes any fault.
func (r *Repo) Up() { r.Intercept(nil) }

// SetPreReceiveHook installs a pre-receive hook, which is a shell script.
func (r *Repo) SetPreReceiveHook(script string) {
	r.t.Helper()
	hook := filepath.Join(r.Dir, "hooks", "pre-receive")
	require.NoError(r.t, os.WriteFile(hook+".new", []byte("#!/bin/sh\n"+script+"\n"), 0o700)) //nolint:gosec // A hook must be executable.
	require.NoError(r.t, os.Rename(hook+".new", hook))
}

// Eventually calls check until it returns nil. If Poll gives up first, the test fails with check's last error.
func Eventually(t *testing.T, check func() error) {
	t.Helper()
	require.NoError(t, Poll(t.Context(), check))
}

// Clone returns a work tree of the branch.
func (r *Repo) Clone() string {
	r.t.Helper()
	dir := r.t.TempDir()
	r.Git("clone", "--branch", r.Branch, r.Dir, dir)
	return dir
}
