package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

func TestKeepsACommitPushedByAnotherWriter(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	f.Repo.Commit("README.md", "by hand", "east/NOTES.md", "by hand")
	f.Mirror("configmaps")

	// The other writer pushes after the hub has read the branch, and before the hub's own push.
	racing, raced := make(chan struct{}), make(chan struct{})
	var once atomic.Bool
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if fleet.IsPush(r) && once.CompareAndSwap(false, true) {
			close(racing)
			<-raced
		}
		backend.ServeHTTP(w, r)
	})
	setValue(f.Spoke, objects[0], "second")
	<-racing
	f.Repo.Commit("RACE.md", "by hand")
	close(raced)

	f.Repo.WaitForText(files[0], "second")
	f.Repo.WaitForFiles("README.md", "RACE.md", "east/NOTES.md", files[0])
	require.Equal(t, []string{"", "snapshot", "", "event"}, f.Repo.Trailers("Tideway-Origin"))
}

func TestWorkIsProportionalToTheChange(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	var noise strings.Builder
	for range 20_000 {
		noise.WriteString(rand.Text())
	}
	f.Repo.Commit("big.bin", noise.String())
	f.Mirror("configmaps")

	var pushed atomic.Int64
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		pushed.Add(r.ContentLength)
		backend.ServeHTTP(w, r)
	})
	sent := f.Repo.BytesSent.Load()
	require.Greater(t, sent, int64(300_000))
	f.Repo.Commit("README.md", "by hand")
	f.Repo.Commit("README.md", "again")
	editAndWaitForCommit(f, objects[0])

	require.Less(t, f.Repo.BytesSent.Load()-sent, int64(20_000), "only what is new is fetched")
	require.Less(t, pushed.Load(), int64(5_000), "only what is new is pushed")
}

func TestAMissingBranchStartsFromTheDefaultBranch(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	f.Repo.Commit("README.md", "by hand")
	main := f.Repo.Tip()
	m := f.NewMirror("configmaps")
	m.Target.Spec.Branch = "mirror"
	m.Start()

	branch := f.Repo.OnBranch("mirror")
	require.ElementsMatch(t, append(files, "README.md"), branch.Files())
	require.Equal(t, main, branch.Log("%H")[0])
	require.Equal(t, main, f.Repo.Tip())

	// The branch is merged and deleted, as after a pull request.
	merged := branch.Tip()
	f.Repo.Git("update-ref", "refs/heads/main", merged)
	f.Repo.Git("update-ref", "-d", "refs/heads/mirror")
	f.RequestReconcile(m.Target)
	branch.WaitForFiles(append(files, "README.md")...)
	require.Equal(t, merged, branch.Tip())
}

func TestARewoundOrDeletedBranchIsRepairedUnaided(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 3)
	f.Mirror("configmaps")
	first := f.Repo.Tip()
	setValue(f.Spoke, objects[0], "second")
	f.Spoke.Delete(objects[2])
	f.Repo.WaitForFiles(files[:2]...)

	f.Repo.Git("update-ref", "refs/heads/main", first)
	f.Repo.Git("gc", "--prune=now")
	f.Repo.WaitForText(files[0], "second")
	f.Repo.WaitForFiles(files[:2]...)

	f.Repo.Git("update-ref", "-d", "refs/heads/main")
	editAndWaitForCommit(f, objects[0])
	f.Repo.WaitForFiles(files[:2]...)
}

func TestChangesWaitForAHostThatIsDown(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")

	var requests atomic.Int64
	f.Repo.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for i := range 40 {
		setValue(f.Spoke.ByHand(), objects[0], "v"+strconv.Itoa(i))
	}
	require.Contains(t, f.Hub.WaitFor(m.Target, "Pushed", "False/PushFailed"), "HTTP 503")
	f.Hub.WaitFor(m.Git, "Ready", "False/ConnectionFailed")
	f.Hub.WaitFor(m.Git, "Writable", "True")
	f.Hub.WaitFor(m.Target, "Ready", "False")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 40 })
	require.Less(t, requests.Load(), int64(25), "new changes do not hurry the retries")

	f.Repo.Up()
	f.Repo.WaitForText(files[0], "v39")
	require.Len(t, f.Repo.Log("%s"), 41, "no event is dropped")
	f.Hub.WaitForReady(m.Git, m.Target)
}

func TestALongOutageCollapsesHistoryToTheLatestState(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")

	f.Repo.Down()
	f.Spoke.Delete(objects[1])
	// A hub with the race detector needs long for 20 MB on a busy machine, so each wait covers only four changes.
	// The 17th change passes the queue's limit, and leaves one pending change for each object.
	for step, pending := range []int32{5, 9, 13, 17, 5} {
		for i := range 4 {
			setValue(f.Spoke.ByHand(), objects[0], fmt.Sprintf("v%d-%s", 4*step+i, strings.Repeat("x", 1_000_000)))
		}
		f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == pending })
	}
	f.Spoke.Create(f.ConfigMap("last", "one"))
	f.Hub.WaitUntil(m.Target, func() bool {
		return m.Target.Status.Objects == 2 && m.Target.Status.Pending == 6
	})

	f.Repo.Up()
	f.Repo.WaitForFiles(files[0], f.File("last"))
	require.Contains(t, f.Repo.Read(files[0])[:200], "v19-")
	require.Equal(t, []string{"snapshot", "coalesced", "event", "event", "event", "event"}, f.Repo.Trailers("Tideway-Origin"))
}

func TestAPushWhoseReplyIsLostIsNotMadeTwice(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	f.Repo.Down()
	setValue(f.Spoke, objects[0], "second")
	setValue(f.Spoke, objects[0], "third")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })

	loseTheNextReply(f)
	f.Repo.WaitForText(files[0], "third")
	f.Repo.Commit("NOTES.md", "by hand")
	f.Repo.Up()

	editAndWaitForCommit(f, objects[0])
	require.Equal(t, []string{"snapshot", "event", "event", "", "event"}, f.Repo.Trailers("Tideway-Origin"))
}

func TestAWrongPasswordIsNamedAndNeverShown(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	const wrong = "wrong-password-marker"
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL = strings.Replace(f.Repo.URL, "://", "://"+wrong+"@", 1)
	m.Credentials.Data = map[string][]byte{"token": []byte(wrong)}
	m.Create()
	require.Contains(t, f.Hub.WaitFor(m.Git, "Stalled", "True/SecretMalformed"), "its keys are: token")

	f.Hub.Update(m.Credentials, func() { m.Credentials.Data = map[string][]byte{"username": []byte("bot"), "password": []byte(wrong)} })
	failure := f.Hub.WaitFor(m.Git, "Ready", "False/ConnectionFailed")
	require.Contains(t, failure, "HTTP 401 Unauthorized; check the username and the password")
	require.NotContains(t, failure+f.Hub.WaitFor(m.Target, "Ready", "False/ConnectionFailed")+f.Operator.Log(), wrong)

	f.Hub.Update(m.Credentials, func() { m.Credentials.Data = map[string][]byte{"bearerToken": []byte(f.Repo.Password + "\n")} })
	f.Repo.WaitForFiles(files...)
}

func TestEachTargetPushesWithItsOwnCredentials(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	other := f.NewMirror()
	other.Credentials.Name, other.Git.Name, other.Git.Spec.SecretRef.Name = "other", "other", "other"
	target, rule := m.Sibling("other", "west")
	target.Spec.ProviderRef.Name = "other"
	f.Hub.Create(other.Credentials, other.Git, rule, target)
	west := strings.Replace(files[0], "east", "west", 1)
	f.Repo.WaitForFiles(files[0], west)

	f.Hub.Update(other.Credentials, func() { other.Credentials.Data["password"] = []byte("revoked") })
	editAndWaitForCommit(f, objects[0])
	f.Hub.WaitFor(target, "Ready", "False")
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, f.Repo.Read(west), "first")

	f.Hub.Update(other.Credentials, func() { other.Credentials.Data["password"] = []byte(f.Repo.Password) })
	f.Repo.WaitForText(west, objects[0].Data["value"])
}

func TestATemplateThatDoesNotParseHoldsChangesBack(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.Git.Spec.Commit.Message.ReconcileTemplate = "{{.Cluster}} has {{.Count}} {{.APIVersion}} {{.Resource}} at {{.Revision}}"
	m.Start()

	f.Hub.Update(m.Git, func() { m.Git.Spec.Commit.Message.EventTemplate = "{{.Title}}" })
	require.Regexp(t, "eventTemplate.*Title", f.Hub.WaitFor(m.Git, "Stalled", "True/CommitConfigInvalid"))
	f.Hub.WaitFor(m.Target, "Ready", "False/CommitConfigInvalid")
	setValue(f.Spoke, objects[0], "second")

	f.Hub.Update(m.Git, func() { m.Git.Spec.Commit.Message.EventTemplate = "[{{.Operation}}] {{.Name}}" })
	f.Repo.WaitForText(files[0], "second")
	require.Regexp(t, "^"+f.Name+` has 1 v1 configmaps at \d+\n\[UPDATE\] item-00$`, strings.Join(f.Repo.Log("%s"), "\n"))
}

func TestOtherPeoplesFilesAreNeverOverwritten(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 3)
	const notes = "# notes\nfoo: bar\n"
	f.Repo.Edit(func(dir string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, files[0])), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[0]), []byte(notes), 0o600))
		require.NoError(t, os.Symlink("elsewhere", filepath.Join(dir, files[1])))
		require.NoError(t, os.Symlink("east", filepath.Join(dir, "west")))
	})
	m := f.Mirror("configmaps")
	west, _ := m.Sibling("west", "west/inside")
	f.Hub.Create(west)

	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Len(t, m.Target.Status.Refused, 2)
	require.Contains(t, m.Target.Status.Refused[0].Message, "holds something other than this object")
	require.Contains(t, f.Hub.WaitFor(west, "GitPathAccepted", "False/UnsupportedContent"), "west is in the way")

	f.Spoke.Delete(objects[0], objects[1])
	editAndWaitForCommit(f, objects[2])
	require.Equal(t, notes, f.Repo.Read(files[0]))
	require.Equal(t, "elsewhere", f.Repo.Read(files[1]))
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAFolderOfANewerFormatIsLeftAlone(t *testing.T) {
	f := fleet.For(t)
	configMaps(f, 1)
	f.Repo.Commit("east/.tideway", "formatVersion: 2\n")
	m := f.NewMirror("configmaps").Create()
	require.Contains(t, f.Hub.WaitFor(m.Target, "Stalled", "True/UnsupportedContent"), "upgrade Tideway")
	require.Empty(t, f.Repo.Files())
}
