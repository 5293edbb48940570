package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Restart stops the API server and etcd, and starts them again.
func (c *Cluster) Restart(ctx context.Context) error {
	return c.whileStopped(ctx, func() error { return nil })
}

// BackUp copies etcd's data directory for RestoreBackup. It stops etcd while it copies.
func (c *Cluster) BackUp(ctx context.Context) error {
	if err := errors.Join(c.plane.Etcd.Stop(), copyDir(c.plane.Etcd.DataDir, filepath.Join(c.dir, "backup")), c.plane.Etcd.Start()); err != nil {
		return err
	}
	return c.waitUntilReady(ctx)
}

// RestoreBackup takes the cluster back to the last BackUp, resourceVersions included.
func (c *Cluster) RestoreBackup(ctx context.Context) error {
	return c.whileStopped(ctx, func() error { return copyDir(filepath.Join(c.dir, "backup"), c.plane.Etcd.DataDir) })
}

// copyDir replaces the directory to with a copy of the directory from.
func copyDir(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return errors.Join(os.CopyFS(to, os.DirFS(from)), os.Chmod(to, 0o700)) //nolint:gosec // It is a directory.
}

// whileStopped stops the API server and etcd, calls do, starts both servers again and waits until the API server is ready.
func (c *Cluster) whileStopped(ctx context.Context, do func() error) error {
	if err := errors.Join(c.plane.Stop(), do(), c.plane.Etcd.Start(), c.plane.APIServer.Start()); err != nil {
		return err
	}
	return c.waitUntilReady(ctx)
}

func (c *Cluster) waitUntilReady(ctx context.Context) error {
	return Poll(ctx, func() error {
		_, err := c.GetRaw(ctx, "/readyz")
		return err
	})
}

// Compact makes etcd forget every revision but the latest.
func (c *Cluster) Compact(ctx context.Context) error {
	var list corev1.NamespaceList
	if err := c.Client.List(ctx, &list, client.Limit(1)); err != nil {
		return err
	}
	body := strings.NewReader(fmt.Sprintf(`{"revision": %s}`, list.ResourceVersion))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.plane.Etcd.URL.JoinPath("v3/kv/compaction").String(), body)
	if err != nil {
		return err
	}
	// If nothing was written since the last compaction, etcd answers with an error that does not matter here. Only the text of
	// the answer identifies that error.
	if answer, err := send(http.DefaultClient, request); err != nil && !strings.Contains(answer, "has been compacted") {
		return fmt.Errorf("%w: %s", err, answer)
	}
	return nil
}
