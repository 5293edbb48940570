package fleet

import (
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"
)

// IngressValues returns the chart's values for an ingress at a free port, under a name that only a Proxy knows.
func (f *Fleet) IngressValues() (values, bindFlag string) {
	f.t.Helper()
	address, err := freeAddress(f.t.Context())
	require.NoError(f.t, err)
	return "ingress: {enabled: true, url: '" + IngressURL(address) + "'}\n", "--ingress-bind-address=" + address
}

// IngressURL returns the URL under which a Proxy reaches an address on loopback.
func IngressURL(address string) string { return "https://hub.test" + address[len("127.0.0.1"):] }

var helmCommand = regexp.MustCompile(`(?m)^helm (.*\\\n)*.*`)

// InstallAgent runs the command in what tideway invite has printed.
func (s Site) InstallAgent(invite string, proxy *Proxy) {
	s.t.Helper()
	s.Sh(helmCommand.FindString(invite) + " --set httpsProxy=" + proxy.URL)
}

// StartAgent runs the agent as its chart does, with further flags.
func (s Site) StartAgent(flags ...string) *Process {
	s.t.Helper()
	dir := s.t.TempDir()
	pod, err := s.podOf(s.t.Context(), "tideway-agent", dir)
	require.NoError(s.t, err)
	process, err := startProcess(filepath.Join(dir, "agent.log"), append(pod.env, "NO_PROXY=", "no_proxy="), shared.binary,
		append(append(pod.args, "--health-probe-bind-address=0"), flags...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		process.Kill()
		if s.t.Failed() {
			s.t.Log(process.Log())
		}
		require.NotContains(s.t, process.Log(), "DATA RACE")
	})
	return process
}

// Sh runs a script with kubectl, helm and tideway pointing at the cluster.
func (s Site) Sh(script string, env ...string) string {
	s.t.Helper()
	out, err := s.Shell(s.t.Context(), shared.binary, script, env...)
	require.NoError(s.t, err, out)
	return out
}
