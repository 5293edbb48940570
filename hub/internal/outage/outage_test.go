package outage

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
)

// refused stands for a refused connection, in place of an HTTP status.
const refused = 0

// server answers with a status that depends on the time since its creation, and on whether the request is a probe.
type server struct {
	created time.Time
	status  func(age time.Duration, probe bool) int
}

func (s server) RoundTrip(request *http.Request) (*http.Response, error) {
	status := s.status(time.Since(s.created), request.URL.Path == "/readyz")
	if status == refused {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func TestAReadWaitsOutAnOutage(t *testing.T) {
	const outage = 2 * time.Minute
	downAs := func(status int) func(time.Duration, bool) int {
		return func(age time.Duration, _ bool) int {
			if age < outage {
				return status
			}
			return http.StatusOK
		}
	}
	always := func(probes, others int) func(time.Duration, bool) int {
		return func(_ time.Duration, probe bool) int { return map[bool]int{true: probes, false: others}[probe] }
	}
	for name, tc := range map[string]struct {
		method string
		status func(time.Duration, bool) int
		want   int
		took   time.Duration
	}{
		"a server that is down":               {http.MethodGet, downAs(refused), http.StatusOK, outage},
		"a load balancer without backend":     {http.MethodGet, downAs(http.StatusBadGateway), http.StatusOK, outage},
		"a write is never sent twice":         {http.MethodPut, downAs(refused), refused, 0},
		"a missing object is an answer":       {http.MethodGet, always(http.StatusOK, http.StatusNotFound), http.StatusNotFound, 0},
		"an outage that outlasts the context": {http.MethodGet, always(refused, refused), refused, time.Hour},
		"a server that forbids everything while it starts": {http.MethodGet, func(age time.Duration, probe bool) int {
			if age > outage-5*time.Second && age < outage {
				return http.StatusForbidden
			}
			return downAs(refused)(age, probe)
		}, http.StatusOK, outage},
		"a server that serves but never becomes ready": {http.MethodGet, func(age time.Duration, probe bool) int {
			if probe {
				return http.StatusInternalServerError
			}
			return downAs(refused)(age, probe)
		}, http.StatusOK, outage},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				transport := newWaitingTransport(server{began, tc.status}, "/readyz")
				var requests sync.WaitGroup
				for range 3 {
					requests.Go(func() {
						assert.Equal(t, tc.want, send(t, transport, tc.method))
						assert.Equal(t, tc.took, time.Since(began))
					})
				}
				requests.Wait()
			})
		})
	}
}

func TestARequestThatFailsOnAReadyServerGetsItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		broken := server{began, func(_ time.Duration, probe bool) int {
			return map[bool]int{true: http.StatusOK, false: http.StatusInternalServerError}[probe]
		}}
		require.Equal(t, http.StatusInternalServerError, send(t, newWaitingTransport(broken, "/readyz"), http.MethodGet))
		require.Equal(t, maxFailures*probeInterval, time.Since(began))
	})
}

// send returns the status of the response to a request that may take an hour.
func send(t *testing.T, transport http.RoundTripper, method string) int {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	response, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/api/v1/secrets", nil))
	if err != nil {
		return refused
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestCovers(t *testing.T) {
	live := versions{"a": "9", "b": "20"}
	for name, tc := range map[string]struct {
		cached versions
		want   bool
	}{
		"the same objects":          {versions{"a": "9", "b": "20"}, true},
		"an update after the list":  {versions{"a": "31", "b": "20"}, true},
		"a create after the list":   {versions{"a": "9", "b": "20", "c": "31"}, true},
		"an update that was missed": {versions{"a": "9", "b": "8"}, false},
		"a create that was missed":  {versions{"a": "9"}, false},
		"a delete that was missed":  {versions{"a": "9", "b": "20", "c": "5"}, false},
	} {
		assert.Equal(t, tc.want, covers(tc.cached, live, "30"), name)
	}
}

func TestCatchUpWaitsForAPolicyThatTheCacheLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scheme := runtime.NewScheme()
		require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
		policy := &v1alpha1.ClusterPolicy{}
		policy.Name, policy.UID = "strict", "1"
		server := fake.NewClientBuilder().WithScheme(scheme).WithObjects(policy).Build()
		resumes := time.Now().Add(time.Minute)
		cache := interceptor.NewClient(server, interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
				if time.Now().Before(resumes) {
					return nil
				}
				return c.List(ctx, list)
			},
		})
		CatchUp(t.Context(), server, cache)
		require.WithinRange(t, time.Now(), resumes.Add(reconcileTime), resumes.Add(10*time.Second))
	})
}
