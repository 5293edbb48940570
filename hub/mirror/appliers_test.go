package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

func TestAppliersOf(t *testing.T) {
	const url = "https://git.example.com/org/fleet"
	repository, err := git.ParseURL(url)
	require.NoError(t, err)
	for applied, want := range map[spoke.AppliedFolder]bool{
		{URL: url, Branch: "main", Path: "./clusters/east/"}:             true,
		{URL: "ssh://git@gitea.git.svc:2222/org/fleet.git", Path: ""}:    true,
		{URL: url, Branch: "main", Path: "/clusters/east/shop"}:          true,
		{URL: url, Branch: "main", Path: "clusters/eastern"}:             false,
		{URL: url, Branch: "release", Path: "clusters/east"}:             false,
		{URL: "https://git.example.com/org/apps", Path: "clusters/east"}: false,
	} {
		found := appliersOf([]spoke.Applier{{Folder: applied}}, repository, "main", "clusters/east")
		require.Equal(t, want, found.ApplyFolder, "%v", applied)
	}
}
