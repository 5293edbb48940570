package module

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFolderIsPackedWithWhatItsLinksInTheCheckoutLeadTo(t *testing.T) {
	for why, c := range map[string]struct {
		// checkout is the folder that has a .git, if any has.
		checkout, target string
		isAbsolute       bool
		cause            string
	}{
		"a link within the checkout":    {checkout: "repo", target: "../../schemas"},
		"an absolute link within it":    {checkout: "repo", target: "repo/schemas", isAbsolute: true},
		"a link out of the checkout":    {checkout: "repo/app", target: "../../schemas", cause: `link "cue.mod/pkg" to "../../schemas" leads outside`},
		"a link out of a plain folder":  {target: "../../schemas", cause: "keep both in one Git checkout"},
		"a link to what does not exist": {checkout: "repo", target: "../../absent", cause: `link "app/cue.mod/pkg" to "../../absent" leads to nothing`},
	} {
		t.Run(why, func(t *testing.T) {
			top, err := filepath.EvalSymlinks(t.TempDir())
			require.NoError(t, err)
			require.NoError(t, os.MkdirAll(top+"/repo/app/cue.mod", 0o700))
			require.NoError(t, os.MkdirAll(top+"/repo/schemas", 0o700))
			require.NoError(t, os.WriteFile(top+"/repo/schemas/a.cue", []byte("package a"), 0o600))
			if c.checkout != "" {
				require.NoError(t, os.WriteFile(filepath.Join(top, c.checkout, ".git"), nil, 0o600))
			}
			if c.isAbsolute {
				c.target = filepath.Join(top, c.target)
			}
			require.NoError(t, os.Symlink(c.target, top+"/repo/app/cue.mod/pkg"))

			packed, _, err := PackModule(top + "/repo/app")
			if c.cause != "" {
				require.ErrorContains(t, err, c.cause)
				return
			}
			require.NoError(t, err)
			archive, err := packed.Download(t.Context())
			require.NoError(t, err)
			files, err := zip.NewReader(bytes.NewReader(archive.Layers[0]), int64(len(archive.Layers[0])))
			require.NoError(t, err)
			content, err := fs.ReadFile(files, "cue.mod/pkg/a.cue")
			require.NoError(t, err)
			require.Equal(t, "package a", string(content))
		})
	}
}
