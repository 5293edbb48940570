// Package agent is the process that runs on a spoke which the hub cannot dial. The agent dials the hub, and relays the
// hub's requests to the spoke's API server under the agent's own ServiceAccount. It can also serve the webhook that
// tells the hub who makes each change.
//
// No credential of the spoke is sent to the hub, and the hub can reach nothing through the agent but that API server.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
)

// tunnelStableAfter is how long a tunnel has to last for its end not to count as a failure. A hub that closes every tunnel
// at once is therefore dialled with backoff.
const tunnelStableAfter = 5 * time.Second

// Options configure an agent.
type Options struct {
	// Cluster is the name of the ClusterProvider.
	Cluster string
	HubURL  string
	// Pin is the SHA-256 hash of the public key of the hub's CA. If Pin is empty, the hub's certificate is verified
	// against the system's CAs.
	Pin string
	// Token is the one-time token that tideway invite prints. It may be empty once the agent has enrolled.
	Token string
	// Namespace and Secret name the Secret in which the agent keeps its key and its certificate.
	Namespace, Secret string
	Webhook           WebhookOptions
}

var pinFormat = regexp.MustCompile(`^(sha256:[0-9a-f]{64})?$`)

func (o Options) validate() error {
	switch u, err := url.Parse(o.HubURL); {
	case err != nil || u.Scheme != "https" || u.Host == "":
		return errors.New("--hub-url must be the https URL that tideway invite prints")
	case o.Cluster == "":
		return errors.New("--name must be the name that was given to tideway invite")
	case !pinFormat.MatchString(o.Pin):
		return errors.New("--ca-pin must be sha256: and 64 hex digits, as tideway invite prints it")
	}
	return nil
}

// Relay connects one cluster to the hub.
type Relay struct {
	Options
	relay   http.Handler
	secrets corev1client.SecretInterface
	// identity is nil until the agent has enrolled.
	identity atomic.Pointer[agentIdentity]
	// webhook is nil if the webhook for authors is turned off.
	webhook *http.Server
	reviews *reviewQueue
	// connected is true while a tunnel is open.
	connected atomic.Bool
}

// New returns an agent that relays to the API server in config.
func New(config *rest.Config, options Options) (*Relay, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	// HTTPS_PROXY in the agent's environment is meant for reaching the hub. Do not use it for the local API server.
	config = rest.CopyConfig(config)
	if config.Proxy == nil {
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	core, clientErr := corev1client.NewForConfig(config)
	transport, transportErr := rest.TransportFor(config)
	server, _, urlErr := rest.DefaultServerUrlFor(config)
	if err := errors.Join(clientErr, transportErr, urlErr); err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	a := &Relay{Options: options, secrets: core.Secrets(options.Namespace), relay: newRelay(server, transport), reviews: newReviewQueue()}
	var err error
	if options.Webhook.BindAddress != "0" {
		a.webhook, err = newWebhookServer(options.Webhook, a.reviews)
	}
	return a, err
}

// newRelay returns a handler that sends every request to the API server, with the credentials that transport adds.
func newRelay(server *url.URL, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(server)
			// client-go adds the agent's token only to a request that has no Authorization header.
			request.Out.Header.Del("Authorization")
		},
		Transport: transport,
		// Flush after every write, so that watch events are not held back.
		FlushInterval: -1,
		ErrorLog:      stdlog.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				log.FromContext(r.Context()).Info("Cannot reach the API server", "cause", phrase.Cause(err))
			}
			w.WriteHeader(http.StatusBadGateway)
		},
	}
}

// serve relays a request of the hub, unless the request is for the agent's own Secret. The agent's ServiceAccount may read
// and update that Secret so that the agent can store its key, and the hub must not get to use that permission.
func (a *Relay) serve(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(path.Clean(r.URL.Path)+"/", "/namespaces/"+a.Namespace+"/secrets/"+a.Secret+"/") {
		http.Error(w, "this is the agent's own Secret", http.StatusForbidden)
		return
	}
	a.relay.ServeHTTP(w, r)
}

// Enrolled reports whether the agent has a certificate.
func (a *Relay) Enrolled() bool { return a.identity.Load() != nil }

// Run enrols the agent, and then keeps a tunnel to the hub open and the certificate renewed until ctx ends.
// It retries every failure, except that it returns an error if the agent can neither get nor keep a valid certificate.
func (a *Relay) Run(ctx context.Context) error {
	err := repeat(ctx, "Cannot enrol", func() (nextRun, error) {
		return nextRun{done: true}, a.enroll(ctx)
	})
	if err != nil || ctx.Err() != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if a.webhook != nil {
		group.Go(func() error { return a.serveWebhook(ctx) })
		group.Go(func() error { return a.sendReviews(ctx) })
	}
	group.Go(func() error {
		return repeat(ctx, "No tunnel to the hub", func() (nextRun, error) {
			err := a.serveTunnel(ctx)
			// A restart of the hub ends every tunnel at once, so spread the new ones over two seconds.
			return nextRun{after: wait.Jitter(time.Second/4, 8)}, err
		})
	})
	group.Go(func() error {
		return repeat(ctx, "Cannot renew the certificate", func() (nextRun, error) {
			pause, err := a.renewIfDue(ctx)
			return nextRun{after: pause}, err
		})
	})
	return group.Wait()
}

// serveTunnel opens a tunnel to the hub, and serves the hub's requests until the tunnel ends. The tunnel is a WebSocket in
// which yamux carries one stream for each connection that the hub dials.
func (a *Relay) serveTunnel(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := &websocket.DialOptions{HTTPClient: a.client(a.identity.Load())}
	socket, response, err := websocket.Dial(dialing, a.url(agentapi.TunnelPath), options) //nolint:bodyclose // Dial closes the body.
	if err != nil && response != nil && response.Body != nil {
		return readRefusal(response)
	}
	if err != nil {
		return connectionError(err)
	}
	defer func() { _ = socket.CloseNow() }()
	session, err := yamux.Server(websocket.NetConn(ctx, socket, websocket.MessageBinary), agentapi.SessionConfig())
	if err != nil {
		return err
	}
	log.FromContext(ctx).Info("Connected to the hub")
	a.connected.Store(true)
	defer a.connected.Store(false)
	opened := time.Now()
	server := &http.Server{Handler: http.HandlerFunc(a.serve), ReadHeaderTimeout: time.Minute, ErrorLog: stdlog.New(io.Discard, "", 0)}
	_ = server.Serve(session)
	_ = server.Close()
	if time.Since(opened) < tunnelStableAfter {
		return errors.New("the hub has closed the tunnel")
	}
	log.FromContext(ctx).Info("Disconnected from the hub")
	return nil
}

// renewIfDue renews the agent's certificate if a third of its lifetime has passed, and returns the pause until the next
// check. The pause is at most an hour, because a timer does not run while the machine is suspended.
func (a *Relay) renewIfDue(ctx context.Context) (time.Duration, error) {
	current := a.identity.Load()
	validity := credential.OfCertificate(current.certificate)
	if left := time.Until(validity.RenewAt()); left > 0 {
		return min(left, time.Hour), nil
	}
	if time.Now().After(validity.Until) {
		return 0, permanentError{fmt.Errorf("the agent's certificate has expired: run tideway invite %s --replace on the hub", a.Cluster)}
	}
	certificate, err := a.requestCertificate(ctx, agentapi.RenewPath, current)
	if err != nil {
		return 0, err
	}
	renewed := *current
	renewed.certificate = certificate
	return time.Second, a.saveIdentity(ctx, &renewed)
}
