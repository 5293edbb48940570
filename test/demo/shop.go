package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"tideway.dev/tideway/test/fleet"
)

var spokes = []string{"east", "west"}

var (
	//go:embed shop.yaml
	shop string
	//go:embed mirror.yaml
	mirror string
)

func (d *demo) register(ctx context.Context) error {
	step("Applying a small shop to both spokes, and registering them with the hub")
	for _, name := range spokes {
		if _, err := d.spokes[name].Kubectl(ctx, shop, "apply", "-f", "-"); err != nil {
			return err
		}
		if _, err := d.hub.Kubectl(ctx, "", "-n", fleet.HubNamespace, "create", "secret", "generic", name,
			"--from-file=value="+d.spokes[name].KubeconfigPath); err != nil {
			return err
		}
		manifests := strings.NewReplacer("$CLUSTER", name, "$URL", d.git.URL, "$PASSWORD", d.git.Password).Replace(mirror)
		if _, err := d.hub.Kubectl(ctx, manifests, "apply", "-f", "-"); err != nil {
			return err
		}
	}
	if _, err := d.hub.Kubectl(ctx, "", "-n", "shop", "wait", "gittargets", "--all", "--for=condition=Complete", "--timeout=90s"); err != nil {
		return fmt.Errorf("%w\n%s", err, d.operator.Log())
	}
	return nil
}

// edit makes three changes, and fails unless each arrives as a commit.
func (d *demo) edit(ctx context.Context) error {
	for _, change := range []struct{ spoke, command, commit string }{
		{"east", "set image deployment/web web=shop/web:1.1", "east: UPDATE deployments.apps shop/web"},
		{"west", `patch configmap prices -p {"data":{"coffee":"3.80"}}`, "west: UPDATE configmaps shop/prices"},
		{"west", "delete configmap banner", "west: DELETE configmaps shop/banner"},
	} {
		step("On %s: kubectl -n shop %s", change.spoke, change.command)
		if _, err := d.spokes[change.spoke].Kubectl(ctx, "", append(strings.Fields(change.command), "-n", "shop")...); err != nil {
			return err
		}
		if err := d.waitForLine(ctx, change.commit, "log", "--format=%s"); err != nil {
			return err
		}
		if err := d.print(ctx, "show", "--unified=1", "--irreversible-delete", "--format=%h %s"); err != nil {
			return err
		}
	}
	return nil
}

// waitForLine runs git with gitArgs until its output contains line.
func (d *demo) waitForLine(ctx context.Context, line string, gitArgs ...string) error {
	return fleet.Poll(ctx, func() error {
		out, err := fleet.Git(ctx, d.git.Dir, gitArgs...)
		if err == nil && !slices.Contains(strings.Split(out, "\n"), line) {
			err = fmt.Errorf("%q did not reach the repository", line)
		}
		return err
	})
}

func (d *demo) show(ctx context.Context) error {
	step("The repository")
	if err := d.print(ctx, "log", "--format=%h %s"); err != nil {
		return err
	}
	fmt.Println()
	if err := d.print(ctx, "ls-tree", "-r", "--name-only", "main"); err != nil {
		return err
	}
	step("On the hub: tideway status")
	var table string
	// tideway status exits with 1 until the objects' statuses have caught up.
	err := fleet.Poll(ctx, func() (err error) {
		table, err = d.hub.Shell(ctx, d.binary, "tideway status")
		return err
	})
	fmt.Print(table)
	return err
}

func (d *demo) print(ctx context.Context, gitArgs ...string) error {
	out, err := fleet.Git(ctx, d.git.Dir, gitArgs...)
	fmt.Print(out)
	return err
}
