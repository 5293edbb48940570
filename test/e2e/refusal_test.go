package e2e

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// These pre-receive hooks stand in for secret scanners. Both reject a push if any of its commits adds the word "leak". Only
// namingScanner names the file, as GitHub does.
const (
	newCommits    = "read old new ref; commits=$(git rev-list $new --not --all); "
	silentScanner = newCommits + `for c in $commits; do git show $c | grep -q '^+.*leak' && { echo 'a secret was found' >&2; exit 1; }; done; exit 0`
	namingScanner = newCommits + `for c in $commits; do git grep -l leak $c | sed 's/^[^:]*:/a secret was found, path: /' | grep . >&2 && exit 1; done; exit 0`
)

func refusedNames(m *fleet.Mirror) (names []string) {
	for _, refused := range m.Target.Status.Refused {
		names = append(names, refused.Name)
	}
	return names
}

func TestAnObjectThatTheHostRefusesIsSetAside(t *testing.T) {
	for name, hook := range map[string]string{"silent": silentScanner, "naming": namingScanner} {
		t.Run(name, func(t *testing.T) {
			f := fleet.For(t)
			objects, files := configMaps(f, 16)
			setValue(f.Spoke, objects[5], "leak")
			setValue(f.Spoke, objects[15], "leak")
			f.Repo.SetPreReceiveHook(hook)
			m := f.Mirror("configmaps")

			f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
			require.Equal(t, []string{"item-05", "item-15"}, refusedNames(m))
			require.Contains(t, m.Target.Status.Refused[0].Message, "a secret was found")
			require.Len(t, f.Repo.Files(), 14)
			pushes := f.Repo.Pushes.Load()
			editAndWaitForCommit(f, objects[0])
			require.Equal(t, pushes+1, f.Repo.Pushes.Load(), "what is set aside is not tried again unchanged")

			// While Git is down, an object passes through a value that the host rejects. The value after it must still reach Git.
			f.Repo.Down()
			setValue(f.Spoke, objects[1], "mended")
			setValue(f.Spoke, objects[1], "leak")
			setValue(f.Spoke, objects[1], "mended")
			setValue(f.Spoke, objects[5], "mended")
			f.Spoke.Delete(objects[15])
			f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 5 })
			f.Repo.Up()
			f.Hub.WaitFor(m.Target, "Complete", "True")
			require.Equal(t, files[:15], f.Repo.Files())
			f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 0 })
			require.Contains(t, f.Repo.Read(files[1]), "mended")
			require.NotContains(t, f.Repo.History(), "leak")
		})
	}
}

func TestALoneRefusedEditHoldsUpNoOtherTarget(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	f.Repo.SetPreReceiveHook(silentScanner)
	m := f.NewMirror("configmaps")
	m.Start()
	other, rule := m.Sibling("other", "west")
	rule.Spec.Rules[0].Resources = []string{"serviceaccounts"}
	f.Hub.Create(rule, other)

	setValue(f.Spoke, objects[0], "leak")
	f.Spoke.MustKubectl("create", "serviceaccount", "web", "-n", f.Name)
	f.Repo.WaitForFiles(files[0], files[1], "west/"+f.Name+"/serviceaccounts/web.yaml")
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	f.Hub.WaitFor(other, "Complete", "True")

	f.Repo.SetPreReceiveHook("exit 0")
	f.RequestReconcile(m.Target)
	f.Repo.WaitForText(files[0], "leak")
}

func TestAPassingRefusalKeepsNothingOutOfGit(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	f.Repo.SetPreReceiveHook(newCommits + `test -z "$commits" || { echo 'internal API unreachable' >&2; exit 1; }`)
	setValue(f.Spoke, objects[0], "second")
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")

	f.Repo.SetPreReceiveHook("exit 0")
	f.Repo.WaitForText(files[0], "second")
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestLoneEditsThatAreAllRefusedShowAClosedBranch(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 3)
	m := f.Mirror("configmaps")
	f.Repo.SetPreReceiveHook(newCommits + `test -z "$commits" || { echo 'commits must be signed' >&2; exit 1; }`)
	for i, object := range objects[:2] {
		setValue(f.Spoke, object, "second")
		f.Hub.WaitUntil(m.Target, func() bool { return len(m.Target.Status.Refused) == i+1 })
	}
	setValue(f.Spoke, objects[2], "second")
	require.Contains(t, f.Hub.WaitFor(m.Target, "Ready", "False/BranchProtected"), "commits must be signed")

	f.Repo.SetPreReceiveHook("exit 0")
	for _, file := range files {
		f.Repo.WaitForText(file, "second")
	}
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAPushThatIsTooLargeForTheHostGoesInParts(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 8)
	for i, object := range objects {
		var noise strings.Builder
		for range map[bool]int{false: 400, true: 4000}[i == 3] {
			noise.WriteString(rand.Text())
		}
		setValue(f.Spoke, object, noise.String())
	}
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.ContentLength > 20_000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		backend.ServeHTTP(w, r)
	})
	m := f.Mirror("configmaps")
	f.Repo.WaitForFiles(slices.Delete(files, 3, 4)...)
	require.Contains(t, m.Target.Status.Refused[0].Message, "HTTP 413")
}

// When the host rejects every push, the hub must find that out within a few pushes, instead of searching the 40 objects for a
// culprit.
func TestABranchThatRefusesEverythingIsNotSearched(t *testing.T) {
	for name, c := range map[string]struct {
		hook   string
		pushes int64
	}{
		"by its words":   {"echo 'GH006: Protected branch update failed' >&2; exit 1", 1},
		"without a word": {"exit 1", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.For(t)
			_, files := configMaps(f, 40)
			f.Repo.Commit("README.md", "by hand")
			f.Repo.SetPreReceiveHook(c.hook)
			// Allow only the expected number of pushes. Any further push waits until the assertions below are done.
			counted := make(chan struct{})
			f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
				if fleet.IsPush(r) && f.Repo.Pushes.Load() >= c.pushes {
					select {
					case <-counted:
					case <-r.Context().Done():
					}
				}
				backend.ServeHTTP(w, r)
			})
			m := f.NewMirror("configmaps").Create()

			require.Contains(t, f.Hub.WaitFor(m.Target, "Ready", "False/BranchProtected"), "takes no push to this branch")
			require.Empty(t, m.Target.Status.Refused)
			f.Repo.SetPreReceiveHook("exit 0")
			close(counted)
			f.Repo.WaitForFiles(append(files, "README.md")...)
		})
	}
}

func TestAnOversizedObjectIsRefusedAlone(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	// Each of these bytes takes four bytes in YAML, so the file exceeds the limit although the object does not.
	setValue(f.Spoke, objects[0], strings.Repeat("\x01", 1<<20-len("value")))
	editAndWaitForCommit(f, objects[1])

	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Contains(t, m.Target.Status.Refused[0].Message, "larger than 4 MiB")
	require.Contains(t, f.Repo.Read(files[0]), "first")
	editAndWaitForCommit(f, objects[0])
	f.Hub.WaitFor(m.Target, "Complete", "True")
}
