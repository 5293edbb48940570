package fleet

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// The source kinds only have to be served: the test plays source-controller.
const sourceDefinition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// RunFlux runs Flux's kustomize-controller against a spoke of the test's own, with the tip of the repository as
// the GitRepository default/mirror.
func (s Site) RunFlux(repo *Repo) {
	s.t.Helper()
	program, err := Program(s.t.Context(), "kustomize-controller")
	require.NoError(s.t, err)
	flux := goPrograms["kustomize-controller"]
	module, err := output(exec.CommandContext(s.t.Context(), "go", "-C", flux.dir(), "list", "-f", "{{.Dir}}", "-find", flux.pkg))
	require.NoError(s.t, err)
	s.Run("apply", "--server-side", "-f", filepath.Join(strings.TrimSpace(module), "config", "crd", "bases"))
	for plural, kind := range map[string]string{
		"gitrepositories": "GitRepository", "ocirepositories": "OCIRepository", "buckets": "Bucket", "externalartifacts": "ExternalArtifact",
	} {
		s.Apply(fmt.Sprintf(sourceDefinition, plural, kind))
	}
	s.Run("wait", "crd", "--all", "--for=condition=Established")

	// By default, source-controller leaves .sops.yaml out of its archives.
	archive := repo.Git("archive", "--format=tar.gz", repo.Branch, "--", ".", ":(exclude,glob)**/.sops.yaml")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, archive) }))
	s.t.Cleanup(server.Close)
	s.Apply(fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: default, name: mirror}
status: {artifact: {url: %q, revision: "main@sha1:%s", digest: "sha256:%x"}}`, server.URL, repo.Tip(), sha256.Sum256([]byte(archive))))

	process, err := startProcess(filepath.Join(s.dir, "flux.log"), []string{"KUBECONFIG=" + s.KubeconfigPath, "TMPDIR=" + s.dir, "HOME=" + s.dir},
		program, "--metrics-addr=0", "--health-addr=0")
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if process.Kill(); s.t.Failed() {
			s.t.Log(process.Log())
		}
	})
}
