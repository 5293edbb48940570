package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/internal/phrase"
)

type restoreFlags struct {
	selectionFlags
	// options has the flags that need no parsing.
	options                       restore.Options
	existing, volumes             string
	namespaceMap, storageClassMap []string
	dryRun                        bool
	output                        *outputFormat
	confirm                       func(question string) error
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Apply a folder to a cluster",
		Long: "Restore shows its plan and the destination, and asks for confirmation.\n" +
			"It deletes nothing, continues after an object has failed, and can be run again.\n" +
			"It ends by comparing the cluster with the folder, and lists what is left for you to do.\n" +
			"The exit status is 0 if the cluster has all that the plan promised, 1 if it does not, and 2 if nothing was tried.",
		Example: "  tideway restore clusters/east --context rebuilt --age-key-file east.agekey --volumes=reattach --take-over\n" +
			"  tideway restore clusters/east --at 2h -n shop --only deploy/web --existing=update",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addTo(cmd, "all namespaces, as is the default")
	f.addFolderFlagsTo(cmd)
	f.output = addOutputFlag(cmd, "wide")
	f.confirm = addConfirmFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.existing, "existing", "keep", "what to do with objects that already exist: keep or update")
	flags.StringVar(&f.volumes, "volumes", "empty", "what a claim with a provisioned volume gets: empty for a new disk, or reattach for its old disk")
	flags.BoolVar(&f.options.IncludeJobs, "include-jobs", false, "create Jobs, bare Pods and other one-off runs too, which runs them")
	flags.BoolVar(&f.options.IncludeDeleting, "include-deleting", false, "restore the objects that were being deleted too, as when undoing a deletion")
	flags.BoolVar(&f.options.TakeOver, "take-over", false, "the old cluster is gone: do not pause the objects that control outside resources")
	flags.BoolVar(&f.options.SkipDelivered, "skip-delivered", false, "leave to Flux and Argo CD the objects that they will apply again")
	flags.StringSliceVar(&f.namespaceMap, "map-namespace", nil, "restore a namespace under another name, as OLD=NEW")
	flags.StringSliceVar(&f.storageClassMap, "map-storage-class", nil, "use another storage class in place of one, as OLD=NEW")
	flags.DurationVar(&f.options.Timeout, "timeout", 2*time.Minute, "how long to wait for the next new kind, webhook server or quota to become ready")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
	completeFlag(cmd, "existing", func() []string { return []string{"keep", "update"} })
	completeFlag(cmd, "volumes", func() []string { return []string{"empty", "reattach"} })
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, dir string) error {
	plan, err := f.plan(cmd, dir)
	if err != nil {
		return err
	}
	writes := plan.Count(restore.Create, restore.Update)
	// With JSON or YAML on standard output, the plan that the user has to confirm goes to standard error. A dry run needs no such copy.
	out := terminal.Of(cmd.OutOrStdout())
	if f.output.machineReadable() {
		out = stderr(cmd)
	}
	if !f.output.machineReadable() || !f.dryRun {
		printRestorePlan(out, plan, f.cluster.contextName(), f.output.name == "wide")
	}
	if writes > 0 && !f.dryRun {
		if err := f.confirm(fmt.Sprintf("Write %s to %s?", phrase.Count(writes, "object"), plan.Server)); err != nil {
			return err
		}
		plan.Apply(cmd.Context())
	}
	// After an interruption, the steps that have failed say so, and there is no time for a comparison.
	if !f.dryRun && cmd.Context().Err() == nil {
		if err := plan.Verify(cmd.Context()); err != nil {
			return err
		}
	}
	if err := printAs(f.output, cmd.OutOrStdout(), plan, func(out terminal.Output) { printRestoreResult(out, plan) }); err != nil {
		return err
	}
	if !plan.Succeeded() {
		return errFindings
	}
	return nil
}

func (f *restoreFlags) plan(cmd *cobra.Command, dir string) (*restore.Plan, error) {
	options, err := f.parse()
	if err != nil {
		return nil, err
	}
	options.Progress = stderr(cmd).Progress()
	folder, cluster, err := f.loadFolderAndCluster(cmd, options.ObjectSelector, dir)
	if err != nil {
		return nil, err
	}
	return restore.NewPlan(cmd.Context(), folder, cluster, options)
}

// parse validates the flags, and returns the options that they stand for.
func (f *restoreFlags) parse() (restore.Options, error) {
	options := f.options
	switch {
	case f.existing != "keep" && f.existing != "update":
		return options, errors.New("--existing must be keep or update")
	case f.volumes != "empty" && f.volumes != "reattach":
		return options, errors.New("--volumes must be empty or reattach")
	case options.Timeout <= 0:
		return options, errors.New("--timeout must be positive")
	}
	options.UpdateExisting = f.existing == "update"
	options.ReattachVolumes = f.volumes == "reattach"
	var selectionErr, namespaceErr, classErr error
	options.ObjectSelector, selectionErr = f.selection()
	options.Namespaces, namespaceErr = parseRenames("--map-namespace", f.namespaceMap, validation.IsDNS1123Label)
	options.StorageClasses, classErr = parseRenames("--map-storage-class", f.storageClassMap, validation.IsDNS1123Subdomain)
	return options, errors.Join(selectionErr, namespaceErr, classErr)
}

// parseRenames reads the values of a flag, which have the form OLD=NEW. validate returns what is wrong with a name.
func parseRenames(flag string, values []string, validate func(string) []string) (map[string]string, error) {
	renames := map[string]string{}
	for _, value := range values {
		from, to, _ := strings.Cut(value, "=")
		if len(validate(from))+len(validate(to)) > 0 {
			return nil, fmt.Errorf("%s: %q is not two names in the form OLD=NEW", flag, value)
		}
		if earlier, isRepeated := renames[from]; isRepeated && earlier != to {
			return nil, fmt.Errorf("%s: %s is given two new names", flag, from)
		}
		renames[from] = to
	}
	return renames, nil
}
