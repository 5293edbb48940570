package compat

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/test/fleet"
)

const (
	// namespace has the scenario's objects, on the hub cluster and on the spoke.
	namespace = "shop"
	// gitPassword is the password in the scenario's Secrets.
	gitPassword = "throwaway"
	chartValues = `
ingress: {enabled: true, url: "https://hub.test"}
clusterAPI: {enabled: true, copyLabels: [region]}`
)

// servers are what both the recording and the test run on. The spoke is the cluster "east", which has joined.
// The hub cluster is also the cluster "edge", through an agent, which saves a third API server.
//
// Tideway stores digests of URLs, so a port could not be substituted afterwards. The servers have fixed names instead.
type servers struct {
	*fleet.Fleet
	t *testing.T
	// sources is the repository that Flux, the Releases and the Wavefront read. Repo is the mirror.
	sources        *fleet.Repo
	registry       *fleet.Registry
	ingressAddress string
}

// startServers starts all but the hub and the spoke.
func startServers(t *testing.T) *servers {
	t.Helper()
	s := &servers{Fleet: fleet.Standalone(t, "east", chartValues), t: t, sources: fleet.NewRepo(t), registry: fleet.NewRegistry(t, false)}
	s.Repo.Password, s.sources.Password = gitPassword, gitPassword
	s.ingressAddress = s.FreeAddress()
	s.Hub.MustKubectl("apply", "-f", scenarioFile("cluster-crd.yaml"))
	installFluxKinds(s.Hub)
	fleet.NameHosts(t, map[string]string{
		"mirror.test":   s.hostOf(s.Repo.URL),
		"sources.test":  s.hostOf(s.sources.URL),
		"registry.test": s.registry.Host,
		"hub.test":      s.ingressAddress,
	})
	return s
}

func installFluxKinds(cluster fleet.TestCluster) {
	cluster.InstallFluxKinds("source-controller")
	cluster.InstallFluxKinds("kustomize-controller")
}

func (s *servers) hostOf(address string) string {
	parsed, err := url.Parse(address)
	require.NoError(s.t, err)
	return parsed.Host
}

func (s *servers) startHub() { s.Start("--ingress-bind-address=" + s.ingressAddress) }

// clusters returns both clusters, by the names of their folders in a recording.
func (s *servers) clusters() map[string]fleet.TestCluster {
	return map[string]fleet.TestCluster{"hub": s.Hub, "east": s.Spoke}
}

func (s *servers) pushModule(tarball []byte) {
	_, err := s.registry.Push(s.t.Context(), "app", "1.0.0", fleet.ModuleConfig, fleet.Layer{Type: fleet.ModuleContent, Content: tarball})
	require.NoError(s.t, err)
}

func scenarioFile(name string) string { return filepath.Join("testdata", "scenario", name) }

// named returns the metadata of an object in the scenario's namespace.
func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func secretData(cluster fleet.TestCluster, namespace, name string) map[string][]byte {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	cluster.Get(secret)
	return secret.Data
}

func setPrice(cluster fleet.TestCluster, price string) {
	prices := &corev1.ConfigMap{ObjectMeta: named("prices")}
	cluster.Update(prices, func() { prices.Data["value"] = price })
}

// waitFor runs kubectl wait on an object in the scenario's namespace.
func waitFor(cluster fleet.TestCluster, object, condition string) {
	cluster.MustKubectl("wait", "--namespace", namespace, object, "--for", condition, "--timeout", fleet.WaitTimeout.String())
}

func waitForPin(cluster fleet.TestCluster, commit string) {
	waitFor(cluster, "gitrepository/apps", "jsonpath={.spec.ref.commit}="+commit)
}
