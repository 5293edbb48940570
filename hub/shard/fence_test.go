package shard

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

type countingTransport struct{ requests int }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests++
	return &http.Response{Body: http.NoBody}, nil
}

func TestFence(t *testing.T) {
	const target = "/apis/tideway.dev/v1alpha1/namespaces/shop/gittargets/east"
	for name, tc := range map[string]struct {
		guarded      func(*http.Request) bool
		leads        bool
		method, path string
		want         error
	}{
		"a leader writes to a spoke":              {Writes, true, http.MethodDelete, "/pods/web", nil},
		"a deposed leader may still read":         {Writes, false, http.MethodGet, "/pods/web", nil},
		"a deposed leader may not write":          {Writes, false, http.MethodDelete, "/pods/web", ErrNotLeading},
		"a leader patches a status":               {OwnKinds, true, http.MethodPatch, target + "/status", nil},
		"a deposed leader may not patch one":      {OwnKinds, false, http.MethodPatch, target + "/status", ErrNotLeading},
		"a deposed leader may not delete a child": {OwnKinds, false, http.MethodDelete, target, ErrNotLeading},
		"a standby reviews a dashboard's user":    {OwnKinds, false, http.MethodPost, "/tokenreviews", nil},
	} {
		next := &countingTransport{}
		request := httptest.NewRequestWithContext(t.Context(), tc.method, tc.path, nil)
		response, err := Fence(next, func() bool { return tc.leads }, tc.guarded).RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
		}
		assert.Equal(t, tc.want, err, name)
		assert.Equal(t, tc.want == nil, next.requests == 1, name)
	}
}
