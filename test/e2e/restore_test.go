package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// objectsByName maps "KIND NAMESPACE/NAME" to an object.
type objectsByName map[string]*unstructured.Unstructured

func (o objectsByName) add(t *testing.T, documents string) {
	t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object := &unstructured.Unstructured{}
		data, err := yaml.ToJSON([]byte(document))
		require.NoError(t, err)
		require.NoError(t, object.UnmarshalJSON(data))
		o[fmt.Sprintf("%s %s/%s", object.GetKind(), object.GetNamespace(), object.GetName())] = object
	}
}

func requireSame(t *testing.T, want, got objectsByName) {
	t.Helper()
	require.Equal(t, sets.List(sets.KeySet(want)), sets.List(sets.KeySet(got)))
	for name := range want {
		assert.Equal(t, want[name].Object, got[name].Object, name)
	}
}

// decryptFolder decrypts a folder in place with sops, as the guide to restoring describes, and returns its objects without Tideway's
// digest annotation.
func decryptFolder(t *testing.T, dir string, identity *age.X25519Identity) objectsByName {
	t.Helper()
	require.NoError(t, os.Remove(filepath.Join(dir, ".sops.yaml")))
	found := objectsByName{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".sops.yaml") {
			fleet.Run(t, "sops", "SOPS_AGE_KEY="+identity.String(), "decrypt", "--output-type", "json", "--in-place", path)
		}
		if strings.HasSuffix(path, ".yaml") {
			found.add(t, fleet.ReadFile(t, path))
		}
		return err
	}))
	for _, object := range found {
		if annotations := object.GetAnnotations(); annotations["tideway.dev/digest"] != "" {
			delete(annotations, "tideway.dev/digest")
			if len(annotations) == 0 {
				annotations = nil
			}
			object.SetAnnotations(annotations)
		}
	}
	return found
}

// applyUntilDone applies a directory, and waits until its claims are bound. It retries the apply, because CRDs take a moment to
// be served and Pods are refused until their ServiceAccounts exist.
func applyUntilDone(t *testing.T, cluster fleet.TestCluster, path string) {
	t.Helper()
	fleet.Eventually(t, func() error {
		_, err := cluster.Kubectl(t.Context(), "", "apply", "--recursive", "--filename", path)
		return err
	})
	cluster.MustKubectl("wait", "-n", "shop", "pvc/bound", "pvc/chosen", "--for=jsonpath={.status.phase}=Bound", "--timeout=90s")
	cluster.MustKubectl("wait", "-n", "shop", "pvc/data-db-0", "--for=create", "--timeout=90s")
}

// Objects of at least 40 kinds are mirrored, and the mirror is applied to a second cluster, which is mirrored in turn. Both
// mirrors must equal the manifests that were first applied.
func TestAMirrorRestoresToAnotherClusterAndMirrorsAlike(t *testing.T) {
	f := fleet.Alone(t)
	fleet.Require(t, "sops")
	f.Start("--additional-sensitive-resources=example.com/credentials")
	f.UsePrivateSpoke(fleet.WithAdmission)
	f.Spoke.RunControllers()
	second := f.NewSpoke(fleet.WithAdmission, "service-cluster-ip-range=10.77.0.0/24")
	second.RunControllers()

	authored := objectsByName{}
	authored.add(t, fleet.ReadFile(t, "testdata/restore/definitions.yaml"))
	authored.add(t, fleet.ReadFile(t, "testdata/restore/objects.yaml"))
	kinds := sets.New[string]()
	for _, object := range authored {
		kinds.Insert(object.GetKind())
	}
	require.GreaterOrEqual(t, len(kinds), 40)
	applyUntilDone(t, f.Spoke, "testdata/restore")
	// This is too large for a client-side apply.
	large := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: large}, data: {text: " + strings.Repeat("x", 300_000) + "}}"
	authored.add(t, large)
	f.Spoke.Apply(large, "--server-side")
	f.Spoke.MustKubectl("wait", "-n", "shop", "deployment/web", "--for=condition=Progressing", "--timeout=90s")

	identity := newIdentity(t)
	m := f.NewMirror("*")
	m.WatchAll(fleet.NamespacesNamed("shop", "aux"))
	m.Rule.Spec.Rules = append(m.Rule.Spec.Rules, v1alpha1.NamespacedResourceRule{
		ResourceRule: v1alpha1.ResourceRule{Resources: []string{"endpoints"}}, SourceNamespace: "aux",
	})
	encryptFor(m, identity)
	clusterRule := m.ClusterRule("*")
	f.Hub.Create(clusterRule)
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")

	folder := filepath.Join(f.Repo.Clone(), "east")
	mirrored := decryptFolder(t, folder, identity)
	delete(mirrored, "Namespace /"+f.Name)
	// Beside what was applied, the mirror has the StatefulSet's claim, and the claim that the binder has given a volume.
	const claim = "PersistentVolumeClaim shop/data-db-0"
	authored[claim] = mirrored[claim]
	require.NoError(t, unstructured.SetNestedStringMap(authored["PersistentVolume /any"].Object,
		map[string]string{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "shop", "name": "bound"}, "spec", "claimRef"))
	requireSame(t, authored, mirrored)
	paths := sets.New[string]()
	for _, path := range f.Repo.Files() {
		require.NotRegexp(t, `[<>:"|?*\\ ]|/(aux|con|nul|kustomization)[./]`, path)
		paths.Insert(strings.ToLower(path))
	}
	require.Len(t, paths, len(f.Repo.Files()), "no two paths differ only in case")

	// A target that adopts the original manifests must leave them unchanged, despite everything that the API server has added to
	// the objects.
	adopted := f.Repo.OnBranch("adopted")
	adopted.Commit("definitions.yaml", fleet.ReadFile(t, "testdata/restore/definitions.yaml"),
		"objects.yaml", fleet.ReadFile(t, "testdata/restore/objects.yaml"))
	adopter, adopterRule := m.Sibling("adopter", ".")
	adopter.Spec.Branch, adopter.Spec.GitEdits = adopted.Branch, v1alpha1.GitEditsRevert
	adopterClusterRule := m.ClusterRule("*")
	adopterClusterRule.Name, adopterClusterRule.Spec.TargetRef.Name = "adopter", "adopter"
	f.Hub.Create(adopterClusterRule, adopterRule, adopter)
	f.Hub.WaitForReady(adopterClusterRule, adopterRule)
	f.Hub.WaitFor(adopter, "Complete", "False/ObjectsSkipped")
	require.EqualValues(t, 1, adopter.Status.Skipped, "only a restore needs the StatefulSet's claim")
	require.ElementsMatch(t, []string{"definitions.yaml", "objects.yaml", "shop/configmaps/large.yaml", "_cluster/namespaces/" + f.Name + ".yaml"}, adopted.Files())
	require.Empty(t, f.Repo.Git("diff", adopted.Log("%H")[0], adopted.Branch, "--", "definitions.yaml", "objects.yaml"))
	f.Hub.Delete(adopter)

	largeFile := filepath.Join(t.TempDir(), "large.yaml")
	require.NoError(t, os.Rename(filepath.Join(folder, "shop/configmaps/large.yaml"), largeFile))
	applyUntilDone(t, second, folder)
	second.MustKubectl("apply", "--server-side", "--filename", largeFile)
	clusterRule = m.ClusterRule("*")
	clusterRule.Name, clusterRule.Spec.TargetRef.Name = f.Name+"-west", "west"
	f.Hub.Create(clusterRule)
	west := addWest(f, m, second)
	f.Hub.WaitForReady(clusterRule)
	f.Hub.WaitFor(west.Target, "Complete", "True")

	restored := decryptFolder(t, filepath.Join(f.Repo.Clone(), "west"), identity)
	delete(restored, "Namespace /"+f.Name)
	requireSame(t, authored, restored)
	differing := f.Repo.Git("diff", "--numstat", "--ignore-matching-lines=^# Recovery record: ", "main:east", "main:west")
	require.Regexp(t, `^.*\.tideway\n(.*\.sops\.yaml\n){3}$`, differing, "kubectl restores no record, and all else is the same to the byte")
}

func TestAChosenAddressIsKeptAndAnAllocatedOneIsNot(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {namespace: %s, name: chosen}
spec: {clusterIP: 10.0.0.9, type: NodePort, ports: [{port: 80}]}`, f.Name))
	f.Mirror("services")
	file := "east/" + f.Name + "/services/chosen.yaml"
	require.Contains(t, f.Repo.Read(file), "spec:\n  clusterIP: \"10.0.0.9\"\n  ports:\n  - port: 80\n  type: NodePort\n")

	// Without managedFields, a chosen address looks like an allocated address. It is then left out, because another cluster may
	// refuse it.
	f.Spoke.MustKubectl("patch", "service", "chosen", "-n", f.Name, "--type=merge", "-p", `{"metadata":{"managedFields":[{}]}}`)
	f.Repo.WaitForText(file, "spec:\n  ports:\n  - port: 80\n  type: NodePort\n")
	f.Spoke.MustKubectl("delete", "service", "chosen", "-n", f.Name)
}

func TestADefaultThatChangesIsWrittenOut(t *testing.T) {
	f := fleet.For(t)
	crd := widgetCRD(f, "v1")
	setDefault := func(teeth string) {
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties = map[string]apiextensionsv1.JSONSchemaProps{
			"teeth": {Type: "integer", Default: &apiextensionsv1.JSON{Raw: []byte(teeth)}},
		}
	}
	setDefault("12")
	f.Spoke.Create(crd)
	file := applyWidget(t, f, "v1", "gear", "teeth: 12")
	m := f.NewMirror("widgets")
	m.Rule.Spec.Rules[0].APIGroups = []string{widgetGroup(f)}
	m.Start()
	require.Contains(t, f.Repo.Read(file), "kind: Widget")
	require.NotContains(t, f.Repo.Read(file), "teeth")

	f.Spoke.Update(crd, func() { setDefault("20") })
	f.Repo.WaitForText(file, "teeth: 12")
}
