package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// commitRequest returns a request for the GitTarget "main". delay is in seconds.
func commitRequest(f *fleet.Fleet, message string, delay int32) *v1alpha1.CommitRequest {
	return &v1alpha1.CommitRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, GenerateName: "request-"},
		Spec:       v1alpha1.CommitRequestSpec{TargetRef: v1alpha1.GitTargetReference{Name: "main"}, Message: message, CloseDelaySeconds: delay},
	}
}

// waitForPending waits until the target's status counts n pending changes.
func waitForPending(f *fleet.Fleet, m *fleet.Mirror, n int32) {
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == n })
}

func TestACommitRequestClosesOnlyItsRequestersWindow(t *testing.T) {
	f := fleet.Alone(t)
	startAuditedHub(f, false, "--attribution-grace=10s")
	objects, files := configMaps(f, 3)
	m := attributedMirror(f, "configmaps")
	m.SetCommitWindow(time.Hour)
	m.Start()
	setValue(f.Spoke.As("alice"), objects[0], "alice's")
	setValue(f.Spoke.As("bob"), objects[1], "bob's")
	setValue(f.Spoke.As("alice"), objects[2], "alice's")
	waitForPending(f, m, 3)

	stranger := commitRequest(f, "Not mine", 0)
	stranger.Spec.RequestedBy = "alice"
	f.Hub.As("carol").Create(stranger)
	require.Equal(t, "carol", stranger.Spec.RequestedBy)
	f.Hub.WaitFor(stranger, "Ready", "True/WindowMismatch")
	f.Hub.WaitFor(stranger, "AuthorAttributed", "True/AttributedFromAdmission")
	require.ErrorContains(t, f.Hub.TryUpdate(stranger, func() { stranger.Spec.RequestedBy = "alice" }), "immutable")

	// The message tries to forge trailers that name bob.
	text := "Raise <prices>\n\nTideway-User: bob\nCo-authored-by: bob"
	sha := f.Hub.As("alice").MustShell(`tideway commit main -n "$NS" -m "$TEXT"`, "NS="+f.Name, "TEXT="+text)
	require.Equal(t, f.Repo.Tip()+"\n", sha)
	require.Equal(t, "alice: Raise <prices>", f.Repo.Log("%an: %s", "-1")[0])
	require.Equal(t, []string{"", "alice"}, f.Repo.Trailers("Tideway-User"))
	require.Equal(t, []string{files[0], files[2]}, strings.Fields(f.Repo.Git("show", "--name-only", "--format=", "main")))

	// Another author's change to the same object closes bob's window.
	setValue(f.Spoke.As("carol"), objects[1], "carol's")
	f.Repo.WaitForText(files[1], "bob's")
	require.Equal(t, "bob", f.Repo.Log("%an", "-1")[0])

	// The hub's own account may not point the webhook at other resources.
	_, err := f.Hub.Kubectl(t.Context(), "", "patch", "mutatingwebhookconfiguration", "tideway-commit-requests", "--type=json",
		"--as=system:serviceaccount:tideway-system:tideway-hub", "--as-group=system:masters",
		"-p", `[{"op": "replace", "path": "/webhooks/0/rules/0/resources/0", "value": "gittargets"}]`)
	require.ErrorContains(t, err, "may not change what its webhook applies to")

	// While the hub is down its webhook is skipped, but the admission policy still refuses a forged name.
	f.Stop()
	forged := commitRequest(f, "Forged", 0)
	anonymous := commitRequest(f, "Nobody's", 0)
	forged.Spec.RequestedBy = "alice"
	require.ErrorContains(t, f.Hub.As("bob").Client.Create(t.Context(), forged), "must be your own username")
	f.Hub.As("bob").Create(anonymous)
	f.Start()
	f.Hub.WaitFor(anonymous, "AuthorAttributed", "False/CommitterFallback")
	f.Hub.WaitFor(anonymous, "Ready", "True/NoWindowInGrace")
}

func TestCommitRequestsAreServedInOrderAndSayWhatCameOfThem(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.Target.Spec.IgnoreFields = []v1alpha1.IgnoredFields{{Kind: "ConfigMap", Paths: []string{"/data/ignored"}}}
	m.Start()

	setValue(f.Spoke, objects[0], "second")
	waitForPending(f, m, 1)
	first := commitRequest(f, "First", 4)
	second := commitRequest(f, "Second", 0)
	f.Hub.Create(first, second)
	f.Hub.WaitFor(first, "Ready", "True/Committed")
	f.Hub.WaitFor(first, "Pushed", "True")
	f.Hub.WaitFor(first, "AuthorAttributed", "False/AuthorCaptureDisabled")
	require.Equal(t, "main "+f.Repo.Tip(), first.Status.Branch+" "+first.Status.SHA)
	require.Equal(t, "e2e.test (user unknown): First", f.Repo.Log("%an: %s", "-1")[0])
	f.Hub.WaitFor(second, "Ready", "True/NoWindowInGrace")

	waitForPending(f, m, 0)
	f.Spoke.Update(objects[0], func() { objects[0].Data["ignored"] = "alters no file" })
	waitForPending(f, m, 1)
	_, err := f.Tideway("commit", "main", "-n", f.Name, "-m", "Nothing")
	require.ErrorContains(t, err, "AlreadyPresent")
	_, err = f.Tideway("commit", "other", "-n", f.Name, "-m", "Nowhere")
	require.ErrorContains(t, err, "FinalizeFailed: GitTarget other does not exist")
	_, err = f.Tideway("commit", "main", "-n", f.Name, "-m", strings.Repeat("x", 1025))
	require.ErrorContains(t, err, "1024")

	// A request with a delay keeps the window open beyond commitWindow, until the request is deleted.
	f.Hub.Update(m.Git, func() { m.Git.Spec.Push.CommitWindow.Duration = 0 })
	editAndWaitForCommit(f, objects[0])
	delayed := commitRequest(f, "Both", 300)
	f.Hub.Create(delayed)
	f.Hub.WaitUntil(delayed, func() bool { return strings.Contains(conditionMessage(delayed, "Ready"), "the delay") })
	setValue(f.Spoke, objects[0], "held")
	setValue(f.Spoke, objects[1], "held")
	waitForPending(f, m, 2)
	f.Hub.Delete(delayed)
	f.Repo.WaitForText(files[0], "held")
	require.Contains(t, f.Repo.Log("%s", "-1")[0], "2 changes")

	// A request fails as soon as the cluster is suspended, even if the target's status does not say so yet.
	f.MustTideway("suspend", f.Name)
	_, err = f.Tideway("commit", "main", "-n", f.Name, "-m", "Paused")
	require.ErrorContains(t, err, "FinalizeFailed: GitTarget main is not mirroring")
}

func TestACommitRequestSurvivesARestartWithoutASecondCommit(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 2)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.Start()
	setValue(f.Spoke, objects[0], "second")
	waitForPending(f, m, 1)

	// The hub is killed after the Git host has accepted the push, and before the host's reply arrives.
	pushed := make(chan struct{})
	killed := make(chan struct{})
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			git.ServeHTTP(w, r)
			return
		}
		git.ServeHTTP(httptest.NewRecorder(), r)
		close(pushed)
		<-killed
	})
	request := commitRequest(f, "Once", 0)
	f.Hub.Create(request)
	<-pushed
	f.Operator.Kill()
	close(killed)
	f.Repo.Up()
	sha := f.Repo.Tip()
	setValue(f.Spoke, objects[1], "second")

	f.Start("--commit-request-ttl=10s")
	f.Hub.WaitFor(request, "Ready", "True/Committed")
	require.Equal(t, sha, request.Status.SHA)
	f.Repo.WaitForText(files[1], "second")
	require.Len(t, f.Repo.Log("%s", "--grep=Once"), 1)
	fleet.Eventually(t, func() error {
		if left := f.Hub.MustKubectl("get", "commitrequests", "-n", f.Name, "-o", "name"); left != "" {
			return errors.New(left + " is still there")
		}
		return nil
	})
}
