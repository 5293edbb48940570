package fleet

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// People are the names of users who are admins of every cluster. Each has a separate token, so that tests can check to whom a
// change is attributed.
var People = []string{"alice", "bob", "carol"}

// peopleTokens returns the lines for the People in the API server's --token-auth-file.
func peopleTokens() (lines string) {
	for _, name := range People {
		lines += adminToken + name + "," + name + "," + name + ",system:masters\n"
	}
	return lines
}

// As returns a handle on the same cluster that authenticates as one of the People.
func (tc TestCluster) As(name string) TestCluster {
	tc.t.Helper()
	cluster, kubeconfig := *tc.Cluster, tc.Kubeconfig()
	config := *cluster.Config
	config.BearerToken = adminToken + name
	kubeconfig.AuthInfos["default"].Token = config.BearerToken
	cluster.Config, cluster.KubeconfigPath = &config, filepath.Join(tc.t.TempDir(), "kubeconfig")
	require.NoError(tc.t, clientcmd.WriteToFile(*kubeconfig, cluster.KubeconfigPath))
	var err error
	cluster.Client, err = client.New(&config, client.Options{Scheme: tc.Client.Scheme(), FieldOwner: "test"})
	require.NoError(tc.t, err)
	return TestCluster{Cluster: &cluster, t: tc.t}
}

// FreeAddress returns an address on loopback that nothing listens on.
func (f *Fleet) FreeAddress() string {
	f.t.Helper()
	address, err := freeAddress(f.t.Context())
	require.NoError(f.t, err)
	return address
}

// UseAuditedSpoke replaces the shared spoke with a private spoke that sends audit events to the hub, configured with the files
// and flags from tideway audit-config. It returns the path of an audit log that receives the same events.
func (f *Fleet) UseAuditedSpoke() (log string) {
	f.t.Helper()
	var printed string
	dir := f.t.TempDir()
	Eventually(f.t, func() (err error) {
		printed, err = f.Tideway("audit-config", f.Name, "--out", dir, "--node-dir", dir)
		return err
	})
	flags := regexp.MustCompile(`--audit-\S+`).FindAllString(printed, -1)
	for i := range flags {
		flags[i] = strings.TrimPrefix(flags[i], "--")
	}
	log = filepath.Join(dir, "audit.log")
	f.UsePrivateSpoke(append(flags, "audit-log-path="+log)...)
	return log
}

// ByHand returns a handle on the same cluster that writes under a field manager of kubectl. The hub never samples such
// writes, so a test that rewrites one object many times gets the same commits however long that takes.
func (tc TestCluster) ByHand() TestCluster {
	cluster := *tc.Cluster
	cluster.Client = client.WithFieldOwner(cluster.Client, "kubectl-edit")
	return TestCluster{Cluster: &cluster, t: tc.t}
}
