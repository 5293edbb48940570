package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/test/fleet"
)

func TestAProviderWhosePushHangsHoldsUpNoOther(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	other := f.NewMirror()
	other.Credentials.Name, other.Git.Name, other.Git.Spec.SecretRef.Name = "other", "other", "other"
	other.Credentials.Data["username"] = []byte("hanging")
	target, rule := m.Sibling("other", "west")
	target.Spec.ProviderRef.Name = "other"

	var isHanging atomic.Bool
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if user, _, _ := r.BasicAuth(); user == "hanging" && fleet.IsPush(r) {
			isHanging.Store(true)
			select {
			case <-released:
			case <-r.Context().Done():
				t.Error("the hub has waited until the hanging push timed out")
			}
		}
		backend.ServeHTTP(w, r)
	})
	f.Hub.Create(other.Credentials, other.Git, rule, target)
	fleet.Eventually(t, func() error {
		if !isHanging.Load() {
			return errors.New("the other provider has not pushed")
		}
		return nil
	})
	editAndWaitForCommit(f, objects[0])
	release()

	f.Repo.WaitForText(strings.Replace(files[0], "east", "west", 1), objects[0].Data["value"])
	f.Hub.WaitUntil(target, func() bool { return target.Status.Pending == 0 && target.Status.LastCommit == f.Repo.Tip() })
	require.Empty(t, f.Repo.Log("%H", "--merges"))
}

// The hub asks the host to leave out large files, and then finds that it needs the start of one.
func TestALargeFileInTheFolderIsNoticedOnAHostWithFilters(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	key := fleet.NewSSHKey(t, "ed25519", "")
	server := fleet.NewSSHServer(t, key)
	f.Repo.Git("config", "uploadpack.allowFilter", "true")
	dump := strings.Repeat("# a line of a dump\n", yamledit.MaxFileSize/16)
	f.Repo.Commit("dump.sql", dump)
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL = server.URL + f.Repo.Dir
	m.Credentials.Data = secretData("ssh-privatekey", key.Private, "known_hosts", server.KnownHosts(server.HostKeys["ed25519"]))
	m.Start()

	f.Repo.Commit("east/dump.yaml", dump+"# another line\n")
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, f.Hub.WaitFor(m.Target, "GitPathAccepted", "False/UnsupportedContent"), "dump.yaml")
	f.Repo.WaitForFiles("dump.sql", "east/dump.yaml", files[0])
}
