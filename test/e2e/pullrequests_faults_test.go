package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/hostapi"
)

// proposeOnStandIn starts a target that proposes changes to the ConfigMaps in the folder "app", on a stand-in for GitHub in
// front of the test's Git server.
func proposeOnStandIn(t *testing.T, f *fleet.Fleet) (*fleet.Mirror, *hostapi.Host) {
	t.Helper()
	host := hostapi.NewGitHub(t)
	host.Configure(func(s *hostapi.Settings) { s.Git, s.GitPassword = f.Repo.GitServer, f.Repo.Password })
	m := newMirrorOfPrices(f, host)
	m.Git.Spec.URL, m.Git.Spec.Host = host.URL, &v1alpha1.GitHost{Type: v1alpha1.GitHub, APIURL: host.APIURL}
	m.Credentials.Data = secretData("password", host.Token())
	f.Hub.WaitFor(m.Start().Target, "Complete", "True")
	return m, host
}

func openPullRequests(host *hostapi.Host) []hostapi.PullRequest {
	return slices.DeleteFunc(host.PullRequests(), func(pull hostapi.PullRequest) bool { return pull.State != "open" })
}

// waitForProposal waits until the only open pull request has a text in app/prices.yaml.
func waitForProposal(t *testing.T, f *fleet.Fleet, host *hostapi.Host, text string) (found hostapi.PullRequest) {
	t.Helper()
	fleet.Eventually(t, func() error {
		open := openPullRequests(host)
		if len(open) != 1 || !strings.Contains(f.Repo.OnBranch(open[0].Branch).Read("app/prices.yaml"), text) {
			return fmt.Errorf("no single open pull request has %q: %+v", text, open)
		}
		found = open[0]
		return nil
	})
	return found
}

func TestAProposalOutlastsOutagesLostRepliesAndAMergeThatMissesItsLastPush(t *testing.T) {
	f := fleet.For(t)
	m, host := proposeOnStandIn(t, f)
	setApple := func(price string) {
		f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap/prices", "-p", `{"data": {"apple": "`+price+`"}}`)
	}
	onNextPush := func(handle fleet.Interceptor) {
		var done atomic.Bool
		f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
			if fleet.IsPush(r) && !done.Swap(true) {
				handle(w, r, backend)
			} else {
				backend.ServeHTTP(w, r)
			}
		})
	}

	// Flux reverts the hotfix while the API is down, so the hub's queue has the only copy. Then the reply to the push is lost.
	host.Configure(func(s *hostapi.Settings) { s.ReadOnly = true })
	onNextPush(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		backend.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "lost", http.StatusBadGateway)
	})
	setApple("two")
	f.Spoke.Apply(f.Repo.Read("app/prices.yaml"), "--server-side", "--force-conflicts", "--field-manager=kustomize-controller")
	f.Hub.WaitFor(m.Target, "Ready", "False/PullRequestFailed")
	host.Configure(func(s *hostapi.Settings) { s.ReadOnly = false })
	f.RequestReconcile(m.Target)
	first := waitForProposal(t, f, host, "apple: two")
	require.Contains(t, first.Body, "Reverted on the cluster")
	require.Equal(t, "1\n", f.Repo.Git("rev-list", "--count", "main.."+first.Branch))
	f.Hub.WaitForReady(m.Target)

	// Someone merges the request while the next commit is on its way.
	mergedTip := f.Repo.OnBranch(first.Branch).Tip()
	onNextPush(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if _, err := fleet.Git(r.Context(), f.Repo.Dir, "update-ref", "refs/heads/main", mergedTip); err != nil {
			t.Error(err)
		}
		host.SetState(first.Number, "merged")
		backend.ServeHTTP(w, r)
	})
	setApple("three")
	f.Repo.WaitForText("app/prices.yaml", "apple: two")
	f.RequestReconcile(m.Target)
	second := waitForProposal(t, f, host, "apple: three")
	require.Equal(t, "1\t1\tapp/prices.yaml\n", f.Repo.Git("diff", "--numstat", "main", second.Branch))

	// A reviewer's commit on the branch survives the next change.
	f.Repo.OnBranch(second.Branch).Commit("NOTES.md", "by a reviewer")
	f.Repo.Commit("README.md", "on the base")
	setApple("four")
	require.Equal(t, second.Number, waitForProposal(t, f, host, "apple: four").Number)
	require.Equal(t, "NOTES.md\napp/prices.yaml\n", f.Repo.Git("diff", "--name-only", "main", second.Branch))
	require.Len(t, host.PullRequests(), 2)

	// A change that the host refuses holds up no other, and goes through once its cause is gone.
	f.Repo.SetPreReceiveHook("while read old new ref; do ! git log -p $new | grep -q forbidden || exit 1; done")
	f.Spoke.Create(f.ConfigMap("banner", "forbidden"))
	f.Hub.WaitFor(m.Target, "Pushed", "False/PushFailed")
	setApple("five")
	waitForProposal(t, f, host, "apple: five")
	setValue(f.Spoke, f.ConfigMap("banner", ""), "allowed")
	f.Repo.OnBranch(second.Branch).WaitForText("app/"+f.Name+"/configmaps/banner.yaml", "allowed")
	f.Hub.WaitForReady(m.Target)
}

// priceModel says what the base, the cluster and the open pull request have to hold. Its keys are fruits.
type priceModel struct{ base, live, proposed map[string]string }

func (m priceModel) file(namespace string, overrides map[string]string) string {
	prices := maps.Clone(m.base)
	maps.Copy(prices, overrides)
	var data strings.Builder
	for _, fruit := range slices.Sorted(maps.Keys(prices)) {
		fmt.Fprintf(&data, "  %s: %s\n", fruit, prices[fruit])
	}
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: prices\n  namespace: " + namespace + "\ndata:\n" + data.String()
}

// Whatever people, Flux and reviewers do in turn, the open pull request has exactly the changes by hand that nobody has undone,
// declined or merged.
func TestAPullRequestHasExactlyTheOutstandingChanges(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			f := fleet.For(t)
			m, host := proposeOnStandIn(t, f)
			random := rand.New(rand.NewPCG(seed, 21)) //nolint:gosec // Seeded, so that a failure repeats.
			base := map[string]string{"apple": "one", "banana": "one", "cherry": "one"}
			model := priceModel{base: base, live: maps.Clone(base), proposed: map[string]string{}}

			settle := func() (open []hostapi.PullRequest) {
				f.RequestReconcile(m.Target)
				fleet.Eventually(t, func() error {
					open = openPullRequests(host)
					f.Hub.Get(m.Target)
					if len(open) != min(len(model.proposed), 1) || m.Target.Status.Pending > 0 {
						return fmt.Errorf("%d pull requests are open for %v", len(open), model.proposed)
					}
					for _, pull := range open {
						got, want := f.Repo.OnBranch(pull.Branch).Read("app/prices.yaml"), model.file(f.Name, model.proposed)
						if got != want {
							return fmt.Errorf("the branch has\n%s\nwant\n%s", got, want)
						}
					}
					return nil
				})
				return open
			}
			setByHand := func(fruit, price string) {
				f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap/prices", "-p", fmt.Sprintf(`{"data": {%q: %q}}`, fruit, price))
				model.live[fruit], model.proposed[fruit] = price, price
				if price == model.base[fruit] {
					delete(model.proposed, fruit)
				}
			}

			for step := range 40 {
				fruit, fresh := []string{"apple", "banana", "cherry"}[random.IntN(3)], fmt.Sprint("price", step)
				action := random.IntN(10)
				t.Logf("step %d: action %d on %s with %+v", step, action, fruit, model)
				switch {
				case action < 4:
					setByHand(fruit, fresh)
				case action < 6 && model.live[fruit] != model.base[fruit]:
					setByHand(fruit, model.base[fruit])
				case action == 6:
					f.Spoke.Apply(model.file(f.Name, nil), "--server-side", "--force-conflicts", "--field-manager=kustomize-controller")
					model.live = maps.Clone(model.base)
				case action == 7 && model.proposed[fruit] == "":
					settle()
					model.base[fruit] = fresh
					f.Repo.Commit("app/prices.yaml", model.file(f.Name, nil))
				case action > 7 && len(model.proposed) > 0:
					pull, state := settle()[0], "closed"
					if action == 9 {
						maps.Copy(model.base, model.proposed)
						f.Repo.Commit("app/prices.yaml", model.file(f.Name, nil))
						state = "merged"
					}
					host.SetState(pull.Number, state)
					clear(model.proposed)
				}
			}
			settle()
		})
	}
}
