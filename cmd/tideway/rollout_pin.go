package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/spoke/flux"
)

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	ociDigest  = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	// sourceArgument matches [KIND/]NAMESPACE/NAME.
	sourceArgument = regexp.MustCompile(`^(?:([^/]+)/)?([^/]+/[^/]+)$`)
)

const (
	ociPrefix = sourcev1.OCIRepositoryKind + "/"
	// sourceHelp ends the help of each command that takes a SOURCE.
	sourceHelp = "SOURCE is NAMESPACE/NAME for a GitRepository, or OCIRepository/NAMESPACE/NAME. An OCIRepository has digests in place of commits."
)

// parseSourceArgument returns the name that package flux has for a SOURCE.
func parseSourceArgument(argument string) (string, error) {
	match := sourceArgument.FindStringSubmatch(argument)
	switch {
	case match == nil:
		return "", errors.New("name a GitRepository as NAMESPACE/NAME, and an OCIRepository as OCIRepository/NAMESPACE/NAME")
	case match[1] == "" || strings.EqualFold(match[1], sourcev1.GitRepositoryKind):
		return match[2], nil
	case strings.EqualFold(match[1], sourcev1.OCIRepositoryKind):
		return ociPrefix + match[2], nil
	default:
		return "", fmt.Errorf("the kind %s cannot be pinned: name a GitRepository or an OCIRepository", match[1])
	}
}

// describeSource returns the kind and the namespace/name of a source, for a message.
func describeSource(s *flux.Source) string {
	if name, isOCI := strings.CutPrefix(s.Name, ociPrefix); isOCI {
		return sourcev1.OCIRepositoryKind + " " + name
	}
	return sourcev1.GitRepositoryKind + " " + s.Name
}

// checkPin returns an error if Flux could not fetch a source at a pin.
func checkPin(s *flux.Source, pin string) error {
	switch isOCI := strings.HasPrefix(s.Name, ociPrefix); {
	case isOCI && !ociDigest.MatchString(pin):
		return fmt.Errorf("%q is not a whole digest: give it as sha256: and 64 hexadecimal digits", pin)
	case !isOCI && !commitHash.MatchString(pin):
		return fmt.Errorf("%q is not the whole hash of a commit", pin)
	case s.PinWouldStall:
		return fmt.Errorf("a pin would stall %s, because %s", describeSource(s), s.Unpinnable)
	default:
		return nil
	}
}

// pinChange changes the pin of a source. It gets all of the command's arguments,
// and returns the end of the sentence "On <cluster>, <source> …" for the user.
type pinChange func(hub client.Reader, pins flux.PinClient, s *flux.Source, args []string) (string, error)

// runOnSource completes a command whose first two arguments are CLUSTER and SOURCE. It adds the flags that reach
// the spoke, and sets RunE to call change with that source. After a conflict it reads the source again, and retries.
func runOnSource(cmd *cobra.Command, change pinChange) *cobra.Command {
	var connection spokeConnectionFlags
	connection.addTo(cmd)
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + sourceHelp
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := parseSourceArgument(args[1])
		if err != nil {
			return err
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
			source, err := pins.Get(cmd.Context(), name)
			if err != nil {
				return err
			}
			result, err := change(hub, pins, source, args)
			if err == nil {
				terminal.Of(cmd.OutOrStdout()).Line(terminal.Plain, "On %s, %s %s.", args[0], describeSource(source), result)
			}
			return err
		})
	}
	return cmd
}

// holdAt pins a source to a commit or a digest, where its Wavefront leaves it until tideway rollout release.
func holdAt(cmd *cobra.Command, pins flux.PinClient, s *flux.Source, commit string) (string, error) {
	if err := checkPin(s, commit); err != nil {
		return "", err
	}
	return "is held at " + commit + " until tideway rollout release", pins.PinManually(cmd.Context(), s, commit)
}

func pinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin CLUSTER SOURCE [COMMIT]",
		Short: "Hold a source at a commit, by default its current commit",
		Args:  cobra.RangeArgs(2, 3),
	}
	return runOnSource(cmd, func(_ client.Reader, pins flux.PinClient, s *flux.Source, args []string) (string, error) {
		if commit := cmp.Or(optionalArg(args, 2), s.Pin, s.Fetched); commit != "" {
			return holdAt(cmd, pins, s, commit)
		}
		return "", errors.New("the source has fetched nothing yet: name a commit")
	})
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo CLUSTER SOURCE",
		Short: "Hold a source at its previous commit",
		Args:  cobra.ExactArgs(2),
	}
	return runOnSource(cmd, func(_ client.Reader, pins flux.PinClient, s *flux.Source, _ []string) (string, error) {
		if s.Previous == "" {
			return "", errors.New("no Wavefront has moved the source: name a commit with tideway rollout pin")
		}
		// Undo does not override someone else's pin. A pin that is already at the previous commit is fine, so undo can be repeated.
		if !s.PinnedByWavefront && s.Pin != s.Previous {
			return "", fmt.Errorf("the source is held by %s: name a commit with tideway rollout pin", cmp.Or(s.Holder, "nobody"))
		}
		return holdAt(cmd, pins, s, s.Previous)
	})
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "release CLUSTER SOURCE", Short: "Hand a held pin back to its Wavefront", Args: cobra.ExactArgs(2),
		Long: "The source stays at its commit until the Wavefront moves it to the commit of its wave.\n" +
			"If the Wavefront has never seen the held commit, it moves the source only to a commit that is pushed later.",
	}
	name := cmd.Flags().String("wavefront", "",
		"Wavefront that gets the pin (default: the Wavefront that had the pin before, or the hub's only Wavefront)")
	return runOnSource(cmd, func(hub client.Reader, pins flux.PinClient, s *flux.Source, _ []string) (string, error) {
		if s.Pin == "" || s.PinnedByWavefront {
			return "", errors.New("nobody else has pinned the source; if it is suspended, resume it on the cluster")
		}
		w, err := findWavefront(cmd.Context(), hub, cmp.Or(*name, s.Wavefront))
		if err != nil {
			return "", fmt.Errorf("%w (see --wavefront)", err)
		}
		return "is the Wavefront " + w.Name + "'s again", pins.Release(cmd.Context(), s, w.Name)
	})
}
