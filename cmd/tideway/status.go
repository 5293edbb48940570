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

// A watch has no word for an API server that is gone, so that is asked this often.
const livenessInterval = 10 * time.Second

type statusFlags struct {
	overview.Inquiry
	cluster                kubeconfigFlags
	output                 *outputFormat
	selector, hubNamespace string
	all, watch             bool
}

func statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show whether every cluster is recorded and every release is Ready, and if not, why",
		Long: "Status needs only the hub's API server. It covers all namespaces or, without the right to, that of the context.\n" +
			"The exit status is 0 if all is well, 1 if anything fails, warns or is not Ready yet, and 2 if that cannot be told.",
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
	flags.BoolVarP(&f.all, "all-namespaces", "A", false, "fail without the right to list targets in all namespaces")
	flags.StringVarP(&f.selector, "selector", "l", "", "show only the clusters with these labels, as env=prod")
	flags.BoolVarP(&f.watch, "watch", "w", false, "keep showing it as it changes")
	flags.StringVar(&f.hubNamespace, "hub-namespace", defaultNamespace, "the hub's own namespace, whose leases say that it runs")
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
	ctx, shards := cmd.Context(), overview.NewShards(hub, f.hubNamespace)
	report, err := f.Ask(ctx, hub, shards)
	if apierrors.IsForbidden(err) && f.Namespace == "" && !f.all {
		f.Namespace = f.cluster.namespace()
		report, err = f.Ask(ctx, hub, shards)
	}
	switch {
	case apimeta.IsNoMatchError(err):
		return errors.New("this cluster is no Tideway hub: check --context")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; name a namespace of yours with -n", err)
	case err != nil:
		return fmt.Errorf("read the hub: %s", phrase.Cause(err))
	case f.watch || len(report.Clusters)+len(report.Releases) > 0:
	case f.Cluster != "":
		return fmt.Errorf("there is no cluster %q that you can see", f.Cluster)
	case f.selector != "":
		return fmt.Errorf("no cluster that you can see matches %q", f.selector)
	case f.Namespace != "" && len(report.Findings) == 0:
		return fmt.Errorf("there is no GitTarget in the namespace %q", f.Namespace)
	}
	if !report.HubChecked {
		warn(cmd, []string{"this is what the hub last reported; whether it still runs cannot be told without its leases in " + f.hubNamespace})
	}
	if f.watch {
		return f.watchStatus(cmd, hub, shards)
	}
	if err := f.print(cmd, report); err != nil || report.Settled() {
		return err
	}
	return errFindings
}

func (f *statusFlags) print(cmd *cobra.Command, report overview.Report) error {
	return printAs(f.output, cmd.OutOrStdout(), report, func(out terminal.Output) {
		printStatus(out, report, f.Cluster != "", f.output.name == "wide")
	})
}

// watchStatus redraws a terminal every second, and writes anywhere else when something has changed.
func (f *statusFlags) watchStatus(cmd *cobra.Command, hub client.Client, shards *overview.Shards) error {
	ctx, out := cmd.Context(), terminal.Of(cmd.OutOrStdout())
	watched, err := f.startCache(ctx, hub)
	if err != nil {
		return err
	}
	var (
		shown     string
		outage    error
		lastAsked = time.Now()
	)
	for ; ctx.Err() == nil; backoff.Sleep(ctx, time.Second, nil) {
		before := outage
		if time.Since(lastAsked) > livenessInterval {
			outage, lastAsked = hub.List(ctx, &v1alpha1.GitTargetList{}, client.InNamespace(f.Namespace), client.Limit(1)), time.Now()
		}
		report, err := f.Ask(ctx, watched, shards)
		if err != nil {
			continue
		}
		redraw := out.IsTerminal && !f.output.machineReadable()
		if state := report.Revision(); redraw || state != shown {
			if f.output.name == "yaml" {
				fmt.Fprintln(out, "---")
			} else if redraw || shown != "" && !f.output.machineReadable() {
				out.Clear()
			}
			shown, err = state, f.print(cmd, report)
			if err != nil {
				return err
			}
		}
		if outage != nil && ctx.Err() == nil && (redraw || before == nil) {
			warn(cmd, []string{"this may be out of date, since the hub's API server does not answer: " + phrase.Cause(outage)})
		}
	}
	return nil
}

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
