// Package agent runs on a spoke that the hub cannot dial. It dials the hub, and relays the hub's requests to its own
// API server under its own ServiceAccount. No credential of the spoke leaves it, and it reaches nothing else for the hub.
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
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
)

// A tunnel that lasts this long shows that the failures before it are over.
const steadyAfter = 5 * time.Second

// Options configure an agent.
type Options struct {
	// Cluster is the name of the ClusterProvider.
	Cluster string
	HubURL  string
	// Pin is that of the hub's CA. If it is empty, the system's CAs have to vouch for the hub.
	Pin string
	// Token is the invite. It may be empty once the agent has enrolled.
	Token string
	// Namespace and Secret name where the agent keeps its key and certificate.
	Namespace, Secret string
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

// Agent is one cluster's way to the hub.
type Agent struct {
	Options
	relay    http.Handler
	secrets  corev1client.SecretInterface
	identity atomic.Pointer[agentIdentity]
}

// New returns the agent of the cluster that config reaches.
func New(config *rest.Config, options Options) (*Agent, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	// A proxy in the environment is for the way out.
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
	return &Agent{Options: options, secrets: core.Secrets(options.Namespace), relay: &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(server)
			request.Out.Header.Del("Authorization")
		},
		Transport: transport, FlushInterval: -1, ErrorLog: stdlog.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				log.FromContext(r.Context()).Info("Cannot reach the API server", "cause", phrase.Cause(err))
			}
			w.WriteHeader(http.StatusBadGateway)
		},
	}}, nil
}

// serve keeps from the hub the one right that the agent has for its own sake.
func (a *Agent) serve(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(path.Clean(r.URL.Path)+"/", "/namespaces/"+a.Namespace+"/secrets/"+a.Secret+"/") {
		http.Error(w, "this is the agent's own Secret", http.StatusForbidden)
		return
	}
	a.relay.ServeHTTP(w, r)
}

// Enrolled reports whether the agent has a certificate.
func (a *Agent) Enrolled() bool { return a.identity.Load() != nil }

// Run keeps a tunnel open until ctx ends. It gives up only if it has no way to a certificate.
func (a *Agent) Run(ctx context.Context) error {
	err := retry(ctx, "Cannot enrol", func() (time.Duration, error) { return -1, a.enroll(ctx) })
	if err != nil || ctx.Err() != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return retry(ctx, "No tunnel to the hub", func() (time.Duration, error) { return wait.Jitter(time.Second/4, 8), a.tunnel(ctx) })
	})
	group.Go(func() error {
		return retry(ctx, "Cannot renew the certificate", func() (time.Duration, error) { return a.renewIfDue(ctx) })
	})
	return group.Wait()
}

// permanentError is a failure that trying again cannot mend.
type permanentError struct{ error }

// retry repeats work after the pause that it returns, unless that is negative. It logs each new failure once.
func retry(ctx context.Context, complaint string, work func() (time.Duration, error)) error {
	for failures, last := 0, ""; ; {
		pause, err := work()
		if _, final := errors.AsType[permanentError](err); ctx.Err() != nil {
			return nil
		} else if final || err == nil && pause < 0 {
			return err
		}
		if err == nil {
			failures, last = 0, ""
		} else {
			// The schedule ends in a constant, and a whole fleet must not knock at once.
			failures++
			pause = wait.Jitter(backoff.After(failures)/2, 1)
			if cause := phrase.Cause(err); cause != last {
				log.FromContext(ctx).Info(complaint, "cause", cause)
				last = cause
			}
		}
		if !backoff.Sleep(ctx, pause, nil) {
			return nil
		}
	}
}

// tunnel returns when one has ended.
func (a *Agent) tunnel(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	socket, response, err := websocket.Dial(dialing, a.url(agentapi.TunnelPath), &websocket.DialOptions{HTTPClient: a.client(a.identity.Load())}) //nolint:bodyclose // Dial does.
	if err != nil && response != nil && response.Body != nil {
		return answerOf(response)
	} else if err != nil {
		return explain(err)
	}
	defer func() { _ = socket.CloseNow() }()
	session, err := yamux.Server(websocket.NetConn(ctx, socket, websocket.MessageBinary), agentapi.SessionConfig())
	if err != nil {
		return err
	}
	log.FromContext(ctx).Info("Connected to the hub")
	opened := time.Now()
	server := &http.Server{Handler: http.HandlerFunc(a.serve), ReadHeaderTimeout: time.Minute, ErrorLog: stdlog.New(io.Discard, "", 0)}
	_ = server.Serve(session)
	_ = server.Close()
	if time.Since(opened) < steadyAfter {
		return errors.New("the hub has closed the tunnel")
	}
	log.FromContext(ctx).Info("Disconnected from the hub")
	return nil
}

// renewIfDue returns when to look again. Long timers do not count the time that a machine sleeps.
func (a *Agent) renewIfDue(ctx context.Context) (time.Duration, error) {
	current := a.identity.Load()
	validity := credential.OfCertificate(current.certificate)
	if left := time.Until(validity.RenewAt()); left > 0 {
		return min(left, time.Hour), nil
	}
	if time.Now().After(validity.Until) {
		return 0, permanentError{fmt.Errorf("the agent's certificate has expired: run tideway invite %s --replace on the hub", a.Cluster)}
	}
	renewed := *current
	var err error
	renewed.certificate, err = a.certify(ctx, agentapi.RenewPath, current)
	if err == nil {
		err = a.store(ctx, &renewed)
	}
	return time.Second, err
}
