package fleet

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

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
	address, err := freeAddress(tc.t.Context())
	require.NoError(tc.t, err)
	tc.runFluxController("source-controller", "--storage-path", tc.t.TempDir(), "--storage-addr", address, "--storage-adv-addr", address)
}

// InstallFluxKinds installs the CRDs of the named Flux controller, without running the controller.
func (tc TestCluster) InstallFluxKinds(name string) {
	tc.t.Helper()
	module, err := output(exec.CommandContext(tc.t.Context(), "go", "-C", goPrograms[name].dir(), "list", "-f", "{{.Dir}}", "-find", goPrograms[name].pkg))
	require.NoError(tc.t, err)
	tc.MustKubectl("apply", "--server-side", "-f", filepath.Join(strings.TrimSpace(module), "config", "crd", "bases"))
	tc.MustKubectl("wait", "crd", "--all", "--for=condition=Established")
}

// runFluxController starts a Flux controller, and returns once its workers run. On a busy machine, a controller may hang silently
// during startup. It is then sent SIGQUIT, so that it logs its goroutines, and is started a second time.
func (tc TestCluster) runFluxController(name string, args ...string) {
	tc.t.Helper()
	program, err := Program(tc.t.Context(), name)
	require.NoError(tc.t, err)
	tc.InstallFluxKinds(name)
	// Turn off streaming lists (WatchListClient). They retry silently for as long as the API server's cache of a new kind is
	// behind.
	env := []string{"KUBECONFIG=" + tc.KubeconfigPath, "TMPDIR=" + tc.dir, "HOME=" + tc.dir, "KUBE_FEATURE_WatchListClient=false"}
	for range 2 {
		process, err := startProcess(filepath.Join(tc.t.TempDir(), name+".log"), env, program, append(args, "--metrics-addr=0", "--health-addr=0")...)
		require.NoError(tc.t, err)
		tc.t.Cleanup(func() {
			process.Kill()
			if tc.t.Failed() {
				tc.t.Log(process.Log())
			}
		})
		if Poll(tc.t.Context(), process.printed("Starting workers")) == nil {
			return
		}
		// SIGQUIT puts the goroutines' stacks into the log. The next attempt needs the ports of this one.
		process.Signal(syscall.SIGQUIT)
		<-process.ended
	}
	tc.t.Fatal(name, "does not start")
}
