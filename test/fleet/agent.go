package fleet

import (
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"
)

// IngressValues returns the chart values that enable the hub's ingress, and the hub's flag that binds the ingress to a free port.
// The ingress URL has the host name hub.test, which can be reached only through a Proxy.
func (f *Fleet) IngressValues() (values, bindFlag string) {
	f.t.Helper()
	address, err := freeAddress(f.t.Context())
	require.NoError(f.t, err)
	return "ingress: {enabled: true, url: '" + IngressURL(address) + "'}\n", "--ingress-bind-address=" + address
}

// IngressURL returns the URL under which a Proxy reaches an address on loopback.
func IngressURL(address string) string { return "https://hub.test" + address[len("127.0.0.1"):] }

var helmCommand = regexp.MustCompile(`(?m)^helm (.*\\\n)*.*`)

// InstallAgent runs the helm command in the output of tideway invite, and makes the agent connect through proxy.
func (tc TestCluster) InstallAgent(invite string, proxy *Proxy) {
	tc.t.Helper()
	tc.MustShell(helmCommand.FindString(invite) + " --set httpsProxy=" + proxy.URL)
}

// StartAgent runs the agent with the arguments, environment and ServiceAccount of its installed Deployment, plus flags. The agent
// is killed when the test ends, and the test fails if the agent logged a data race.
func (tc TestCluster) StartAgent(flags ...string) *Process {
	tc.t.Helper()
	dir := tc.t.TempDir()
	pod, err := tc.podOf(tc.t.Context(), "tideway-agent", dir)
	require.NoError(tc.t, err)
	process, err := startProcess(filepath.Join(dir, "agent.log"), append(pod.env, "NO_PROXY=", "no_proxy="), shared.binary,
		append(append(pod.args, "--health-probe-bind-address=0"), flags...)...)
	require.NoError(tc.t, err)
	tc.t.Cleanup(func() {
		process.Kill()
		if tc.t.Failed() {
			tc.t.Log(process.Log())
		}
		require.NotContains(tc.t, process.Log(), "DATA RACE")
	})
	return process
}

// MustShell runs a shell script with kubectl, helm and tideway pointing at the cluster, and returns the script's output. The test fails
// if the script does.
func (tc TestCluster) MustShell(script string, env ...string) string {
	tc.t.Helper()
	out, err := tc.Shell(tc.t.Context(), shared.binary, script, env...)
	require.NoError(tc.t, err, out)
	return out
}
