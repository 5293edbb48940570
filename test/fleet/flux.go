package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// RunFlux runs Flux's source-controller and kustomize-controller against a spoke of the test's own,
// with the repository as the GitRepository default/mirror.
func (s Site) RunFlux(repo *Repo) {
	s.t.Helper()
	storage := filepath.Join(s.dir, "artifacts")
	require.NoError(s.t, os.Mkdir(storage, 0o700))
	address, err := freeAddress(s.t.Context())
	require.NoError(s.t, err)
	s.runFluxController("source-controller", "--storage-path", storage, "--storage-addr", address, "--storage-adv-addr", address)
	s.runFluxController("kustomize-controller", "--requeue-dependency=1s")

	s.Run("create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+repo.ReadOnlyPassword)
	s.Apply(fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: default, name: mirror}
spec: {url: %q, ref: {branch: %q}, secretRef: {name: git}, interval: 1s}`, repo.URL, repo.Branch))
}

func (s Site) runFluxController(name string, args ...string) {
	s.t.Helper()
	program, err := Program(s.t.Context(), name)
	require.NoError(s.t, err)
	module, err := output(exec.CommandContext(s.t.Context(), "go", "-C", goPrograms[name].dir(), "list", "-f", "{{.Dir}}", "-find", goPrograms[name].pkg))
	require.NoError(s.t, err)
	s.Run("apply", "--server-side", "-f", filepath.Join(strings.TrimSpace(module), "config", "crd", "bases"))
	s.Run("wait", "crd", "--all", "--for=condition=Established")

	process, err := startProcess(filepath.Join(s.dir, name+".log"), []string{"KUBECONFIG=" + s.KubeconfigPath, "TMPDIR=" + s.dir, "HOME=" + s.dir},
		program, append(args, "--metrics-addr=0", "--health-addr=0")...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if process.Kill(); s.t.Failed() {
			s.t.Log(process.Log())
		}
	})
}
