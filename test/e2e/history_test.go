package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/test/fleet"
)

// gitWithClock runs git in a clone, on a machine whose clock shows a date.
func gitWithClock(t *testing.T, dir, date string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Env = dir, append(fleet.GitEnv(), "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// momentBetweenChanges returns a time that is later than all earlier changes and earlier than all later ones, in whole seconds.
func momentBetweenChanges() string {
	nextSecond()
	moment := time.Now().UTC().Format(time.RFC3339)
	nextSecond()
	return moment
}

func TestAPullWithAWrongClockChangesNothingInTheRecord(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	tenant := tenantOf(t, f)
	person, expected := f.Repo.Clone(), f.Repo.Clone()
	editAndWaitForCommit(f, objects[0])
	f.Repo.Git("-C", expected, "pull")
	between := momentBetweenChanges()

	// Other clusters add more commits than the dashboard's first fetch has.
	busy := f.Repo.Clone()
	for range 210 {
		f.Repo.Git("-C", busy, "commit", "--allow-empty", "--message", commitmsg.Trailers{Cluster: "west", Target: "other/west"}.Compose("busy"))
	}
	f.Repo.Git("-C", busy, "push")
	editAndWaitForCommit(f, objects[0])
	changes := func(source string) []history.Entry {
		return decode[history.Page](t, runWithStatus(t, f, 0, "history", source, "--cluster", f.Name, "--since=1h", "-o", "json")).Items
	}
	before := changes("--from=" + f.Repo.Clone())
	require.Len(t, before, 3)

	require.NoError(t, os.WriteFile(filepath.Join(person, "README.md"), []byte("fleet"), 0o600))
	f.Repo.Git("-C", person, "add", "--all")
	gitWithClock(t, person, "2099-01-01T00:00:00Z", "commit", "--message", "Add a README")
	gitWithClock(t, person, "2001-01-01T00:00:00Z", "pull", "--no-rebase", "--no-edit")
	f.Repo.Git("-C", person, "push")
	require.Equal(t, before, changes("--from="+person))
	runWithStatus(t, f, 0, "diff", filepath.Join(person, "east"), filepath.Join(expected, "east"), "--at", between)

	editAndWaitForCommit(f, objects[1])
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Tip() })
	tenant.waitFor("changes?limit=1", f.Repo.Tip())
	fromHub := changes("--dashboard=" + tenant.url)
	for i := range fromHub {
		fromHub[i].URL = ""
	}
	require.Equal(t, before, fromHub[1:])

	// A real edit behind such a merge is kept, and the hub's own changes are not taken for edits.
	require.NoError(t, os.WriteFile(filepath.Join(person, files[0]), []byte(handWritten(f, "item-00", "by-hand")), 0o600))
	gitWithClock(t, person, "2001-01-01T00:00:00Z", "commit", "--all", "--message", "Edit by hand")
	gitWithClock(t, person, "2001-01-01T00:00:00Z", "pull", "--no-rebase", "--no-edit")
	f.Repo.Git("-C", person, "push")
	waitForDiverged(f, m.Target, 1)
	editAndWaitForCommit(f, objects[1])
	require.Contains(t, f.Repo.Read(files[0]), "by-hand")
}

func TestAMergeHidesNoMissedChangeAndNoEditAcrossARestart(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	person := f.Repo.Clone()
	editAndWaitForCommit(f, objects[0])
	f.Stop()
	nextSecond()
	setValue(f.Spoke, objects[0], "missed")

	require.NoError(t, os.WriteFile(filepath.Join(person, files[1]), []byte(handWritten(f, "item-01", "by-hand")), 0o600))
	gitWithClock(t, person, "2001-01-01T00:00:00Z", "commit", "--all", "--message", "Edit by hand")
	gitWithClock(t, person, "2099-01-01T00:00:00Z", "pull", "--no-rebase", "--no-edit")
	f.Repo.Git("-C", person, "push")
	f.Start()

	f.Repo.WaitForText(files[0], "missed")
	waitForDiverged(f, m.Target, 1)
	require.Contains(t, f.Repo.Read(files[1]), "by-hand")
}

func TestHistoryWarnsOfUnpushedChanges(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	m := f.Mirror("configmaps")
	tenant := tenantOf(t, f)
	clone := "--from=" + f.Repo.Clone()
	f.Repo.Down()
	defer f.Repo.Up()
	setValue(f.Spoke, objects[0], "unpushed")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending > 0 })

	require.Len(t, decode[history.Page](t, runWithStatus(t, f, 0, "history", clone, "--kubeconfig", f.Hub.KubeconfigPath, "-o", "json")).Unpushed, 1)
	require.Empty(t, decode[history.Page](t, runWithStatus(t, f, 0, "history", clone, "--until=1h", "-o", "json")).Warnings)
	tenant.waitFor("changes?actor=manual", "unpushed changes")
	require.Contains(t, runWithStatus(t, f, 2, "history", clone, "--actor=robot"), "--actor")
}

func TestTheChangesOfOneCommitKeepTheirOwnTimes(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(5 * time.Second)
	m.Start()

	// The moment has to follow the hub's sight of the first change, which the status shows as pending or as pushed.
	snapshot := f.Repo.Tip()
	setValue(f.Spoke, objects[0], "early")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending > 0 || m.Target.Status.LastCommit != snapshot })
	between := momentBetweenChanges()
	setValue(f.Spoke, objects[1], "late")
	f.Repo.WaitForText(files[0], "early")
	f.Repo.WaitForText(files[1], "late")

	clone := f.Repo.Clone()
	updated := func(bound string) []string {
		var names []string
		for line := range strings.Lines(runWithStatus(t, f, 0, "history", "--from", clone, bound, between)) {
			if _, rest, isUpdate := strings.Cut(line, "UPDATE"); isUpdate {
				names = append(names, filepath.Base(strings.Fields(rest)[1]))
			}
		}
		return names
	}
	require.Equal(t, []string{"item-00"}, updated("--until"))
	require.Equal(t, []string{"item-01"}, updated("--since"))
	east := filepath.Join(clone, "east")
	out := runWithStatus(t, f, 1, "diff", east, east, "--at", between, "-o", "name")
	require.Contains(t, out, fmt.Sprintf("~ ConfigMap %s/item-01\n", f.Name))
	require.NotContains(t, out, "item-00")
}
