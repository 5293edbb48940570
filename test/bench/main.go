// Command bench measures the real binary against real API servers and a real Git server, and prints one table.
// Its baseline is what people do without Tideway: kubectl get -o yaml, a file per object, git add, commit and push.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// bench holds the options, the hub cluster and the results of one run of the command.
type bench struct {
	dir, binary string
	hub         *fleet.Cluster
	table       resultTable
	// tenThousand is the cost of the first snapshot of 10,000 objects, and oneEdit is the time for one edit among 1,000 objects.
	// The part "small" measures both, and the targets of the part "large" are relative to them.
	tenThousand cost
	oneEdit     editTime

	runs, clusters, realisticClusters int
	soakFor                           time.Duration
	// profiles is the directory for CPU and heap profiles. If it is empty, no profiles are taken.
	profiles string
	// repository is the clone whose history the part "pinned" serves to Flux.
	repository string
}

// defaultParts leaves out only "soak" and "pinned". It has "large" and "dump" after the parts that measure short-lived processes: Linux counts
// this process's peak memory toward that of its children, and those two parts raise the peak.
const defaultParts = "small,mix,restore,history,kustomize,realistic,large,limits,dump,backlog,branch,fleet,full,release,renders,wavefront"

func main() {
	var b bench
	parts := flag.String("parts", defaultParts, "the parts to run: any of the default ones, soak and pinned")
	flag.IntVar(&b.runs, "runs", 3, "runs of each snapshot but the largest; the one with the median time is reported")
	flag.IntVar(&b.clusters, "clusters", 1000, "size of the fleet")
	flag.IntVar(&b.realisticClusters, "realistic-clusters", 50, "largest number of realistic clusters")
	flag.DurationVar(&b.soakFor, "soak", 20*time.Minute, "length of the soak")
	flag.StringVar(&b.profiles, "profiles", "", "directory for CPU and heap profiles, which cost some of the speed")
	flag.StringVar(&b.repository, "repository", ".", "the clone whose history the part pinned serves to Flux")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Split(*parts, ","))
	stop()
	err = errors.Join(err, b.table.print())
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(ctx context.Context, chosen []string) (err error) {
	parts := map[string]func(context.Context, *fleet.Cluster) error{
		"small": b.small, "mix": b.mix, "restore": b.restore, "history": b.history, "kustomize": b.kustomize,
		"realistic": b.realistic, "large": b.large, "limits": b.limits, "dump": b.dump, "backlog": b.backlog, "branch": b.branch,
		"fleet": b.fleet, "full": b.full, "release": b.release, "renders": b.renders, "wavefront": b.wavefront, "soak": b.soak,
		"pinned": b.pinned,
	}
	if i := slices.IndexFunc(chosen, func(name string) bool { return parts[name] == nil }); i >= 0 || b.runs < 1 || b.clusters < 2 {
		return errors.New("see -help for the values of the flags")
	}
	b.dir, err = os.MkdirTemp("", "tideway-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.binary, err = fleet.BuildTideway(ctx, b.dir)
	if err != nil {
		return err
	}
	for _, name := range chosen {
		log.Printf("Part %s", name)
		if err := b.onNewServers(ctx, filepath.Join(b.dir, name), parts[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// onNewServers runs one part of the benchmark on a new hub cluster and a new spoke.
func (b *bench) onNewServers(ctx context.Context, dir string, part func(context.Context, *fleet.Cluster) error) (err error) {
	b.hub, err = fleet.StartHubCluster(ctx, filepath.Join(dir, "hub"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.hub.Stop()) }()
	spoke, err := fleet.StartCluster(ctx, filepath.Join(dir, "spoke"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, spoke.Stop()) }()
	return part(ctx, spoke)
}
