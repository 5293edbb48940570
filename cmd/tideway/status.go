package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// livenessInterval is how often status --watch checks that the hub's API server still answers.
// The cache retries a broken watch silently, so the command would otherwise show old data without a warning.
const livenessInterval = 10 * time.Second

type statusFlags struct {
	overview.FleetQuery
	cluster                kubeconfigFlags
	output                 *outputFormat
	selector, hubNamespace string
	all, watch             bool
}

func statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show whether every cluster is mirrored and every release is Ready, and if not, why",
		Long: "Status needs only the hub's API server. It covers all namespaces if you may list them, and otherwise the context's.\n" +
			"The exit status is 0 if all is well, 1 if anything fails, warns or is not Ready yet, and 2 if the status cannot be read.",
		Example:           "  tideway status\n  tideway status prod-eu\n  tideway status -l env=prod --watch",
		Args:              cobra.MaximumNArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: f.cluster.completeClusters,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Cluster = cmp.Or(args...)
			return f.run(cmd)
		},
	}
	f.cluster.addTo(cmd, "the hub cluster")
	f.output = addOutputFlag(cmd, "wide")
	flags := cmd.Flags()
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "show only the targets and releases in this hub namespace, and their clusters")
	flags.BoolVarP(&f.all, "all-namespaces", "A", false,
		"fail, instead of using the context's namespace, if you may not list targets in all namespaces")
	flags.StringVarP(&f.selector, "selector", "l", "", "show only the clusters with these labels, as env=prod")
	flags.BoolVarP(&f.watch, "watch", "w", false, "keep running, and show the status again when it changes")
	flags.StringVar(&f.hubNamespace, "hub-namespace", defaultNamespace,
		"namespace of the hub, whose Leases show whether the hub is running")
	completeFlag(cmd, "namespace", f.cluster.namespaces)
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command) (err error) {
	f.Selector, err = labels.Parse(f.selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	hub, err := f.cluster.client(requestTimeout)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	shards := overview.NewShardLeases(hub, f.hubNamespace)
	report, err := f.BuildReport(ctx, hub, shards)
	if apierrors.IsForbidden(err) && f.Namespace == "" && !f.all {
		f.Namespace = f.cluster.namespace()
		report, err = f.BuildReport(ctx, hub, shards)
	}
	switch {
	case apimeta.IsNoMatchError(err):
		return errors.New("this cluster is no Tideway hub: check --context")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; name a namespace of yours with -n", err)
	case err != nil:
		return fmt.Errorf("read the hub: %s", phrase.Cause(err))
	}
	// With --watch an empty report is fine, because the cluster may still appear.
	if !f.watch {
		if err := f.requireMatch(report); err != nil {
			return err
		}
	}
	if !report.HubChecked {
		warn(cmd, []string{
			"this is what the hub last reported; whether it still runs cannot be told without its leases in " + f.hubNamespace,
		})
	}
	if f.watch {
		return f.watchStatus(cmd, hub, shards)
	}
	if err := f.print(cmd, report); err != nil {
		return err
	}
	if !report.Settled() {
		return errFindings
	}
	return nil
}

// requireMatch fails if the user has named a cluster, labels or a namespace, and nothing matches.
// Otherwise a misspelt name would give an empty report, and the exit status that says that all is well.
func (f *statusFlags) requireMatch(report overview.Report) error {
	if len(report.Clusters)+len(report.Releases) > 0 {
		return nil
	}
	switch {
	case f.Cluster != "":
		return fmt.Errorf("there is no cluster %q that you can see", f.Cluster)
	case f.selector != "":
		return fmt.Errorf("no cluster that you can see matches %q", f.selector)
	case f.Namespace != "" && len(report.Findings) == 0:
		return fmt.Errorf("there is no GitTarget in the namespace %q", f.Namespace)
	}
	return nil
}

func (f *statusFlags) print(cmd *cobra.Command, report overview.Report) error {
	return printAs(f.output, cmd.OutOrStdout(), report, func(out terminal.Output) {
		printStatus(out, report, f.Cluster != "", f.output.name == "wide")
	})
}

// watchStatus implements --watch, and runs until it is interrupted. It redraws the tables on a terminal every second.
// To a file or a pipe, and as JSON or YAML, it prints the report only when the report has changed.
func (f *statusFlags) watchStatus(cmd *cobra.Command, hub client.Client, shards *overview.ShardLeases) error {
	ctx := cmd.Context()
	out := terminal.Of(cmd.OutOrStdout())
	watched, err := f.startCache(ctx, hub)
	if err != nil {
		return err
	}
	var (
		redraw        = out.IsTerminal && !f.output.machineReadable()
		shownRevision string
		// outage is the error of the last liveness check.
		outage    error
		lastCheck = time.Now()
	)
	refresh := func() error {
		alreadyWarned := outage != nil
		if time.Since(lastCheck) > livenessInterval {
			outage = hub.List(ctx, &v1alpha1.GitTargetList{}, client.InNamespace(f.Namespace), client.Limit(1))
			lastCheck = time.Now()
		}
		report, err := f.BuildReport(ctx, watched, shards)
		if err != nil {
			return nil // Keep what is shown, and try again at the next refresh.
		}
		if revision := report.Revision(); redraw || revision != shownRevision {
			if f.output.name == "yaml" {
				fmt.Fprintln(out, "---")
			} else if redraw || shownRevision != "" && !f.output.machineReadable() {
				out.Clear()
			}
			shownRevision = revision
			if err := f.print(cmd, report); err != nil {
				return err
			}
		}
		// A redraw erases the warning, so a terminal needs the warning every time.
		if outage != nil && ctx.Err() == nil && (redraw || !alreadyWarned) {
			warn(cmd, []string{"this may be out of date, since the hub's API server does not answer: " + phrase.Cause(outage)})
		}
		return nil
	}
	for ctx.Err() == nil {
		if err := refresh(); err != nil {
			return err
		}
		backoff.Sleep(ctx, time.Second, nil)
	}
	return nil
}

// startCache starts a cache of the hub's objects, so that each refresh of --watch does not have to list them again.
func (f *statusFlags) startCache(ctx context.Context, hub client.Client) (cache.Cache, error) {
	config, err := f.cluster.load("")
	if err != nil {
		return nil, err
	}
	watched, err := cache.New(config, cache.Options{
		Scheme: hub.Scheme(), Mapper: hub.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		DefaultNamespaces: map[string]cache.Config{f.Namespace: {}},
	})
	if err != nil {
		return nil, err
	}
	go func() { _ = watched.Start(ctx) }()
	watched.WaitForCacheSync(ctx)
	return watched, nil
}
