package fleet

import (
	"fmt"

	"github.com/stretchr/testify/require"
)

// RunFlux runs Flux's source-controller and kustomize-controller against the cluster, and creates the GitRepository
// default/mirror for repo. The cluster must not be shared with other tests.
func (tc TestCluster) RunFlux(repo *Repo) {
	tc.t.Helper()
	tc.RunSourceController()
	tc.runFluxController("kustomize-controller", "--requeue-dependency=1s")

	tc.MustKubectl("create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+repo.ReadOnlyPassword)
	tc.Apply(fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: default, name: mirror}
spec: {url: %q, ref: {branch: %q}, secretRef: {name: git}, interval: 1s}`, repo.URL, repo.Branch))
}

// RunFluxControllers runs Flux's source-controller and kustomize-controller, and creates no GitRepository. Dependencies are
// retried only after an hour, so a Kustomization that waits for a dependency checks again only when a reconcile is requested.
func (tc TestCluster) RunFluxControllers() {
	tc.t.Helper()
	tc.RunSourceController()
	tc.runFluxController("kustomize-controller", "--requeue-dependency=1h")
}

// RunSourceController installs the CRDs of Flux's source-controller, and runs that controller against the cluster.
func (tc TestCluster) RunSourceController() {
	tc.t.Helper()
	tc.keepRunning(tc.StartSourceController(tc.t.Context()))
}

// InstallFluxKinds installs the CRDs of the named Flux controller, without running the controller.
func (tc TestCluster) InstallFluxKinds(name string) {
	tc.t.Helper()
	require.NoError(tc.t, tc.installFluxKinds(tc.t.Context(), name))
}

func (tc TestCluster) runFluxController(name string, args ...string) {
	tc.t.Helper()
	tc.keepRunning(tc.StartFluxController(tc.t.Context(), name, args...))
}

// keepRunning takes the result of starting a controller, and ends the controller with the test.
func (tc TestCluster) keepRunning(process *Process, err error) {
	tc.t.Helper()
	require.NoError(tc.t, err)
	tc.t.Cleanup(func() {
		process.Kill()
		if tc.t.Failed() {
			tc.t.Log(process.Log())
		}
	})
}
