package shard

import (
	"errors"
	"net/http"
	"strings"
)

// ErrNotLeading is the error of a write that a Fence has refused.
var ErrNotLeading = errors.New("this replica has not renewed its lease")

// Fence returns a transport that refuses the guarded requests unless leads returns true.
//
// A leader that was paused for longer than its lease needs some seconds to notice and exit. Without the fence, it
// would use those seconds to write old decisions over its successor's.
func Fence(next http.RoundTripper, leads func() bool, guarded func(*http.Request) bool) http.RoundTripper {
	return fence{next: next, leads: leads, guarded: guarded}
}

// Writes guards every request that can change a cluster.
func Writes(request *http.Request) bool { return request.Method != http.MethodGet }

// StatusPatches guards only the patches of a status. A standby has other writes to make on the hub cluster, such as
// creating the hub's keys and reviewing the dashboard's tokens.
func StatusPatches(request *http.Request) bool {
	return request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/status")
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
