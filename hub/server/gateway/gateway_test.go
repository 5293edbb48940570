package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/pki"
)

// statusOf returns the HTTP status with which the gateway answers a handler's error.
func statusOf(t *testing.T, err error) int {
	t.Helper()
	response := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	peerHandler(func(http.ResponseWriter, *http.Request) error { return err }).ServeHTTP(response, request)
	return response.Code
}

func TestValidate(t *testing.T) {
	require.NoError(t, Options{BindAddress: "0"}.Validate(), "a gateway that is off needs no options")
	for name, c := range map[string]struct {
		url      string
		lifetime time.Duration
		valid    bool
	}{
		"a host and a port are enough":                      {"https://hub.example:8443", minAgentLifetime, true},
		"the URL is required":                               {"", time.Hour, false},
		"plain HTTP would expose tokens":                    {"http://hub.example", time.Hour, false},
		"the routes cannot be below a path":                 {"https://hub.example/", time.Hour, false},
		"a certificate must last long enough to be renewed": {"https://hub.example", time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			err := Options{BindAddress: ":8443", URL: c.url, AgentLifetime: c.lifetime}.Validate()
			require.Equal(t, c.valid, err == nil, err)
		})
	}
}

func TestWhoMayUseAnInvite(t *testing.T) {
	now := time.Now()
	future := now.Add(time.Hour).Format(time.RFC3339)
	past := now.Add(-time.Hour).Format(time.RFC3339)
	for name, c := range map[string]struct {
		enrolledKey, expiry string
		approval            v1alpha1.Approval
		want                int
	}{
		"the first agent may": {"", future, "", http.StatusOK},
		"the same agent may again, in case the response was lost": {"mine", future, "", http.StatusOK},
		"a second agent may not":                                  {"theirs", future, "", http.StatusGone},
		"nobody may after the expiry":                             {"mine", past, "", http.StatusGone},
		"an unreadable expiry counts as past":                     {"", "soon", "", http.StatusGone},
		"a revoked cluster may not":                               {"", future, v1alpha1.ApprovalRevoked, http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			invite := &corev1.Secret{Data: map[string][]byte{agentapi.AgentKeyKey: []byte(c.enrolledKey), agentapi.ExpiresAtKey: []byte(c.expiry)}}
			provider := &v1alpha1.ClusterProvider{Spec: v1alpha1.ClusterProviderSpec{Approval: c.approval}}
			require.Equal(t, c.want, statusOf(t, checkInvite(invite, provider, "mine", now)))
		})
	}
}

func TestAWrongNameAndAWrongTokenGetTheSameError(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme)))
	builder := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		&v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east"}, Spec: v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}}},
		&v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "agentless"}},
	)
	for _, cluster := range []string{"east", "agentless", "deleted"} {
		builder.WithObjects(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: agentapi.SecretName(cluster)},
			Data:       map[string][]byte{agentapi.TokenHashKey: agentapi.HashToken("good")},
		})
	}
	s := &Server{hub: HubServices{Namespace: "hub"}}
	s.hub.Secrets.Reader = builder.Build()

	_, provider, err := s.findInvite(t.Context(), "east", "good")
	require.NoError(t, err)
	require.Equal(t, "east", provider.Name)
	_, _, wrongToken := s.findInvite(t.Context(), "east", "bad")
	require.Equal(t, http.StatusUnauthorized, statusOf(t, wrongToken))
	for _, cluster := range []string{"never-invited", "Not A Name", "agentless", "deleted"} {
		_, _, err := s.findInvite(t.Context(), cluster, "good")
		require.Equal(t, wrongToken, err, cluster)
	}
}

func TestOnlyAReplicaMaySpeakForAnAgent(t *testing.T) {
	caCertificate, caKey, err := pki.Generate()
	require.NoError(t, err)
	ca, err := pki.Load(caCertificate, caKey)
	require.NoError(t, err)
	chainOf := func(role pki.Role, name string) [][]*x509.Certificate {
		issued, err := ca.Issue(role, name, time.Hour)
		require.NoError(t, err)
		leaf, err := x509.ParseCertificate(issued.Certificate[0])
		require.NoError(t, err)
		return [][]*x509.Certificate{{leaf}}
	}
	west := base64.StdEncoding.EncodeToString(chainOf(pki.Agent, "west")[0][0].Raw)
	for name, c := range map[string]struct {
		peer         [][]*x509.Certificate
		header, want string
	}{
		"an anonymous peer's header is ignored": {nil, west, ""},
		"an agent's header is ignored":          {chainOf(pki.Agent, "east"), west, "east"},
		"a replica's header counts":             {chainOf(pki.Replica, "hub"), west, "west"},
		"a replica is no agent itself":          {chainOf(pki.Replica, "hub"), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			request := &http.Request{Header: http.Header{forwardedHeader: {c.header}}, TLS: &tls.ConnectionState{VerifiedChains: c.peer}}
			cluster := ""
			if certificate, ok := agentCertificate(request); ok {
				cluster = certificate.Subject.CommonName
			}
			require.Equal(t, c.want, cluster)
		})
	}
}

func TestAnInternalErrorIsNotShownToThePeer(t *testing.T) {
	response := httptest.NewRecorder()
	failing := peerHandler(func(http.ResponseWriter, *http.Request) error { return errors.New("internal detail") })
	failing.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	require.Equal(t, http.StatusServiceUnavailable, response.Code)
	require.NotContains(t, response.Body.String(), "internal detail")
}
