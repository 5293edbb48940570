package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/spoke"
)

// checkout is a Git checkout in a temporary directory, which go-git writes.
type checkout struct {
	t    *testing.T
	dir  string
	tree *gogit.Worktree
}

func newCheckout(t *testing.T) checkout {
	t.Helper()
	dir := t.TempDir()
	repository, err := gogit.PlainInit(dir, false)
	require.NoError(t, err)
	tree, err := repository.Worktree()
	require.NoError(t, err)
	return checkout{t: t, dir: dir, tree: tree}
}

// commit commits files at a time in seconds. An empty content removes the file.
func (c checkout) commit(message, author string, second int64, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(c.dir, name)
		require.NoError(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(c.t, os.WriteFile(path, []byte(content), 0o600))
		if content == "" {
			require.NoError(c.t, os.Remove(path))
		}
		_, err := c.tree.Add(name)
		require.NoError(c.t, err)
	}
	_, err := c.tree.Commit(message, &gogit.CommitOptions{Author: &object.Signature{Name: author, When: time.Unix(second, 0)}})
	require.NoError(c.t, err)
}

// branch returns the checkout as a Branch with the given mirrored folders.
func (c checkout) branch(name string, folders ...string) Branch {
	clone, err := OpenClone(c.dir, "", nil)
	require.NoError(c.t, err)
	c.t.Cleanup(clone.Close)
	clone.Name = name
	clear(clone.finder.all)
	clear(clone.Folders)
	for _, path := range folders {
		clone.finder.set(MirroredFolder{Cluster: path, Path: path})
	}
	return clone.Branch
}

func objectYAML(kind, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  name: web\n  namespace: shop\ndata:\n  key: %s\n", kind, value)
}

func TestSearchGivesTheSameFeedAtEveryPageSize(t *testing.T) {
	type files = map[string]string
	configMap := func(value string) string { return objectYAML("ConfigMap", value) }
	first, second := newCheckout(t), newCheckout(t)
	first.commit("a1", "Ada", 100, files{"east/cm.yaml": configMap("a"), "west/cm.yaml": configMap("a")})
	first.commit("a2", "Bob", 300, files{"east/secret.yaml": objectYAML("Secret", "YQ==")})
	first.commit("unseen", "Bob", 300, files{"private/cm.yaml": configMap("a")})
	first.commit("a3", "Ada", 400, files{"east/cm.yaml": configMap("b"), "west/cm.yaml": configMap("b")})
	second.commit("b1", "Bob", 100, files{"north/cm.yaml": configMap("a")})
	// The clock of this commit's author is ahead, so the commit is ordered by the date of its child.
	second.commit("b2", "Bob", 900, files{"north/cm.yaml": configMap("b")})
	second.commit("b3", "Bob", 200, files{"north/cm.yaml": configMap("c")})
	branches := []Branch{second.branch("b", "north"), first.branch("a", "east", "west")}

	for _, c := range []struct {
		name  string
		query Query
		want  string
	}{
		{"by time, then branch, then folder", Query{}, "a3/east a3/west a2/east b3/north b2/north a1/east a1/west b1/north"},
		{"a part of the author's name", Query{Author: "AD"}, "a3/east a3/west a1/east a1/west"},
		{"both bounds of the time are included", Query{Since: time.Unix(200, 0), Until: time.Unix(300, 0)}, "a2/east b3/north b2/north"},
		{"a commit without a selected object is left out", Query{Filter: diff.Filter{Patterns: []diff.Pattern{{Kind: "secret"}}}}, "a2/east"},
		{"a deadline loses no entry", Query{Author: "Ada", Deadline: time.Unix(1, 0)}, "a3/east a3/west a1/east a1/west"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, limit := range []int{1, 2, 3, 100} {
				query := c.query
				query.Limit = limit
				var entries []string
				for range 20 {
					page, err := Search(t.Context(), branches, query)
					require.NoError(t, err)
					require.Empty(t, page.Warnings)
					require.LessOrEqual(t, len(page.Items), limit)
					for _, entry := range page.Items {
						entries = append(entries, entry.Message+"/"+entry.Path)
					}
					query.Continue = page.Continue
					if page.Continue == "" {
						break
					}
				}
				require.Empty(t, query.Continue, "limit %d", limit)
				require.Equal(t, c.want, strings.Join(entries, " "), "limit %d", limit)
			}
		})
	}
}

func TestSearchRefusesATokenThatItDidNotIssue(t *testing.T) {
	for _, token := range []string{"!", "bm90IGpzb24", feedPosition{}.encode()} {
		_, err := Search(t.Context(), nil, Query{Continue: token})
		require.ErrorIs(t, err, ErrBadContinue, token)
	}
}

func TestWhatACommitDoesToAnObject(t *testing.T) {
	before := objectYAML("ConfigMap", "old")
	for _, c := range []struct {
		name, before, after string
		// operation is empty if the commit changes no object.
		operation spoke.WatchOperation
		shows     string
	}{
		{"a new file creates", "# nothing yet\n", before, spoke.Create, "+  key: old"},
		{"another value updates", before, objectYAML("ConfigMap", "new"), spoke.Update, "+  key: new"},
		{"a removed file deletes", before, "", spoke.Delete, "-  key: old"},
		{"a file without objects changes nothing", "# old\n", "# new\n", "", ""},
		{"a file that becomes unreadable deletes nothing", before, objectYAML("ConfigMap", "[hunter2"), spoke.Update, `\ `},
		{"a Secret in the clear shows only its keys", "# nothing yet\n", objectYAML("Secret", "hunter2"), spoke.Create, "+  key: (hidden)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			repo := newCheckout(t)
			repo.commit("before", "Ada", 100, map[string]string{"east/web.yaml": c.before, "README.md": "fleet"})
			repo.commit("after", "Ada", 200, map[string]string{"east/web.yaml": c.after})
			query := Query{Since: time.Unix(200, 0), Limit: 10, MaxChanges: 10, Diffs: true}
			page, err := Search(t.Context(), []Branch{repo.branch("main", "east")}, query)
			require.NoError(t, err)
			if c.operation == "" {
				require.Empty(t, page.Items)
				return
			}
			require.Len(t, page.Items, 1)
			require.Len(t, page.Items[0].Changes, 1)
			change := page.Items[0].Changes[0]
			require.Equal(t, c.operation, change.Operation)
			require.Contains(t, change.Diff, c.shows)
			require.NotContains(t, change.Diff, "hunter2")
		})
	}
}
