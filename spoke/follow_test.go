package spoke

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// writableAPI plays an API server at one address, and records the writes that it has accepted.
type writableAPI struct {
	fakeEngaged
	host, uid string
	// failure, if set, answers every request.
	failure roundTripper
	writes  []string
}

func (a *writableAPI) GetConfig() *rest.Config     { return &rest.Config{Host: a.host, QPS: -1} }
func (a *writableAPI) GetHTTPClient() *http.Client { return &http.Client{Transport: a} }

func (a *writableAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	if a.failure != nil {
		return a.failure(request)
	}
	if request.Method != http.MethodGet {
		a.writes = append(a.writes, request.URL.String()+" "+string(body))
	}
	return respond(http.StatusOK, `{"metadata": {"uid": "`+a.uid+`"}}`), nil
}

func TestFollowingTransport(t *testing.T) {
	closed := func(*http.Request) (*http.Response, error) {
		return nil, errors.New("use of closed network connection")
	}
	revoked := func(*http.Request) (*http.Response, error) { return refuse(http.StatusUnauthorized, ""), nil }
	errFenced := errors.New("fenced")
	for name, test := range map[string]struct {
		oldFailure roundTripper
		// The new connection, to the cluster with newUID, comes after this delay.
		delay  time.Duration
		newUID string
		// fencedAfter is when the guard starts to refuse.
		fencedAfter time.Duration
		wantErr     error
	}{
		"a connection that was replaced between two requests": {newUID: fakeClusterID},
		"a connection that breaks before it is replaced":      {oldFailure: closed, delay: 3 * time.Second, newUID: fakeClusterID},
		"a token that is revoked before it is renewed":        {oldFailure: revoked, delay: 3 * time.Second, newUID: fakeClusterID},
		"a kubeconfig for another cluster":                    {newUID: "west-uid", wantErr: errOtherCluster},
		"another cluster after a break":                       {oldFailure: closed, delay: time.Second, newUID: "west-uid", wantErr: errOtherCluster},
		"a lease that is lost during the break": {
			oldFailure: closed, delay: 3 * time.Second, newUID: fakeClusterID, fencedAfter: time.Second, wantErr: errFenced,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				old := &writableAPI{host: "http://old.invalid/proxy", uid: fakeClusterID}
				renewed := &writableAPI{host: "http://new.invalid", uid: test.newUID}
				c := connectTo(t, old)
				connect := func(api *writableAPI) {
					conn, err := c.newConnection(t.Context(), api)
					require.NoError(t, err)
					c.mu.Lock()
					defer c.mu.Unlock()
					c.conn = conn
					c.retryNow()
				}
				connect(old)
				start := time.Now()
				guard := func(next http.RoundTripper) http.RoundTripper {
					if test.fencedAfter > 0 && time.Since(start) > test.fencedAfter {
						return roundTripper(func(*http.Request) (*http.Response, error) { return nil, errFenced })
					}
					return next
				}
				config, transport, err := c.FollowingTransport(t.Context(), fakeClusterID, guard)
				require.NoError(t, err)

				old.failure = test.oldFailure
				time.AfterFunc(test.delay, func() { connect(renewed) })
				synctest.Wait()
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, config.Host+"/api/v1/x", strings.NewReader("data"))
				require.NoError(t, err)
				response, err := transport.RoundTrip(request)

				require.ErrorIs(t, err, test.wantErr)
				require.Empty(t, old.writes)
				if test.wantErr != nil {
					require.Empty(t, renewed.writes)
					return
				}
				require.NoError(t, response.Body.Close())
				require.Equal(t, []string{"http://new.invalid/api/v1/x data"}, renewed.writes)
			})
		})
	}
}
