package spoke

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/problem"
)

func TestTheReasonOfAFailedProbe(t *testing.T) {
	const direct, tunnelled = "https://east.invalid", "http://east" + agentapi.HostSuffix
	noAgent := fmt.Errorf("dial: %w", problem.New(v1alpha1.AgentNotConnectedReason, "no agent"))
	for _, c := range []struct {
		name, host string
		err        error
		want       string
	}{
		{"a 401 means a bad kubeconfig", direct, apierrors.NewUnauthorized(""), v1alpha1.CredentialsRejectedReason},
		{"a 401 behind an agent is not about a kubeconfig", tunnelled, apierrors.NewUnauthorized(""), v1alpha1.ClusterUnreachableReason},
		{"the dialer's own reason is kept", tunnelled, noAgent, v1alpha1.AgentNotConnectedReason},
		{"a timeout is an outage", direct, context.DeadlineExceeded, v1alpha1.ClusterUnreachableReason},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, probeProblem(c.host, c.err).Reason) })
	}
}

func TestAProbeRightAfterAPauseOfTheHubDoesNotVouchForTheWatches(t *testing.T) {
	var answers answerLog
	start := time.Now()
	for _, probe := range []struct {
		second, took, failures int
		vouches                bool
	}{{0, 0, 0, true}, {40, 25, 0, true}, {600, 0, 0, false}, {601, 0, 0, false}, {616, 0, 0, true}, {900, 0, 20, true}, {1500, 585, 0, false}} {
		ended, took := start.Add(time.Duration(probe.second)*time.Second), time.Duration(probe.took)*time.Second
		require.Equal(t, probe.vouches, answers.record(ended, took, probe.failures), "at %d s", probe.second)
	}
}

func TestABusyServerKeepsItsWatchesForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Bool
		c := connectTo(t, roundTripper(func(*http.Request) (*http.Response, error) {
			if busy.Load() {
				return refuse(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests), nil
			}
			return respond(http.StatusOK, `{"metadata": {"uid": "u"}}`), nil
		}))
		go c.probe(c.conn)
		time.Sleep(time.Second)
		watches := c.conn.watchContext()
		busy.Store(true)
		time.Sleep(maxBusyTime - 5*time.Second)
		require.NoError(t, c.State().Err)
		require.NoError(t, watches.Err())
		time.Sleep(10 * time.Second)
		require.ErrorContains(t, c.State().Err, "429")
	})
}
