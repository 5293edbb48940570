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
	probeInterval = 15 * time.Second
	// A cluster that fails is probed at least this often.
	retryInterval    = 10 * time.Second
	probeTimeout     = 10 * time.Second
	minProbeInterval = 250 * time.Millisecond
	inspectInterval  = 5 * time.Minute
	discoveryTimeout = 30 * time.Second
)

// probe keeps the state current for as long as conn lives. A healthy cluster costs one conditional request
// for its list of APIs, which checks the credentials and notices new types at the same time.
func (c *Cluster) probe(conn *connection) {
	var last lastProbe
	for failures := 0; ; {
		err := c.Guard("probing", func() (err error) {
			last, err = c.probeOnce(conn, last)
			return err
		})
		// Probes that start on the same second share a wake-up, which costs more than a request does.
		pause := time.Until(time.Now().Add(wait.Jitter(probeInterval, 0.1)).Truncate(time.Second)) - minProbeInterval
		if err != nil {
			last = lastProbe{}
			failures++
			pause = min(backoff.After(failures), wait.Jitter(retryInterval, 0.1))
			c.update(conn, func(s *State) { s.Probed, s.Err = true, conn.explain(err) })
			conn.interruptWatches()
		} else {
			failures = 0
		}
		if !backoff.Sleep(conn.ctx, minProbeInterval, nil) || !backoff.Sleep(conn.ctx, pause, conn.probeNow) {
			return
		}
	}
}

// lastProbe is what a successful probe leaves for the next.
type lastProbe struct {
	tag       string
	inspected time.Time
}

func (c *Cluster) probeOnce(conn *connection, last lastProbe) (lastProbe, error) {
	tag, err := conn.discoveryTag(last.tag)
	due, sameTag := time.Since(last.inspected) > inspectInterval, tag != "" && tag == last.tag
	if err != nil || sameTag && !due {
		return last, err
	}
	if err := c.inspect(conn, sameTag); err != nil {
		return last, err
	}
	if due {
		last.inspected = time.Now()
		c.countNodes(conn)
	}
	// Types that changed during discovery may change back, and the tag with them.
	last.tag = tag
	if tag != "" && !sameTag {
		if again, _ := conn.discoveryTag(tag); again != tag {
			last.tag = ""
		}
	}
	return last, nil
}

// inspect reads the cluster's identity, version and types. With sameTag, only an upgrade can have changed the types.
func (c *Cluster) inspect(conn *connection, sameTag bool) error {
	id, err := conn.readIdentity()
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
	before := c.State()
	catalog := before.Catalog
	if !sameTag || before.Version != phrase.Line(info.GitVersion) {
		catalog, err = conn.discover(ctx, catalog)
		if err != nil {
			return err
		}
	}
	c.update(conn, func(s *State) {
		s.Probed, s.Err, s.ID, s.Version, s.Catalog = true, nil, id, phrase.Line(info.GitVersion), catalog
	})
	return nil
}

// discoveryTag returns the ETag of the cluster's list of APIs, which is empty on servers that give none.
func (c *connection) discoveryTag(known string) (string, error) {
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
	response, err := c.cluster.GetHTTPClient().Do(request)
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
		return "", apierrors.NewUnauthorized(http.StatusText(response.StatusCode))
	default:
		return "", fmt.Errorf("it answers HTTP %d for /apis", response.StatusCode)
	}
}

func (c *connection) explain(err error) error {
	host := c.cluster.GetConfig().Host
	known, explained := errors.AsType[*problem.Problem](err)
	switch {
	case explained:
		return known
	case strings.HasSuffix(host, agentapi.HostSuffix):
		return problem.New(v1alpha1.ClusterUnreachableReason, "cannot reach the API server through the agent: %s; see the agent's log", phrase.Cause(err))
	case apierrors.IsUnauthorized(err):
		return problem.New(v1alpha1.CredentialsRejectedReason,
			"%s rejects the credentials: put a kubeconfig with valid ones in the Secret, as tideway rotate does", host)
	}
	return problem.New(v1alpha1.ClusterUnreachableReason,
		"cannot reach %s: %s; check the server's address and CA, and the network between it and the hub",
		host, phrase.Cause(err))
}
