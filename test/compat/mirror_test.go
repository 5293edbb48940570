package compat

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// history returns what tideway history makes of the mirror, as JSON.
func (s *servers) history() string {
	return s.MustTideway("history", "--from", s.Repo.Clone(), "-o", "json")
}

// newCommits returns the changed files of each commit since the migration, as git log --name-status prints them.
func (u *upgrade) newCommits() []string {
	u.Repo.Git("merge-base", "--is-ancestor", u.recordedTip, u.Repo.Branch)
	var changes []string
	for _, commit := range u.Repo.Log("%H", "^"+u.migratedTip) {
		changes = append(changes, strings.Join(strings.Fields(u.Repo.Git("show", "--format=", "--name-status", commit)), " "))
	}
	return changes
}

// requireOneMigrationForEachFolder waits until the folders have their recovery records. Each folder may get one commit for that,
// which adds only comments to the plain documents, and neither adds nor removes a file.
func (u *upgrade) requireOneMigrationForEachFolder() {
	const hasRecords = "recoveryRecords: true"
	migrations := 0
	for _, marker := range []string{"east/.tideway", "edge/.tideway"} {
		if !strings.Contains(u.Repo.Git("show", u.recordedTip+":"+marker), hasRecords) {
			migrations++
		}
		u.Repo.WaitForText(marker, hasRecords)
	}
	u.migratedTip = u.Repo.Tip()
	// The mirror also records the pin that a revision has given to this source.
	const others = ":!" + platformSourceFile
	require.Len(u.t, strings.Fields(u.Repo.Git("rev-list", u.recordedTip+".."+u.migratedTip, "--", others)), migrations)
	require.Empty(u.t, u.Repo.Git("diff", "--name-status", "--diff-filter=m", u.recordedTip, u.migratedTip))
	require.Empty(u.t, u.Repo.Git("diff", "-I^# Recovery record: ", "-I^"+hasRecords, u.recordedTip, u.migratedTip, "--", ":!*.sops.yaml", others))
}

// requireHistoryIsReadable compares today's tideway history with what the released one has printed for the same commits.
func (u *upgrade) requireHistoryIsReadable() {
	var recorded, today any
	require.NoError(u.t, json.Unmarshal(readFile(u.t, filepath.Join(u.dir, "history.json")), &recorded))
	require.NoError(u.t, json.Unmarshal([]byte(u.history()), &today))
	require.Empty(u.t, losses("history", recorded, today))
}

// requireSecretDecrypts restores a Secret from the last recorded commit with the recorded age key.
// It restores to the hub cluster, which lacks that Secret and whose Secrets nothing mirrors.
func (u *upgrade) requireSecretDecrypts() {
	keyFile := filepath.Join(u.t.TempDir(), "mirror.agekey")
	writeFile(u.t, keyFile, secretData(u.Hub, namespace, "age")["identity.agekey"])
	u.MustTideway("restore", filepath.Join(u.Repo.Clone(), "east"), "--at", u.recordedTip, "--only", "secrets/till", "--age-key-file", keyFile, "--yes")
	require.Equal(u.t, "open-sesame", string(secretData(u.Hub, namespace, "till")["password"]))
}

// requireMirrorCarriesOn changes objects, and expects a commit for each change on top of the recorded ones, and no other.
// A change comes after the snapshot of its type, so this also shows that no snapshot has encrypted a Secret again.
func (u *upgrade) requireMirrorCarriesOn() {
	const edgePrices, newSecret = "edge/shop/configmaps/prices.yaml", "east/shop/secrets/safe.sops.yaml"
	setPrice(u.Spoke, "5.00")
	setPrice(u.Hub, "5.00")
	u.Spoke.Create(&corev1.Secret{ObjectMeta: named("safe"), StringData: map[string]string{"password": "new"}})
	u.Repo.WaitForText(fleet.File(namespace, "prices"), "5.00")
	u.Repo.WaitForText(edgePrices, "5.00")
	u.Repo.WaitForText(newSecret, "ENC[")
	require.ElementsMatch(u.t, []string{"M " + fleet.File(namespace, "prices"), "M " + edgePrices, "A " + newSecret}, u.newCommits())

	// The hub knows a file for its own by what the released version has written into it.
	target := &v1alpha1.GitTarget{ObjectMeta: named("east")}
	u.Hub.Update(target, func() { target.Spec.Suspend = true })
	u.Hub.WaitFor(target, "Ready", "False/Suspended")
	u.Spoke.Delete(&corev1.ConfigMap{ObjectMeta: named("prices")}, &corev1.Secret{ObjectMeta: named("till")})
	u.Hub.Update(target, func() { target.Spec.Suspend = false })
	u.Hub.WaitForReady(target)
	u.waitUntilPruned(fleet.File(namespace, "prices"), "east/shop/secrets/till.sops.yaml")
	require.Len(u.t, u.newCommits(), 5)
}

// waitUntilPruned waits until the mirror has none of the files.
func (s *servers) waitUntilPruned(files ...string) {
	fleet.Eventually(s.t, func() error {
		for _, file := range files {
			if s.Repo.Read(file) != "" {
				return fmt.Errorf("the mirror still has %s", file)
			}
		}
		return nil
	})
}
