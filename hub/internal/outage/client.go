// Package outage carries the hub through an outage of its own API server. Reads wait for the server instead of failing,
// and CatchUp tells when the hub's cache is current again.
package outage

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/backoff"
)

const (
	probeInterval = time.Second
	probeTimeout  = 4 * time.Second
	// maxProbes is the number of probes after which a request is tried again anyway. A server may serve requests although it
	// never reports that it is ready.
	maxProbes = 10
	// maxFailures is how often a request may fail on a server that is ready. The failure is then the request's own.
	maxFailures = 3
)

// NewHTTPClient returns a client whose GET requests wait for as long as the API server is down, or until their context ends.
//
// An informer that uses the client resumes within a second or two of the server's return. By itself it would back off for
// up to a minute.
func NewHTTPClient(config *rest.Config) (*http.Client, error) {
	next, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("create a transport: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("parse the server's address: %w", err)
	}
	return &http.Client{Transport: newWaitingTransport(next, server.JoinPath("readyz").String())}, nil
}

type waitingTransport struct {
	next     http.RoundTripper
	readyURL string
	// down is true from a failed request until the end of the probes that follow. New requests wait meanwhile, because a
	// server that is starting refuses them as forbidden.
	down atomic.Bool
	// ready says whether the latest probe has succeeded.
	ready atomic.Bool
	// probing holds an element while one request probes for all.
	probing chan struct{}
}

func newWaitingTransport(next http.RoundTripper, readyURL string) *waitingTransport {
	return &waitingTransport{next: next, readyURL: readyURL, probing: make(chan struct{}, 1)}
}

// RoundTrip implements http.RoundTripper.
func (t *waitingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	for failures := 0; ; {
		if t.down.Load() {
			t.waitForServer(ctx)
			if t.ready.Load() {
				failures++
			}
		}
		response, err := t.next.RoundTrip(request)
		answered := err == nil && response.StatusCode < http.StatusInternalServerError
		if answered || ctx.Err() != nil || failures == maxFailures {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
		t.down.Store(true)
	}
}

// waitForServer returns when the server is ready, after maxProbes, or when ctx ends.
func (t *waitingTransport) waitForServer(ctx context.Context) {
	select {
	case t.probing <- struct{}{}:
		defer func() { <-t.probing }()
	case <-ctx.Done():
		return
	}
	for probes := 1; t.down.Load() && backoff.Sleep(ctx, probeInterval, nil); probes++ {
		ready := t.probe(ctx)
		t.ready.Store(ready)
		t.down.Store(!ready && probes < maxProbes)
	}
}

func (t *waitingTransport) probe(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.readyURL, nil)
	if err != nil {
		return false
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}
