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
func (s Site) RunFlux(repo *Repo) {
	s.t.Helper()
	s.RunSourceController()
	s.runFluxController("kustomize-controller", "--requeue-dependency=1s")

	s.Run("create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+repo.ReadOnlyPassword)
	s.Apply(fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: default, name: mirror}
spec: {url: %q, ref: {branch: %q}, secretRef: {name: git}, interval: 1s}`, repo.URL, repo.Branch))
}

// RunFluxControllers runs Flux's source-controller and kustomize-controller, and creates no GitRepository. Dependencies are
// retried only after an hour, so a Kustomization that waits for a dependency checks again only when a reconcile is requested.
func (s Site) RunFluxControllers() {
	s.t.Helper()
	s.RunSourceController()
	s.runFluxController("kustomize-controller", "--requeue-dependency=1h")
}

// RunSourceController installs the CRDs of Flux's source-controller, and runs that controller against the cluster.
func (s Site) RunSourceController() {
	s.t.Helper()
	address, err := freeAddress(s.t.Context())
	require.NoError(s.t, err)
	s.runFluxController("source-controller", "--storage-path", s.t.TempDir(), "--storage-addr", address, "--storage-adv-addr", address)
}

// InstallFluxKinds installs the CRDs of the named Flux controller, without running the controller.
func (s Site) InstallFluxKinds(name string) {
	s.t.Helper()
	module, err := output(exec.CommandContext(s.t.Context(), "go", "-C", goPrograms[name].dir(), "list", "-f", "{{.Dir}}", "-find", goPrograms[name].pkg))
	require.NoError(s.t, err)
	s.Run("apply", "--server-side", "-f", filepath.Join(strings.TrimSpace(module), "config", "crd", "bases"))
	s.Run("wait", "crd", "--all", "--for=condition=Established")
}

// runFluxController starts a Flux controller, and returns once its workers run. On a busy machine, a controller may hang silently
// during startup. It is then sent SIGQUIT, so that it logs its goroutines, and is started a second time.
func (s Site) runFluxController(name string, args ...string) {
	s.t.Helper()
	program, err := Program(s.t.Context(), name)
	require.NoError(s.t, err)
	s.InstallFluxKinds(name)
	// Turn off streaming lists (WatchListClient). They retry silently for as long as the API server's cache of a new kind is
	// behind.
	env := []string{"KUBECONFIG=" + s.KubeconfigPath, "TMPDIR=" + s.dir, "HOME=" + s.dir, "KUBE_FEATURE_WatchListClient=false"}
	for range 2 {
		process, err := startProcess(filepath.Join(s.t.TempDir(), name+".log"), env, program, append(args, "--metrics-addr=0", "--health-addr=0")...)
		require.NoError(s.t, err)
		s.t.Cleanup(func() {
			process.Kill()
			if s.t.Failed() {
				s.t.Log(process.Log())
			}
		})
		if Poll(s.t.Context(), process.printed("Starting workers")) == nil {
			return
		}
		process.Signal(syscall.SIGQUIT)
	}
	s.t.Fatal(name, "does not start")
}
