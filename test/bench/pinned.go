package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// fetchesOfASource is how often the part "pinned" has Flux fetch each form of a source.
const fetchesOfASource = 5

// pinned is the part "pinned": what one interval of an unchanged GitRepository costs, without and with spec.ref.commit.
func (b *bench) pinned(ctx context.Context, spoke *fleet.Cluster) error {
	server, err := fleet.StartGitServer(ctx, filepath.Join(b.dir, "pinned"))
	if err != nil {
		return err
	}
	defer server.Stop()
	origin, err := filepath.Abs(b.repository)
	if err != nil {
		return err
	}
	var tip string
	for _, args := range [][]string{{"fetch", origin, "HEAD:refs/heads/main"}, {"repack", "-adb"}, {"rev-parse", "main"}} {
		tip, err = fleet.Git(ctx, server.Dir, args...)
		if err != nil {
			return err
		}
	}
	controller, err := spoke.StartSourceController(ctx)
	if err != nil {
		return err
	}
	defer controller.Kill()

	for i, ref := range []string{"branch: main", fmt.Sprintf("branch: main, commit: %q", strings.TrimSpace(tip))} {
		name := "source-" + strconv.Itoa(i)
		manifests := fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {username: flux, password: %q}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s},
  spec: {url: %q, ref: {%s}, secretRef: {name: git}, interval: 24h, timeout: 5m}}`, server.ReadOnlyPassword, name, server.URL, ref)
		if _, err := spoke.Kubectl(ctx, manifests, "apply", "-f", "-"); err != nil {
			return err
		}
		if _, err := spoke.Kubectl(ctx, "", "wait", "gitrepository/"+name, "--for=condition=Ready", "--timeout=5m"); err != nil {
			return err
		}
		before := server.BytesSent.Load()
		took, err := medianFetch(ctx, spoke, "gitrepository/"+name)
		if err != nil {
			return err
		}
		sent := (server.BytesSent.Load() - before) / fetchesOfASource
		b.table.addRow("An interval of a source with "+ref, "%d bytes from the host; %.2f s", sent, took.Seconds())
	}
	return nil
}

// medianFetch asks Flux to reconcile a source several times, as it does at each interval, and returns the median time.
func medianFetch(ctx context.Context, spoke *fleet.Cluster, source string) (time.Duration, error) {
	var times []time.Duration
	for i := range fetchesOfASource {
		request := "fetch-" + strconv.Itoa(i)
		started := time.Now()
		if _, err := spoke.Kubectl(ctx, "", "annotate", "--overwrite", source, "reconcile.fluxcd.io/requestedAt="+request); err != nil {
			return 0, err
		}
		if _, err := spoke.Kubectl(ctx, "", "wait", source, "--for=jsonpath={.status.lastHandledReconcileAt}="+request, "--timeout=5m"); err != nil {
			return 0, err
		}
		times = append(times, time.Since(started))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
