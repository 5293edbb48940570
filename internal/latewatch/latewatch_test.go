package latewatch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// lateCluster is a transport whose group example.com answers with a status that the test sets.
// The group prefers v2, but has its widgets only in v1.
type lateCluster struct {
	groupStatus atomic.Int64
	watched     atomic.Pointer[string]
}

func (c *lateCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		c.watched.Store(&request.URL.Path)
		noEvents, _ := io.Pipe()
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: noEvents}, nil
	}
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	switch request.URL.Path {
	case "/apis/example.com":
		response.WriteHeader(int(c.groupStatus.Load()))
		response.Body.WriteString(`{"preferredVersion": {"version": "v2"}, "versions": [{"version": "v1"}, {"version": "v2"}]}`)
	case "/apis/example.com/v1/widgets":
		response.Body.WriteString(`{"apiVersion": "example.com/v1", "kind": "WidgetList", "items": [{"metadata": {"name": "a"}}]}`)
	default:
		response.WriteHeader(http.StatusNotFound)
	}
	return response.Result(), nil
}

func TestTheInformerTellsMissingFromUnknownAndSyncsOnceTheResourceIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &lateCluster{}
		cluster.groupStatus.Store(http.StatusNotFound)
		results := make(chan error, 10)
		config := &rest.Config{Host: "http://cluster.invalid", Transport: cluster}
		informer, err := NewInformer(config, schema.GroupResource{Group: "example.com", Resource: "widgets"}, Unlimited, func(err error) { results <- err })
		require.NoError(t, err)
		start := time.Now()
		go informer.RunWithContext(t.Context())
		require.ErrorIs(t, <-results, ErrNotServed)

		cluster.groupStatus.Store(http.StatusServiceUnavailable)
		err = <-results
		require.Error(t, err)
		require.NotErrorIs(t, err, ErrNotServed)
		require.False(t, informer.HasSynced())

		cluster.groupStatus.Store(http.StatusOK)
		require.NoError(t, <-results)
		require.Equal(t, 2*Interval, time.Since(start))
		synctest.Wait()
		require.Equal(t, []string{"a"}, informer.GetStore().ListKeys())
		require.Equal(t, "/apis/example.com/v1/widgets", *cluster.watched.Load())
	})
}
