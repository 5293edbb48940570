package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// shopFolder returns the files of a hand-written folder "app", as pairs of path and content.
func shopFolder(namespace string) []string {
	return []string{
		"app/web.yaml", `# The shop's front end.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: ` + namespace + `
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:1.0
`,
		"app/prices.yaml", `apiVersion: v1
kind: ConfigMap
metadata:
  name: prices
  namespace: ` + namespace + `
data:
  apple: one
  banana: one
  cherry: one
`,
	}
}

// proposingShop is a target that proposes the changes to shopFolder on a real Gitea, whose branch main is protected.
type proposingShop struct {
	*fleet.Mirror
	t     *testing.T
	f     *fleet.Fleet
	gitea *fleet.GiteaRepo
}

// newProposingShop commits shopFolder, and makes m propose changes to it. It creates nothing on the clusters.
func newProposingShop(t *testing.T, f *fleet.Fleet, m *fleet.Mirror) proposingShop {
	t.Helper()
	gitea := fleet.NewGiteaRepo(t, shopFolder(f.Name)...)
	m.Git.Spec.URL, m.Git.Spec.AllowedBranches = gitea.URL, []string{"main"}
	m.Git.Spec.Host, m.Credentials.Data = &v1alpha1.GitHost{Type: v1alpha1.Gitea}, secretData("password", gitea.Token)
	m.Target.Spec.Path, m.Target.Spec.PullRequests = "app", &v1alpha1.PullRequests{}
	return proposingShop{Mirror: m, t: t, f: f, gitea: gitea}
}

// deliver applies the folder as Flux would.
func (s proposingShop) deliver() {
	s.f.Spoke.Apply(s.gitea.Repo.Read("app/web.yaml")+"\n---\n"+s.gitea.Repo.Read("app/prices.yaml"),
		"--server-side", "--force-conflicts", "--field-manager=kustomize-controller")
}

func (s proposingShop) adopt() {
	s.deliver()
	s.Start()
	s.f.Hub.WaitFor(s.Target, "Complete", "True")
}

func (s proposingShop) setPrice(person fleet.TestCluster, fruit, price string) {
	person.MustKubectl("patch", "-n", s.f.Name, "configmap/prices", "-p", fmt.Sprintf(`{"data": {%q: %q}}`, fruit, price))
}

func (s proposingShop) setImage(person fleet.TestCluster, tag string) {
	person.MustKubectl("set", "image", "-n", s.f.Name, "deployment/web", "web=example.com/web:"+tag)
}

// editOnMain replaces a text in a file of the base branch, in an admin's commit.
func (s proposingShop) editOnMain(file, old, replacement string) {
	s.gitea.Commit(file, strings.TrimSpace(strings.Replace(s.gitea.Repo.Read(file), old, replacement, 1))+"\n")
}

// waitForLines waits until an open pull request changes exactly these lines, which are given without their indentation.
func (s proposingShop) waitForLines(want ...string) (found fleet.GiteaPullRequest) {
	s.t.Helper()
	fleet.Eventually(s.t, func() error {
		var all [][]string
		for _, request := range s.gitea.PullRequests("open") {
			lines := s.gitea.ChangedLines(request.Number)
			for i, line := range lines {
				lines[i] = line[:1] + strings.TrimSpace(line[1:])
			}
			if slices.Equal(lines, want) {
				found = request
				return nil
			}
			all = append(all, lines)
		}
		return fmt.Errorf("the open pull requests change %q, want %q", all, want)
	})
	return found
}

// waitForRequest waits until a pull request passes a test.
func (s proposingShop) waitForRequest(number int64, isDone func(fleet.GiteaPullRequest) bool) {
	s.t.Helper()
	fleet.Eventually(s.t, func() error {
		if request := s.gitea.PullRequest(number); !isDone(request) {
			return fmt.Errorf("the pull request is still %+v", request)
		}
		return nil
	})
}

// waitForNoBranches asks for a reconcile, which saves the wait for the next poll, and waits until only main is left.
func (s proposingShop) waitForNoBranches() {
	s.t.Helper()
	s.f.RequestReconcile(s.Target)
	fleet.Eventually(s.t, func() error {
		if branches := s.gitea.Branches(); len(branches) != 1 {
			return fmt.Errorf("the branches are %q", branches)
		}
		return nil
	})
}

func isClosed(request fleet.GiteaPullRequest) bool { return request.State == "closed" }

func saysReverted(request fleet.GiteaPullRequest) bool {
	return strings.Contains(request.Body, "Reverted on the cluster")
}

func TestAHotfixUnderRealFluxBecomesAPullRequestByThatPerson(t *testing.T) {
	f := fleet.Alone(t)
	listen := configureAuditedHub(f)
	f.Start(listen...)
	f.UseAuditedSpoke()
	s := newProposingShop(t, f, attributedMirror(f, "deployments", "configmaps"))
	s.Target.Spec.PullRequests.Hold = &metav1.Duration{Duration: time.Hour}
	f.Spoke.RunFlux(s.gitea.Repo)
	f.Spoke.Apply(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: default, name: shop}
spec: {interval: 1h, path: ./app, prune: true, sourceRef: {kind: GitRepository, name: mirror}}`)
	reconcileFlux := func() {
		token := time.Now().Format(time.RFC3339Nano)
		f.Spoke.MustKubectl("annotate", "--overwrite", "kustomization/shop", "reconcile.fluxcd.io/requestedAt="+token)
		f.Spoke.MustKubectl("wait", "--timeout=90s", "kustomization/shop", "--for=jsonpath={.status.lastHandledReconcileAt}="+token)
	}
	read := func(object, path string) string {
		return f.Spoke.MustKubectl("get", "-n", f.Name, object, "-o", "jsonpath="+path)
	}
	image := func() string { return read("deployment/web", "{.spec.template.spec.containers[0].image}") }
	waitForHold := func(object, want string) {
		fleet.Eventually(t, func() error {
			if got := read(object, `{.metadata.annotations.kustomize\.toolkit\.fluxcd\.io/reconcile}`); got != want {
				return fmt.Errorf("the annotation of %s is %q, want %q", object, got, want)
			}
			return nil
		})
	}
	f.Spoke.MustKubectl("wait", "--timeout=90s", "kustomization/shop", "--for=condition=Ready")
	adopted := s.gitea.Repo.Tip()
	s.Start()
	f.Hub.WaitFor(s.Target, "Complete", "True")
	alice, bob := f.Spoke.As("alice"), f.Spoke.As("bob")

	s.setImage(alice, "1.1")
	hotfix := s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.1")
	commits := s.gitea.Commits(hotfix.Number)
	require.Len(t, commits, 1)
	require.Equal(t, "alice", commits[0].Author.Name)
	require.Equal(t, fmt.Sprintf("Update Deployment %s/web (by alice on %s)", f.Name, f.Name), hotfix.Title)
	require.Contains(t, hotfix.Body, fmt.Sprintf("| `alice` | changed | `Deployment %s/web` |", f.Name))
	require.Contains(t, f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen"), hotfix.URL)
	f.Hub.WaitForReady(s.Target)
	waitForHold("deployment/web", "disabled")
	reconcileFlux()
	require.Equal(t, "example.com/web:1.1", image())

	// Another person's change of the same object is a request of its own, which a third person is going to undo.
	bob.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=5")
	scaled := s.waitForLines("-replicas: 2", "+replicas: 5")
	require.NotEqual(t, hotfix.Number, scaled.Number)

	// An object that only one request has can only be changed there.
	alice.MustKubectl("create", "-n", f.Name, "configmap", "banner", "--from-literal=text=Hello")
	bob.MustKubectl("label", "-n", f.Name, "configmap/banner", "seen=true")
	fleet.Eventually(t, func() error {
		if commits := s.gitea.Commits(hotfix.Number); len(commits) != 3 {
			return fmt.Errorf("the commits are %+v", commits)
		}
		return nil
	})
	require.Equal(t, []string{"app/web.yaml"}, s.gitea.Files(scaled.Number))
	bob.MustKubectl("delete", "-n", f.Name, "configmap/banner")
	s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.1")

	f.Stop()
	f.Start(listen...)
	f.Hub.WaitUntil(s.Target, func() bool {
		gaps := s.Target.Status.Gaps
		return len(gaps) > 0 && gaps[len(gaps)-1].To != nil
	})
	f.RequestReconcile(s.Target)
	f.Hub.WaitForReady(s.Target)
	f.Spoke.As("carol").MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=2")
	s.waitForRequest(scaled.Number, isClosed)
	require.Contains(t, s.gitea.Comments(scaled.Number)[0], "undone this change by hand")
	reconcileFlux()
	require.Equal(t, "example.com/web:1.1", image())
	require.Equal(t, adopted, s.gitea.Repo.Tip())

	s.gitea.Merge(hotfix.Number, "merge")
	merged := s.gitea.Repo.Tip()
	s.waitForNoBranches()
	waitForHold("deployment/web", "")
	reconcileFlux()
	require.Equal(t, "example.com/web:1.1", image())
	f.RequestReconcile(s.Target)
	f.Hub.WaitFor(s.Target, "Complete", "True")
	require.Len(t, s.gitea.PullRequests("all"), 2)
	require.Equal(t, merged, s.gitea.Repo.Tip())
	require.NotContains(t, s.gitea.Repo.History(), "reconcile")

	// Without a hold, Flux reverts the next hotfix, and the request is its only copy.
	f.Hub.Update(s.Target, func() { s.Target.Spec.PullRequests.Hold = nil })
	f.RequestReconcile(s.Target)
	bob.MustKubectl("annotate", "-n", f.Name, "configmap/prices", "note=urgent")
	lost := s.waitForLines("+annotations:", "+note: urgent")
	reconcileFlux()
	s.waitForRequest(lost.Number, saysReverted)
	require.Equal(t, lost.Number, s.waitForLines("+annotations:", "+note: urgent").Number)

	// One write undoes a person's change, and makes another.
	s.setPrice(alice, "apple", "two")
	overruled := s.waitForLines("-apple: one", "+apple: two")
	f.Spoke.As("carol").MustKubectl("patch", "-n", f.Name, "configmap/prices", "-p", `{"data": {"apple": "one", "cherry": "two"}}`)
	s.waitForRequest(overruled.Number, isClosed)
	s.waitForLines("-cherry: one", "+cherry: two")
}

func TestEachWayOfMergingWorksTwiceInARowWhileTheBaseMoves(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("deployments", "configmaps"))
	s.adopt()

	previous := "one"
	for i, style := range []string{"merge", "merge", "squash", "squash", "rebase", "rebase"} {
		first, second := fmt.Sprint("first-", i), fmt.Sprint("second-", i)
		s.setPrice(f.Spoke, "apple", first)
		request := s.waitForLines("-apple: "+previous, "+apple: "+first)
		s.gitea.Commit(fmt.Sprint("notes/", i), "by hand\n")
		base := s.gitea.Repo.Tip()

		s.setPrice(f.Spoke, "apple", second)
		updated := s.waitForLines("-apple: "+previous, "+apple: "+second)
		require.Equal(t, request.Number, updated.Number)
		for _, ancestor := range []string{request.Head.SHA, base} {
			s.gitea.Repo.Git("merge-base", "--is-ancestor", ancestor, updated.Head.Label)
		}
		s.gitea.Merge(request.Number, style)
		require.Contains(t, s.gitea.Repo.Read("app/prices.yaml"), "apple: "+second)
		previous = second
	}
	s.waitForNoBranches()
	f.Hub.WaitFor(s.Target, "Complete", "True")
	require.Len(t, s.gitea.PullRequests("all"), 6)
	require.Len(t, s.gitea.Repo.Files(), 9, "the folder has got no marker, and nobody's file is lost")
}

func TestARequestFollowsEditsOfItsFileOnTheBase(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("deployments", "configmaps"))
	s.adopt()
	s.setPrice(f.Spoke, "apple", "two")
	request := s.waitForLines("-apple: one", "+apple: two")

	// Git cannot merge edits of neighbouring lines.
	s.editOnMain("app/prices.yaml", "banana: one", "banana: free")
	f.RequestReconcile(s.Target)
	s.gitea.Repo.OnBranch(request.Head.Label).WaitForText("app/prices.yaml", "apple: two\n  banana: free")

	s.editOnMain("app/prices.yaml", "apple: one", "apple: free")
	f.RequestReconcile(s.Target)
	f.Hub.WaitUntil(s.Target, func() bool {
		return len(s.Target.Status.PullRequests) == 1 && s.Target.Status.PullRequests[0].Conflicting
	})
	require.Contains(t, s.gitea.PullRequest(request.Number).Body, "**Conflict.**")

	// A change of another line settles nothing, and one of that line gives the cluster the last word again.
	s.setPrice(f.Spoke, "cherry", "two")
	s.waitForLines("-apple: one", "+apple: two", "-cherry: one", "+cherry: two")
	s.setPrice(f.Spoke, "cherry", "one")
	s.setPrice(f.Spoke, "apple", "three")
	require.Equal(t, request.Number, s.waitForLines("-apple: free", "+apple: three").Number)
	s.gitea.Merge(request.Number, "squash")
	require.Contains(t, s.gitea.Repo.Read("app/prices.yaml"), "apple: three\n  banana: free")
}

func TestWhatIsRevertedStaysOpenAndWhatIsUndoneIsClosed(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("deployments", "configmaps"))
	s.adopt()

	f.Spoke.MustKubectl("patch", "-n", f.Name, "deployment/web", "--field-manager=autoscale-operator", "-p", `{"spec": {"minReadySeconds": 9}}`)
	f.Hub.WaitFor(s.Target, "Complete", "False/ObjectsDiverged")
	s.setImage(f.Spoke, "1.1")
	s.setPrice(f.Spoke, "apple", "two")
	undone := s.waitForLines("-apple: one", "+apple: two", "-image: example.com/web:1.0", "+image: example.com/web:1.1")
	s.setPrice(f.Spoke, "apple", "one")
	s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.1")
	s.setImage(f.Spoke, "1.0")
	s.waitForRequest(undone.Number, isClosed)
	require.Len(t, s.gitea.Comments(undone.Number), 1)
	s.waitForNoBranches()

	s.setPrice(f.Spoke, "apple", "two")
	reverted := s.waitForLines("-apple: one", "+apple: two")
	s.deliver()
	s.waitForRequest(reverted.Number, saysReverted)
	// The object looks like the base's again after this, and yet the first change has not been undone by hand.
	s.setPrice(f.Spoke, "cherry", "two")
	s.waitForLines("-apple: one", "+apple: two", "-cherry: one", "+cherry: two")
	s.setPrice(f.Spoke, "cherry", "one")
	require.Equal(t, reverted.Number, s.waitForLines("-apple: one", "+apple: two").Number)

	tenant := tenantOf(t, f)
	w := newTestBrowser(t, tenant.url)
	w.enter("token", tenant.token+"\r")
	w.click(".row .name", f.Name)
	w.see(".objects", "Pull requests: 1", "reverted on the cluster", "prices")
	require.Equal(t, reverted.URL, w.value(`document.querySelector(".objects li a").href`))

	require.Contains(t, f.MustTideway("commit", "main", "-n", f.Name, "-m", "Raise prices, which closes #1 for @boss"), reverted.URL)
	title := s.gitea.PullRequest(reverted.Number).Title
	require.Equal(t, "Raise prices, which closes #1 for @boss", strings.ReplaceAll(title, "\u200b", ""))
	require.NotContains(t, title, "#1")
	require.NotContains(t, title, "@boss")

	s.gitea.Close(reverted.Number)
	s.waitForNoBranches()
	f.Spoke.MustKubectl("delete", "-n", f.Name, "configmap/prices")
	deleted := s.gitea.WaitForOpen(1)[0]
	require.Equal(t, []string{"app/prices.yaml"}, s.gitea.Files(deleted.Number))
	require.True(t, strings.HasPrefix(deleted.Title, "Delete ConfigMap"), deleted.Title)
	s.deliver()
	s.waitForRequest(deleted.Number, saysReverted)
	s.gitea.Close(deleted.Number)
	s.waitForNoBranches()

	// The operator's field keeps the Deployment different from the base's, also after a revert.
	s.setImage(f.Spoke, "1.2")
	beside := s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.2")
	s.deliver()
	s.waitForRequest(beside.Number, saysReverted)
	require.Len(t, s.gitea.PullRequests("all"), 4)
}

func TestAHubThatStartsFindsItsRequestsAndOpensNoneTwice(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	s := newProposingShop(t, f, f.NewMirror("deployments", "configmaps"))
	s.adopt()
	restart := func(meanwhile func()) {
		f.Stop()
		meanwhile()
		f.Start()
		f.RequestReconcile(s.Target)
	}

	// A write counts as later than the adoption from the next second on.
	time.Sleep(time.Until(s.Target.CreationTimestamp.Add(2 * time.Second)))
	s.setPrice(f.Spoke, "apple", "two")
	declined := s.waitForLines("-apple: one", "+apple: two")
	restart(func() {
		s.gitea.Close(declined.Number)
		s.gitea.DeleteBranch(declined.Head.Label)
		s.setImage(f.Spoke, "1.1")
	})
	unseen := s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.1")
	f.Hub.WaitUntil(s.Target, func() bool {
		listed := s.Target.Status.PullRequests
		return len(listed) == 2 && listed[0].Number == unseen.Number && listed[1].State == v1alpha1.PullRequestClosed
	})

	restart(func() { s.setImage(f.Spoke, "1.2") })
	require.Equal(t, unseen.Number, s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.2").Number)
	restart(func() { s.setImage(f.Spoke, "1.0") })
	s.waitForRequest(unseen.Number, isClosed)
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestClosed")
	require.Len(t, s.gitea.PullRequests("all"), 2)

	s.setPrice(f.Spoke, "apple", "three")
	again := s.waitForLines("-apple: one", "+apple: three")
	restart(s.deliver)
	s.waitForRequest(again.Number, saysReverted)

	// A scale leaves no time in managedFields.
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen")
	restart(func() { f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=7") })
	s.waitForLines("-apple: one", "+apple: three", "-replicas: 2", "+replicas: 7")
	restart(func() { f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=2") })
	s.waitForLines("-apple: one", "+apple: three")
	require.Len(t, s.gitea.PullRequests("all"), 3)
}

func TestAProtectedBranchNamesPullRequestsAsItsFixAndLosesNoChange(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("configmaps"))
	s.Target.Spec.Path, s.Target.Spec.PullRequests = "east", nil
	f.Spoke.Create(f.ConfigMap("first", "one"))
	s.Create()
	require.Contains(t, f.Hub.WaitFor(s.Target, "Stalled", "True/BranchProtected"), "spec.pullRequests")

	f.Hub.Update(s.Target, func() { s.Target.Spec.PullRequests = &v1alpha1.PullRequests{Draft: true, Labels: []string{"missing"}} })
	snapshot := s.gitea.WaitForOpen(1)[0]
	require.True(t, snapshot.Draft)
	require.ElementsMatch(t, []string{"east/.tideway", f.File("first")}, s.gitea.Files(snapshot.Number))
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen")

	s.gitea.Edit(snapshot.Number, `{"title": "Start the mirror"}`)
	s.gitea.Merge(snapshot.Number, "rebase")
	s.waitForNoBranches()
	f.Hub.WaitFor(s.Target, "Complete", "True")
	setValue(f.Spoke, f.ConfigMap("first", ""), "two")
	s.waitForLines("-value: one", "+value: two")
}

func TestTheGuideToAdoptingLeadsToAPullRequest(t *testing.T) {
	f := fleet.Alone(t)
	startHubForAuthors(t, f)
	s := newProposingShop(t, f, f.NewMirror())
	s.deliver()
	guide := strings.NewReplacer("kubectl create namespace shop", "", "https://git.example.com/acme/fleet.git", s.gitea.URL, "apps/shop", "app",
		"shop", f.Name, "join east", "join "+f.Name, "name: east", "name: "+f.Name, "=5m", "=90s").Replace(fleet.ReadFile(t, "../../docs/adopting.md"))
	followGuide(t, f, guide, s.gitea.Token, func() {})
	waitForReviews(f, s.Cluster)

	s.setImage(f.Spoke.As("alice"), "1.1")
	request := s.waitForLines("-image: example.com/web:1.0", "+image: example.com/web:1.1")
	require.Equal(t, fmt.Sprintf("Update Deployment %s/web (by alice on %s)", f.Name, f.Name), request.Title)
	require.Contains(t, guide, fmt.Sprintf("Update Deployment %s/web (by alice on east)", f.Name))
}

func TestAnEditThatServesTwoObjectsProposesBoth(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("deployments"))
	worker := strings.NewReplacer("\n  name: web", "\n  name: worker", "app: web", "app: worker").Replace(shopFolder(f.Name)[1])
	s.gitea.Commit("app/worker.yaml", worker,
		"app/kustomization.yaml", "resources: [web.yaml, worker.yaml]\nimages:\n- name: example.com/web\n  newTag: v1\n")
	f.Spoke.MustKubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-k", filepath.Join(s.gitea.Repo.Clone(), "app"))
	f.Hub.WaitFor(s.Start().Target, "Complete", "True")

	f.Spoke.MustKubectl("set", "image", "-n", f.Name, "deployment/web", "deployment/worker", "web=example.com/web:v2")
	request := s.waitForLines("-newTag: v1", "+newTag: v2")
	f.Hub.WaitUntil(s.Target, func() bool {
		listed := s.Target.Status.PullRequests
		return len(listed) == 1 && len(listed[0].Objects) == 2 && s.Target.Status.RefusedCount == 0
	})
	f.Spoke.MustKubectl("set", "image", "-n", f.Name, "deployment/web", "deployment/worker", "web=example.com/web:v1")
	s.waitForRequest(request.Number, isClosed)
}
