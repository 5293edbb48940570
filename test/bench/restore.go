package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/livedin"
)

// restore is the part "restore": an export of the lived-in cluster with 1,000 more ConfigMaps, and its restore into the spoke.
func (b *bench) restore(ctx context.Context, spoke *fleet.Cluster) (err error) {
	dir := filepath.Join(b.dir, "restore")
	old, err := fleet.StartCluster(ctx, filepath.Join(dir, "old"), fleet.WithAdmission)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Stop()) }()
	site, err := livedin.NewSite(ctx, dir)
	if err != nil {
		return err
	}
	defer site.Stop()
	stopOld, oldErr := livedin.RunControllers(ctx, old)
	defer stopOld()
	stopNew, newErr := livedin.RunControllers(ctx, spoke)
	defer stopNew()
	key, keyErr := age.GenerateX25519Identity()
	if err := errors.Join(oldErr, newErr, keyErr); err != nil {
		return err
	}
	if err := errors.Join(site.MoveIn(ctx, old), populate(ctx, old, 0, 1000, perNamespace, configMap)); err != nil {
		return err
	}

	env := []string{"FOLDER=" + filepath.Join(dir, "export"), "RECIPIENT=" + key.Recipient().String(), "SOPS_AGE_KEY=" + key.String()}
	if _, err := old.Shell(ctx, b.binary, `tideway export "$FOLDER" --age-recipient "$RECIPIENT"`, env...); err != nil {
		return err
	}
	stopOld()
	started := time.Now()
	out, err := spoke.Shell(ctx, b.binary, `tideway restore "$FOLDER" --volumes=reattach --take-over --yes`, env...)
	if err == nil {
		_, done, _ := strings.Cut(out, "Done: ")
		b.table.addRow("Restore of the lived-in cluster", "%.1f s; %s", time.Since(started).Seconds(), strings.TrimSpace(done))
	}
	return err
}
