package shard

import (
	"errors"
	"net/http"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// ErrNotLeading is the error of a write that a Fence has refused.
var ErrNotLeading = errors.New("this replica has not renewed its lease")

// Fence returns a transport that refuses the guarded requests unless leads returns true.
//
// A leader that was paused or cut off for longer than its lease learns only later whether it has a successor. Without
// the fence, it would meanwhile write old decisions over its successor's.
func Fence(next http.RoundTripper, leads func() bool, guarded func(*http.Request) bool) http.RoundTripper {
	return fence{next: next, leads: leads, guarded: guarded}
}

// Writes guards every request that can change a cluster.
func Writes(request *http.Request) bool { return request.Method != http.MethodGet }

// OwnKinds guards only the writes to Tideway's own kinds and to their statuses. A standby has other writes to make on the
// hub cluster, such as creating the hub's keys and reviewing the dashboard's tokens.
func OwnKinds(request *http.Request) bool {
	return Writes(request) && strings.Contains(request.URL.Path, "/apis/"+v1alpha1.GroupVersion.Group+"/")
}

type fence struct {
	next    http.RoundTripper
	leads   func() bool
	guarded func(*http.Request) bool
}

// RoundTrip implements http.RoundTripper.
func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if !f.guarded(request) || f.leads() {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrNotLeading
}
