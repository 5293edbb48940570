package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"cuelabs.dev/go/oci/ociregistry/ocimem"
	"cuelabs.dev/go/oci/ociregistry/ociserver"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/test/fleet"
)

//go:embed release.yaml
var release string

// deliver releases the example module to both spokes, and fails unless the module's Service appears in each spoke's mirror.
func (d *demo) deliver(ctx context.Context) error {
	step("Pushing examples/shop to a registry, and releasing it to one spoke after the other")
	server := httptest.NewServer(ociserver.New(ocimem.New(), nil))
	d.stoppers = append(d.stoppers, func() error { server.Close(); return nil })
	registry, err := fleet.RegistryAt(server.Listener.Addr().String())
	module, readErr := fleet.ExampleModule()
	if err := errors.Join(err, readErr); err != nil {
		return err
	}
	if _, err := registry.PushModule(ctx, "shop", "1.0.0", module); err != nil {
		return err
	}
	for _, name := range spokes {
		if _, err := d.spokes[name].Shell(ctx, "", `kubectl -n shop create serviceaccount deployer
			kubectl -n shop create rolebinding deployer --clusterrole=cluster-admin --serviceaccount=shop:deployer`); err != nil {
			return err
		}
		d.playPods(ctx, d.spokes[name])
	}
	manifest := strings.ReplaceAll(release, "$URL", registry.URL("shop"))
	fmt.Print("\n", manifest)
	if _, err := d.hub.Kubectl(ctx, manifest, "apply", "-f", "-"); err != nil {
		return err
	}
	for _, name := range spokes {
		if err := d.waitForLine(ctx, name+"/shop/services/outlet.yaml", "ls-tree", "-r", "--name-only", "main"); err != nil {
			return err
		}
	}
	_, err = d.hub.Kubectl(ctx, "", "wait", "-n", "shop", "bundlerelease/stores", "--for=condition=Ready", "--timeout=90s")
	return err
}

// playPods keeps reporting the release's Deployment as available until the demo ends. The spokes have no nodes, and a rollout
// goes on only from a cluster that is healthy.
func (d *demo) playPods(ctx context.Context, spoke *fleet.Cluster) {
	ctx, stop := context.WithCancel(ctx)
	d.stoppers = append(d.stoppers, func() error { stop(); return nil })
	go func() {
		for backoff.Sleep(ctx, time.Second, nil) {
			// This fails for as long as the Deployment does not exist.
			_ = spoke.ReportRolledOut(ctx, "shop", "outlet")
		}
	}()
}
