package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/rolloutview"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", Short: "Inspect and control how commits and revisions roll through the fleet", Args: cobra.NoArgs,
		Long: "A rollout is a Wavefront, a BundleRelease, or a Blueprint with a cluster selector. Name it as wavefront/NAME,\n" +
			"bundlerelease/NAME or blueprint/NAME. A bare NAME is a Wavefront if you can read one of that name,\n" +
			"and otherwise a BundleRelease or a Blueprint in the namespace.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		rolloutStatusCommand(), explainCommand(), approveRolloutCommand(), rejectCommand(), expediteCommand(), retryCommand(),
		suspendRolloutCommand("suspend", "Stop a rollout from changing any cluster", true),
		suspendRolloutCommand("resume", "Let a suspended rollout go on", false),
		pinCommand(), undoCommand(), releaseCommand(),
	)
	return cmd
}

// optionalArg returns the argument at an index, or "" if the user has left it out.
func optionalArg(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}

// runOnRollout completes a command whose optional first argument names a rollout. It adds the flags that name the hub and
// the namespace, and sets RunE to call run with that rollout and all of the command's arguments.
func runOnRollout(cmd *cobra.Command, run func(hub client.Client, v rolloutview.View, args []string) error) *cobra.Command {
	var cluster kubeconfigFlags
	cluster.addTo(cmd, "the hub cluster")
	namespace := cmd.Flags().StringP("namespace", "n", "", "namespace of the BundleRelease or the Blueprint (default: the context's namespace)")
	completeFlag(cmd, "namespace", cluster.namespaces)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := cluster.client(requestTimeout)
		if err != nil {
			return err
		}
		finder := rolloutFinder{hub: hub, namespace: *namespace, namespaceGiven: *namespace != ""}
		if !finder.namespaceGiven {
			finder.namespace = cluster.namespace()
		}
		v, err := finder.find(cmd.Context(), optionalArg(args, 0))
		if err != nil {
			return err
		}
		return run(hub, v, args)
	}
	return cmd
}

func rolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [[KIND/]NAME]", Short: "Show where each revision is, and what holds it up", Args: cobra.MaximumNArgs(1),
		Long:    "The exit status is 2 if the rollout is blocked or failing, and 1 if its status cannot be read.",
		Example: "  tideway rollout status fleet\n  tideway rollout status bundlerelease/stores -n shop",
	}
	output := addOutputFlag(cmd)
	return runOnRollout(cmd, func(_ client.Client, v rolloutview.View, _ []string) error {
		if err := printRolloutStatus(cmd, output, v); err != nil {
			return err
		}
		if v.StandsStill() {
			return errBlocked
		}
		if v.Phase == "" {
			return errors.New("there is no status yet: if that lasts, check that the hub runs")
		}
		return nil
	})
}

// printRolloutStatus prints a rollout for people or, as JSON or YAML, the status of its object.
func printRolloutStatus(cmd *cobra.Command, output *outputFormat, v rolloutview.View) error {
	forPeople := func(out terminal.Output) { printRollout(out, v) }
	switch object := v.Object.(type) {
	case *v1alpha1.Wavefront:
		return printAs(output, cmd.OutOrStdout(), object.Status, forPeople)
	case *v1alpha1.BundleRelease:
		return printAs(output, cmd.OutOrStdout(), object.Status, forPeople)
	case *v1alpha1.Blueprint:
		return printAs(output, cmd.OutOrStdout(), object.Status, forPeople)
	default:
		return fmt.Errorf("the %s has no rollout", v)
	}
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [[KIND/]NAME [KUSTOMIZATION|SOURCE]]",
		Short: "Show the root cause of a blocked rollout, and how to fix it",
		Args:  cobra.MaximumNArgs(2),
		Example: "  tideway rollout explain\n  tideway rollout explain apps flux-system/web --cluster east\n" +
			"  tideway rollout explain blueprint/edge -n infra --cluster east",
	}
	cluster := cmd.Flags().String("cluster", "", "explain only for this cluster")
	output := addOutputFlag(cmd)
	return runOnRollout(cmd, func(_ client.Client, v rolloutview.View, args []string) error {
		// Start from an empty slice, so that JSON shows [] rather than null if nothing is blocked.
		chain := append([]v1alpha1.Blockage{}, v.Explain(*cluster, optionalArg(args, 1))...)
		return printAs(output, cmd.OutOrStdout(), chain, func(out terminal.Output) { printExplanation(out, v, chain) })
	})
}

// suspendRolloutCommand returns rollout suspend or rollout resume, which set spec.suspend.
func suspendRolloutCommand(verb, short string, suspend bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [[KIND/]NAME]", Short: short, Args: cobra.MaximumNArgs(1)}
	return runOnRollout(cmd, func(hub client.Client, v rolloutview.View, _ []string) error {
		patch := fmt.Appendf(nil, `{"spec": {"suspend": %t}}`, suspend)
		if err := hub.Patch(cmd.Context(), v.Object, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
		state := "resumed"
		if suspend {
			state = "suspended"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", v, state)
		return nil
	})
}
