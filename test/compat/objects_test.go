package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// objects are the objects of one cluster, by kind/namespace/name.
type objects map[string]*unstructured.Unstructured

func (o objects) add(object *unstructured.Unstructured) {
	o[path.Join(object.GetKind(), object.GetNamespace(), object.GetName())] = object
}

func (o objects) keys() []string { return slices.Sorted(maps.Keys(o)) }

// without returns the objects that others does not have.
func (o objects) without(others objects) objects {
	rest := maps.Clone(o)
	maps.DeleteFunc(rest, func(key string, _ *unstructured.Unstructured) bool { return others[key] != nil })
	return rest
}

// isReconciled reports whether the hub keeps a status for the object.
func isReconciled(object *unstructured.Unstructured) bool {
	isApproval := object.GetKind() == "RolloutApproval" || object.GetKind() == "ReleaseApproval"
	return object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group && !isApproval
}

// unrecordedKinds expire, are installed before a recording is loaded, or belong to the API server.
var unrecordedKinds = []string{"Event", "CustomResourceDefinition", "APIService", "ComponentStatus", "IPAddress", "ServiceCIDR", "Service"}

// listObjects lists every kind that the cluster serves, so that a recording misses nothing that a version has begun to store.
func listObjects(t *testing.T, cluster fleet.TestCluster) objects {
	t.Helper()
	client, err := discovery.NewDiscoveryClientForConfig(cluster.Config)
	require.NoError(t, err)
	groups, err := client.ServerPreferredResources()
	require.NoError(t, err)

	all := objects{}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if !slices.Contains(resource.Verbs, "list") || slices.Contains(unrecordedKinds, resource.Kind) {
				continue
			}
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			require.NoError(t, cluster.Client.List(t.Context(), list))
			for _, object := range list.Items {
				isHelmRelease := object.GetLabels()["owner"] == "helm"
				if object.GetNamespace() != metav1.NamespaceSystem && !isHelmRelease {
					all.add(&object)
				}
			}
		}
	}
	return all
}

// writeObjects writes a file for each kind.
func writeObjects(t *testing.T, dir string, all objects) {
	t.Helper()
	files := map[string][]byte{}
	for _, key := range all.keys() {
		name := strings.ToLower(all[key].GetKind()) + ".yaml"
		files[name] = fmt.Appendf(files[name], "---\n%s", encodeObject(t, all[key]))
	}
	for name, content := range files {
		writeFile(t, filepath.Join(dir, name), content)
	}
}

// encodeObject puts each entry of managedFields on one line, since they would else be most of a recording.
func encodeObject(t *testing.T, object *unstructured.Unstructured) []byte {
	t.Helper()
	object = object.DeepCopy()
	metadata := "\nmetadata:\n"
	if len(object.GetManagedFields()) > 0 {
		metadata += "  managedFields:\n"
	}
	var entries []string
	for _, entry := range object.GetManagedFields() {
		line, err := json.Marshal(entry)
		require.NoError(t, err)
		entries = append(entries, "  - "+string(line)+"\n")
	}
	metadata += strings.Join(entries, "")
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	text, err := yaml.Marshal(object)
	require.NoError(t, err)
	return bytes.Replace(text, []byte("\nmetadata:\n"), []byte(metadata), 1)
}

// readObjects reads what writeObjects has written, after passing the text through edit.
func readObjects(t *testing.T, dir string, edit func(text string) string) objects {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	require.NoError(t, err)
	all := objects{}
	for _, file := range files {
		for document := range strings.SplitSeq(edit(string(readFile(t, file))), "\n---\n") {
			object := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte(document+"\n"), object), file)
			all.add(object)
		}
	}
	return all
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return content
}

func writeFile(t *testing.T, name string, content []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, content, 0o600))
}
