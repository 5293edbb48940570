package fleet

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// WhileAPIServerIsDown stops the API server, calls do, and starts the server again even if do fails the test. The cluster
// must not be shared with other tests.
func (tc TestCluster) WhileAPIServerIsDown(do func()) {
	tc.t.Helper()
	require.NoError(tc.t, tc.plane.APIServer.Stop())
	defer func() {
		require.NoError(tc.t, errors.Join(tc.plane.APIServer.Start(), tc.waitUntilReady(tc.t.Context())))
	}()
	do()
}

// HubKubeconfigEnv returns the environment variable with which a hub process reaches this hub cluster by the route in a
// kubeconfig, such as a Link's kubeconfig. The process signs in as the hub's ServiceAccount. The file is written into dir.
func (c *Cluster) HubKubeconfigEnv(ctx context.Context, route *clientcmdapi.Config, dir string) (string, error) {
	token, err := c.Token(ctx, HubNamespace, "tideway-hub")
	if err != nil {
		return "", err
	}
	route.AuthInfos["default"].Token = token
	path := filepath.Join(dir, "routed.kubeconfig")
	return "KUBECONFIG=" + path, clientcmd.WriteToFile(*route, path)
}
