package document

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

func TestEditSet(t *testing.T) {
	const (
		path = "a.yaml"
		// These stand for a file that does not exist, and for a file that gets no edit.
		noFile    = "(no file)"
		unchanged = "(unchanged)"
	)
	// rename returns a change that gives an object another name, or removes the object if the new name is empty.
	rename := func(name, newName string) func(*EditSet, *EditedFile) error {
		return func(_ *EditSet, file *EditedFile) error {
			o, _ := file.Find(configMapID(name))
			if newName == "" {
				file.SetObject(o, nil)
				return nil
			}
			fields, err := manifest.Parse([]byte(configMap(newName)))
			file.SetObject(o, fields)
			return err
		}
	}
	add := func(_ *EditSet, file *EditedFile) error {
		file.Append([]byte(configMap("new")))
		return nil
	}
	write := func(content []byte) func(*EditSet, *EditedFile) error {
		return func(set *EditSet, _ *EditedFile) error { return set.Write(path, content) }
	}
	type changes []func(*EditSet, *EditedFile) error
	two := configMap("a") + "---\n" + configMap("b")

	for _, c := range []struct {
		why, before string
		changes     changes
		want        string
		empty       bool
	}{
		{"two changes make one edit", two, changes{rename("a", "x"), rename("b", "z")}, configMap("x") + "---\n" + configMap("z"), false},
		{"an equal value makes no edit", two, changes{rename("a", "a")}, unchanged, false},
		{"a change that is taken back makes no edit", two, changes{rename("a", "x"), rename("a", "a")}, unchanged, false},
		{"removing one document keeps the file", two, changes{rename("a", "")}, configMap("b"), false},
		{"removing the last document removes the file", two, changes{rename("a", ""), rename("b", "")}, noFile, true},
		{"a List item keeps its index after a removal", listOf("a", "b"), changes{rename("a", ""), rename("b", "x")}, listOf("x"), false},
		{"an emptied List removes the file", listOf("a"), changes{rename("a", "")}, noFile, true},
		{"appending creates a missing file", noFile, changes{add}, configMap("new"), false},
		{"appending follows a write", two, changes{write([]byte(configMap("x"))), add}, configMap("x") + "---\n" + configMap("new"), false},
		{"writing the same bytes makes no edit", two, changes{write([]byte(two))}, unchanged, false},
		{"writing nil removes the file", two, changes{write(nil)}, noFile, true},
		{"removing a missing file makes no edit", noFile, changes{write(nil)}, unchanged, true},
	} {
		t.Run(c.why, func(t *testing.T) {
			repo := git.NewPendingPush().BaseDir()
			var err error
			if c.before != noFile {
				repo, err = repo.With([]git.FileEdit{{Path: path, Content: []byte(c.before)}})
				require.NoError(t, err)
			}
			set := NewEditSet(repo, &ParseCache{})
			file, err := set.Open(path)
			require.NoError(t, err)
			for _, change := range c.changes {
				require.NoError(t, change(set, file))
			}
			require.Equal(t, c.empty, file.Empty())

			edits, err := set.Edits()
			require.NoError(t, err)
			switch c.want {
			case unchanged:
				require.Empty(t, edits)
			case noFile:
				require.Equal(t, []git.FileEdit{{Path: path}}, edits)
			default:
				require.Len(t, edits, 1)
				require.Equal(t, c.want, string(edits[0].Content))
			}
		})
	}
}
