package folder

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSOPSConfigOverwritesOnlyTidewaysOwnFile(t *testing.T) {
	for _, c := range []struct {
		why     string
		files   fileContents
		written bool
	}{
		{"there is none yet", nil, true},
		{"Tideway's file has other recipients", fileContents{"app/.sops.yaml": sopsConfigMark + "creation_rules: []"}, true},
		{"a person has taken the file over", fileContents{"app/.sops.yaml": "creation_rules: []"}, false},
		{"a parent directory has one", fileContents{".sops.yaml": "creation_rules: []"}, false},
	} {
		t.Run(c.why, func(t *testing.T) {
			f := newTestFolder(t, "app", c.files)
			edits, err := SOPSConfig(f.Repo, "app", f.Format.Encrypter)
			require.NoError(t, err)
			require.Equal(t, c.written, len(edits) > 0)

			f.apply(".", edits)
			edits, err = SOPSConfig(f.Repo, "app", f.Format.Encrypter)
			require.NoError(t, err)
			require.Empty(t, edits, "a file that is up to date is not written again")
		})
	}
}
