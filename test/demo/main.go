// Command demo runs a hub, two spokes, a Git server and Tideway on loopback. It mirrors a small shop application from the spokes
// into Git, delivers a release to both spokes, and then loses one spoke and brings it back.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"tideway.dev/tideway/test/fleet"
)

func main() {
	once := flag.Bool("once", false, "end after the commits are shown")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *once)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

type demo struct {
	dir, binary, token string
	hub                *fleet.Cluster
	spokes             map[string]*fleet.Cluster
	git                *fleet.GitServer
	operator           *fleet.Operator
	stoppers           []func() error
}

func run(ctx context.Context, once bool) (err error) {
	d := &demo{spokes: map[string]*fleet.Cluster{}}
	d.dir, err = os.MkdirTemp("", "tideway-demo-")
	if err != nil {
		return err
	}
	defer func() {
		step("Stopping everything and removing %s", d.dir)
		for _, stop := range slices.Backward(d.stoppers) {
			err = errors.Join(err, stop())
		}
		err = errors.Join(err, os.RemoveAll(d.dir))
	}()

	for _, act := range []func(context.Context) error{d.start, d.register, d.edit, d.deliver, d.recover, d.show} {
		if err := act(ctx); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return err
		}
	}
	if once {
		return nil
	}
	if err := d.printNextSteps(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (d *demo) start(ctx context.Context) (err error) {
	step("Building Tideway, and the Kubernetes servers if they are not cached")
	d.binary, err = fleet.BuildTideway(ctx, d.dir)
	if err != nil {
		return err
	}

	step("Starting the hub cluster, the spokes east and west, and a Git server")
	d.hub, err = fleet.StartHubCluster(ctx, filepath.Join(d.dir, "hub"))
	if err != nil {
		return err
	}
	d.stoppers = append(d.stoppers, d.hub.Stop)
	for _, name := range spokes {
		d.spokes[name], err = fleet.StartCluster(ctx, filepath.Join(d.dir, name))
		if err != nil {
			return err
		}
		d.stoppers = append(d.stoppers, d.spokes[name].Stop)
	}
	d.git, err = fleet.StartGitServer(ctx, d.dir)
	if err != nil {
		return err
	}
	d.stoppers = append(d.stoppers, func() error { d.git.Stop(); return nil })

	step("Starting tideway hub")
	d.operator, err = fleet.StartOperator(ctx, d.binary, d.hub, d.dir, nil)
	if err != nil {
		return err
	}
	d.stoppers = append(d.stoppers, d.operator.Stop)
	d.token, err = d.hub.NewViewer(ctx)
	return err
}

// printNextSteps prints the dashboard's URL and some commands for the user to try.
func (d *demo) printNextSteps(ctx context.Context) error {
	kubectl, err := fleet.Program(ctx, "kubectl")
	if err != nil {
		return err
	}
	step("The dashboard, already signed in:")
	fmt.Printf("\n  %s/#token=%s\n", d.operator.DashboardURL, d.token)
	step("Your turn. In another terminal:")
	fmt.Printf(`
  alias kubectl=%[1]s    # if you have none
  %[8]s status --kubeconfig %[2]s
  kubectl --kubeconfig %[3]s -n shop create configmap hello --from-literal=from=east
  kubectl --kubeconfig %[4]s -n shop scale deployment web --replicas=5
  kubectl --kubeconfig %[2]s -n shop edit bundlerelease stores
  git -C %[5]s log --patch

Metrics are at %[6]s, and the hub's log is %[7]s.
Ctrl-C stops and removes everything.
`, kubectl, d.hub.KubeconfigPath, d.spokes["east"].KubeconfigPath, d.spokes["west"].KubeconfigPath,
		d.git.Dir, d.operator.MetricsURL, filepath.Join(d.dir, "tideway.log"), d.binary)
	return nil
}

func step(format string, args ...any) { fmt.Printf("\n==> "+format+"\n", args...) }
