package apply

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/manifest"
)

var shop = Owner{Kind: "ModuleRelease", Namespace: "team", Name: "shop"}

// fakeCluster is an http.RoundTripper that answers as much like an API server as the order of a release's requests depends on.
// Its server-side apply replaces the whole object, so field ownership is left to the end-to-end tests.
type fakeCluster struct {
	// served has the resources of each group version, and objects has each object. Both are keyed by URL path.
	served  map[string][]metav1.APIResource
	objects map[string]*unstructured.Unstructured
	// failing has the paths that answer with status 500.
	failing []string
	// requests has every request as "METHOD path". writes has the writes to a release's objects as "METHOD resource/name".
	requests, writes []string
	lastVersion      int
}

func newFakeCluster() *fakeCluster {
	return &fakeCluster{objects: map[string]*unstructured.Unstructured{}, served: map[string][]metav1.APIResource{
		"/api/v1": {
			namespacedResource("ConfigMap"), namespacedResource("ResourceQuota"), namespacedResource("Service"),
			{Name: "namespaces", Kind: "Namespace"},
			{Name: "services/status", Kind: "Service", Namespaced: true},
		},
		"/apis/batch/v1":                {namespacedResource("Job")},
		"/apis/apiextensions.k8s.io/v1": {{Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}},
	}}
}

func namespacedResource(kind string) metav1.APIResource {
	return metav1.APIResource{Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: true}
}

func (c *fakeCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests = append(c.requests, request.Method+" "+request.URL.Path)
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", runtime.ContentTypeJSON)
	answer, refusal := c.answer(request)
	if refusal != nil {
		refusal.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		response.WriteHeader(int(refusal.ErrStatus.Code))
		answer = &refusal.ErrStatus
	}
	err := json.NewEncoder(response).Encode(answer)
	return response.Result(), err
}

func (c *fakeCluster) answer(request *http.Request) (runtime.Object, *apierrors.StatusError) {
	at := request.URL.Path
	if slices.Contains(c.failing, at) {
		return nil, apierrors.NewInternalError(io.ErrClosedPipe)
	}
	if request.Method == http.MethodGet {
		return c.read(at)
	}
	sent := &unstructured.Unstructured{}
	if err := json.NewDecoder(request.Body).Decode(&sent.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if request.Method == http.MethodPost {
		at = path.Join(at, sent.GetName())
	}
	dryRun := request.URL.Query().Has("dryRun")
	if !dryRun && !strings.Contains(at, v1alpha1.InventoryNamespace) {
		c.writes = append(c.writes, request.Method+" "+path.Base(path.Dir(at))+"/"+path.Base(at))
	}
	old := c.objects[at]
	switch {
	case request.Method == http.MethodDelete:
		if len(old.GetFinalizers()) == 0 {
			delete(c.objects, at)
		}
		return old, nil
	case request.Method == http.MethodPost && old != nil:
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, sent.GetName())
	case old != nil && old.Object["immutable"] == true && !reflect.DeepEqual(old.Object["data"], sent.Object["data"]):
		return nil, invalid(field.Forbidden(field.NewPath("data"), "field is immutable when `immutable` is set"))
	}
	if old != nil {
		// A merge patch names no kind.
		sent.SetGroupVersionKind(old.GroupVersionKind())
		sent.SetUID(old.GetUID())
		sent.SetResourceVersion(old.GetResourceVersion())
	}
	if !dryRun {
		c.store(at, sent)
	}
	return sent, nil
}

func (c *fakeCluster) read(at string) (runtime.Object, *apierrors.StatusError) {
	if object := c.objects[at]; object != nil {
		return object, nil
	}
	if resources := c.served[at]; resources != nil {
		return &metav1.APIResourceList{APIResources: resources}, nil
	}
	group := &metav1.APIGroup{}
	for version := range c.served {
		if path.Dir(version) == at {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{Version: path.Base(version)})
		}
	}
	if len(group.Versions) > 0 {
		return group, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, at)
}

// store saves an object under a new resourceVersion. A CRD is established at once, and always defines example.com/v1 Widget.
func (c *fakeCluster) store(at string, object *unstructured.Unstructured) {
	c.lastVersion++
	object.SetResourceVersion(strconv.Itoa(c.lastVersion))
	if object.GetUID() == "" {
		object.SetUID(types.UID(strconv.Itoa(c.lastVersion)))
	}
	if object.GetKind() == "CustomResourceDefinition" {
		object.Object["status"] = manifest.Fields{"conditions": manifest.List{manifest.Fields{"type": "Established", "status": "True"}}}
		c.served["/apis/example.com/v1"] = append(c.served["/apis/example.com/v1"], namespacedResource("Widget"))
	}
	c.objects[at] = object
}

// open returns a new Applier, as each reconciliation has one, and forgets the requests so far.
func (c *fakeCluster) open(t *testing.T, owner Owner) *Applier {
	t.Helper()
	c.requests = nil
	c.writes = nil
	config := &rest.Config{Host: "http://cluster.invalid", QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
	applier, err := Open(config, c, owner, "")
	require.NoError(t, err)
	return applier
}

func (c *fakeCluster) sync(t *testing.T, owner Owner, release RenderedRelease) (SyncResult, error) {
	t.Helper()
	return c.open(t, owner).Sync(t.Context(), release, &SyncCache{}, func(Progress) {})
}

func (c *fakeCluster) mustSync(t *testing.T, owner Owner, release RenderedRelease) SyncResult {
	t.Helper()
	result, err := c.sync(t, owner, release)
	require.NoError(t, err)
	return result
}

// releaseOf returns a release that prunes and waits. Each step is a list of objects in YAML, without its brackets.
func releaseOf(t *testing.T, steps ...string) RenderedRelease {
	t.Helper()
	release := RenderedRelease{Namespace: "prod", Fingerprint: strings.Join(steps, "|"), Prune: true, Wait: true, Timeout: time.Minute}
	for _, step := range steps {
		text, err := yaml.YAMLToJSON([]byte("[" + step + "]"))
		require.NoError(t, err)
		var objects []json.RawMessage
		require.NoError(t, json.Unmarshal(text, &objects))
		release.Steps = append(release.Steps, objects)
	}
	return release
}

// configMap returns a ConfigMap in YAML, followed by a comma. Each action is an annotation such as "prune: disabled".
func configMap(name, value string, actions ...string) string {
	var annotations strings.Builder
	for _, action := range actions {
		fmt.Fprintf(&annotations, "action.timoni.sh/%s,", action)
	}
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}},", name, &annotations, value)
}

// plainObject returns an object in YAML that has nothing but a name, followed by a comma.
func plainObject(apiVersion, kind, name string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}},", apiVersion, kind, name)
}

func parseObject(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	fields, err := manifest.Parse([]byte(strings.TrimSuffix(text, ",")))
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func invalid(causes ...*field.Error) *apierrors.StatusError {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, "a", causes)
}

// reasonOf returns the reason of a problem, "" for nil, and "NoProblem" for any other error.
func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err, "NoProblem").Reason
}

func names[T fmt.Stringer](all []T) (texts []string) {
	for _, one := range all {
		texts = append(texts, one.String())
	}
	return texts
}
