package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/test/fleet"
)

// applyShopWithFlux has real Flux apply the folder "app" of a repository once.
func applyShopWithFlux(f *fleet.Fleet, repo *fleet.Repo) {
	f.Spoke.RunFlux(repo)
	f.Spoke.Apply(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: default, name: shop}
spec: {interval: 1h, path: ./app, prune: true, sourceRef: {kind: GitRepository, name: mirror}}`)
	f.Spoke.MustKubectl("wait", "--timeout=90s", "kustomization/shop", "--for=condition=Ready")
}

func TestAScaleToZeroIsCommittedRightAfterFluxIsSuspended(t *testing.T) {
	f := fleet.Alone(t)
	f.UsePrivateSpoke()
	f.Start()
	m := f.NewMirror("deployments")
	m.Target.Spec.Path = "app"
	f.Repo.Commit(shopFolder(f.Name)...)
	applyShopWithFlux(f, f.Repo)
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")

	f.Spoke.MustKubectl("patch", "kustomization/shop", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=0")
	f.Repo.WaitForText("app/web.yaml", "replicas: 0")
	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=2")
	f.Repo.WaitForText("app/web.yaml", "replicas: 2")
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAScaleToZeroIsProposedAndHeldUntilItIsUndone(t *testing.T) {
	f := fleet.Alone(t)
	f.UsePrivateSpoke()
	f.Start()
	s := newProposingShop(t, f, f.NewMirror("deployments"))
	s.Target.Spec.PullRequests.Hold = &metav1.Duration{Duration: time.Hour}
	applyShopWithFlux(f, s.gitea.Repo)
	s.Start()
	f.Hub.WaitFor(s.Target, "Complete", "True")
	read := func(path string) string {
		return f.Spoke.MustKubectl("get", "-n", f.Name, "deployment/web", "-o", "jsonpath="+path)
	}
	waitForHold := func(want string) {
		fleet.Eventually(t, func() error {
			if got := read(`{.metadata.annotations.kustomize\.toolkit\.fluxcd\.io/reconcile}`); got != want {
				return fmt.Errorf("the annotation is %q, want %q", got, want)
			}
			return nil
		})
	}

	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=0")
	request := s.waitForLines("-replicas: 2", "+replicas: 0")
	waitForHold("disabled")
	f.Spoke.MustKubectl("annotate", "kustomization/shop", "reconcile.fluxcd.io/requestedAt=again")
	f.Spoke.MustKubectl("wait", "--timeout=90s", "kustomization/shop", "--for=jsonpath={.status.lastHandledReconcileAt}=again")
	require.Equal(t, "0", read("{.spec.replicas}"))

	f.Stop()
	f.Start()
	f.RequestReconcile(s.Target)
	f.Hub.WaitFor(s.Target, "Complete", "False/PullRequestsOpen")
	require.False(t, saysReverted(s.gitea.PullRequest(request.Number)))

	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=2")
	s.waitForRequest(request.Number, isClosed)
	waitForHold("")
	f.Hub.WaitFor(s.Target, "Complete", "True")
	require.Len(t, s.gitea.PullRequests("all"), 1)
}
