package export

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke/manifest"
)

func TestAFolderAtATimeHasEachObjectAsItWasThen(t *testing.T) {
	dir := t.TempDir()
	repository, err := gogit.PlainInit(dir, false)
	require.NoError(t, err)
	tree, err := repository.Worktree()
	require.NoError(t, err)
	// commit writes ConfigMaps, and removes those with an empty value.
	commit := func(second int64, values map[string]string, changes ...commitmsg.ChangeTime) {
		for name, value := range values {
			text := "# Mirrored by Tideway.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: shop\ndata:\n  key: " + value + "\n"
			require.NoError(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600))
			if value == "" {
				require.NoError(t, os.Remove(filepath.Join(dir, name+".yaml")))
			}
			_, err := tree.Add(name + ".yaml")
			require.NoError(t, err)
		}
		message := commitmsg.Trailers{Cluster: "east", Target: "shop/east", Origin: commitmsg.OriginEvent, Changes: changes}.Compose("mirror")
		_, err := tree.Commit(message, &gogit.CommitOptions{Author: &object.Signature{Name: "Tideway", When: time.Unix(second, 0)}})
		require.NoError(t, err)
	}
	commit(100, map[string]string{"early": "old", "late": "old", "deleted": "old"})
	early := commitmsg.ChangeTime{Object: identity("ConfigMap", "shop", "early"), First: time.Unix(110, 0), Last: time.Unix(110, 0)}
	commit(130, map[string]string{"early": "new", "late": "new", "deleted": "", "created": "new"}, early)

	for at, want := range map[string]map[string]string{
		"1970-01-01T00:02:00Z": {"early": "new", "late": "old", "deleted": "old"},
		"HEAD":                 {"early": "new", "late": "new", "created": "new"},
	} {
		f, err := FolderLoader{Progress: func(string, int, int) {}}.Load(dir, at)
		require.NoError(t, err)
		require.Empty(t, f.Problems)
		got := map[string]string{}
		for _, o := range f.Objects {
			got[o.Name] = manifest.Get[string](o.Fields(), "data", "key")
		}
		require.Equal(t, want, got, at)
	}
}
