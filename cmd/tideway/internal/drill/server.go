package drill

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const serverTimeout = 2 * time.Minute

// encryptionConfig has the server encrypt every object that it stores. The argument is the key.
const encryptionConfig = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: ["*.*"]
  providers: [{secretbox: {keys: [{name: drill, secret: %q}]}}]
`

// egressConfig sends every connection that the server makes, apart from those to etcd, to a socket that does not exist.
// The argument is the socket's path.
const egressConfig = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
- {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`

// server is a throwaway API server on loopback, with its etcd. No controller and no kubelet runs, so no object has any effect.
type server struct {
	config *rest.Config
	plane  *envtest.ControlPlane
	dir    string
}

// findProgram returns the path of a server's binary in $KUBEBUILDER_ASSETS, or else on the PATH.
func findProgram(name string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither in $KUBEBUILDER_ASSETS nor on the PATH. Get it, in your cluster's version, with:\n"+
			"  export KUBEBUILDER_ASSETS=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@latest use -p path 1.36)", name)
	}
	return path, nil
}

// startServer starts a server that keeps its files in a new temporary directory.
func startServer() (_ *server, err error) {
	etcd := &envtest.Etcd{StartTimeout: serverTimeout, StopTimeout: serverTimeout}
	api := &envtest.APIServer{StartTimeout: serverTimeout, StopTimeout: serverTimeout}
	api.Path, err = findProgram("kube-apiserver")
	if err != nil {
		return nil, err
	}
	etcd.Path, err = findProgram("etcd")
	if err != nil {
		return nil, err
	}
	s := &server{plane: &envtest.ControlPlane{Etcd: etcd, APIServer: api}}
	s.dir, err = os.MkdirTemp("", "tideway-drill-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.stop())
		}
	}()
	etcd.DataDir, api.CertDir = filepath.Join(s.dir, "etcd"), s.dir
	// The default of 2 GiB is less than some clusters hold.
	etcd.Configure().Set("quota-backend-bytes", "8589934592")

	key := make([]byte, 32)
	_, _ = rand.Read(key)
	encryption, egress := filepath.Join(s.dir, "encryption.yaml"), filepath.Join(s.dir, "egress.yaml")
	if err := errors.Join(
		os.WriteFile(encryption, fmt.Appendf(nil, encryptionConfig, base64.StdEncoding.EncodeToString(key)), 0o600),
		os.WriteFile(egress, fmt.Appendf(nil, egressConfig, filepath.Join(s.dir, "nowhere")), 0o600),
	); err != nil {
		return nil, err
	}
	api.Configure().
		Set("encryption-provider-config", encryption).
		Set("egress-selector-config-file", egress).
		// Webhook configurations are stored and validated, but never called. No controller creates the ServiceAccount of a Pod.
		Set("disable-admission-plugins", "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ServiceAccount").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/12,fd00:10:96::/112").
		Set("service-node-port-range", "1-65535").
		Set("shutdown-watch-termination-grace-period", "1s")
	if err := s.plane.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", api.Path, err)
	}
	// The server has read the key. From now on the key is only in the server's memory, even if the drill is killed.
	if err := os.Remove(encryption); err != nil {
		return nil, err
	}
	admin, err := s.plane.AddUser(envtest.User{Name: "tideway-drill", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("make a user for the throwaway server: %w", err)
	}
	s.config = admin.Config()
	return s, nil
}

// stop ends the server's processes, and removes its files.
func (s *server) stop() error { return errors.Join(s.plane.Stop(), os.RemoveAll(s.dir)) }
