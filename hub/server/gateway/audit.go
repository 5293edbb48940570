package gateway

import (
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
)

// Each replica puts these limits on each audit route. An API server sends up to 10 batches a second.
const (
	batchesPerSecond    = 50
	maxBatchesInFlight  = 8
	batchBytesPerSecond = auditapi.MaxBatch
)

// routeLimiter limits the batches and bytes that one audit route may send.
type routeLimiter struct {
	batches, bytes *rate.Limiter
	// inFlight holds one element for each batch that is being handled.
	inFlight chan struct{}
}

// routeLimiters holds the limiter of each audit route that has sent a batch.
type routeLimiters struct {
	mu      sync.Mutex
	byRoute map[string]*routeLimiter
}

// forRoute returns the limiter of an audit route.
func (l *routeLimiters) forRoute(route string) *routeLimiter {
	return l.get(route, batchesPerSecond, maxBatchesInFlight)
}

// get returns a route's limiter, and creates it with these limits at its first use.
func (l *routeLimiters) get(route string, perSecond, maxInFlight int) *routeLimiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byRoute[route] == nil {
		l.byRoute[route] = &routeLimiter{
			batches:  rate.NewLimiter(rate.Limit(perSecond), 2*perSecond),
			bytes:    rate.NewLimiter(batchBytesPerSecond, 2*batchBytesPerSecond),
			inFlight: make(chan struct{}, maxInFlight),
		}
	}
	return l.byRoute[route]
}

// admit reports whether the route may send another batch now. If so, the caller must call release when it has handled the batch.
func (l *routeLimiter) admit() bool {
	select {
	case l.inFlight <- struct{}{}:
	default:
		return false
	}
	withinRate := l.batches.Allow()
	if !withinRate || l.bytes.Tokens() <= 0 {
		l.release()
		return false
	}
	return true
}

func (l *routeLimiter) release() { <-l.inFlight }

// spend charges a batch's size, which is known only after reading. A route that overspends is refused until it has paid off the debt.
func (l *routeLimiter) spend(size int) { l.bytes.ReserveN(time.Now(), size) }

// serveAudit checks a route's token, and then receives a batch of audit events. It counts each rejected batch in a metric.
func (s *Server) serveAudit(w http.ResponseWriter, r *http.Request) error {
	route := r.PathValue("route")
	secret := &corev1.Secret{}
	err := s.hub.Cache.Get(r.Context(), client.ObjectKey{Namespace: s.hub.Namespace, Name: auditapi.SecretName(route)}, secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if len(secret.Data[auditapi.TokenKey]) == 0 {
		// The route's name is not used as the label, or anonymous peers could create any number of series.
		s.hub.Audit.CountRefused("", http.StatusNotFound)
		return newPeerError(http.StatusNotFound, "there is no such audit route: tideway audit-config creates one")
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !auditapi.Accepts(secret.Data, token) {
		s.hub.Audit.CountRefused(route, http.StatusUnauthorized)
		w.Header().Set("WWW-Authenticate", "Bearer")
		return newPeerError(http.StatusUnauthorized, "this needs the route's own token, as tideway audit-config writes it")
	}
	err = s.receiveBatch(w, r, route)
	if refused, ok := errors.AsType[*peerError](err); ok {
		s.hub.Audit.CountRefused(route, refused.status)
		if refused.status != http.StatusNotFound {
			s.hub.Audit.Get(route).RecordLoss()
		}
	}
	return err
}

// receiveBatch reads a batch, and delivers it to the leader of every shard that runs one of the route's clusters.
func (s *Server) receiveBatch(w http.ResponseWriter, r *http.Request, route string) error {
	keys, shards, err := s.routeConsumers(r.Context(), route)
	if err != nil {
		return err
	}
	limiter := s.auditLimiters.forRoute(route)
	admitted := limiter.admit()
	if !admitted {
		return newPeerError(http.StatusTooManyRequests, "this route sends too much at once")
	}
	defer limiter.release()
	batch, err := readBatch(w, r)
	limiter.spend(len(batch))
	if err != nil {
		return err
	}
	facts, err := attribution.Decode(batch, keys)
	if errors.Is(err, attribution.ErrTooManyEvents) {
		return newPeerError(http.StatusRequestEntityTooLarge, "%v", err)
	} else if err != nil {
		return newPeerError(http.StatusBadRequest, "%v", err)
	}

	// A batch is never forwarded twice. If a forwarded batch has reached the wrong replica, the API server has to send it again.
	forwarded := fromReplica(r)
	if forwarded && (!shards.Has(s.hub.Shard) || !s.runsShard(s.hub.Shard)) {
		return noLeaderError(s.hub.Shard)
	}
	var failed error
	for owner := range shards {
		switch {
		case s.runsShard(owner):
			s.hub.Audit.Get(route).Record(facts)
		case !forwarded:
			failed = errors.Join(failed, s.postToLeader(r.Context(), owner, r.URL.EscapedPath(), r.Header.Get("Authorization"), batch))
		}
	}
	if failed == nil {
		s.keepOpen(w, r)
	}
	return failed
}

// routeConsumers looks up the approved ClusterProviders that use an audit route. It returns the keys of user.extra
// from which they take an author's name and email, and the shards that run their clusters.
func (s *Server) routeConsumers(ctx context.Context, route string) (keys []attribution.ExtraKeys, _ sets.Set[shard.Name], _ error) {
	var providers v1alpha1.ClusterProviderList
	if err := s.hub.Cache.List(ctx, &providers, index.WithAuditRoute(route), client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("list the providers of an audit route: %w", err)
	}
	shards := sets.New[shard.Name]()
	for _, provider := range providers.Items {
		if provider.Spec.Approved() && !provider.Spec.Attribution.ByAdmission() {
			shards.Insert(shard.Of(&provider))
			keys = append(keys, attribution.ExtraKeys{Name: provider.Spec.Attribution.NameKey, Email: provider.Spec.Attribution.EmailKey})
		}
	}
	if len(shards) == 0 {
		return nil, nil, newPeerError(http.StatusNotFound, "no approved ClusterProvider has attribution enabled on this route")
	}
	return keys, shards, nil
}

// readBatch reads the request's body. With an error, it also returns the bytes read so far, so that they count against the limit.
func readBatch(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := newPeerError(http.StatusRequestEntityTooLarge,
		"the batch is larger than %d MiB: give the API server the flags that tideway audit-config prints", auditapi.MaxBatch>>20)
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
