package spoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const (
	// probeInterval is the pause between two probes of a healthy cluster.
	probeInterval = 15 * time.Second
	// MaxProbePause is the longest time between two answers of a healthy cluster, unless the hub itself has been paused.
	MaxProbePause = 2 * probeInterval
	// maxProbeRetryInterval caps the backoff after failed probes, so that the end of an outage is noticed soon.
	maxProbeRetryInterval = 10 * time.Second
	// A server that answers 429 is probed every busyProbeInterval. It counts as unreachable maxBusyTime after its last proper answer.
	busyProbeInterval = 3 * time.Second
	maxBusyTime       = time.Minute
	// minProbeInterval separates two probes however often a probe is asked for.
	minProbeInterval = 250 * time.Millisecond
	probeTimeout     = 10 * time.Second
	// inspectInterval is how often the probe reads the cluster's ID, version and nodes although its APIs are unchanged.
	inspectInterval  = 5 * time.Minute
	discoveryTimeout = 30 * time.Second
)

// probe keeps the cluster's state current until conn ends. For a healthy cluster, a probe is one conditional request
// for /apis, which checks the credentials and notices new types at the same time.
func (c *Cluster) probe(conn *connection) {
	var last lastProbe
	var answers answerLog
	failures := 0
	for {
		started := time.Now()
		err := c.CatchPanic("probing", func() (err error) {
			last, err = c.probeOnce(conn, last)
			return err
		})
		var pause time.Duration
		switch {
		case err == nil:
			vouches := answers.record(time.Now(), time.Since(started), failures)
			if vouches {
				c.lastAnswer.Store(&started)
			}
			failures = 0
			// Start the next probe on a whole second. The probes of many clusters then wake the process together,
			// and waking it costs more CPU than a request does.
			next := time.Now().Add(wait.Jitter(probeInterval, 0.1)).Truncate(time.Second)
			pause = time.Until(next) - minProbeInterval
		case failures == 0 && apierrors.IsTooManyRequests(err) && time.Since(c.LastAnswer()) < maxBusyTime:
			// The server is there, and so are its watches. Opening them all again would add to its load.
			pause = wait.Jitter(busyProbeInterval, 0.5)
		default:
			last = lastProbe{}
			failures++
			pause = min(backoff.After(failures), wait.Jitter(maxProbeRetryInterval, 0.1))
			c.updateState(conn, func(s *ClusterState) {
				s.Probed = true
				s.Err = probeProblem(conn.cluster.GetConfig().Host, err)
			})
			conn.interruptWatches()
		}
		if !backoff.Sleep(conn.ctx, minProbeInterval, nil) {
			return
		}
		if !backoff.Sleep(conn.ctx, pause, conn.probeNow) {
			return
		}
	}
}

// answerLog notices from the times of successful probes that the hub has been paused.
type answerLog struct{ latest, resumedAt time.Time }

// record takes a successful probe and the number of failures before it, and reports whether the probe vouches for the watches.
// Right after a pause it does not, because the watches have yet to deliver their backlog, or to find that they have expired.
func (l *answerLog) record(ended time.Time, took time.Duration, failures int) bool {
	// A monotonic clock may stand still during a pause. A probe that seems to have outlasted its timeouts was paused itself.
	ended = ended.Round(0)
	pause := ended.Sub(l.latest) - min(took, probeTimeout+discoveryTimeout)
	if failures == 0 && !l.latest.IsZero() && pause > MaxProbePause {
		l.resumedAt = ended
	}
	l.latest = ended
	return ended.Sub(l.resumedAt).Abs() >= probeInterval/2
}

// LastAnswer returns a recent time until which the connection and its watches are known to have worked, or zero.
func (c *Cluster) LastAnswer() time.Time {
	if at := c.lastAnswer.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// lastProbe is what a successful probe remembers, so that the next probe can skip work. The zero value skips nothing.
type lastProbe struct {
	// etag is the ETag of /apis that the catalog corresponds to. It is empty if there is no such ETag.
	etag string
	// inspectedAt is when the inspectInterval last started.
	inspectedAt time.Time
}

// probeOnce checks that the cluster answers. It inspects the cluster only if the APIs may have changed or the
// inspectInterval has passed.
func (c *Cluster) probeOnce(conn *connection, last lastProbe) (lastProbe, error) {
	etag, err := conn.discoveryETag(last.etag)
	if err != nil {
		return last, err
	}
	sameAPIs := etag != "" && etag == last.etag
	inspectionDue := time.Since(last.inspectedAt) > inspectInterval
	if sameAPIs && !inspectionDue {
		return last, nil
	}
	if err := c.inspect(conn, sameAPIs); err != nil {
		return last, err
	}
	if inspectionDue {
		last.inspectedAt = time.Now()
		c.countNodes(conn)
	}
	last.etag = etag
	// If the types changed during discovery, the catalog may not correspond to the ETag. They could later change
	// back, and the ETag with them, which would hide the wrong catalog. So forget an ETag that has not held.
	if etag != "" && !sameAPIs {
		if etagAfter, _ := conn.discoveryETag(etag); etagAfter != etag {
			last.etag = ""
		}
	}
	return last, nil
}

// inspect reads the cluster's ID, version and types into its state. sameAPIs says that the ETag of /apis is unchanged.
// Then only an upgrade can have changed the types, so discovery is skipped unless the version is new.
func (c *Cluster) inspect(conn *connection, sameAPIs bool) error {
	id, err := conn.readClusterID()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(conn.ctx, discoveryTimeout)
	defer cancel()
	body, err := conn.get("/version").DoRaw(ctx)
	if err != nil {
		return err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return fmt.Errorf("decode the server's version: %w", err)
	}
	serverVersion := phrase.Line(info.GitVersion)
	before := c.State()
	catalog := before.Catalog
	if !sameAPIs || before.Version != serverVersion {
		catalog, err = conn.discover(ctx, catalog)
		if err != nil {
			return err
		}
	}
	c.updateState(conn, func(s *ClusterState) {
		s.Probed = true
		s.Err = nil
		s.ID = id
		s.Version = serverVersion
		s.Catalog = catalog
	})
	return nil
}

// discoveryETag returns the current ETag of /apis, or "" if the server gives none. With the ETag that is already known,
// the server can answer without a body.
func (c *connection) discoveryETag(known string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.get("/apis").URL().String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept", discovery.AcceptV2+","+discovery.AcceptV1)
	if known != "" {
		request.Header.Set("If-None-Match", known)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return "", err
	}
	switch response.StatusCode {
	case http.StatusNotModified:
		return known, nil
	case http.StatusOK:
		return response.Header.Get("ETag"), nil
	case http.StatusUnauthorized, http.StatusForbidden:
		// Every authenticated user may read /apis, so a 403 also means that the credentials were not accepted.
		return "", apierrors.NewUnauthorized(http.StatusText(response.StatusCode))
	case http.StatusTooManyRequests:
		return "", apierrors.NewTooManyRequestsError("it answers HTTP 429 for /apis")
	default:
		return "", fmt.Errorf("it answers HTTP %d for /apis", response.StatusCode)
	}
}

// probeProblem turns the error of a probe of host into the reason and the message of the Reachable condition.
func probeProblem(host string, err error) *problem.Problem {
	if known, ok := errors.AsType[*problem.Problem](err); ok {
		return known
	}
	switch {
	case strings.HasSuffix(host, agentapi.HostSuffix):
		return problem.New(v1alpha1.ClusterUnreachableReason,
			"cannot reach the API server through the agent: %s; see the agent's log", phrase.Cause(err))
	case apierrors.IsUnauthorized(err):
		return problem.New(v1alpha1.CredentialsRejectedReason,
			"%s rejects the credentials: put a kubeconfig with valid ones in the Secret, as tideway rotate does", host)
	default:
		return problem.New(v1alpha1.ClusterUnreachableReason,
			"cannot reach %s: %s; check the server's address and CA, and the network between it and the hub", host, phrase.Cause(err))
	}
}
