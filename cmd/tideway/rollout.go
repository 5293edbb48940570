package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/wavefront"
)

var errBlocked = errors.New("the rollout is blocked")

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", Short: "See and steer how commits roll through the fleet", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(rolloutStatusCommand(), explainCommand(), approveRolloutCommand(),
		suspendRolloutCommand("suspend", "Freeze the pins of a Wavefront", true), suspendRolloutCommand("resume", "Let them move again", false),
		pinCommand(), undoCommand(), releaseCommand())
	return cmd
}

// runOnWavefront has a command run on the Wavefront that its first argument names.
func runOnWavefront(cmd *cobra.Command, run func(hub client.Client, w *v1alpha1.Wavefront, args []string) error) *cobra.Command {
	var cluster kubeconfigFlags
	cluster.addTo(cmd, "the hub cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := cluster.client(requestTimeout)
		if err != nil {
			return err
		}
		args = append(args, "", "", "")
		w, err := findWavefront(cmd.Context(), hub, args[0])
		if err != nil {
			return err
		}
		return run(hub, w, args[1:])
	}
	return cmd
}

// findWavefront takes no name for the only one.
func findWavefront(ctx context.Context, hub client.Reader, name string) (*v1alpha1.Wavefront, error) {
	if w := (&v1alpha1.Wavefront{}); name != "" {
		return w, hub.Get(ctx, client.ObjectKey{Name: name}, w)
	}
	var all v1alpha1.WavefrontList
	if err := hub.List(ctx, &all); err != nil {
		return nil, err
	} else if len(all.Items) == 0 {
		return nil, errors.New("there is no Wavefront")
	} else if len(all.Items) > 1 {
		return nil, fmt.Errorf("there are %d Wavefronts: name one, such as %s", len(all.Items), all.Items[0].Name)
	}
	return &all.Items[0], nil
}

func rolloutStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [WAVEFRONT]", Short: "Show where each commit is, and what holds it up", Args: cobra.MaximumNArgs(1),
		Long: "The exit status is 2 if the rollout is blocked, and 1 if that cannot be told.",
	}
	output := addOutputFlag(cmd)
	return runOnWavefront(cmd, func(_ client.Client, w *v1alpha1.Wavefront, _ []string) error {
		if err := printAs(output, cmd.OutOrStdout(), w.Status, func(out terminal.Output) { printRollout(out, w) }); err != nil {
			return err
		} else if w.Status.Phase == v1alpha1.PhaseBlocked || conditions.IsStalled(w) {
			return errBlocked
		} else if w.Status.Phase == "" {
			return errors.New("there is no status yet: if that lasts, check that the hub runs")
		}
		return nil
	})
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain [WAVEFRONT [KUSTOMIZATION|SOURCE]]", Short: "Follow what is blocked to its root cause, and name the fix", Args: cobra.MaximumNArgs(2),
		Example: "  tideway rollout explain\n  tideway rollout explain apps flux-system/web --cluster east",
	}
	cluster, output := cmd.Flags().String("cluster", "", "explain only for this cluster"), addOutputFlag(cmd)
	return runOnWavefront(cmd, func(_ client.Client, w *v1alpha1.Wavefront, args []string) error {
		chain := append([]v1alpha1.Blockage{}, wavefront.Explain(w.Status, *cluster, args[0])...)
		return printAs(output, cmd.OutOrStdout(), chain, func(out terminal.Output) { printBlockages(out, w, chain) })
	})
}

func approveRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve WAVEFRONT WAVE [COMMIT]", Short: "Let a wave take a commit", Args: cobra.RangeArgs(2, 3),
		Long: "Approve creates a RolloutApproval. Without a commit, it asks about those that the wave waits for.",
	}
	confirm := addConfirmFlag(cmd)
	return runOnWavefront(cmd, func(hub client.Client, w *v1alpha1.Wavefront, args []string) error {
		approvals, err := wavefront.Approvals(w, args[0], args[1])
		for _, a := range approvals {
			what := fmt.Sprintf("%s of %s for wave %s", a.Spec.Commit, a.Spec.URL, a.Spec.Wave)
			if args[1] == "" {
				err = confirm("Approve " + what + "?")
			}
			if err == nil {
				err = client.IgnoreAlreadyExists(hub.Create(cmd.Context(), &a))
			}
			if err != nil {
				break
			}
			terminal.Of(cmd.OutOrStdout()).Line(terminal.Plain, "Approved %s.", what)
		}
		return err
	})
}

func suspendRolloutCommand(verb, short string, suspend bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [WAVEFRONT]", Short: short, Args: cobra.MaximumNArgs(1)}
	return runOnWavefront(cmd, func(hub client.Client, w *v1alpha1.Wavefront, _ []string) error {
		err := hub.Patch(cmd.Context(), w, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"suspend": %t}}`, suspend)))
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Wavefront %s is %sed.\n", w.Name, strings.TrimSuffix(verb, "e"))
		}
		return err
	})
}
