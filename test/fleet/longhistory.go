package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// LongHistory is a history as a hub would have written it: a snapshot of some ConfigMaps, and then one edit after another.
// The ConfigMap item-N lies in the namespace ns-M, where M is N/100.
type LongHistory struct {
	Branch, Folder string
	// Target is the namespace/name of the GitTarget.
	Cluster, Target  string
	Objects, Commits int
	// Age is how long ago the snapshot was made. The edits are spread evenly from then until now.
	Age time.Duration
}

// File returns the path of the ConfigMap item-N.
func (h LongHistory) File(n int) string {
	return fmt.Sprintf("%s/ns-%d/configmaps/item-%d.yaml", h.Folder, n/100, n)
}

// WriteHistories adds a branch for each history to a repository, in seconds where a hub would take hours.
func WriteHistories(ctx context.Context, repo string, histories ...LongHistory) error {
	cmd := exec.CommandContext(ctx, "git", "fast-import", "--quiet")
	cmd.Dir, cmd.Env = repo, GitEnv()
	reader, writer := io.Pipe()
	cmd.Stdin = reader
	go func() {
		stream := bufio.NewWriter(writer)
		for _, h := range histories {
			h.write(stream)
		}
		writer.CloseWithError(stream.Flush())
	}()
	_, err := output(cmd)
	return errors.Join(err, reader.Close())
}

func (h LongHistory) write(stream io.Writer) {
	file := func(path, content string) {
		fmt.Fprintf(stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	edit := func(n, value int) {
		file(h.File(n), fmt.Sprintf("# Mirrored by Tideway.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: item-%d\n  namespace: ns-%d\n"+
			"data:\n  key: value-%d\n  text: |\n%s", n, n/100, value, strings.Repeat(fmt.Sprintf("    a line of the settings of %d\n", n), 12)))
	}
	commit := func(at time.Time, origin commitmsg.Origin, text string) {
		message := commitmsg.Trailers{
			Cluster: h.Cluster, ClusterID: "3f1c2a9e-7d41-4c0b-9a55-0e6f8d2b7c13", Target: h.Target, Origin: origin, Committed: at,
			Actor: commitmsg.ActorManual, User: "alice", FieldManagers: []string{"kubectl-edit"},
		}.Compose(text)
		fmt.Fprintf(stream, "commit refs/heads/%s\nauthor alice <alice@example.com> %d +0000\ncommitter Tideway <hub@example.com> %[2]d +0000\ndata %d\n%s\n",
			h.Branch, at.Unix(), len(message), message)
	}

	start := time.Now().Add(-h.Age)
	commit(start, commitmsg.OriginSnapshot, "snapshot")
	file(h.Folder+"/.tideway", fmt.Sprintf("formatVersion: 1\ntarget: %q\n", h.Target))
	for n := range h.Objects {
		edit(n, 0)
	}
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Seeded, so that every run has the same history.
	for i := 1; i <= h.Commits; i++ {
		n := random.IntN(h.Objects)
		commit(start.Add(h.Age/time.Duration(h.Commits)*time.Duration(i)), commitmsg.OriginEvent, fmt.Sprint("[UPDATE] v1/configmaps/item-", n))
		edit(n, i)
	}
}
