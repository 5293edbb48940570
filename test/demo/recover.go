package main

import (
	"context"
	"fmt"
	"path/filepath"

	"tideway.dev/tideway/test/fleet"
)

// recovery is the procedure of docs/recovery.md, for a cluster that is registered with a kubeconfig of its own.
const recovery = `
git clone --quiet "$MIRROR" "$CLONE"
tideway restore "$CLONE/west" --kubeconfig "$REBUILT" --yes
kubectl -n tideway-system create secret generic west --from-file=value="$REBUILT" --dry-run=client -o yaml | kubectl replace -f - >/dev/null
id=$(kubectl --kubeconfig "$REBUILT" get namespace kube-system -o jsonpath={.metadata.uid})
kubectl annotate clusterprovider west tideway.dev/accept-cluster-id="$id" >/dev/null
tideway resume west`

// recover loses the spoke west and restores it into a new cluster. It fails unless a change there reaches the old folder.
func (d *demo) recover(ctx context.Context) error {
	step("Losing the spoke west, and starting an empty cluster in its place")
	if _, err := d.hub.Shell(ctx, d.binary, "tideway suspend west"); err != nil {
		return err
	}
	if err := d.spokes["west"].Stop(); err != nil {
		return err
	}
	rebuilt, err := fleet.StartCluster(ctx, filepath.Join(d.dir, "west-rebuilt"))
	if err != nil {
		return err
	}
	d.spokes["west"] = rebuilt
	d.stoppers = append(d.stoppers, rebuilt.Stop)
	d.playPods(ctx, rebuilt)

	step("tideway restore fleet/west")
	out, err := d.hub.Shell(ctx, d.binary, recovery, "MIRROR="+d.git.Dir, "CLONE="+filepath.Join(d.dir, "clone"), "REBUILT="+rebuilt.KubeconfigPath)
	fmt.Print("\n", out)
	if err != nil {
		return err
	}
	step("On the new west: kubectl -n shop label configmap prices restored=yes")
	if _, err := rebuilt.Kubectl(ctx, "", "-n", "shop", "label", "configmap", "prices", "restored=yes"); err != nil {
		return err
	}
	return d.waitForLine(ctx, `    restored: "yes"`, "show", "main:west/shop/configmaps/prices.yaml")
}
