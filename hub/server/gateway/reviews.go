package gateway

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/agentapi"
)

const (
	// forwardedReviewsPath takes an admissionapi.Batch from another replica. It is followed by the cluster's name.
	forwardedReviewsPath = "/replica/v1/reviews/"
	// forwardWait is how long a write on a spoke waits for its review to reach the leader, and forwardTimeout is when the
	// replica gives the review up.
	forwardWait    = 250 * time.Millisecond
	forwardTimeout = 5 * time.Second

	// Each replica puts these limits on the reviews of each cluster.
	reviewsPerSecond   = 500
	maxReviewsInFlight = 64
)

// serveReview answers the webhook of a joined cluster. The API server ignores an error, so no answer refuses a write.
func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) error {
	cluster := r.PathValue("cluster")
	secret, provider := &corev1.Secret{}, &v1alpha1.ClusterProvider{}
	// An object that is not found stays empty, and so fails the checks below.
	err := errors.Join(
		client.IgnoreNotFound(s.hub.Cache.Get(r.Context(), client.ObjectKey{Name: cluster}, provider)),
		client.IgnoreNotFound(s.hub.Cache.Get(r.Context(),
			client.ObjectKey{Namespace: s.hub.Namespace, Name: admissionapi.SecretName(cluster)}, secret)),
	)
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(secret.Data[agentapi.TokenHashKey], agentapi.HashToken(r.PathValue("token"))) == 0 {
		// The label is empty for an unknown cluster, or anonymous peers could create any number of series.
		s.hub.Audit.CountRefused(provider.Name, http.StatusUnauthorized)
		return newPeerError(http.StatusUnauthorized, "the hub knows no such webhook: run tideway join with --authors, or delete the webhook")
	}

	return s.withinReviewLimits(provider, r.Body, func(body io.Reader) error {
		id, batch, err := admissionapi.Read(body)
		if errors.Is(err, admissionapi.ErrTooLarge) {
			return newPeerError(http.StatusRequestEntityTooLarge, "%v", err)
		} else if err != nil {
			return newPeerError(http.StatusBadRequest, "%v", err)
		}
		// The review is delivered before the answer, so that the leader has it before the write takes place.
		if s.runsShard(shard.Of(provider)) {
			s.recordReviews(provider, batch)
		} else if takesReviews(provider) {
			s.forwardReviews(r.Context(), provider, batch)
		}
		s.keepOpen(w, r)
		admissionapi.Allow(w, id)
		return nil
	})
}

// serveAgentReviews receives the reviews that an agent has answered.
func (s *Server) serveAgentReviews(_ http.ResponseWriter, r *http.Request, agent knownAgent) error {
	return s.receiveReviews(r, agent.provider)
}

// serveForwardedReviews receives the reviews that another replica has answered.
func (s *Server) serveForwardedReviews(w http.ResponseWriter, r *http.Request) error {
	if !fromReplica(r) {
		return newPeerError(http.StatusUnauthorized, "this needs a replica's certificate")
	}
	s.keepOpen(w, r)
	provider := &v1alpha1.ClusterProvider{}
	if err := s.hub.Cache.Get(r.Context(), client.ObjectKey{Name: r.PathValue("cluster")}, provider); err != nil {
		return client.IgnoreNotFound(err)
	}
	return s.receiveReviews(r, provider)
}

// receiveReviews reads a batch that is meant for the leader of a cluster's shard. It never forwards the batch.
func (s *Server) receiveReviews(r *http.Request, provider *v1alpha1.ClusterProvider) error {
	if !s.runsShard(shard.Of(provider)) {
		return noLeaderError(shard.Of(provider))
	}
	return s.withinReviewLimits(provider, r.Body, func(body io.Reader) error {
		batch, err := admissionapi.ReadBatch(body)
		if err != nil {
			return newPeerError(http.StatusBadRequest, "%v", err)
		}
		s.recordReviews(provider, batch)
		return nil
	})
}

// withinReviewLimits calls read with a request's body, unless the cluster has sent too much. It records each refusal.
func (s *Server) withinReviewLimits(provider *v1alpha1.ClusterProvider, body io.Reader, read func(io.Reader) error) error {
	limiter := s.reviewLimiters.get(provider.Name, reviewsPerSecond, maxReviewsInFlight)
	err := newPeerError(http.StatusTooManyRequests, "this cluster sends too many reviews at once")
	if admitted := limiter.admit(); admitted {
		defer limiter.release()
		counted := &io.LimitedReader{R: body, N: admissionapi.MaxBatchBytes}
		err = read(counted)
		limiter.spend(int(admissionapi.MaxBatchBytes - counted.N))
	}
	if refused, ok := errors.AsType[*peerError](err); ok {
		s.hub.Audit.CountRefused(provider.Name, refused.status)
		if takesReviews(provider) {
			s.hub.Audit.Of(provider).RecordLoss()
		}
	}
	return err
}

func takesReviews(provider *v1alpha1.ClusterProvider) bool {
	return provider.Spec.Approved() && provider.Spec.Attribution.ByAdmission()
}

func (s *Server) recordReviews(provider *v1alpha1.ClusterProvider, batch admissionapi.Batch) {
	if takesReviews(provider) {
		keys := attribution.ExtraKeys{Name: provider.Spec.Attribution.NameKey, Email: provider.Spec.Attribution.EmailKey}
		s.hub.Audit.Of(provider).RecordReviews(batch, keys)
	}
}

// forwardReviews sends a batch to the leader of a cluster's shard. After forwardWait it returns, and goes on in the background.
func (s *Server) forwardReviews(ctx context.Context, provider *v1alpha1.ClusterProvider, batch admissionapi.Batch) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forwardTimeout)
		defer cancel()
		body, err := json.Marshal(batch)
		if err == nil {
			err = s.postToLeader(ctx, shard.Of(provider), forwardedReviewsPath+provider.Name, "", body)
		}
		if err != nil {
			s.hub.Audit.CountRefused(provider.Name, http.StatusServiceUnavailable)
		}
	}()
	select {
	case <-sent:
	case <-time.After(forwardWait):
	}
}
