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
	"tideway.dev/tideway/spoke"
)

const (
	// forwardedReviewsPath takes an admissionapi.Batch from another replica. It is followed by the cluster's name.
	forwardedReviewsPath = "/replica/v1/reviews/"
	// forwardWait is how long a write on a spoke waits for its review to reach the leader, and forwardTimeout is when the
	// replica gives the review up.
	forwardWait    = 250 * time.Millisecond
	forwardTimeout = 5 * time.Second
	// lossMemory is how long a replica tries to report a lost review. After that, no change still waits for the review.
	lossMemory = time.Minute

	// Each replica puts these limits on the reviews of each cluster.
	reviewsPerSecond   = 500
	maxReviewsInFlight = 64
)

// serveReview answers the webhook of a joined cluster. The API server ignores an error, so no answer refuses a write.
func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) error {
	cluster := r.PathValue("cluster")
	secret, provider := &corev1.Secret{}, &v1alpha1.ClusterProvider{}
	// An object that is not found stays empty, and so fails acceptsToken.
	err := errors.Join(
		client.IgnoreNotFound(s.hub.Cache.Get(r.Context(), client.ObjectKey{Name: cluster}, provider)),
		client.IgnoreNotFound(s.hub.Cache.Get(r.Context(),
			client.ObjectKey{Namespace: s.hub.Namespace, Name: admissionapi.SecretName(cluster)}, secret)),
	)
	if err != nil {
		return err
	}
	if !acceptsToken(provider, secret, r.PathValue("token")) {
		// The label is empty for an unknown cluster, or anonymous peers could create any number of series.
		s.hub.Audit.CountRefused(provider.Name, http.StatusUnauthorized)
		return newPeerError(http.StatusUnauthorized, "the hub knows no such webhook: run tideway join with --authors, or delete the webhook")
	}

	return s.withinReviewLimits(r, provider, func(body io.Reader) error {
		id, batch, err := admissionapi.Read(body)
		if errors.Is(err, admissionapi.ErrTooLarge) {
			return newPeerError(http.StatusRequestEntityTooLarge, "%v", err)
		} else if err != nil {
			return newPeerError(http.StatusBadRequest, "%v", err)
		}
		// The review is delivered before the answer, so that the leader has it before the write takes place.
		s.deliverReviews(r.Context(), provider, batch)
		s.keepOpen(w, r)
		admissionapi.Allow(w, id)
		return nil
	})
}

// acceptsToken reports whether a webhook's token may report for a cluster. The Secret outlives a ClusterProvider that
// is deleted by hand, and must not let the old cluster report for a later one of the same name.
func acceptsToken(provider *v1alpha1.ClusterProvider, secret *corev1.Secret, token string) bool {
	isRight := subtle.ConstantTimeCompare(secret.Data[agentapi.TokenHashKey], agentapi.HashToken(token)) == 1
	isOtherCluster := spoke.DifferentClusters(string(secret.Data[admissionapi.ClusterIDKey]), provider.Status.ClusterID)
	return isRight && provider.Spec.KubeConfig != nil && !isOtherCluster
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
	return s.withinReviewLimits(r, provider, func(body io.Reader) error {
		batch, err := admissionapi.ReadBatch(body)
		if err != nil {
			return newPeerError(http.StatusBadRequest, "%v", err)
		}
		s.recordReviews(provider, batch)
		return nil
	})
}

// withinReviewLimits calls read with a request's body, unless the cluster has sent too much. It records each refusal.
func (s *Server) withinReviewLimits(r *http.Request, provider *v1alpha1.ClusterProvider, read func(io.Reader) error) error {
	limiter := s.reviewLimiters.get(provider.Name, reviewsPerSecond, maxReviewsInFlight)
	err := newPeerError(http.StatusTooManyRequests, "this cluster sends too many reviews at once")
	if admitted := limiter.admit(); admitted {
		defer limiter.release()
		counted := &io.LimitedReader{R: r.Body, N: admissionapi.MaxBatchBytes}
		err = read(counted)
		limiter.spend(int(admissionapi.MaxBatchBytes - counted.N))
	}
	if refused, ok := errors.AsType[*peerError](err); ok {
		s.hub.Audit.CountRefused(provider.Name, refused.status)
		if takesReviews(provider) {
			s.reportLoss(r.Context(), provider)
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

// deliverReviews gives a batch to the leader of a cluster's shard. If that is another replica, deliverReviews returns
// after forwardWait, and goes on in the background.
func (s *Server) deliverReviews(ctx context.Context, provider *v1alpha1.ClusterProvider, batch admissionapi.Batch) {
	if !takesReviews(provider) {
		return
	}
	if s.runsShard(shard.Of(provider)) {
		batch.Lost = s.takeLoss(provider) || batch.Lost
		s.recordReviews(provider, batch)
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if err := s.forwardReviews(ctx, provider, batch); err != nil {
			s.hub.Audit.CountRefused(provider.Name, http.StatusServiceUnavailable)
			s.reportLoss(ctx, provider)
		}
	}()
	select {
	case <-sent:
	case <-time.After(forwardWait):
	}
}

// forwardReviews sends a batch to the leader of a cluster's shard, together with the loss that is yet to be reported.
func (s *Server) forwardReviews(ctx context.Context, provider *v1alpha1.ClusterProvider, batch admissionapi.Batch) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forwardTimeout)
	defer cancel()
	batch.Lost = s.takeLoss(provider) || batch.Lost
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	return s.postToLeader(ctx, shard.Of(provider), forwardedReviewsPath+provider.Name, "", body)
}

// reportLoss tells the leader that a review is missing, so that it does not take a refused request for the real one.
// Another leader learns of the loss with the next batch. A quiet cluster sends none, so one empty batch follows shortly.
func (s *Server) reportLoss(ctx context.Context, provider *v1alpha1.ClusterProvider) {
	if s.runsShard(shard.Of(provider)) {
		s.hub.Audit.Of(provider).RecordLoss()
		return
	}
	_, isKnown := s.unreportedLosses.Get(provider.Name)
	s.unreportedLosses.Set(provider.Name, true, lossMemory)
	if isKnown {
		return
	}
	time.AfterFunc(forwardWait, func() {
		if s.takeLoss(provider) && s.forwardReviews(ctx, provider, admissionapi.Batch{Lost: true}) != nil {
			s.unreportedLosses.Set(provider.Name, true, lossMemory)
		}
	})
}

// takeLoss reports whether a loss is yet to be reported, and leaves it to the caller to do so.
func (s *Server) takeLoss(provider *v1alpha1.ClusterProvider) bool {
	_, isLost := s.unreportedLosses.Get(provider.Name)
	if isLost {
		s.unreportedLosses.Delete(provider.Name)
	}
	return isLost
}
