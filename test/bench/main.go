// Command bench times a first snapshot beside what people do without Tideway: kubectl get -o yaml,
// a file per object, git add, commit and push. Both run against the same real servers.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"tideway.dev/tideway/test/fleet"
)

const perNamespace = 100

func main() {
	objects := flag.Int("objects", 10_000, "number of ConfigMaps, 100 to a namespace")
	runs := flag.Int("runs", 3, "runs of each contender; the one with the median time is reported")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *objects, max(*runs, 1))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The benchmark failed:", err)
		os.Exit(1)
	}
}

type bench struct {
	dir, binary string
	hub, spoke  *fleet.Cluster
	objects     int
}

// cost is what one run took. CPU and memory are those of the contender's own processes, not of the servers.
type cost struct {
	wall, cpu time.Duration
	peakBytes int64
}

func (c *cost) add(process *os.ProcessState) {
	c.cpu += process.UserTime() + process.SystemTime()
	peak := process.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	c.peakBytes = max(c.peakBytes, peak)
}

type contender struct {
	name string
	run  func(ctx context.Context, dir string, git *fleet.GitServer) (cost, error)
}

func run(ctx context.Context, objects, runs int) (err error) {
	b := &bench{objects: objects}
	if b.dir, err = os.MkdirTemp("", "tideway-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary, err = fleet.BuildTideway(ctx, b.dir); err != nil {
		return err
	}
	if b.hub, err = fleet.StartHubCluster(ctx, filepath.Join(b.dir, "hub")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.hub.Stop()) }()
	if b.spoke, err = fleet.StartCluster(ctx, filepath.Join(b.dir, "spoke")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.spoke.Stop()) }()
	fmt.Fprintf(os.Stderr, "Creating %d ConfigMaps.\n", objects)
	if err := b.populate(ctx); err != nil {
		return err
	}

	contenders := []contender{{"kubectl and git", b.script}, {"tideway hub", b.tideway}}
	costs := make([][]cost, len(contenders))
	for range runs {
		for i, c := range contenders {
			took, err := b.measure(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			costs[i] = append(costs[i], took)
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "First snapshot of %d ConfigMaps\tWall\tRange\tCPU\tPeak memory\n", objects)
	for i, c := range contenders {
		slices.SortFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		median := costs[i][runs/2]
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f to %.2f s\t%.2f s\t%d MiB\n", c.name, median.wall.Seconds(),
			costs[i][0].wall.Seconds(), costs[i][runs-1].wall.Seconds(), median.cpu.Seconds(), median.peakBytes>>20)
	}
	return table.Flush()
}

// measure runs a contender on an empty repository, and checks that every object arrived.
func (b *bench) measure(ctx context.Context, c contender) (cost, error) {
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(dir)
	git, err := fleet.StartGitServer(ctx, dir)
	if err != nil {
		return cost{}, err
	}
	defer git.Stop()
	took, err := c.run(ctx, dir, git)
	if err != nil {
		return cost{}, err
	}
	files, err := fleet.Git(ctx, git.Dir, "ls-tree", "-r", "--name-only", "main")
	if n := strings.Count(files, "/configmaps/item-"); err == nil && n != b.objects {
		err = fmt.Errorf("the repository holds %d of %d objects", n, b.objects)
	}
	return took, err
}

func (b *bench) populate(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for first := 0; first < b.objects; first += perNamespace {
		group.Go(func() error {
			namespace := metav1.ObjectMeta{Name: fmt.Sprintf("bench-%04d", first/perNamespace), Labels: map[string]string{"bench": "true"}}
			err := b.spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: namespace})
			for i := first; i < min(first+perNamespace, b.objects) && err == nil; i++ {
				err = b.spoke.Client.Create(ctx, fleet.ConfigMap(namespace.Name, fmt.Sprintf("item-%d", i), settings()))
			}
			return err
		})
	}
	return group.Wait()
}

// settings returns 1 KiB of text that is different every time.
func settings() string {
	var text strings.Builder
	for line := range 32 {
		fmt.Fprintf(&text, "setting-%02d = %s\n", line, rand.String(18))
	}
	return text.String()
}
