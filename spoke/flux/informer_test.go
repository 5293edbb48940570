package flux

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/latewatch"
)

// endlessCluster is a transport with Kustomizations that never end: in the pages of its list, or else in its watch.
type endlessCluster struct{ inList bool }

func (c endlessCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	const object = `{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "n%d"}}`
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	const list = `{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "KustomizationList", "metadata": {"continue": %q}, "items": [%s]}`
	switch {
	case path.Base(request.URL.Path) != kustomizationResource.Resource:
		recorder.Body.WriteString(`{"preferredVersion": {"version": "v1"}, "versions": [{"version": "v1"}]}`)
	case request.URL.Query().Has("watch"):
		for i := range maxObjects + 1 {
			fmt.Fprintf(recorder.Body, `{"type": "ADDED", "object": `+object+"}\n", i)
		}
		response := recorder.Result()
		open, _ := io.Pipe()
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(response.Body, open), open}
		return response, nil
	case c.inList:
		fmt.Fprintf(recorder.Body, list, "more", strings.Repeat(fmt.Sprintf(object, 0)+",", 499)+fmt.Sprintf(object, 0))
	default:
		fmt.Fprintf(recorder.Body, list, "", "")
	}
	return recorder.Result(), nil
}

func TestAClusterWithEndlessKustomizationsIsUnknown(t *testing.T) {
	// One of client-go's error handlers would sleep from the fake clock's time until the real one's.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	t.Cleanup(func() { utilruntime.ErrorHandlers = handlers })
	for _, inList := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			config := &rest.Config{Host: "http://cluster.invalid", Transport: endlessCluster{inList: inList}, QPS: -1}
			nodes, err := startInformer(t.Context(), config, kustomizationResource.GroupResource(), parseNode, func() {})
			require.NoError(t, err)
			time.Sleep(200 * time.Millisecond)
			_, listed, err := nodes.list()
			require.False(t, listed)
			require.ErrorContains(t, err, latewatch.ErrTooManyObjects.Error())
		})
	}
}
