package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
)

// HubNamespace is the hub's own namespace.
const HubNamespace = "tideway-system"

// adminToken is accepted by every cluster that this process starts, so that a test can swap the cluster behind an address.
var adminToken = rand.Text()

func init() { log.SetLogger(logr.Discard()) }

// Cluster is a kube-apiserver and its etcd.
type Cluster struct {
	Config *rest.Config
	Client client.Client
	// KubeconfigPath holds an admin's kubeconfig.
	KubeconfigPath string

	dir, kubectl string
	plane        *envtest.ControlPlane
}

// StartCluster starts a cluster that keeps its files in dir. Flags of the API server are given as name=value.
func StartCluster(ctx context.Context, dir string, flags ...string) (_ *Cluster, err error) {
	c := &Cluster{dir: dir, KubeconfigPath: filepath.Join(dir, "kubeconfig")}
	c.plane, err = controlPlane(ctx, dir, flags)
	if err != nil {
		return nil, err
	}
	c.kubectl, err = Program(ctx, "kubectl")
	if err != nil {
		return nil, err
	}
	if err := c.plane.Start(); err != nil {
		return nil, fmt.Errorf("start an API server: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()

	server := c.plane.APIServer.SecureServing
	c.Config = &rest.Config{
		Host: strings.TrimSuffix(server.URL("https", "").String(), "/"), BearerToken: adminToken, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: server.CA}, WarningHandler: rest.NoWarnings{},
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c.Client, err = client.New(c.Config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	return c, clientcmd.WriteToFile(*c.Kubeconfig(), c.KubeconfigPath)
}

func controlPlane(ctx context.Context, dir string, flags []string) (*envtest.ControlPlane, error) {
	const patience = 2 * time.Minute
	etcd := &envtest.Etcd{DataDir: filepath.Join(dir, "etcd"), StartTimeout: patience, StopTimeout: patience}
	server := &envtest.APIServer{CertDir: dir, StartTimeout: patience, StopTimeout: patience}
	var err error
	etcd.Path, err = Program(ctx, "etcd")
	if err != nil {
		return nil, err
	}
	server.Path, err = Program(ctx, "kube-apiserver")
	if err != nil {
		return nil, err
	}
	if err := assignAddresses(ctx, etcd, server); err != nil {
		return nil, err
	}
	tokens := filepath.Join(dir, "tokens.csv")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(tokens, []byte(adminToken+",admin,1,system:masters\n"+peopleTokens()), 0o600)); err != nil {
		return nil, err
	}
	// The server needs no network but loopback, and does not wait for open watches when it stops.
	defaults := []string{
		"token-auth-file=" + tokens, "advertise-address=127.0.0.1", "endpoint-reconciler-type=none", "shutdown-watch-termination-grace-period=1s",
	}
	for _, flag := range append(defaults, flags...) {
		name, value, _ := strings.Cut(flag, "=")
		server.Configure().Set(name, value)
	}
	return &envtest.ControlPlane{Etcd: etcd, APIServer: server}, nil
}

// assignAddresses gives the servers reserved addresses. Envtest's own choice is a port that any other listener may take before a
// server has started, or while a server restarts.
func assignAddresses(ctx context.Context, etcd *envtest.Etcd, server *envtest.APIServer) (err error) {
	var clients, peers, api string
	for _, address := range []*string{&clients, &peers, &api} {
		*address, err = freeAddress(ctx)
		if err != nil {
			return err
		}
	}
	etcd.URL = &url.URL{Scheme: "http", Host: clients}
	etcd.Configure().Set("listen-peer-urls", "http://"+peers)
	server.Address, server.Port, err = net.SplitHostPort(api)
	return err
}

// StartHubCluster starts a cluster and installs the hub's chart, with its default values.
func StartHubCluster(ctx context.Context, dir string) (*Cluster, error) {
	c, err := StartCluster(ctx, dir)
	if err != nil {
		return nil, err
	}
	_, err = c.InstallHub(ctx, "")
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop stops the servers.
func (c *Cluster) Stop() error { return c.plane.Stop() }

// Kubeconfig returns an admin's kubeconfig, whose entries are all named "default".
func (c *Cluster) Kubeconfig() *clientcmdapi.Config {
	return &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"default": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"default": {Token: adminToken}},
		Contexts:       map[string]*clientcmdapi.Context{"default": {Cluster: "default", AuthInfo: "default"}},
		CurrentContext: "default",
	}
}

// Kubectl runs kubectl as an admin, and returns its output.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.kubectl,
		append([]string{"--kubeconfig", c.KubeconfigPath, "--cache-dir", filepath.Join(c.dir, "cache")}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

// WaitTimeout is how long Poll waits. It is far more than anything should take: tests do not measure speed.
const WaitTimeout = 90 * time.Second

// Poll calls check until it returns nil, and returns its last error if that takes too long.
func Poll(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(WaitTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
