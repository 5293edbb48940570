package e2e

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/pki"
	"tideway.dev/tideway/test/fleet"
)

func waitForLog(t *testing.T, process *fleet.Process, text string) {
	t.Helper()
	fleet.Eventually(t, func() error {
		if !strings.Contains(process.Log(), text) {
			return fmt.Errorf("the log lacks %q:\n%s", text, process.Log())
		}
		return nil
	})
}

// requireAgentError waits for an agent to exit, and requires its last line to be an error that matches text.
func requireAgentError(t *testing.T, agent *fleet.Process, text string) {
	t.Helper()
	fleet.Eventually(t, func() error {
		if !agent.Ended() {
			return errors.New("the agent still runs:\n" + agent.Log())
		}
		return nil
	})
	require.Regexp(t, "\nerror: .*"+text+".*\n$", agent.Log())
}

// invite runs tideway invite with args, and returns its output.
func invite(t *testing.T, f *fleet.Fleet, args ...string) (out string) {
	t.Helper()
	flags := f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "deployment/tideway-hub", "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}")
	_, flags, _ = strings.Cut(flags, "--ingress-url=")
	// A hub publishes its ingress URL only once it leads. Until then, the command fails or prints the URL of an earlier test.
	fleet.Eventually(t, func() (err error) {
		out, err = f.Tideway(append([]string{"invite"}, args...)...)
		if err == nil && !strings.Contains(out, strings.Fields(flags)[0]) {
			return errors.New("this is the ingress of an earlier test")
		}
		return err
	})
	return out
}

// identityOf returns the Secret in which the agent keeps its key and certificate.
func identityOf(cluster fleet.TestCluster) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "tideway-agent-identity"}}
	cluster.Get(secret)
	return secret
}

func TestAnAgentDialsInAndCanBeCutAndRevoked(t *testing.T) {
	f := fleet.Alone(t)
	values, bind := f.IngressValues()
	f.Upgrade(values)
	f.Start(bind)
	f.UsePrivateSpoke()
	objects, files := configMaps(f, 1)
	proxy := fleet.NewProxy(t)
	f.Spoke.InstallAgent(invite(t, f, f.Name, "--allowed-namespaces", f.Name), proxy)
	require.Equal(t, "true", identityOf(f.Spoke).Labels[agentapi.OwnLabel])
	requireRestricted(t, f.Spoke)
	require.False(t, can(t, f.Spoke, "system:serviceaccount:tideway-system:tideway-agent", "list secrets"))
	m, provider := mirrorOf(f, f.Name)

	agent := f.Spoke.StartAgent()
	waitForLog(t, agent, "waits for approval")
	f.Hub.WaitFor(m.Target, "Ready", "False/ApprovalPending")
	require.Empty(t, f.Repo.Files())
	f.MustTideway("approve", f.Name)
	f.Repo.WaitForFiles(files...)
	f.Hub.WaitForReady(provider)
	require.WithinDuration(t, time.Now().Add(90*24*time.Hour), provider.Status.CredentialExpiresAt.Time, time.Hour)

	tunnels := proxy.Tunnels.Load()
	proxy.Cut()
	editAndWaitForCommit(f, objects[0])
	require.Greater(t, proxy.Tunnels.Load(), tunnels)

	// A Helm upgrade keeps the agent's identity, even if the token in its values is no longer valid.
	agent.Kill()
	f.Hub.WaitFor(provider, "Reachable", "False/AgentNotConnected")
	f.Hub.WaitFor(provider, "Registered", "True/CheckFailed")
	f.Spoke.MustShell("helm upgrade tideway-agent charts/tideway-agent -n tideway-system --reuse-values --set token=stale")
	agent = f.Spoke.StartAgent()
	editAndWaitForCommit(f, objects[0])

	f.MustTideway("revoke", f.Name)
	waitForLog(t, agent, "is revoked")
	setValue(f.Spoke, objects[0], "unheard")
	f.Hub.WaitFor(m.Target, "Ready", "False/ApprovalRevoked")
	require.NotContains(t, f.Repo.History(), "unheard")

	// An invite with --replace invalidates the old agent's key, even after the cluster is approved again.
	replacement := invite(t, f, f.Name, "--replace", "--approve")
	f.MustTideway("resume", f.Name)
	waitForLog(t, agent, "does not know this agent")
	agent.Kill()
	f.Spoke.InstallAgent(replacement, proxy)
	f.Spoke.StartAgent()
	f.Repo.WaitForText(files[0], "unheard")
	f.MustTideway("leave", f.Name, "--yes")
	require.Empty(t, f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "secret", agentapi.SecretName(f.Name), "--ignore-not-found"))
}

func TestAnInviteWorksOnceInTimeAndForItsOwnCluster(t *testing.T) {
	f := fleet.Alone(t)
	values, bind := f.IngressValues()
	f.Upgrade(values)
	f.Start(bind)
	f.UsePrivateSpoke()
	proxy := fleet.NewProxy(t)
	other := f.Name + "-other"
	invite(t, f, other, "--approve")

	f.Spoke.InstallAgent(invite(t, f, f.Name, "--ttl=1ns"), proxy)
	requireAgentError(t, f.Spoke.StartAgent(), "has expired")
	f.Spoke.InstallAgent(invite(t, f, f.Name, "--approve"), proxy)
	requireAgentError(t, f.Spoke.StartAgent("--ca-pin=sha256:"+strings.Repeat("0", 64)), "check --hub-url and --ca-pin")
	requireAgentError(t, f.Spoke.StartAgent("--ca-pin="), "check --hub-url and --ca-pin")
	requireAgentError(t, f.Spoke.StartAgent("--name", other), "knows no such invite")
	require.Empty(t, identityOf(f.Spoke).Data)

	// The hub identifies an agent by its certificate, whatever name the agent is started with.
	agent := f.Spoke.StartAgent()
	waitForLog(t, agent, "Connected to the hub")
	agent.Kill()
	agent = f.Spoke.StartAgent("--name", other)
	_, provider := mirrorOf(f, f.Name)
	waitForLog(t, agent, "Connected to the hub")
	f.Hub.WaitForReady(provider)
	provider.Name = other
	require.Contains(t, f.Hub.WaitFor(provider, "Reachable", "False/AgentNotConnected"), "no agent has enrolled")
	agent.Kill()

	identity := identityOf(f.Spoke)
	f.Spoke.Update(identity, func() { identity.Data = nil })
	requireAgentError(t, f.Spoke.StartAgent(), "used by another agent")
	_, err := f.Tideway("invite", f.Name)
	require.ErrorContains(t, err, "is taken")

	f.Stop()
	f.Start("--ingress-bind-address=0")
	fleet.Eventually(t, func() error {
		return lacks(f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "configmap", agentapi.IngressConfigMap, "-o", "jsonpath={.data}"), "url")
	})
	_, err = f.Tideway("invite", "third")
	require.ErrorContains(t, err, "has its ingress off")
}

func TestAnAgentReachesAnyReplicaAndRenewsItsCertificate(t *testing.T) {
	f := fleet.Alone(t)
	values, bind := f.IngressValues()
	f.Upgrade(values + "extraArgs: [--agent-certificate-lifetime=45s]")
	given := "--ingress-cert-dir=" + serverCertificate(t)
	f.Start(bind, given)
	f.UsePrivateSpoke()
	objects, files := configMaps(f, 1)
	f.Spoke.InstallAgent(invite(t, f, f.Name, "--approve", "--allowed-namespaces", f.Name, "--only-namespaces", f.Name), fleet.NewProxy(t))
	_, provider := mirrorOf(f, f.Name)

	standby := f.StartReplica(given)
	f.Spoke.StartAgent("--hub-url", fleet.IngressURL(standby.IngressAddress))
	f.Repo.WaitForFiles(files...)
	require.NotContains(t, standby.Log(), "An agent has connected")
	f.Hub.WaitUntil(provider, func() bool { return provider.Status.CredentialExpiresAt != nil })
	first := provider.Status.CredentialExpiresAt.Time
	f.Hub.WaitUntil(provider, func() bool { return provider.Status.CredentialExpiresAt.After(first) })

	f.Stop()
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, standby.Log(), "An agent has connected")
}

// serverCertificate returns a directory that holds a server certificate for hub.test, signed by a CA other than the hub's.
func serverCertificate(t *testing.T) string {
	t.Helper()
	certificate, key, err := pki.Generate()
	require.NoError(t, err)
	authority, err := pki.Load(certificate, key)
	require.NoError(t, err)
	issued, err := authority.Issue("", "hub", time.Hour, "hub.test")
	require.NoError(t, err)
	key, err = keyutil.MarshalPrivateKeyToPEM(issued.PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string][]byte{"ca.crt": certificate, "tls.crt": pki.Encode(issued.Certificate[0]), "tls.key": key} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

func TestTheIngressLimitsStrangers(t *testing.T) {
	f := fleet.Alone(t)
	values, _ := f.IngressValues()
	f.Upgrade(values)
	f.Start()
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} //nolint:gosec // It sends no secret.
	status := func(method, path string, size int, header ...string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+f.Operator.IngressAddress+path, bytes.NewReader(make([]byte, size)))
		require.NoError(t, err)
		if header != nil {
			request.Header.Set(header[0], header[1])
		}
		response, err := stranger.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	require.Equal(t, http.StatusUnauthorized, status(http.MethodGet, agentapi.TunnelPath, 0, "Tideway-Agent-Certificate", "AAAA"))
	require.Equal(t, http.StatusBadRequest, status(http.MethodPost, agentapi.EnrollPath+"a", 10))
	require.Equal(t, http.StatusRequestEntityTooLarge, status(http.MethodPost, agentapi.EnrollPath+"a", agentapi.MaxMessage+1))
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status(http.MethodGet, "/", 0, "Padding", strings.Repeat("x", 16<<10)))
	fleet.Eventually(t, func() error {
		for range 50 {
			if status(http.MethodPost, agentapi.EnrollPath+"a", 10) == http.StatusTooManyRequests {
				return nil
			}
		}
		return errors.New("no request was refused for its rate")
	})

	// Open more idle connections than the ingress allows. The excess connections must be closed at once, before the first
	// connection times out.
	closed := make(chan int, 200)
	for i := range cap(closed) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.Operator.IngressAddress)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		go func() { _, _ = io.Copy(io.Discard, conn); closed <- i }()
	}
	require.Positive(t, <-closed)
	for range cap(closed) - 1 {
		<-closed
	}
	require.Equal(t, http.StatusNotFound, status(http.MethodGet, "/", 0))
}
