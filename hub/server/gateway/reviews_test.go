package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/agentapi"
)

func TestATokenReportsOnlyForTheClusterThatWasGivenIt(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{agentapi.TokenHashKey: agentapi.HashToken("right"), admissionapi.ClusterIDKey: []byte("old")}}
	joined := v1alpha1.ClusterProviderSpec{KubeConfig: &v1alpha1.KubeConfig{}}
	for why, c := range map[string]struct {
		spec      v1alpha1.ClusterProviderSpec
		id, token string
		want      bool
	}{
		"the joined cluster":                {joined, "old", "right", true},
		"a wrong token":                     {joined, "old", "wrong", false},
		"a later cluster with a kubeconfig": {joined, "new", "right", false},
		"a later cluster with an agent":     {v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}}, "", "right", false},
		"no ClusterProvider, or the hub's":  {v1alpha1.ClusterProviderSpec{}, "", "right", false},
	} {
		provider := &v1alpha1.ClusterProvider{Spec: c.spec}
		provider.Status.ClusterID = c.id
		require.Equal(t, c.want, acceptsToken(provider, secret, c.token), why)
	}
}

// fakeLeader is the transport to a leader, which notes for each batch whether it reports a loss.
type fakeLeader struct {
	mu   sync.Mutex
	down bool
	lost []bool
}

func (l *fakeLeader) RoundTrip(request *http.Request) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("connection refused")
	}
	batch, err := admissionapi.ReadBatch(request.Body)
	l.lost = append(l.lost, batch.Lost)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

// after lets a pause pass, and then sets whether the leader is down. It returns what the leader has noted so far.
func (l *fakeLeader) after(pause time.Duration, down bool) []bool {
	time.Sleep(pause)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	return l.lost
}

func TestAStandbyTellsTheLeaderOfEachLostReview(t *testing.T) {
	for why, c := range map[string]struct {
		// outage is how long the leader cannot be reached. Without an outage, the standby itself refuses the review.
		outage time.Duration
		// quiet is what the leader has heard before two further reviews, and want is what it has heard after them.
		quiet, want []bool
	}{
		"a refused review":     {0, []bool{true}, []bool{true, false, false}},
		"one failed forward":   {time.Millisecond, []bool{true}, []bool{true, false, false}},
		"a longer outage":      {time.Second, nil, []bool{true, false}},
		"a loss from long ago": {2 * lossMemory, nil, []bool{false, false}},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east"}}
				provider.Spec.Attribution = v1alpha1.Attribution{Enabled: true, Source: v1alpha1.AttributionAdmission}
				leader := &fakeLeader{down: c.outage > 0}
				s := &Server{
					hub:      HubServices{Lease: &shard.Lease{}, Audit: attribution.NewAuditRoutes(time.Second, true, func(string) {})},
					replicas: leader, leaders: cache.NewExpiring(), unreportedLosses: cache.NewExpiring(),
					reviewLimiters: routeLimiters{byRoute: map[string]*routeLimiter{}},
				}
				s.leaders.Set(shard.Of(provider), "127.0.0.1:1", time.Hour)

				if c.outage > 0 {
					s.deliverReviews(t.Context(), provider, admissionapi.Batch{})
				} else {
					request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
					require.Error(t, s.withinReviewLimits(request, provider, func(io.Reader) error {
						return newPeerError(http.StatusRequestEntityTooLarge, "too large")
					}))
				}
				leader.after(c.outage, false)
				require.Equal(t, c.quiet, leader.after(time.Second, false))
				s.deliverReviews(t.Context(), provider, admissionapi.Batch{})
				s.deliverReviews(t.Context(), provider, admissionapi.Batch{})
				require.Equal(t, c.want, leader.after(time.Second, false))
			})
		})
	}
}
