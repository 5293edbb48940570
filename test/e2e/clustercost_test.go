package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/test/fleet"
)

func TestEveryVersionOfAPersonsPodIsMirroredThoughOnlyMetadataIsWatched(t *testing.T) {
	f := fleet.For(t)
	var watchesMetadata atomic.Bool
	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if fleet.IsWatch(r) && path.Base(r.URL.Path) == "pods" {
			watchesMetadata.Store(strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"))
		}
		backend.ServeHTTP(w, r)
	})
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: name},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: name + ":1"}}},
		}
	}
	generate := func(name string) *corev1.Pod {
		p := pod(name)
		owner := f.ConfigMap("owner-of-"+name, "")
		f.Spoke.Create(owner)
		p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		require.NoError(t, f.Spoke.Client.Create(t.Context(), p, client.FieldOwner("kube-controller-manager")))
		return p
	}
	file := func(name string) string { return "east/" + f.Name + "/pods/" + name + ".yaml" }
	listed := generate("listed")
	m := f.NewMirror("pods")
	m.SetCommitWindow(0)
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	watched := generate("watched")
	require.True(t, watchesMetadata.Load())

	// The Pod is gone before the hub could get it.
	brief, lasting := pod("brief"), pod("lasting")
	f.Spoke.Create(brief)
	f.Spoke.Delete(brief)
	f.Spoke.Create(lasting)
	f.Repo.WaitForFiles(file("lasting"))
	require.Contains(t, f.Repo.History(), "+    image: brief:1")
	require.False(t, watchesMetadata.Load())

	// A Pod that a person takes over is mirrored from then on.
	f.Spoke.Update(watched, func() { watched.OwnerReferences, watched.Labels = nil, map[string]string{"debug": "true"} })
	f.Repo.WaitForText(file("watched"), "image: watched:1")

	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].IncludeGenerated = true })
	f.Repo.WaitForText(file("listed"), "image: listed:1")

	// The document of a Pod that still exists is not pruned, but its deletion is seen.
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].IncludeGenerated = false })
	f.Hub.WaitUntil(m.Target, func() bool {
		return m.Target.Status.Retention != nil && m.Target.Status.Retention.RetainedDocuments == 1
	})
	require.Contains(t, f.Repo.Files(), file("listed"))
	f.Spoke.Delete(listed)
	f.Repo.WaitForFiles(file("lasting"), file("watched"))
}

func TestASpokeThatServesWithoutEndIsBlockedAndLosesNothing(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	m := f.Mirror("configmaps")
	f.Repo.WaitForFiles(f.File("prices"))

	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		switch {
		case path.Base(r.URL.Path) != "configmaps":
			backend.ServeHTTP(w, r)
		case fleet.IsWatch(r) || r.URL.Query().Get("limit") == "1":
			w.WriteHeader(http.StatusGone)
		default:
			_, err := fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"namespace": %q, "name": "a"}, "data": {"k": "`, f.Name)
			for filler := strings.Repeat("x", 1<<16); err == nil; {
				_, err = io.WriteString(w, filler)
			}
		}
	})
	require.Contains(t, f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked"), "more than 32 MiB")
	require.Equal(t, []string{f.File("prices")}, f.Repo.Files())

	f.Link.Restore()
	f.RequestReconcile(m.Rule)
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAnObjectWhoseYAMLWouldTakeGigabytesIsRefusedAlone(t *testing.T) {
	f := fleet.For(t)
	group := f.Name + ".example.com"
	f.Spoke.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: nests.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {plural: nests, kind: Nest},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group))
	const depth = 3000
	for name, spec := range map[string]string{
		"flat": "[0]",
		"deep": strings.Repeat("[", depth) + strings.Repeat("0,", 300_000) + "0" + strings.Repeat("]", depth),
	} {
		object := fmt.Sprintf(`{"apiVersion": "%s/v1", "kind": "Nest", "metadata": {"name": %q}, "spec": %s}`, group, name, spec)
		fleet.Eventually(t, func() error {
			_, err := f.Spoke.Kubectl(t.Context(), object, "create", "--raw", "/apis/"+group+"/v1/namespaces/"+f.Name+"/nests", "-f", "-")
			return err
		})
	}
	m := f.NewMirror("nests").Create()
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Len(t, m.Target.Status.Refused, 1)
	require.Contains(t, m.Target.Status.Refused[0].Message, "nested too deeply")
	f.Repo.WaitForFiles("east/" + f.Name + "/" + group + "/nests/flat.yaml")
}
