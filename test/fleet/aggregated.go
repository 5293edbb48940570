package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	gearGroup      = "works.example.com"
	gearAPIVersion = gearGroup + "/v1"
)

// gearServer keeps the objects of ServeGears.
type gearServer struct {
	mu sync.Mutex
	// gears are keyed by "NAMESPACE/NAME".
	gears  map[string]*unstructured.Unstructured
	writes int
}

// ServeGears registers an aggregated API server for works.example.com/v1 with a cluster that no other test uses. The server has
// two namespaced types. A Gear can be written and listed, but not watched, and its lists have no specs, no resourceVersion and
// no selectors. A Reading is read-only, and differs in every list.
func (tc TestCluster) ServeGears() {
	tc.t.Helper()
	g := &gearServer{gears: map[string]*unstructured.Unstructured{}}
	const root, inNamespace = "/apis/" + gearAPIVersion, "/apis/" + gearAPIVersion + "/namespaces/{namespace}"
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (json.Marshaler, error){
		"GET " + root + "/gears": g.list, "GET " + inNamespace + "/gears": g.list, "POST " + inNamespace + "/gears": g.create,
		inNamespace + "/gears/{name}": g.change, "GET " + root + "/readings": g.read, "GET " + inNamespace + "/readings": g.read,
	} {
		mux.HandleFunc(pattern, g.serve(handle))
	}
	mux.HandleFunc("GET "+root, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gearAPIVersion,
			APIResources: []metav1.APIResource{
				{Name: "gears", Kind: "Gear", Namespaced: true, Verbs: []string{"create", "delete", "get", "list", "patch"}},
				{Name: "readings", Kind: "Reading", Namespaced: true, Verbs: []string{"list", "watch"}},
			},
		})
	})
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	tc.t.Cleanup(server.Close)

	address := server.Listener.Addr().(*net.TCPAddr)
	tc.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: gears}, spec: {type: ExternalName, externalName: %q}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.%[3]s}
spec: {group: %[3]s, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
  service: {namespace: default, name: gears, port: %[2]d}}`, address.IP.String(), address.Port, gearGroup))
	Eventually(tc.t, func() error {
		_, err := tc.Kubectl(tc.t.Context(), "", "get", "gears")
		return err
	})
}

// serve returns a handler that calls handle with the server locked, and sends the result or the error.
func (g *gearServer) serve(handle func(*http.Request) (json.Marshaler, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		result, err := handle(r)
		if err == nil {
			_ = json.NewEncoder(w).Encode(result)
			return
		}
		status := apierrors.NewBadRequest(err.Error()).ErrStatus
		if apierrors.IsNotFound(err) {
			status = apierrors.NewNotFound(schema.GroupResource{Group: gearGroup, Resource: "gears"}, r.PathValue("name")).ErrStatus
		}
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func (g *gearServer) list(r *http.Request) (json.Marshaler, error) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(gearAPIVersion)
	list.SetKind("GearList")
	for _, gear := range g.gears {
		if namespace := r.PathValue("namespace"); namespace == "" || namespace == gear.GetNamespace() {
			abridged := maps.Clone(gear.Object)
			delete(abridged, "spec")
			list.Items = append(list.Items, unstructured.Unstructured{Object: abridged})
		}
	}
	return list, nil
}

func (g *gearServer) read(*http.Request) (json.Marshaler, error) {
	g.writes++
	const list = `{"apiVersion": %q, "kind": "ReadingList", "items": [{"metadata": {"namespace": "default", "name": "speed"}, "value": %d}]}`
	return json.RawMessage(fmt.Sprintf(list, gearAPIVersion, g.writes)), nil
}

func (g *gearServer) create(r *http.Request) (json.Marshaler, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	return g.store(r, body)
}

// change answers a get, a merge patch or a delete.
func (g *gearServer) change(r *http.Request) (json.Marshaler, error) {
	key := r.PathValue("namespace") + "/" + r.PathValue("name")
	gear, exists := g.gears[key]
	switch {
	case !exists:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, key)
	case r.Method == http.MethodDelete:
		delete(g.gears, key)
		return gear, nil
	case r.Method == http.MethodGet:
		return gear, nil
	}
	patch, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	before, err := gear.MarshalJSON()
	if err != nil {
		return nil, err
	}
	after, err := jsonpatch.MergePatch(before, patch)
	if err != nil {
		return nil, err
	}
	return g.store(r, after)
}

func (g *gearServer) store(r *http.Request, text []byte) (json.Marshaler, error) {
	gear := &unstructured.Unstructured{}
	if err := gear.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	g.writes++
	gear.SetResourceVersion(strconv.Itoa(g.writes))
	gear.SetNamespace(r.PathValue("namespace"))
	g.gears[gear.GetNamespace()+"/"+gear.GetName()] = gear
	return gear, nil
}
