package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StartControllers starts kube-controller-manager with further flags, and returns once it works.
func (c *Cluster) StartControllers(ctx context.Context, flags ...string) (*Process, error) {
	program, err := Program(ctx, "kube-controller-manager")
	if err != nil {
		return nil, err
	}
	process, err := startProcess(filepath.Join(c.dir, "controllers.log"), nil, program, append(flags,
		"--kubeconfig", c.KubeconfigPath, "--leader-elect=false", "--secure-port=0", "--flex-volume-plugin-dir", c.dir,
		// The cluster has no nodes, so the Pod garbage collector would delete every Pod that is assigned to a node.
		"--controllers=*,-pod-garbage-collector-controller",
		"--root-ca-file", filepath.Join(c.dir, "apiserver.crt"), "--service-account-private-key-file", filepath.Join(c.dir, "sa-signer.key"))...)
	if err != nil {
		return nil, err
	}
	err = Poll(ctx, func() error {
		return c.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
	})
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("%w\n%s", err, process.Log())
	}
	return process, nil
}

// StartSourceController starts Flux's source-controller as StartFluxController does.
func (c *Cluster) StartSourceController(ctx context.Context) (*Process, error) {
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	storage, err := os.MkdirTemp(c.dir, "artifacts-")
	if err != nil {
		return nil, err
	}
	return c.StartFluxController(ctx, "source-controller", "--storage-path", storage, "--storage-addr", address, "--storage-adv-addr", address)
}

// StartFluxController installs the CRDs of a Flux controller, starts the controller, and returns once its workers run. On a busy
// machine, a controller may hang silently during startup. It is then sent SIGQUIT, so that it logs its goroutines, and is started
// a second time.
func (c *Cluster) StartFluxController(ctx context.Context, name string, args ...string) (*Process, error) {
	program, err := Program(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := c.installFluxKinds(ctx, name); err != nil {
		return nil, err
	}
	// Turn off streaming lists (WatchListClient). They retry silently for as long as the API server's cache of a new kind is
	// behind.
	env := []string{"KUBECONFIG=" + c.KubeconfigPath, "TMPDIR=" + c.dir, "HOME=" + c.dir, "KUBE_FEATURE_WatchListClient=false"}
	var process *Process
	for range 2 {
		process, err = startProcess(filepath.Join(c.dir, name+".log"), env, program, append(args, "--metrics-addr=0", "--health-addr=0")...)
		if err != nil {
			return nil, err
		}
		if Poll(ctx, process.printed("Starting workers")) == nil {
			return process, nil
		}
		// SIGQUIT puts the goroutines' stacks into the log. The next attempt needs the ports of this one.
		process.Signal(syscall.SIGQUIT)
		<-process.ended
	}
	return nil, fmt.Errorf("%s does not start:\n%s", name, process.Log())
}

func (c *Cluster) installFluxKinds(ctx context.Context, name string) error {
	module, err := output(exec.CommandContext(ctx, "go", "-C", goPrograms[name].dir(), "list", "-f", "{{.Dir}}", "-find", goPrograms[name].pkg))
	if err != nil {
		return err
	}
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side", "-f", filepath.Join(strings.TrimSpace(module), "config", "crd", "bases")); err != nil {
		return err
	}
	return c.WaitForDefinitions(ctx)
}

// WaitForDefinitions waits until every CustomResourceDefinition is established.
func (c *Cluster) WaitForDefinitions(ctx context.Context) error {
	// kubectl fails at once for a definition that has no conditions yet.
	return Poll(ctx, func() error {
		_, err := c.Kubectl(ctx, "", "wait", "crd", "--all", "--for=condition=Established")
		return err
	})
}
