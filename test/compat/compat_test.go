// Package compat starts today's hub on what released versions have stored, and checks that it carries on where they stopped.
// README.md says what a recording holds, and how to make one.
package compat

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var recordAs = flag.String("record", "", "first record the scenario into this new folder of testdata, such as v2")

func TestAnUpgradeLosesNothingAndInstallsNothingAgain(t *testing.T) {
	if *recordAs != "" {
		recorded := t.Run("record", func(t *testing.T) { record(t, filepath.Join("testdata", *recordAs)) })
		require.True(t, recorded)
	}
	dirs, err := filepath.Glob(filepath.Join("testdata", "v*"))
	require.NoError(t, err)
	require.NotEmpty(t, dirs)

	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			u := load(t, dir)
			u.requireObjectsAreReadable()
			u.requireHistoryIsReadable()

			u.start()
			u.requireMigrationToRevisions()
			u.requireOneMigrationForEachFolder()
			u.reconcileEverything()
			u.requireNothingHasChanged()
			u.requireLeaseAndAuditTokenWork()
			u.requireSecretDecrypts()

			// Only the checks from here on change the clusters. The mirror's goes first, since it counts the commits.
			u.requireMirrorCarriesOn()
			u.requireReleasesPruneByOldInventories()
			u.requireBlueprintCarriesOn()
			u.requireRolloutCarriesOn()
		})
	}
}
