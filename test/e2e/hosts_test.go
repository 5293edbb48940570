package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// secretData returns a Secret's data from pairs of key and value.
func secretData(pairs ...string) map[string][]byte {
	values := map[string][]byte{}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = []byte(pair[1])
	}
	return values
}

// rotateGitCredentials replaces the Git credentials with pairs of key and value, and requests a reconcile of the GitProvider.
func rotateGitCredentials(f *fleet.Fleet, m *fleet.Mirror, pairs ...string) {
	f.Hub.Update(m.Credentials, func() { m.Credentials.Data = secretData(pairs...) })
	f.RequestReconcile(m.Git)
}

// waitForFailure waits until the message of the GitProvider's Ready condition contains text.
func waitForFailure(f *fleet.Fleet, m *fleet.Mirror, text string) {
	f.Hub.WaitUntil(m.Git, func() bool { return strings.Contains(conditionMessage(m.Git, "Ready"), text) })
}

func TestSSHWithEveryKeyAndStrictHostKeys(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	plain, locked, legacy := fleet.NewSSHKey(t, "ed25519", ""), fleet.NewSSHKey(t, "ecdsa", "open sesame"), fleet.NewSSHKey(t, "rsa", "")
	server := fleet.NewSSHServer(t, plain, locked, legacy)
	known := func(keyType string) string { return server.KnownHosts(server.HostKeys[keyType]) }
	hashed := fleet.WriteFile(t, known("rsa"))
	fleet.Run(t, "ssh-keygen", "-H", "-f", hashed)
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL = server.URL + f.Repo.Dir
	m.Credentials.Data = secretData("ssh-privatekey", plain.Private)
	m.Create()
	waitForFailure(f, m, "the host's keys under known_hosts")

	for _, c := range []struct{ cause, key, hosts string }{
		{"known_hosts has no key for [127.0.0.1]:", plain.Private, "[127.0.0.1]:1 " + server.HostKeys["ed25519"].Public},
		{"which known_hosts does not allow", plain.Private, server.KnownHosts(plain)},
		{"no host key in known_hosts: see line 2", plain.Private, "# comment\ngarbage here"},
		{"does not accept the key", server.HostKeys["ecdsa"].Private, known("ecdsa")},
		{"right passphrase", locked.Private, known("ecdsa")},
		{"without .pub", plain.Public, known("ecdsa")},
	} {
		rotateGitCredentials(f, m, "ssh-privatekey", c.key, "known_hosts", c.hosts)
		waitForFailure(f, m, c.cause)
	}
	require.Empty(t, f.Repo.Tip())

	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, credentials := range [][]string{
		{"ssh-privatekey", plain.Private, "known_hosts", "# comment\n" + known("ed25519")},
		{"identity", windows(locked.Private), "password", "open sesame\n", "known_hosts", windows(known("ecdsa"))},
		{"sshPrivateKey", strings.TrimSpace(legacy.Private), "ssh_known_hosts", fleet.ReadFile(t, hashed)},
		{"ssh-privatekey", locked.Private, "ssh-password", "open sesame", "known_hosts", known("rsa") + known("ed25519")},
	} {
		rotateGitCredentials(f, m, credentials...)
		f.Hub.WaitForReady(m.Git, m.Target)
		f.Repo.Commit("NOTES.md", rand.Text())
		editAndWaitForCommit(f, objects[0])
	}
	f.Repo.WaitForFiles(files[0], "NOTES.md")

	f.Repo.SetPreReceiveHook("echo 'closed for the holidays' >&2; exit 1")
	setValue(f.Spoke, objects[0], "refused")
	require.Contains(t, f.Hub.WaitFor(m.Target, "Pushed", "False/BranchProtected"), "closed for the holidays")
	f.Repo.SetPreReceiveHook("exit 0")
	f.RequestReconcile(m.Target)
	f.Repo.WaitForText(files[0], "refused")
	f.Hub.WaitForReady(m.Target)

	missing := f.NewMirror().Git
	missing.Name, missing.Spec.URL = "missing", server.URL+"/no/such/it's.git"
	f.Hub.Create(missing)
	require.Contains(t, f.Hub.WaitFor(missing, "Writable", "False"), "'/no/such/it's.git' does not appear to be a git repository")
}

func TestHostKeysComeFromTheSecretThenTheReferenceThenTheHub(t *testing.T) {
	f := fleet.Alone(t)
	f.Start("--default-known-hosts-configmap=" + f.Name)
	key := fleet.NewSSHKey(t, "ed25519", "")
	server := fleet.NewSSHServer(t, key)
	right, wrong := server.KnownHosts(server.HostKeys["ed25519"]), server.KnownHosts(key)
	hosts := func(namespace, name, text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{"ssh_known_hosts": text}}
	}
	f.Hub.Create(hosts(fleet.HubNamespace, f.Name, right), hosts(f.Name, "hosts", wrong))
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL, m.Credentials.Data = server.URL+f.Repo.Dir, secretData("identity", key.Private)
	m.Start()

	f.Hub.Update(m.Git, func() { m.Git.Spec.KnownHostsRef = &v1alpha1.KnownHostsReference{Name: "hosts"} })
	waitForFailure(f, m, "known_hosts does not allow")
	rotateGitCredentials(f, m, "identity", key.Private, "known_hosts", right)
	f.Hub.WaitForReady(m.Git)
}

func TestAnSSHHostThatNeverAnswersMeetsADeadline(t *testing.T) {
	f := fleet.For(t)
	key, address := fleet.NewSSHKey(t, "ed25519", ""), fleet.SilentAddress(t)
	m := f.NewMirror()
	m.Git.Spec.URL = "ssh://" + address + "/fleet.git"
	m.Credentials.Data = secretData("identity", key.Private, "known_hosts", "["+strings.Replace(address, ":", "]:", 1)+" "+key.Public)
	f.Hub.Create(m.Credentials, m.Git)
	require.Contains(t, f.Hub.WaitFor(m.Git, "Ready", "False/ConnectionFailed"), "no answer in time")
}

func TestHTTPSThroughAProxyWithAPrivateCAAndAClientCertificate(t *testing.T) {
	f := fleet.Alone(t)
	proxy := fleet.NewProxy(t)
	f.Start("HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	_, files := configMaps(f, 1)
	// Go bypasses the proxy for loopback addresses, so the server needs a host name. Only the test's proxy can resolve that name.
	const host = "git.tideway.invalid"
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	require.NoError(t, err)
	clientCert, clientKey, err := cert.GenerateSelfSignedCertKey("tideway", nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(serverCert, serverKey)
	require.NoError(t, err)
	expected, _ := pem.Decode(clientCert)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 && bytes.Equal(r.TLS.PeerCertificates[0].Raw, expected.Bytes) {
			r.SetBasicAuth("git", f.Repo.Password)
		}
		f.Repo.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	m := f.NewMirror("configmaps")
	m.Git.Spec.URL = strings.Replace(server.URL, "127.0.0.1", host, 1) + "/fleet.git"
	m.Create()
	waitForFailure(f, m, "certificate signed by unknown authority")
	rotateGitCredentials(f, m, "caFile", string(serverCert))
	waitForFailure(f, m, "HTTP 401")
	rotateGitCredentials(f, m, "ca.crt", string(serverCert), "tls.crt", string(clientCert), "tls.key", string(serverKey))
	waitForFailure(f, m, "matching PEM certificate and key")

	rotateGitCredentials(f, m, "ca.crt", string(serverCert), "tls.crt", string(clientCert), "tls.key", string(clientKey))
	f.Repo.WaitForFiles(files...)
	require.Positive(t, proxy.Tunnels.Load())
}

// GitHub cannot run locally, so an interceptor in front of the real Git server stands in for GitHub's token endpoint.
func TestAGitHubAppsTokenIsRenewedBeforeItExpires(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	var (
		expiries                sync.Map
		issued, served, expired atomic.Int64
	)
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.URL.Path == "/api/v3/app/installations/42/access_tokens" {
			if _, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
				jwt.WithIssuer("7"), jwt.WithExpirationRequired(), jwt.WithValidMethods([]string{"RS256"})); err != nil {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			token, expiry := fmt.Sprint("token-", issued.Add(1)), time.Now().Add(40*time.Second)
			expiries.Store(token, expiry)
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(map[string]string{"token": token, "expires_at": expiry.Format(time.RFC3339)})
			return
		}
		user, token, _ := r.BasicAuth()
		if expiry, ok := expiries.Load(token); ok && user == "x-access-token" && time.Now().Before(expiry.(time.Time)) {
			served.Add(1)
			r.SetBasicAuth(user, f.Repo.Password)
		} else {
			expired.Add(1)
		}
		backend.ServeHTTP(w, r)
	})
	app := func(id string) []string {
		return []string{
			"githubAppID", id, "githubAppInstallationID", "42\n", "githubAppBaseURL", strings.TrimSuffix(f.Repo.URL, "fleet.git") + "api/v3/",
			"githubAppPrivateKey", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		}
	}
	m := f.NewMirror("configmaps")
	m.Credentials.Data = secretData(app("8")...)
	m.Create()
	waitForFailure(f, m, "check githubAppID")

	rotateGitCredentials(f, m, app("7")...)
	f.Hub.WaitForReady(m.Target)
	first := issued.Load()
	fleet.Eventually(t, func() error {
		editAndWaitForCommit(f, objects[0])
		if issued.Load() == first {
			return errors.New("the token has not been renewed")
		}
		return nil
	})
	require.Greater(t, served.Load(), 3*issued.Load(), "a token is kept between exchanges")
	require.Zero(t, expired.Load())
}

func TestRetryAfterIsHonoured(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	var (
		until atomic.Pointer[time.Time]
		early atomic.Int64
	)
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if fleet.IsPush(r) && until.CompareAndSwap(nil, new(time.Now().Add(8*time.Second))) {
			w.Header().Set("Retry-After", "8")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if limit := until.Load(); limit != nil && time.Now().Before(*limit) {
			early.Add(1)
		}
		backend.ServeHTTP(w, r)
	})
	setValue(f.Spoke, objects[0], "second")
	require.Contains(t, f.Hub.WaitFor(m.Target, "Pushed", "False"), "HTTP 429")
	f.RequestReconcile(m.Target)
	f.RequestReconcile(m.Git)
	f.Repo.WaitForText(files[0], "second")
	require.Zero(t, early.Load())
}

func TestAHostThatDemandsMultiAckAndTakesNoHaves(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	f.Repo.Commit("README.md", "one")
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.HasSuffix(r.URL.Path, "/git-upload-pack") && (!bytes.Contains(body, []byte("multi_ack")) || bytes.Contains(body, []byte("have "))) {
			http.Error(w, "TF401041: Clients must support multi-ack.", http.StatusBadRequest)
			return
		}
		backend.ServeHTTP(w, r)
	})
	f.Mirror("configmaps")
	f.Repo.Commit("README.md", "two")
	editAndWaitForCommit(f, objects[0])
	require.Equal(t, []string{"README.md", files[0]}, f.Repo.Files())
}

func TestGitea(t *testing.T) {
	f := fleet.For(t)
	gitea := fleet.NewGitea(t)
	objects, files := configMaps(f, 1)
	var token struct{ SHA1 string }
	require.NoError(t, json.Unmarshal([]byte(gitea.Call("POST", "/users/bot/tokens", `{"name": "hub", "scopes": ["write:repository"]}`)), &token))
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL, m.Credentials.Data = gitea.HTTPURL, secretData("password", token.SHA1)
	m.Start()
	require.Equal(t, files, gitea.Repo.Files())

	key := fleet.NewSSHKey(t, "ed25519", "")
	gitea.Call("POST", "/repos/bot/fleet/keys", fmt.Sprintf(`{"title": "hub", "key": %q, "read_only": false}`, key.Public))
	overSSH := f.NewMirror()
	overSSH.Credentials.Name, overSSH.Credentials.Data = "ssh", secretData("identity", key.Private, "known_hosts", gitea.KnownHosts)
	overSSH.Git.Name, overSSH.Git.Spec.URL, overSSH.Git.Spec.SecretRef.Name = "ssh", gitea.SSHURL, "ssh"
	target, rule := m.Sibling("ssh", "west")
	target.Spec.ProviderRef.Name, target.Spec.Branch = "ssh", "mirror"
	f.Hub.Create(overSSH.Credentials, overSSH.Git, rule, target)
	west := strings.Replace(files[0], "east", "west", 1)
	f.Hub.WaitForReady(rule, target)
	require.Equal(t, []string{files[0], west}, gitea.Repo.OnBranch("mirror").Files())

	gitea.Call("POST", "/repos/bot/fleet/contents/NOTES.md", `{"content": "YnkgaGFuZA==", "branch": "mirror"}`)
	gitea.Call("POST", "/repos/bot/fleet/branch_protections", `{"rule_name": "main", "enable_push": false}`)
	setValue(f.Spoke, objects[0], "second")
	gitea.Repo.OnBranch("mirror").WaitForText(west, "second")
	require.Contains(t, f.Hub.WaitFor(m.Target, "Stalled", "True/BranchProtected"), "protected branch")

	gitea.Call("DELETE", "/repos/bot/fleet/branch_protections/main", "")
	gitea.Repo.WaitForText(files[0], "second")
	f.Hub.WaitForReady(m.Target, target)
}
