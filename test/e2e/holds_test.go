package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/spoke/manifest"
	"tideway.dev/tideway/test/fleet"
)

// waitForHoldOnPrices waits until the ConfigMap prices has a hold, or has no annotation at all.
func (s proposingShop) waitForHoldOnPrices(isHeld bool) *corev1.ConfigMap {
	s.t.Helper()
	prices := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.f.Name, Name: "prices"}}
	s.f.Spoke.WaitUntil(prices, func() bool {
		if isHeld {
			return prices.Annotations[manifest.ReconcileDisabled.Key] == "disabled"
		}
		return len(prices.Annotations) == 0
	})
	return prices
}

func TestAHoldNeedsTheRightToPatchAndEndsWithItsTimeOrItsTarget(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	s := newProposingShop(t, f, f.NewMirror("configmaps"))
	s.Target.Spec.PullRequests.Hold = &metav1.Duration{Duration: time.Hour}
	s.ActAs(f.Name)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	s.deliver()
	f.Spoke.MustKubectl("label", "-n", f.Name, "configmap/prices", "--field-manager=kustomize-controller",
		manifest.FluxNameLabel+"=shop", manifest.FluxNamespaceLabel+"=default")
	s.Start()
	f.Hub.WaitFor(s.Target, "Complete", "True")

	s.setPrice(f.Spoke, "apple", "two")
	hotfix := s.waitForLines("-apple: one", "+apple: two")
	require.Contains(t, f.Hub.WaitFor(s.Target, "HoldFailing", "True/HoldForbidden"), "the right to patch configmaps")
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen")
	f.Hub.WaitForReady(s.Target)
	report, _ := f.Tideway("status", f.Name)
	require.Contains(t, report, hotfix.URL)
	require.Contains(t, report, "HoldForbidden")

	f.Spoke.MustKubectl("create", "role", "holds", "-n", f.Name, "--verb=patch", "--resource=configmaps")
	f.Spoke.MustKubectl("create", "rolebinding", "holds", "-n", f.Name, "--role=holds", "--user="+f.Name)
	held := s.waitForHoldOnPrices(true)
	f.Hub.WaitUntil(s.Target, func() bool { return len(s.Target.Status.Holds) == 1 && s.Target.Status.Holds[0].Placed })
	require.Equal(t, s.Target.Status.Holds[0].Until.UTC().Format(time.RFC3339), held.Annotations[v1alpha1.HoldUntilAnnotation])
	dir := t.TempDir()
	f.MustTideway("export", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "-n", f.Name, "--only=configmaps")
	exported, err := fs.ReadFile(os.DirFS(dir), f.Name+"/configmaps/prices.yaml")
	require.NoError(t, err)
	require.Contains(t, string(exported), "apple: two")
	require.NotRegexp(t, "reconcile|hold-|held-by|tideway-hold", strings.ReplaceAll(string(exported), f.Name, ""))

	// Neither a restart nor a resync touches the hold.
	f.Stop()
	f.Start()
	f.RequestReconcile(s.Target)
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen")
	require.Equal(t, held.ResourceVersion, s.waitForHoldOnPrices(true).ResourceVersion)
	require.Len(t, s.gitea.Commits(hotfix.Number), 1)

	f.Hub.Update(s.Target, func() { s.Target.Spec.PullRequests.Hold = nil })
	s.waitForHoldOnPrices(false)
	f.Hub.WaitUntil(s.Target, func() bool { return len(s.Target.Status.Holds)+len(s.Target.Finalizers) == 0 })

	// A hub that has neither a rule nor a GitProvider for the object still ends the hold on time.
	s.gitea.Close(hotfix.Number)
	f.RequestReconcile(s.Target)
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestClosed")
	f.Hub.Update(s.Target, func() { s.Target.Spec.PullRequests.Hold = &metav1.Duration{Duration: 10 * time.Second} })
	f.RequestReconcile(s.Target)
	s.setPrice(f.Spoke, "apple", "three")
	s.waitForHoldOnPrices(true)
	f.Stop()
	git, rule := s.Git.DeepCopy(), s.Rule.DeepCopy()
	f.Hub.Delete(s.Rule, s.Git)
	f.Start()
	s.waitForHoldOnPrices(false)

	git.ResourceVersion, rule.ResourceVersion = "", ""
	f.Hub.Create(git, rule)
	f.Hub.Update(s.Target, func() { s.Target.Spec.PullRequests.Hold = &metav1.Duration{Duration: time.Hour} })
	f.Hub.WaitForReady(rule, s.Target)
	s.setPrice(f.Spoke, "apple", "four")
	s.waitForHoldOnPrices(true)
	f.Hub.MustKubectl("delete", "-n", f.Name, "gittarget/main", "--timeout=60s")
	f.Spoke.Get(held)
	require.Empty(t, held.Annotations)
	require.NotContains(t, s.gitea.Repo.History(), "reconcile")
}

func TestHistoryHasEachMergedPullRequestOnce(t *testing.T) {
	f := fleet.For(t)
	s := newProposingShop(t, f, f.NewMirror("configmaps"))
	s.adopt()
	price := "one"
	for _, style := range []string{"merge", "rebase", "squash"} {
		s.setPrice(f.Spoke, "apple", style)
		request := s.waitForLines("-apple: "+price, "+apple: "+style)
		s.gitea.Commit("app/"+style+".yaml", fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: elsewhere}\n", style))
		s.gitea.Merge(request.Number, style)
		s.waitForNoBranches()
		price = style
	}
	f.Hub.WaitFor(s.Target, "Complete", "True")

	var page history.Page
	listed := f.MustTideway("history", "--from", s.gitea.Repo.Clone(), "--cluster", f.Name, "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(listed), &page), listed)
	changes := map[string]int{}
	for _, entry := range page.Items {
		require.Equal(t, "app", entry.Path)
		for _, change := range entry.Changes {
			changes[change.Name+" "+string(change.Operation)]++
		}
	}
	require.Equal(t, map[string]int{
		"web CREATE": 1, "prices CREATE": 1, "prices UPDATE": 3, "merge CREATE": 1, "rebase CREATE": 1, "squash CREATE": 1,
	}, changes)
	require.Empty(t, page.Notes)
}
