package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/test/fleet"
)

// keepPushes makes the Git host save each push without applying it, and drop the connection. Each function from the channel applies one push.
func keepPushes(f *fleet.Fleet) <-chan func() {
	kept := make(chan func(), 100)
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if !fleet.IsPush(r) {
			backend.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		later := r.Clone(context.WithoutCancel(r.Context()))
		later.Body = io.NopCloser(bytes.NewReader(body))
		kept <- func() { backend.ServeHTTP(httptest.NewRecorder(), later) }
		panic(http.ErrAbortHandler)
	})
	return kept
}

// The Git host applies a push long after the hub has seen it fail. The hub must recognize its own commits, and not commit those
// changes again.
func TestAPushThatLandsLateAndUnansweredIsNotReplayed(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	f.Repo.Down()
	f.Spoke.Delete(objects[0])
	f.Spoke.Create(f.ConfigMap(objects[0].Name, "made again"))
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })

	kept := keepPushes(f)
	first := <-kept
	setValue(f.Spoke, objects[1], "second")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 3 })
	<-kept
	f.Repo.Down()
	first()
	f.Repo.Commit("east/NOTES.md", "by hand")
	f.Repo.Up()

	f.Repo.WaitForText(files[1], "second")
	require.Equal(t, []string{"snapshot", "event", "event", "", "event"}, f.Repo.Trailers("Tideway-Origin"))
}

// A later plan has a file that the push which lands in the end lacks. Nobody has deleted that file.
func TestWhatOnlyALaterPlanHadIsNoEditInGit(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	f.Spoke.MustKubectl("-n", f.Name, "create", "serviceaccount", "till")
	m := f.Mirror("configmaps")
	kept := keepPushes(f)
	setValue(f.Spoke, objects[0], "second")
	first := <-kept
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Resources = []string{"configmaps", "serviceaccounts"} })
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })
	for len(kept) > 0 {
		<-kept
	}
	f.RequestReconcile(m.Target)
	<-kept
	f.Repo.Down()
	first()
	f.Repo.Up()

	f.Repo.WaitForText("east/"+f.Name+"/serviceaccounts/till.yaml", "till")
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestALongPushWhoseReplyIsLostIsNotReplayed(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	// Two targets share the branch. Each has more commits than the hub fetches of the history, so one target's commits hide the
	// other's.
	m := f.Mirror("configmaps")
	sibling, rule := m.Sibling("west", "west")
	f.Hub.Create(sibling, rule)
	f.Hub.WaitForReady(rule, sibling)
	f.Repo.Down()
	const edits = git.MaxHistory + 10
	for i := range edits {
		setValue(f.Spoke.ByHand(), objects[0], fmt.Sprint("edit-", i))
	}
	for _, target := range []*v1alpha1.GitTarget{m.Target, sibling} {
		f.Hub.WaitUntil(target, func() bool { return target.Status.Pending == edits })
	}
	before := len(f.Repo.Log("%H"))
	loseTheNextReply(f)
	// On a busy machine, the push may lack the commits of the slower target.
	fleet.Eventually(t, func() error {
		if len(f.Repo.Log("%H")) == before {
			return errors.New("no push has landed")
		}
		return nil
	})
	f.Repo.Commit("east/NOTES.md", "by hand")
	f.Repo.Commit("west/NOTES.md", "by hand")
	f.Repo.Up()
	for _, target := range []*v1alpha1.GitTarget{m.Target, sibling} {
		f.Hub.WaitUntil(target, func() bool { return target.Status.Pending == 0 })
	}
	require.Len(t, f.Repo.Log("%H"), before+2*edits+2)
	require.Contains(t, f.Repo.Read(files[0]), fmt.Sprint("edit-", edits-1))
}

// loseTheNextReply makes the Git host apply the next push, drop the reply and then go down, so that the hub cannot check whether
// the push landed.
func loseTheNextReply(f *fleet.Fleet) {
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if !fleet.IsPush(r) {
			backend.ServeHTTP(w, r)
			return
		}
		f.Repo.Down()
		backend.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

func TestASpokeThatIsRestoredFromABackupIsFollowed(t *testing.T) {
	// With 200 writes, the restored cluster has passed the hub's last resourceVersion again before the hub reconnects.
	for _, unseenWrites := range []int{0, 200} {
		t.Run(fmt.Sprint(unseenWrites, " writes unseen"), func(t *testing.T) {
			f := fleet.For(t)
			f.UsePrivateSpoke()
			objects, files := configMaps(f, 2)
			m := f.Mirror("configmaps")
			require.NoError(t, f.Spoke.BackUp(t.Context()))
			f.Spoke.Delete(objects[0])
			for i := range 50 {
				setValue(f.Spoke.ByHand(), objects[1], fmt.Sprint(i))
			}
			editAndWaitForCommit(f, objects[1])

			f.Link.Cut()
			f.Hub.WaitFor(m.Target, "Complete", "False")
			require.NoError(t, f.Spoke.RestoreBackup(t.Context()))
			for i := range unseenWrites {
				f.Spoke.Create(fleet.ConfigMap("default", fmt.Sprint("unwatched-", i), ""))
			}
			f.Link.Restore()
			f.Hub.WaitFor(m.Target, "Complete", "True")
			f.Repo.WaitForText(files[1], "first")
			f.Repo.WaitForFiles(files...)
		})
	}
}
