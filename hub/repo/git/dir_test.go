package git

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// dirOf returns a Dir with the files in a list such as "a=1 b/c=2".
func dirOf(t *testing.T, list string) Dir {
	t.Helper()
	var edits []FileEdit
	for field := range strings.FieldsSeq(list) {
		path, content, _ := strings.Cut(field, "=")
		edits = append(edits, FileEdit{Path: path, Content: []byte(content)})
	}
	dir, err := Dir{tree: emptyTree}.With(edits)
	require.NoError(t, err)
	return dir
}

func TestTheFilesThatChangedSinceAListing(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		// want marks a removed file with "-".
		want []string
	}{
		{"nothing changed", "a=1 d/b=1", "a=1 d/b=1", nil},
		{"files were added, edited and removed", "a=1 b=1 d/x=1 z=1", "b=2 c=1 d/x=1 d/y=1", []string{"-a", "b", "c", "d/y", "-z"}},
		{"a file became a directory", "a=1", "a/b=1", []string{"-a", "a/b"}},
		{"a directory became a file", "a/b=1", "a=1", []string{"a", "-a/b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var changed []string
			for file := range dirOf(t, c.after).ChangedSince(dirOf(t, c.before).Listing()) {
				if file.ID.IsZero() {
					file.Path = "-" + file.Path
				}
				changed = append(changed, file.Path)
			}
			require.Equal(t, c.want, changed)
		})
	}
}

// utf16Pattern is the line "a" as PowerShell saves it.
const utf16Pattern = "\xff\xfea\x00\r\x00\n\x00"

func TestAWorkTreeHasTheFilesThatGitWouldAdd(t *testing.T) {
	for _, c := range []struct {
		name, gitignore string
		want            []string
	}{
		{"a pattern hides a file", "# note\r\na\r\n", []string{".gitignore", "d/b"}},
		{"a UTF-8 byte order mark is skipped", "\ufeffa\n", []string{".gitignore", "d/b"}},
		{"a .gitignore in UTF-16 hides nothing", utf16Pattern, []string{".gitignore", "a", "d/b"}},
		{"no pattern hides a tracked file", "*\n", []string{"d/b"}},
		{"a pattern hides a directory", "d\n", []string{".gitignore", "a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, err := ReadWorkTree(fstest.MapFS{
				".gitignore": {Data: []byte(c.gitignore)}, ".git/HEAD": {}, "a": {}, "d/b": {}, "submodule/.git": {}, "submodule/c": {},
			}, ".", func(path string) bool { return c.gitignore == "*\n" && (path == "d" || path == "d/b") })
			require.NoError(t, err)
			var paths []string
			for file := range dir.Files() {
				paths = append(paths, file.Path)
			}
			require.Equal(t, c.want, paths)
		})
	}
}
