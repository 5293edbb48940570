package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/wavefront"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", Short: "Inspect and control how commits roll through the fleet", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		rolloutStatusCommand(), explainCommand(), approveRolloutCommand(),
		suspendRolloutCommand("suspend", "Stop a Wavefront from moving its pins", true),
		suspendRolloutCommand("resume", "Let a suspended Wavefront move its pins again", false),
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

// runOnWavefront completes a command whose optional first argument names a Wavefront. It adds the flags that name the hub,
// and sets RunE to call run with that Wavefront and all of the command's arguments.
func runOnWavefront(cmd *cobra.Command, run func(hub client.Client, w *v1alpha1.Wavefront, args []string) error) *cobra.Command {
	var cluster kubeconfigFlags
	cluster.addTo(cmd, "the hub cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := cluster.client(requestTimeout)
		if err != nil {
			return err
		}
		w, err := findWavefront(cmd.Context(), hub, optionalArg(args, 0))
		if err != nil {
			return err
		}
		return run(hub, w, args)
	}
	return cmd
}

// findWavefront reads the named Wavefront. If name is empty, the hub has to have exactly one Wavefront, which is returned.
func findWavefront(ctx context.Context, hub client.Reader, name string) (*v1alpha1.Wavefront, error) {
	if name != "" {
		w := &v1alpha1.Wavefront{}
		return w, hub.Get(ctx, client.ObjectKey{Name: name}, w)
	}
	var all v1alpha1.WavefrontList
	if err := hub.List(ctx, &all); err != nil {
		return nil, err
	}
	switch len(all.Items) {
	case 0:
		return nil, errors.New("there is no Wavefront")
	case 1:
		return &all.Items[0], nil
	default:
		return nil, fmt.Errorf("there are %d Wavefronts: name one, such as %s", len(all.Items), all.Items[0].Name)
	}
}

func rolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [WAVEFRONT]", Short: "Show where each commit is, and what holds it up", Args: cobra.MaximumNArgs(1),
		Long: "The exit status is 2 if the rollout is blocked, and 1 if its status cannot be read.",
	}
	output := addOutputFlag(cmd)
	return runOnWavefront(cmd, func(_ client.Client, w *v1alpha1.Wavefront, _ []string) error {
		if err := printAs(output, cmd.OutOrStdout(), w.Status, func(out terminal.Output) { printRollout(out, w) }); err != nil {
			return err
		}
		if w.Status.Phase == v1alpha1.PhaseBlocked || conditions.IsStalled(w) {
			return errBlocked
		}
		if w.Status.Phase == "" {
			return errors.New("there is no status yet: if that lasts, check that the hub runs")
		}
		return nil
	})
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain [WAVEFRONT [KUSTOMIZATION|SOURCE]]",
		Short:   "Show the root cause of a blocked rollout, and how to fix it",
		Args:    cobra.MaximumNArgs(2),
		Example: "  tideway rollout explain\n  tideway rollout explain apps flux-system/web --cluster east",
	}
	cluster := cmd.Flags().String("cluster", "", "explain only for this cluster")
	output := addOutputFlag(cmd)
	return runOnWavefront(cmd, func(_ client.Client, w *v1alpha1.Wavefront, args []string) error {
		// Start from an empty slice, so that JSON shows [] rather than null if nothing is blocked.
		chain := append([]v1alpha1.Blockage{}, wavefront.Explain(w.Status, *cluster, optionalArg(args, 1))...)
		return printAs(output, cmd.OutOrStdout(), chain, func(out terminal.Output) { printBlockages(out, w, chain) })
	})
}

func approveRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve WAVEFRONT WAVE [COMMIT]", Short: "Approve a commit for a wave", Args: cobra.RangeArgs(2, 3),
		Long: "Approve creates a RolloutApproval. Without a commit, it asks you to confirm each commit that the wave is waiting for.",
	}
	confirm := addConfirmFlag(cmd)
	return runOnWavefront(cmd, func(hub client.Client, w *v1alpha1.Wavefront, args []string) error {
		wave, commit := args[1], optionalArg(args, 2)
		approvals, err := wavefront.NewApprovals(w, wave, commit)
		if err != nil {
			return err
		}
		for _, approval := range approvals {
			what := fmt.Sprintf("%s of %s for wave %s", approval.Spec.Commit, approval.Spec.URL, approval.Spec.Wave)
			if commit == "" {
				if err := confirm("Approve " + what + "?"); err != nil {
					return err
				}
			}
			if err := hub.Create(cmd.Context(), &approval); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			terminal.Of(cmd.OutOrStdout()).Line(terminal.Plain, "Approved %s.", what)
		}
		return nil
	})
}

// suspendRolloutCommand returns rollout suspend or rollout resume, which set a Wavefront's spec.suspend.
func suspendRolloutCommand(verb, short string, suspend bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [WAVEFRONT]", Short: short, Args: cobra.MaximumNArgs(1)}
	return runOnWavefront(cmd, func(hub client.Client, w *v1alpha1.Wavefront, _ []string) error {
		patch := fmt.Appendf(nil, `{"spec": {"suspend": %t}}`, suspend)
		if err := hub.Patch(cmd.Context(), w, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
		state := "resumed"
		if suspend {
			state = "suspended"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wavefront %s is %s.\n", w.Name, state)
		return nil
	})
}
