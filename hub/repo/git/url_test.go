package git

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommitPage(t *testing.T) {
	for address, want := range map[string]string{
		"https://git.example.com:3000/a/b.git":   "https://git.example.com:3000/a/b/commit/",
		"ssh://git@git.example.com:2222/a/b.git": "https://git.example.com/a/b/commit/",
		"git@github.com:a/b.git":                 "https://github.com/a/b/commit/",
		"git@bitbucket.org:a/b.git":              "https://bitbucket.org/a/b/commits/",
		"git@ssh.dev.azure.com:v3/org/team/b":    "https://dev.azure.com/org/team/_git/b/commit/",
	} {
		u, err := ParseURL(address)
		require.NoError(t, err)
		require.Equal(t, want+ID{1}.String(), u.CommitPage(ID{1}))
	}
}
