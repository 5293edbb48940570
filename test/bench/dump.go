package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

const dumpSize = 400 * mebibyte

// dump is the part "dump": one mirrored ConfigMap, in repositories that hold much else.
func (b *bench) dump(ctx context.Context, spoke *fleet.Cluster) error {
	if err := populate(ctx, spoke, 0, 1, 1, configMap); err != nil {
		return err
	}
	nothing := func(*trial) error { return nil }
	alone, err := b.peakBeside(ctx, spoke, nothing, nothing)
	if err != nil {
		return err
	}
	addDump := func(version int, paths ...string) func(*trial) error {
		return func(t *trial) error {
			return t.importCommit(ctx, func(w io.Writer) {
				for i, path := range paths {
					fmt.Fprintf(w, "M 644 inline %s\ndata %d\n", path, dumpSize)
					writeDump(w, version+i)
				}
			})
		}
	}
	for _, c := range []struct {
		name           string
		before, during func(*trial) error
	}{
		{"a 400 MiB dump and a delta of it, in the folder", addDump(0, "bench/dump.sql", "bench/old.sql"), nothing},
		{"a 400 MiB dump that someone changes", addDump(0, "dump.sql"), addDump(1, "dump.sql")},
		{"400 MiB of random bytes", func(t *trial) error { return t.importNoise(ctx) }, nothing},
		{"the same on a host with filters", func(t *trial) error {
			_, err := fleet.Git(ctx, t.git.Dir, "config", "uploadpack.allowFilter", "true")
			return errors.Join(err, t.importNoise(ctx))
		}, nothing},
		{"200,000 small files", func(t *trial) error {
			return t.importFiles(ctx, 200_000, func(i int) string { return fmt.Sprintf("notes/%03d/note-%d.txt", i/1000, i) })
		}, nothing},
	} {
		peak, err := b.peakBeside(ctx, spoke, c.before, c.during)
		if err != nil {
			return err
		}
		b.table.addRow("One ConfigMap, beside "+c.name, "%.0f MiB more at the peak", peak-alone)
		b.table.setTarget("64 MiB", peak-alone < 64)
	}
	return nil
}

// peakBeside returns the peak memory in MiB of a hub that mirrors one ConfigMap and one edit of it. It calls before
// ahead of the hub's start, and during ahead of the edit.
func (b *bench) peakBeside(ctx context.Context, spoke *fleet.Cluster, before, during func(*trial) error) (peak float64, _ error) {
	err := b.runTrial(ctx, spoke, func(t *trial) error {
		// Compressing the large files would take the Git server longer than all the rest.
		if _, err := fleet.Git(ctx, t.git.Dir, "config", "core.compression", "0"); err != nil {
			return err
		}
		if err := before(t); err != nil {
			return err
		}
		if _, err := t.mirror(ctx, configMaps, 1, 0); err != nil {
			return err
		}
		if err := during(t); err != nil {
			return err
		}
		_, err := t.timeEdit(ctx, 0, 1)
		if err == nil {
			peak, err = t.peakResident()
		}
		return err
	})
	return peak, err
}

// timeEdit edits a ConfigMap, and returns how long the edit takes to reach Git. The arguments are those of edit.
func (t *trial) timeEdit(ctx context.Context, i, size int) (time.Duration, error) {
	started := time.Now()
	file, text, err := edit(ctx, t.spoke, i, size)
	if err != nil {
		return 0, err
	}
	pushed, err := t.waitFor(ctx, started, t.fileContains(ctx, "bench/"+file, text))
	return pushed.Sub(started), err
}

// writeDump writes dumpSize bytes of SQL. Two versions differ in every ten thousandth line.
func writeDump(w io.Writer, version int) {
	const lineLength = 128
	for i := range dumpSize / lineLength {
		value := i
		if i%10_000 == 0 {
			value += version
		}
		fmt.Fprintf(w, "INSERT INTO orders VALUES (%010d, %086d);\n", i, value)
	}
}

func (t *trial) importNoise(ctx context.Context) error {
	return t.importCommit(ctx, func(w io.Writer) {
		fmt.Fprintf(w, "M 644 inline noise.bin\ndata %d\n", dumpSize)
		_, _ = io.CopyN(w, rand.Reader, dumpSize)
	})
}

// importFiles commits many small files, each with another content.
func (t *trial) importFiles(ctx context.Context, count int, path func(i int) string) error {
	return t.importCommit(ctx, func(w io.Writer) {
		for i := range count {
			fmt.Fprintf(w, "M 644 inline %s\ndata 8\n%07d\n", path(i), i)
		}
	})
}

// importCommit adds someone else's commit to the branch. writeFiles writes its changes in the format of git fast-import.
func (t *trial) importCommit(ctx context.Context, writeFiles func(io.Writer)) error {
	tip, _ := fleet.Git(ctx, t.git.Dir, "for-each-ref", "--format=from %(objectname)", "refs/heads/main")
	cmd := exec.CommandContext(ctx, "git", "-C", t.git.Dir, "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet")
	cmd.Env, cmd.Stderr = fleet.GitEnv(), os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w := bufio.NewWriterSize(stdin, mebibyte)
	fmt.Fprintf(w, "commit refs/heads/main\ncommitter A <a@example.com> %d +0000\ndata 4\nEdit\n%s", time.Now().Unix(), tip)
	writeFiles(w)
	return errors.Join(w.Flush(), stdin.Close(), cmd.Wait())
}

// peakResident returns the most memory in MiB that the hub has had resident. It needs Linux.
func (t *trial) peakResident() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.operator.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, err
}
