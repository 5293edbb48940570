package compat

import (
	"path/filepath"
	"regexp"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/test/fleet"
)

const (
	// clusterIDKey is the object whose UID identifies a cluster.
	clusterIDKey = "Namespace/kube-system"
	// kubeconfigKey is the Secret in which tideway join has stored the spoke's address and a token. Both are good for one run only.
	kubeconfigKey = "Secret/" + fleet.HubNamespace + "/kubeconfig-east"
	// artifactsURL stands for the address of source-controller. The hub goes there without a proxy, so it cannot have a name.
	artifactsURL = "${ARTIFACTS}"
)

// save writes the objects that the clusters have gained since before, the repositories, and all that the hub has downloaded.
func (r *recorder) save(dir string, before map[string]objects) {
	artifact, err := fleet.Fetch(r.t.Context(), r.Hub.MustKubectl("get", "--namespace", namespace, "gitrepository/releases", "-o", "jsonpath={.status.artifact.url}"))
	require.NoError(r.t, err)
	writeFile(r.t, filepath.Join(dir, "artifact.tar.gz"), []byte(artifact))
	writeFile(r.t, filepath.Join(dir, "module.tar.gz"), r.module)
	writeFile(r.t, filepath.Join(dir, "recorded-at.txt"), []byte(time.Now().UTC().Format(time.RFC3339)+"\n"))
	writeRepo(r.t, filepath.Join(dir, "mirror"), r.Repo)
	writeRepo(r.t, filepath.Join(dir, "sources"), r.sources)
	writeFile(r.t, filepath.Join(dir, "history.json"), []byte(r.history()))

	for name, cluster := range r.clusters() {
		delete(before[name], clusterIDKey)
		gained := listObjects(r.t, cluster).without(before[name])
		for key, object := range gained {
			r.removeAddresses(key, object)
			assert.NotRegexp(r.t, `127\.0\.0\.1|`+regexp.QuoteMeta(filepath.Dir(r.t.TempDir())), string(encodeObject(r.t, object)), "%s is good for this run only", key)
		}
		writeObjects(r.t, filepath.Join(dir, name), gained)
	}
}

var loopbackURL = regexp.MustCompile(`^http://127\.0\.0\.1:\d+`)

// removeAddresses takes out of an object what load has to fill in.
func (r *recorder) removeAddresses(key string, object *unstructured.Unstructured) {
	if key == kubeconfigKey {
		r.setSecretValue(object, "value", r.spokeKubeconfig(object, "https://east.test", nil, "renewed-at-load"))
	}
	if url, found, _ := unstructured.NestedString(object.Object, "status", "artifact", "url"); found {
		require.NoError(r.t, unstructured.SetNestedField(object.Object, loopbackURL.ReplaceAllLiteralString(url, artifactsURL), "status", "artifact", "url"))
	}
}
