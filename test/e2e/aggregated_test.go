package e2e

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"tideway.dev/tideway/test/fleet"
)

// deadAPI returns an APIService whose server does not exist.
func deadAPI(group string) string {
	return "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1." + group + "}, spec: {group: " + group +
		", version: v1beta1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: nobody}}}"
}

func TestAnAggregatedTypeIsRecordedInFullWhileMetricsServerIsDown(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Spoke.ServeGears()
	gears := "/apis/works.example.com/v1/namespaces/" + f.Name + "/gears"
	for _, name := range []string{"large", "small"} {
		_, err := f.Spoke.Kubectl(t.Context(), `{"apiVersion": "works.example.com/v1", "kind": "Gear", "metadata": {"name": "`+name+`"}, "spec": {"teeth": 40}}`,
			"create", "--raw", gears, "-f", "-")
		require.NoError(t, err)
	}
	f.Spoke.Apply(deadAPI("metrics.k8s.io"))
	m := f.Mirror("*")
	f.Hub.WaitFor(m.Target, "Complete", "True")
	folder := "east/" + f.Name + "/works.example.com/gears/"
	require.Equal(t, []string{folder + "large.yaml", folder + "small.yaml"}, f.Repo.Files())
	require.Contains(t, f.Repo.Read(folder+"large.yaml"), "teeth: 40")

	export, spoke := t.TempDir(), "--kubeconfig="+f.Spoke.KubeconfigPath
	runWithStatus(t, f, 0, "export", export, spoke, "-n", f.Name)
	require.Equal(t, f.Repo.Read(folder+"large.yaml"), fleet.ReadFile(t, filepath.Join(export, f.Name, "works.example.com/gears/large.yaml")))
	runWithStatus(t, f, 0, "diff", export, spoke)

	f.Spoke.MustKubectl("-n", f.Name, "patch", "gear/large", "--type=merge", `--patch={"spec": {"teeth": 41}}`)
	f.Spoke.MustKubectl("delete", "--raw", gears+"/small")
	f.RequestReconcile(m.Rule)
	f.Repo.WaitForText(folder+"large.yaml", "teeth: 41")
	f.Repo.WaitForFiles(folder + "large.yaml")
	require.Contains(t, runWithStatus(t, f, 1, "diff", export, spoke), "teeth: 41")
	runWithStatus(t, f, 0, "restore", export, spoke, "--existing=update", "--yes")
	require.Equal(t, "40 40", f.Spoke.MustKubectl("-n", f.Name, "get", "gear/large", "gear/small", "-o", "jsonpath={.items[*].spec.teeth}"))

	// An API that has never answered may have types that people write.
	f.Spoke.Apply(deadAPI("dead.example.com"))
	f.RequestReconcile(m.Rule)
	blocked := f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked")
	require.Contains(t, blocked, "dead.example.com")
	require.NotContains(t, blocked, "metrics.k8s.io")
	require.Contains(t, runWithStatus(t, f, 1, "export", export, spoke, "-n", f.Name, "--only=gears"), "dead.example.com")
	lever := "{apiVersion: dead.example.com/v1beta1, kind: Lever, metadata: {namespace: default, name: a}}"
	require.Contains(t, runWithStatus(t, f, 2, "diff", fleet.Files{"lever.yaml": lever}.Write(t), spoke), "cannot discover the types")
}

func TestAnExportOutlastsADefinitionThatIsDeletedMeanwhile(t *testing.T) {
	f := fleet.For(t)
	crd := widgetCRD(f, "v1")
	f.Spoke.Create(crd, f.ConfigMap("prices", "one"))
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*f.Link.Kubeconfig(), kubeconfig))
	dir := t.TempDir()
	export := []string{"export", dir, "--kubeconfig", kubeconfig, "-n", f.Name, "--only=configmaps.," + crd.Name}
	fleet.Eventually(t, func() error {
		_, err := f.Tideway(export...)
		return err
	})

	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if path.Base(r.URL.Path) == crd.Spec.Names.Plural {
			err := fleet.Poll(r.Context(), func() error {
				if apierrors.IsNotFound(f.Spoke.Client.Delete(r.Context(), crd.DeepCopy())) {
					return nil
				}
				return os.ErrExist
			})
			if err != nil {
				t.Errorf("delete the CRD: %v", err)
			}
			// The server may go on answering for a moment, so the link gives the answer that follows.
			http.NotFound(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
	runWithStatus(t, f, 0, export...)
	require.True(t, apierrors.IsNotFound(f.Spoke.Client.Delete(t.Context(), crd)), "the export has listed the type")
	require.FileExists(t, filepath.Join(dir, f.Name, "configmaps/prices.yaml"))
}
