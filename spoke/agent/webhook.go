package agent

import (
	"bytes"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"slices"
	"sync"
	"time"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/agentapi"
)

const (
	// maxQueuedReviews limits the reviews that wait for the hub. Beyond it, the oldest are dropped.
	maxQueuedReviews = 10_000
	// batchPause is the pause between two batches, which lets a burst of reviews share a request.
	batchPause = 20 * time.Millisecond
	// tunnelCheckPause is how often waiting reviews look whether the tunnel is back.
	tunnelCheckPause = 200 * time.Millisecond
	// sendTimeout is short, because a change waits only a few seconds for its review.
	sendTimeout = 5 * time.Second
)

// WebhookOptions configure the validating webhook from which the hub learns the authors of changes.
type WebhookOptions struct {
	// BindAddress is the address to listen on, or "0" to turn the webhook off.
	BindAddress string
	// Token is the last part of the webhook's path, by which the agent tells the API server from any other client.
	Token string
	// Certificate and Key are the serving certificate and its key, as PEM.
	Certificate, Key string
}

// reviewQueue holds the reviews that the agent has answered, and has not yet sent to the hub.
type reviewQueue struct {
	// filled has an element if the hub has yet to hear of a call of the webhook.
	filled chan struct{}

	mu      sync.Mutex
	reviews []admissionapi.Review
	lost    bool
}

func newReviewQueue() *reviewQueue { return &reviewQueue{filled: make(chan struct{}, 1)} }

func (q *reviewQueue) add(batch admissionapi.Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reviews = append(q.reviews, batch.Reviews...)
	excess := max(len(q.reviews)-maxQueuedReviews, 0)
	q.reviews = q.reviews[excess:]
	q.lost = q.lost || batch.Lost || excess > 0
	q.signal()
}

func (q *reviewQueue) signal() {
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// take waits until there is something to send, and removes the oldest reviews. It returns false once ctx has ended.
func (q *reviewQueue) take(ctx context.Context) (admissionapi.Batch, bool) {
	select {
	case <-ctx.Done():
		return admissionapi.Batch{}, false
	case <-q.filled:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	count := min(len(q.reviews), admissionapi.MaxBatch)
	batch := admissionapi.Batch{Reviews: slices.Clone(q.reviews[:count]), Lost: q.lost}
	q.reviews = slices.Delete(q.reviews, 0, count)
	q.lost = false
	if len(q.reviews) > 0 {
		q.signal()
	}
	return batch, true
}

// webhookHandler answers each review at once, and leaves it in the queue. A write on the spoke never waits for the hub.
func webhookHandler(token string, queue *reviewQueue) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+admissionapi.Path+"{cluster}/{token}", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.PathValue("token")), []byte(token)) == 0 {
			http.Error(w, "this needs the webhook's token", http.StatusUnauthorized)
			return
		}
		id, batch, err := admissionapi.Read(r.Body)
		if err != nil {
			queue.add(admissionapi.Batch{Lost: true})
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		queue.add(batch)
		admissionapi.Allow(w, id)
	})
	return routes
}

// newWebhookServer returns the server for the webhook, which does not listen yet.
func newWebhookServer(options WebhookOptions, queue *reviewQueue) (*http.Server, error) {
	certificate, err := tls.X509KeyPair([]byte(options.Certificate), []byte(options.Key))
	if err != nil || options.Token == "" {
		return nil, errors.New("--webhook-bind-address needs a token, a certificate and its key: " +
			"set $TIDEWAY_WEBHOOK_TOKEN, $TIDEWAY_WEBHOOK_CERTIFICATE and $TIDEWAY_WEBHOOK_KEY, as the chart does")
	}
	return &http.Server{
		Addr:      options.BindAddress,
		Handler:   webhookHandler(options.Token, queue),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}},
		// The idle timeout is longer than the API server's, so that the API server never sends on a connection that is closing.
		ReadHeaderTimeout: sendTimeout, ReadTimeout: sendTimeout, WriteTimeout: 2 * sendTimeout, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: agentapi.MaxMessage,
		ErrorLog:       stdlog.New(io.Discard, "", 0),
	}, nil
}

// serveWebhook serves the webhook until ctx ends.
func (a *Relay) serveWebhook(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { _ = a.webhook.Close() })
	defer stop()
	err := a.webhook.ListenAndServeTLS("", "")
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve the webhook on --webhook-bind-address: %w", err)
}

// sendReviews sends the queued reviews to the hub in order, until ctx ends. It repeats a batch until the hub has taken it.
func (a *Relay) sendReviews(ctx context.Context) error {
	var (
		batch    admissionapi.Batch
		unsent   bool
		identity *agentIdentity
		client   *http.Client
	)
	return repeat(ctx, "Cannot send the authors of changes to the hub", func() (nextRun, error) {
		if !unsent {
			batch, unsent = a.reviews.take(ctx)
		}
		// Without a tunnel the hub sees no change either. Not failing here keeps the backoff short for when the tunnel is back.
		if !a.connected.Load() {
			return nextRun{after: tunnelCheckPause}, nil
		}
		if current := a.identity.Load(); current != identity {
			identity, client = current, a.reusingClient(current)
		}
		if err := a.postReviews(ctx, client, batch); err != nil {
			return nextRun{}, err
		}
		unsent = false
		return nextRun{after: batchPause}, nil
	})
}

// reusingClient returns a client for the hub that keeps its connection open between requests.
func (a *Relay) reusingClient(id *agentIdentity) *http.Client {
	client := a.client(id)
	transport := client.Transport.(*http.Transport)
	// The hub closes a connection that has been idle for 30 seconds.
	transport.DisableKeepAlives, transport.IdleConnTimeout = false, 20*time.Second
	return client
}

func (a *Relay) postReviews(ctx context.Context, client *http.Client, batch admissionapi.Batch) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url(agentapi.ReviewsPath), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return connectionError(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return readRefusal(response)
	}
	return nil
}
