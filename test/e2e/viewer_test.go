package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

var openAPI = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile("../../hub/server/dashboard/openapi.yaml")
})

// dashboardClient is a client of the dashboard's API. It checks every response against the OpenAPI document.
type dashboardClient struct {
	t          *testing.T
	url, token string
}

// newDashboardClient creates a ServiceAccount, binds it to some of the chart's roles in a namespace, and returns a client with its token.
func newDashboardClient(t *testing.T, f *fleet.Fleet, namespace, name string, roles ...string) dashboardClient {
	t.Helper()
	f.Hub.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	for _, role := range roles {
		f.Hub.MustKubectl("-n", namespace, "create", "rolebinding", name+"-"+role, "--clusterrole", role, "--serviceaccount", namespace+":"+name)
	}
	// Wait until the bindings are in effect, because the dashboard caches a denial for a while.
	fleet.Eventually(t, func() error {
		rights, err := f.Hub.Kubectl(t.Context(), "", "auth", "can-i", "--list", "-n", namespace, "--as", "system:serviceaccount:"+namespace+":"+name)
		if strings.Count(rights, "gittargets.tideway.dev") < len(roles) {
			return fmt.Errorf("the rights are only %s: %w", rights, err)
		}
		return nil
	})
	token, err := f.Hub.Token(t.Context(), namespace, name)
	require.NoError(t, err)
	return dashboardClient{t: t, url: f.Operator.DashboardURL, token: token}
}

// tenantOf returns a client that may see the GitTargets in the test's namespace, and their content.
func tenantOf(t *testing.T, f *fleet.Fleet) dashboardClient {
	t.Helper()
	return newDashboardClient(t, f, f.Name, "tenant", "tideway-view", "tideway-content")
}

func adminOf(t *testing.T, f *fleet.Fleet) dashboardClient {
	t.Helper()
	return dashboardClient{t: t, url: f.Operator.DashboardURL, token: f.Hub.Config.BearerToken}
}

func (v dashboardClient) open(route string) *http.Response {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.url+"/api/v1/"+route, nil)
	require.NoError(v.t, err)
	request.Header.Set("Authorization", "Bearer "+v.token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(v.t, err)
	return response
}

// request sends a GET request for a route under /api/v1/, checks the response against the OpenAPI document, and returns its status
// and body.
func (v dashboardClient) request(route string) (status int, body string) {
	v.t.Helper()
	response := v.open(route)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)

	document, err := openAPI()
	require.NoError(v.t, err)
	router, err := legacy.NewRouter(document)
	require.NoError(v.t, err)
	response.Request.URL.Scheme, response.Request.URL.Host = "", ""
	documented, _, err := router.FindRoute(response.Request)
	require.NoError(v.t, err, route)
	answer := documented.Operation.Responses.Default()
	if response.StatusCode == http.StatusOK {
		answer = documented.Operation.Responses.Status(http.StatusOK)
		for name := range response.Request.URL.Query() {
			require.NotNil(v.t, documented.Operation.Parameters.GetByInAndName("query", name), "the parameter %s of %s", name, route)
		}
	}
	requireDocumented(v.t, answer.Value.Content.Get("application/json").Schema.Value, text)
	return response.StatusCode, string(text)
}

// get is like request, but requires the status 200.
func (v dashboardClient) get(route string) string {
	v.t.Helper()
	status, body := v.request(route)
	require.Equal(v.t, http.StatusOK, status, "%s: %s", route, body)
	return body
}

// waitFor requests a route until the response contains text, and returns that response.
func (v dashboardClient) waitFor(route, text string) (body string) {
	v.t.Helper()
	fleet.Eventually(v.t, func() error {
		_, body = v.request(route)
		if !strings.Contains(body, text) {
			return fmt.Errorf("%s lacks %s: %s", route, text, body)
		}
		return nil
	})
	return body
}

// events opens the event stream. The returned function reads up to an event that contains text, and returns all that this call
// has read.
func (v dashboardClient) events() (until func(text string) string) {
	v.t.Helper()
	response := v.open("events")
	v.t.Cleanup(func() { _ = response.Body.Close() })
	document, err := openAPI()
	require.NoError(v.t, err)
	stream := bufio.NewReader(response.Body)
	return func(text string) (read string) {
		// The server sends an event every five seconds, so no read blocks for ever, and the limit on n ends the loop.
		for n := 0; !strings.Contains(read, text); n++ {
			var name, data string
			for _, line := range []*string{&name, &data, new(string)} {
				*line, err = stream.ReadString('\n')
				require.NoError(v.t, err, read)
			}
			require.Less(v.t, n, 200, read)
			schema := map[string]string{"event: fleet\n": "Update", "event: refused\n": "Refusal"}[name]
			requireDocumented(v.t, document.Components.Schemas[schema].Value, []byte(strings.TrimPrefix(data, "data: ")))
			read += name + data
		}
		return read
	}
}

func requireDocumented(t *testing.T, schema *openapi3.Schema, text []byte) {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal(text, &value))
	require.NoError(t, schema.VisitJSON(value), "%s", text)
	requireKnownFields(t, schema, text)
}

// requireKnownFields requires every field in the JSON text to be documented in the schema. Validation alone allows unknown
// fields.
func requireKnownFields(t *testing.T, schema *openapi3.Schema, text []byte) {
	t.Helper()
	var (
		items  []json.RawMessage
		fields map[string]json.RawMessage
	)
	if json.Unmarshal(text, &items) == nil {
		for _, item := range items {
			requireKnownFields(t, schema.Items.Value, item)
		}
	} else if json.Unmarshal(text, &fields) == nil && schema.AdditionalProperties.Schema == nil {
		known := propertiesOf(schema)
		for name, field := range fields {
			require.NotNil(t, known[name], "the field %s of %s", name, text)
			requireKnownFields(t, known[name].Value, field)
		}
	}
}

func propertiesOf(schema *openapi3.Schema) openapi3.Schemas {
	all := openapi3.Schemas{}
	maps.Copy(all, schema.Properties)
	for _, part := range schema.AllOf {
		maps.Copy(all, propertiesOf(part.Value))
	}
	return all
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// addWest registers a second cluster, and mirrors it into the folder "west" with the same settings as m.
func addWest(f *fleet.Fleet, m *fleet.Mirror, cluster fleet.TestCluster) *fleet.Mirror {
	west := f.NewMirror()
	west.Kubeconfig.Name, west.Cluster.Name, west.Cluster.Spec = f.Name+"-west", f.Name+"-west", *m.Cluster.Spec.DeepCopy()
	west.Cluster.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(west.Kubeconfig.Name)
	west.UseKubeconfig(cluster.Kubeconfig())
	west.Target, west.Rule = m.Sibling("west", "west")
	west.Target.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(west.Cluster.Name)
	f.Hub.Create(west.Kubeconfig, west.Cluster, west.Rule, west.Target)
	f.Hub.WaitForReady(west.Rule, west.Target)
	return west
}
