package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/auditapi"
	"tideway.dev/tideway/internal/pki"
)

// The limits of one route, for each replica. An API server sends up to 10 batches a second.
const (
	batchesPerSecond    = 50
	maxBatchesInFlight  = 8
	batchBytesPerSecond = auditapi.MaxBatch
)

// routeLimiter is what a route may still send.
type routeLimiter struct {
	batches, bytes *rate.Limiter
	inFlight       chan struct{}
}

type routeLimiters struct {
	mu      sync.Mutex
	byRoute map[string]*routeLimiter
}

func (a *routeLimiters) forRoute(route string) *routeLimiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byRoute[route] == nil {
		a.byRoute[route] = &routeLimiter{
			batches: rate.NewLimiter(batchesPerSecond, 2*batchesPerSecond), bytes: rate.NewLimiter(batchBytesPerSecond, 2*batchBytesPerSecond),
			inFlight: make(chan struct{}, maxBatchesInFlight),
		}
	}
	return a.byRoute[route]
}

// serveAudit takes a batch of audit events.
func (s *Server) serveAudit(w http.ResponseWriter, r *http.Request) error {
	route, secret := r.PathValue("route"), &corev1.Secret{}
	err := client.IgnoreNotFound(s.hub.Cache.Get(r.Context(), client.ObjectKey{Namespace: s.hub.Namespace, Name: auditapi.SecretName(route)}, secret))
	switch token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case err != nil:
	case len(secret.Data[auditapi.TokenKey]) == 0:
		// Strangers must not choose the labels of a metric.
		route, err = "", newPeerError(http.StatusNotFound, "there is no such audit route: tideway audit-config creates one")
	case !auditapi.Accepts(secret.Data, token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		err = newPeerError(http.StatusUnauthorized, "this needs the route's own token, as tideway audit-config writes it")
	default:
		err = s.receiveBatch(w, r, route)
	}
	if refused, ok := errors.AsType[*peerError](err); ok {
		s.hub.Audit.Refused(route, refused.status)
	}
	return err
}

// receiveBatch hands a batch to every shard that runs a cluster of the route.
func (s *Server) receiveBatch(w http.ResponseWriter, r *http.Request, route string) error {
	keys, shards, err := s.routeConsumers(r.Context(), route)
	if err != nil {
		return err
	}
	limits := s.auditLimiters.forRoute(route)
	release, ok := limits.admit()
	if !ok {
		return newPeerError(http.StatusTooManyRequests, "this route sends too much at once")
	}
	defer release()
	batch, err := readBatch(w, r)
	limits.spend(len(batch))
	if err != nil {
		return err
	}
	facts, err := attribution.Decode(batch, keys)
	if errors.Is(err, attribution.ErrTooManyEvents) {
		return newPeerError(http.StatusRequestEntityTooLarge, "%v", err)
	} else if err != nil {
		return newPeerError(http.StatusBadRequest, "%v", err)
	}

	var failed error
	if fromReplica(r) && (!shards.Has(s.hub.Shard) || s.hub.Lease != nil && !s.hub.Lease.Held()) {
		return noLeaderError(s.hub.Shard)
	}
	for owner := range shards {
		switch {
		case s.hub.Lease == nil || owner == s.hub.Shard && s.hub.Lease.Held():
			s.hub.Audit.Get(route).Record(facts)
		case !fromReplica(r):
			failed = errors.Join(failed, s.forwardBatch(r, owner, batch))
		}
	}
	if failed == nil {
		s.keepOpen(w, r)
	}
	return failed
}

// admit takes one batch's place among those that are being read.
func (a *routeLimiter) admit() (release func(), ok bool) {
	select {
	case a.inFlight <- struct{}{}:
	default:
		return nil, false
	}
	release = func() { <-a.inFlight }
	ok = a.batches.Allow() && a.bytes.Tokens() > 0
	if !ok {
		release()
	}
	return release, ok
}

func (a *routeLimiter) spend(size int) { a.bytes.ReserveN(time.Now(), size) }

// routeConsumers returns what the providers of a route want of user.extra, and the shards that run them.
func (s *Server) routeConsumers(ctx context.Context, route string) (keys []attribution.Keys, _ sets.Set[shard.Name], _ error) {
	var providers v1alpha1.ClusterProviderList
	if err := s.hub.Cache.List(ctx, &providers, index.WithAuditRoute(route), client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("list the providers of an audit route: %w", err)
	}
	shards := sets.New[shard.Name]()
	for _, provider := range providers.Items {
		if provider.Spec.Approved() {
			shards.Insert(shard.Of(&provider))
			keys = append(keys, attribution.Keys{Name: provider.Spec.Attribution.NameKey, Email: provider.Spec.Attribution.EmailKey})
		}
	}
	if len(shards) == 0 {
		return nil, nil, newPeerError(http.StatusNotFound, "no approved ClusterProvider has attribution enabled on this route")
	}
	return keys, shards, nil
}

func readBatch(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := newPeerError(http.StatusRequestEntityTooLarge, "the batch is larger than %d MiB: give the API server the flags that tideway audit-config prints", auditapi.MaxBatch>>20)
	if r.ContentLength > auditapi.MaxBatch {
		return nil, tooLarge
	}
	batch, err := io.ReadAll(http.MaxBytesReader(w, r.Body, auditapi.MaxBatch))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return batch, tooLarge
	} else if err != nil {
		return batch, newPeerError(http.StatusBadRequest, "the batch has not arrived whole")
	}
	return batch, nil
}

func fromReplica(r *http.Request) bool {
	if len(r.TLS.VerifiedChains) == 0 {
		return false
	}
	_, ok := pki.Holder(r.TLS.VerifiedChains[0][0], pki.Replica)
	return ok
}

// forwardBatch fails with a status at which the API server tries again.
func (s *Server) forwardBatch(r *http.Request, owner shard.Name, batch []byte) error {
	address, err := s.leaderAddress(r.Context(), owner)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "https://"+address+r.URL.EscapedPath(), bytes.NewReader(batch)) //nolint:gosec // The address is from the shard's lease.
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", r.Header.Get("Authorization"))
	response, err := s.replicas.RoundTrip(request)
	if err != nil {
		return noLeaderError(owner)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return newPeerError(http.StatusServiceUnavailable, "the leader of shard %s answers with status %d", owner, response.StatusCode)
	}
	return nil
}
