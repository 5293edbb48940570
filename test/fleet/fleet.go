package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
)

// shared holds the servers, the binary and the running hub that the tests of one package share.
var shared struct {
	dir, binary string
	hub, spoke  *Cluster
	operator    *Operator

	mu       sync.Mutex
	stoppers []func() error
	// idleHubs are hub clusters on which no hub process runs. Alone lends them to tests that start their own.
	idleHubs []*Cluster
}

// Main is the TestMain of a package that calls For or Alone. It starts the shared servers, and stops them afterwards.
func Main(m *testing.M) {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	result := make(chan error, 1)
	go func() {
		err := startShared(interrupted)
		if err == nil && m.Run() != 0 {
			err = errors.New("tests failed")
		}
		result <- err
	}()
	var err error
	select {
	case err = <-result:
	case <-interrupted.Done():
		err = interrupted.Err()
	}
	stop()
	err = errors.Join(err, stopShared())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startShared(ctx context.Context) (err error) {
	shared.dir, err = os.MkdirTemp("", "tideway-test-")
	if err != nil {
		return err
	}
	shared.binary, err = BuildTideway(ctx, shared.dir)
	if err != nil {
		return err
	}
	shared.hub, err = keep(StartHubCluster(ctx, sharedDir()))
	if err != nil {
		return err
	}
	shared.spoke, err = keep(StartCluster(ctx, sharedDir()))
	if err != nil {
		return err
	}
	shared.operator, err = StartOperator(ctx, shared.binary, shared.hub, sharedDir(), nil)
	if err != nil {
		return err
	}
	atExit(func() error { return stopOperator(shared.operator) })
	return nil
}

func sharedDir() string { return filepath.Join(shared.dir, rand.String(8)) }

// keep passes on the result of starting a cluster, and has the cluster stopped once all tests have run.
func keep(c *Cluster, err error) (*Cluster, error) {
	if err == nil {
		atExit(c.Stop)
	}
	return c, err
}

func atExit(stop func() error) {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.stoppers = append(shared.stoppers, stop)
}

func stopShared() (err error) {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	for _, stop := range slices.Backward(shared.stoppers) {
		err = errors.Join(err, stop())
	}
	return errors.Join(err, os.RemoveAll(shared.dir))
}

// stopOperator stops a hub process, and fails if the process has logged a data race or a panic at any time.
func stopOperator(o *Operator) error {
	err := o.Stop()
	for _, sign := range []string{"WARNING: DATA RACE", "panic"} {
		if _, rest, found := strings.Cut(o.Log(), sign); found {
			return fmt.Errorf("the hub's log has: %s%.6000s", sign, rest)
		}
	}
	if log := o.Log(); err != nil {
		return fmt.Errorf("stop the hub: %w; its log ends in:\n%s", err, log[max(len(log)-3000, 0):])
	}
	return nil
}

var otherSpoke = sync.OnceValues(func() (*Cluster, error) {
	return keep(StartCluster(context.Background(), sharedDir(), "service-cluster-ip-range=10.99.0.0/24"))
})

// Fleet is one test's hub, spoke and repository.
type Fleet struct {
	// Name is unique to the test. It names a namespace on the hub and on the spoke, and the ClusterProvider.
	Name       string
	Hub, Spoke TestCluster
	Link       *Link
	Repo       *Repo
	Operator   *Operator

	t   *testing.T
	dir string
}

// For returns a fleet on the shared hub, and makes the test parallel.
func For(t *testing.T) *Fleet {
	t.Helper()
	t.Parallel()
	f := newFleet(t, shared.hub)
	f.Operator = shared.operator
	return f
}

// Alone returns a fleet with a hub of its own, which the test starts and may stop. It makes the test parallel.
func Alone(t *testing.T) *Fleet {
	t.Helper()
	t.Parallel()
	f := newFleet(t, borrowHub(t))
	f.dir = t.TempDir()
	return f
}

// Fresh is like Alone, but starts a hub cluster for this test only. That is slow, so use it only to change the cluster for good.
func Fresh(t *testing.T) *Fleet {
	t.Helper()
	t.Parallel()
	hub, err := StartHubCluster(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, hub.Stop()) })
	f := newFleet(t, hub)
	f.dir = t.TempDir()
	return f
}

func borrowHub(t *testing.T) (hub *Cluster) {
	t.Helper()
	shared.mu.Lock()
	if n := len(shared.idleHubs); n > 0 {
		hub, shared.idleHubs = shared.idleHubs[n-1], shared.idleHubs[:n-1]
	}
	shared.mu.Unlock()
	if hub == nil {
		var err error
		hub, err = keep(StartHubCluster(t.Context(), sharedDir()))
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		shared.idleHubs = append(shared.idleHubs, hub)
	})
	return hub
}

func newFleet(t *testing.T, hub *Cluster) *Fleet {
	t.Helper()
	f := &Fleet{
		Name: "t" + rand.String(7), t: t,
		Hub: TestCluster{Cluster: hub, t: t}, Spoke: TestCluster{Cluster: shared.spoke, t: t},
		Link: NewLink(t, shared.spoke), Repo: NewRepo(t),
	}
	f.Hub.Namespace(f.Name, nil)
	f.Spoke.Namespace(f.Name, nil)
	t.Cleanup(func() {
		if t.Failed() && f.Operator != nil {
			for line := range strings.Lines(f.Operator.Log()) {
				if strings.Contains(line, f.Name) {
					t.Log(strings.TrimSpace(line))
				}
			}
		}
	})
	return f
}

// OtherSpoke returns a second spoke, with another service range.
func (f *Fleet) OtherSpoke() TestCluster {
	f.t.Helper()
	cluster, err := otherSpoke()
	require.NoError(f.t, err)
	return TestCluster{Cluster: cluster, t: f.t}
}

// Start starts the hub of a fleet from Alone. Arguments that do not start with a dash are environment variables.
func (f *Fleet) Start(args ...string) {
	f.t.Helper()
	f.Operator = f.start(f.dir, args)
}

// StartReplica starts a further process of the hub. With --shard=NAME, the process gets the arguments of that shard's Deployment.
func (f *Fleet) StartReplica(args ...string) *Operator {
	f.t.Helper()
	return f.start(f.t.TempDir(), args)
}

// Upgrade runs helm upgrade with values in YAML, for a fleet from Alone. The default values return when the test ends.
func (f *Fleet) Upgrade(values string) {
	f.t.Helper()
	_, err := f.Hub.InstallHub(f.t.Context(), values)
	require.NoError(f.t, err)
	f.t.Cleanup(func() {
		_, err := f.Hub.InstallHub(context.Background(), "")
		require.NoError(f.t, err)
		_, err = f.Hub.Kubectl(context.Background(), "", "delete", "tideway", "--all", "--all-namespaces", "--timeout=90s")
		require.NoError(f.t, err)
	})
}

func (f *Fleet) start(dir string, args []string) *Operator {
	f.t.Helper()
	var env, flags []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			flags = append(flags, arg)
		} else {
			env = append(env, arg)
		}
	}
	operator, err := StartOperator(f.t.Context(), shared.binary, f.Hub.Cluster, dir, env, flags...)
	require.NoError(f.t, err)
	f.t.Cleanup(func() {
		if !operator.Ended() {
			require.NoError(f.t, stopOperator(operator))
		}
	})
	return operator
}

// Stop stops the hub of a fleet from Alone with SIGTERM.
func (f *Fleet) Stop() {
	f.t.Helper()
	require.NoError(f.t, stopOperator(f.Operator))
}

// Tideway runs a tideway command as an admin of the hub cluster, and returns its output.
func (f *Fleet) Tideway(args ...string) (string, error) {
	cmd := exec.CommandContext(f.t.Context(), shared.binary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+f.Hub.KubeconfigPath)
	return output(cmd)
}

// MustTideway runs a tideway command, and fails the test if the command fails.
func (f *Fleet) MustTideway(args ...string) string {
	f.t.Helper()
	out, err := f.Tideway(args...)
	require.NoError(f.t, err)
	return out
}

// StartTideway starts a tideway command that runs until it is stopped or the test ends.
func (f *Fleet) StartTideway(args ...string) *Process {
	f.t.Helper()
	process, err := startProcess(filepath.Join(f.t.TempDir(), "output"), []string{"KUBECONFIG=" + f.Hub.KubeconfigPath}, shared.binary, args...)
	require.NoError(f.t, err)
	f.t.Cleanup(process.Kill)
	return process
}

// NewSpoke starts a cluster for this test alone. Flags of its API server are given as name=value.
func (f *Fleet) NewSpoke(flags ...string) TestCluster {
	f.t.Helper()
	cluster, err := StartCluster(f.t.Context(), f.t.TempDir(), flags...)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, cluster.Stop()) })
	return TestCluster{Cluster: cluster, t: f.t}
}

// UsePrivateSpoke replaces the shared spoke by a cluster for this test alone.
func (f *Fleet) UsePrivateSpoke(flags ...string) {
	f.t.Helper()
	f.Spoke = f.NewSpoke(flags...)
	f.Spoke.Namespace(f.Name, nil)
	f.Link.Redirect(f.Spoke.Cluster)
}
