package objectdir

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"
)

func git(t *testing.T, dir, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...) //nolint:gosec // The test's own arguments.
	cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.Output()
	require.NoError(t, err, args)
	return string(out)
}

// newRepo returns a bare repository of loose objects, with files that are much alike, an empty file and a large one.
func newRepo(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, "", "init", "--bare", "--initial-branch=main")
	var stream strings.Builder
	for i := range 150 {
		content := strings.Repeat(fmt.Sprintln("line", i%3), 100) + fmt.Sprint(i)
		if i < 2 {
			content = strings.Repeat("large", i<<19)
		}
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Ada <a@example.com> %d +0000\ndata 0\nM 100644 inline dir/%d\ndata %d\n%s\n",
			i, i%20, len(content), content)
	}
	git(t, dir, stream.String(), "-c", "fastimport.unpackLimit=10000", "fast-import", "--quiet")
	return dir
}

func packFiles(t *testing.T, dir, extension string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "objects", "pack", "*"+extension))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func TestEveryObjectIsReadAsGitHasIt(t *testing.T) {
	for name, store := range map[string]func(t *testing.T, dir string) string{
		"loose": func(_ *testing.T, dir string) string { return dir },
		"packed": func(t *testing.T, dir string) string {
			t.Helper()
			git(t, dir, "", "repack", "-adf")
			return dir
		},
		"with bases by ID and 64-bit offsets": func(t *testing.T, dir string) string {
			t.Helper()
			git(t, dir, "", "-c", "repack.useDeltaBaseOffset=false", "repack", "-adf")
			require.NoError(t, os.Remove(packFiles(t, dir, ".idx")[0]))
			git(t, dir, "", "index-pack", "--index-version=2,1000", packFiles(t, dir, ".pack")[0])
			return dir
		},
		"in several packs": func(t *testing.T, dir string) string {
			t.Helper()
			git(t, dir, "main~50\n", "pack-objects", "--revs", "objects/pack/pack")
			git(t, dir, "", "repack", "-d")
			return dir
		},
		"borrowed": func(t *testing.T, dir string) string {
			t.Helper()
			other := t.TempDir()
			git(t, dir, "", "clone", "--bare", "--shared", dir, other)
			return other
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := store(t, newRepo(t))
			reader, err := Open(filepath.Join(dir, "objects"))
			require.NoError(t, err)
			for line := range strings.Lines(git(t, dir, "", "cat-file", "--batch-all-objects", "--batch-check")) {
				fields := strings.Fields(line)
				id := plumbing.NewHash(fields[0])
				size, err := reader.Size(id)
				require.NoError(t, err)
				require.Equal(t, fields[2], strconv.FormatInt(size, 10))
				head, err := reader.ReadAtMost(id, 10)
				require.NoError(t, err)
				o, err := reader.Read(id)
				require.NoError(t, err)
				require.Equal(t, id, plumbing.ComputeHash(o.Type, o.Data))
				require.Equal(t, string(o.Data[:min(size, 10)]), string(head.Data))

				id[len(id)-1]++
				_, err = reader.Read(id)
				require.ErrorIs(t, err, plumbing.ErrObjectNotFound)
			}
		})
	}
}

func TestAnObjectIsFoundAfterGitHasPackedIt(t *testing.T) {
	dir := newRepo(t)
	reader, err := Open(filepath.Join(dir, "objects"))
	require.NoError(t, err)
	git(t, dir, "", "repack", "-ad")
	_, err = reader.Read(plumbing.NewHash(strings.TrimSpace(git(t, dir, "", "rev-parse", "main"))))
	require.NoError(t, err)
}

func TestADamagedPackGivesErrorsAndNoWrongData(t *testing.T) {
	dir := newRepo(t)
	git(t, dir, "", "repack", "-adf")
	ids := strings.Fields(git(t, dir, "", "cat-file", "--batch-all-objects", "--batch-check=%(objectname)"))
	file := packFiles(t, dir, ".pack")[0]
	data, err := os.ReadFile(file) //nolint:gosec // The test's own file.
	require.NoError(t, err)
	for i := 100; i < len(data); i += 997 {
		copy(data[i:], "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")
	}
	require.NoError(t, os.Remove(file))
	require.NoError(t, os.WriteFile(file, data[:len(data)*9/10], 0o600)) //nolint:gosec // The test's own file.

	reader, err := Open(filepath.Join(dir, "objects"))
	require.NoError(t, err)
	failures := 0
	for _, id := range ids {
		if o, err := reader.Read(plumbing.NewHash(id)); err != nil {
			failures++
		} else {
			require.Equal(t, id, plumbing.ComputeHash(o.Type, o.Data).String())
		}
	}
	require.Positive(t, failures)
}
