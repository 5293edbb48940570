package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/cmd/tideway/internal/plan"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/spoke/apply"
)

type planFlags struct {
	plan.ReleasePlanner
	spokeConnectionFlags
	modules         moduleFlags
	file, namespace string
	output          *outputFormat
}

func planCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan [KIND/]NAME | -f FILE",
		Short: "Show what a release or a Blueprint would change",
		Long: "Plan renders a ModuleRelease, a Release, a BundleRelease or a Blueprint, and applies it to each cluster as a dry run.\n" +
			"It changes nothing. It reaches a cluster with --spoke-context, or else with the hub's kubeconfig, if you may read that.\n" +
			"The exit status is 0 if nothing would change, 1 if something would, and 2 if planning fails.",
		Example: "  tideway plan shop -n shop\n  tideway plan -f shop.yaml --spoke-context east\n" +
			"  tideway plan bundlerelease/platform --cluster east\n  tideway plan blueprint/platform --destroy",
		Args:        cobra.MaximumNArgs(1),
		Annotations: map[string]string{reportsFindings: ""},
		RunE:        func(cmd *cobra.Command, args []string) error { return f.run(cmd, cmp.Or(args...)) },
	}
	f.addTo(cmd)
	f.modules.addTo(cmd)
	f.output = addOutputFlag(cmd)
	addAccountFlag(cmd, &f.DefaultAccount)
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "filename", "f", "", "file with releases as you would apply them; - is standard input")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of the release (default: the context's namespace)")
	flags.StringVar(&f.Cluster, "cluster", "", "plan only for this cluster")
	flags.BoolVar(&f.Destroy, "destroy", false, "list what deleting a release, or a Blueprint with deletionPolicy: Delete, would remove")
	flags.StringVar(&f.Source, "source", "", "local folder to use instead of a Release's source")
	completeFlag(cmd, "namespace", f.hub.namespaces)
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, name string) (err error) {
	if (name == "") == (f.file == "") {
		return errors.New("name a release, or a file with -f")
	}
	f.Hub, err = f.hub.client(requestTimeout)
	if err != nil {
		return err
	}
	f.Builder, err = f.modules.builder(f.Hub)
	if err != nil {
		return err
	}
	f.ClusterConfig = f.configLoader(f.Hub)
	releases, err := f.releases(cmd, name)
	if err != nil {
		return err
	}
	plans := []plan.ClusterPlan{}
	for _, object := range releases {
		more, err := f.PlansFor(cmd.Context(), object)
		plans = append(plans, more...)
		if err != nil {
			return fmt.Errorf("%s: %w", object.GetName(), err)
		}
	}
	if len(plans) == 0 {
		return errors.New("nothing would be released: check --cluster, the selector and the clusters' delivery.allowedNamespaces")
	}
	if err := printAs(f.output, cmd.OutOrStdout(), plans, func(out terminal.Output) { printReleasePlans(out, plans) }); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(plans, func(p plan.ClusterPlan) bool { return p.Error != "" }):
		return errors.New("not every release could be planned")
	case slices.ContainsFunc(plans, plan.ClusterPlan.ChangesAnything):
		return errFindings
	}
	return nil
}

// releases returns the objects to plan: the named object from the hub or, without a name, the objects in --filename.
func (f *planFlags) releases(cmd *cobra.Command, name string) (_ []client.Object, err error) {
	namespace := cmp.Or(f.namespace, f.hub.namespace())
	if name != "" {
		found, err := plan.Find(cmd.Context(), f.Hub, namespace, name)
		return []client.Object{found}, err
	}
	var text []byte
	if f.file == "-" {
		text, err = io.ReadAll(cmd.InOrStdin())
	} else {
		text, err = os.ReadFile(f.file)
	}
	if err != nil {
		return nil, err
	}
	return plan.Read(cmd.Context(), f.Hub, namespace, text)
}

var changeColours = map[apply.Action]terminal.Colour{
	apply.Create: terminal.Green, apply.Update: terminal.Yellow, apply.Replace: terminal.Red, apply.Prune: terminal.Red,
}

func printReleasePlans(out terminal.Output, plans []plan.ClusterPlan) {
	for i, p := range plans {
		if i > 0 {
			fmt.Fprintln(out)
		}
		title := fmt.Sprintf("%s on %s", p.Release, cmp.Or(p.Cluster, emptyCell))
		if version := cmp.Or(p.Version, p.Digest); version != "" {
			title += ": " + version
		}
		out.Line(terminal.Bold, "%s", title)
		switch {
		case p.Error != "":
			out.Line(terminal.Red, "  %s", p.Error)
		case p.Orphaned != "":
			out.Line(terminal.Yellow, "  The release would be deleted. Its objects would stay, because %s.", p.Orphaned)
		case p.Deleted:
			out.Line(terminal.Red, "  The release would be deleted.")
		case len(p.Changes) == 0:
			out.Line(terminal.Plain, "  Nothing would change.")
		}
		printLayers(out, p.Layers)
		for _, change := range p.Changes {
			if change.Layer != "" {
				out.Line(changeColours[change.Action], "  %-7s   %s", change.Action, change.Object)
				continue
			}
			if change.Reason != "" {
				out.Line(terminal.Plain, "  %-7s %s (%s)", change.Action, change.Object, change.Reason)
				continue
			}
			out.Line(changeColours[change.Action], "  %-7s %s", change.Action, change.Object)
			out.Diff(change.Diff)
			if change.Diff == "" && len(change.Fields) > 0 {
				out.Line(terminal.Plain, "          %s (values are hidden)", strings.Join(change.Fields, ", "))
			}
		}
		if p.Approval != "" {
			out.Line(terminal.Bold, "  This upgrade waits for spec.approvedUpgrade: %q", p.Approval)
		}
	}
}

// printLayers prints a Blueprint's layers as a numbered list, each with the layers that it depends on and what would happen to it.
func printLayers(out terminal.Output, layers []plan.ReportedLayer) {
	for i, l := range layers {
		after := ""
		if len(l.DependsOn) > 0 {
			after = ", on " + strings.Join(l.DependsOn, ", ")
		}
		out.Line(changeColours[l.Action], "  %2d. %s%s: %s", i+1, l.Name, after, cmp.Or(l.Action, "stays"))
	}
}
