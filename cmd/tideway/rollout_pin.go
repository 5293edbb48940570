package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/spoke/flux"
)

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// pinChange changes the pin of a GitRepository. It gets all of the command's arguments,
// and returns the end of the sentence "On <cluster>, GitRepository <name> …" for the user.
type pinChange func(hub client.Reader, pins flux.PinClient, s *flux.Source, args []string) (string, error)

// runOnGitRepository completes a command whose first two arguments are CLUSTER and NAMESPACE/NAME. It adds the flags that reach
// the spoke, and sets RunE to call change with that GitRepository. After a conflict it reads the GitRepository again, and retries.
func runOnGitRepository(cmd *cobra.Command, change pinChange) *cobra.Command {
	var connection spokeConnectionFlags
	connection.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if namespace, name, _ := strings.Cut(args[1], "/"); namespace == "" || name == "" {
			return errors.New("name the GitRepository as NAMESPACE/NAME")
		}
		hub, err := connection.hub.client(requestTimeout)
		if err != nil {
			return err
		}
		loadConfig := connection.configLoader(hub)
		config, err := loadConfig(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		var pins flux.PinClient
		pins.Client, err = dynamic.NewForConfig(config)
		if err != nil {
			return err
		}
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			source, err := pins.Get(cmd.Context(), args[1])
			if err != nil {
				return err
			}
			result, err := change(hub, pins, source, args)
			if err == nil {
				terminal.Of(cmd.OutOrStdout()).Line(terminal.Plain, "On %s, GitRepository %s %s.", args[0], source.Name, result)
			}
			return err
		})
	}
	return cmd
}

// holdAt pins a GitRepository to a commit, where its Wavefront leaves it until tideway rollout release.
func holdAt(cmd *cobra.Command, pins flux.PinClient, s *flux.Source, commit string) (string, error) {
	if !commitHash.MatchString(commit) {
		return "", fmt.Errorf("%q is not the whole hash of a commit", commit)
	}
	return "is held at " + commit + " until tideway rollout release", pins.PinManually(cmd.Context(), s, commit)
}

func pinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin CLUSTER NAMESPACE/SOURCE [COMMIT]",
		Short: "Hold a GitRepository at a commit, by default its current commit",
		Args:  cobra.RangeArgs(2, 3),
	}
	return runOnGitRepository(cmd, func(_ client.Reader, pins flux.PinClient, s *flux.Source, args []string) (string, error) {
		if commit := cmp.Or(optionalArg(args, 2), s.Pin, s.Fetched); commit != "" {
			return holdAt(cmd, pins, s, commit)
		}
		return "", errors.New("the GitRepository has fetched nothing yet: name a commit")
	})
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo CLUSTER NAMESPACE/SOURCE",
		Short: "Hold a GitRepository at its previous commit",
		Args:  cobra.ExactArgs(2),
	}
	return runOnGitRepository(cmd, func(_ client.Reader, pins flux.PinClient, s *flux.Source, _ []string) (string, error) {
		if s.Previous == "" {
			return "", errors.New("no Wavefront has moved the GitRepository: name a commit with tideway rollout pin")
		}
		// Undo does not override someone else's pin. A pin that is already at the previous commit is fine, so undo can be repeated.
		if !s.PinnedByWavefront && s.Pin != s.Previous {
			return "", fmt.Errorf("the GitRepository is held by %s: name a commit with tideway rollout pin", cmp.Or(s.Holder, "nobody"))
		}
		return holdAt(cmd, pins, s, s.Previous)
	})
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "release CLUSTER NAMESPACE/SOURCE", Short: "Hand a held pin back to its Wavefront", Args: cobra.ExactArgs(2),
		Long: "The GitRepository stays at its commit until the Wavefront moves it to the commit of its wave.\n" +
			"If the Wavefront has never seen the held commit, it moves the GitRepository only to a commit that is pushed later.",
	}
	name := cmd.Flags().String("wavefront", "",
		"Wavefront that gets the pin (default: the Wavefront that had the pin before, or the hub's only Wavefront)")
	return runOnGitRepository(cmd, func(hub client.Reader, pins flux.PinClient, s *flux.Source, _ []string) (string, error) {
		if s.Pin == "" || s.PinnedByWavefront {
			return "", errors.New("nobody else has pinned the GitRepository; if it is suspended, resume it on the cluster")
		}
		w, err := findWavefront(cmd.Context(), hub, cmp.Or(*name, s.Wavefront))
		if err != nil {
			return "", fmt.Errorf("%w (see --wavefront)", err)
		}
		return "is the Wavefront " + w.Name + "'s again", pins.Release(cmd.Context(), s, w.Name)
	})
}
