package main

import (
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/internal/phrase"
)

func exportCommand() *cobra.Command {
	var (
		f                     selectionFlags
		exporter              export.Exporter
		keepStatus, plaintext []string
	)
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Write a cluster's objects into a folder, without a hub",
		Long: "Export writes the objects that a hub would mirror from a cluster into a new folder, or updates an earlier export.\n" +
			"The exit status is 0 if all that is selected was written, 1 if a part was not, and 2 if nothing could be.",
		Example:           "  tideway export ./east\n  tideway export ./shop -n shop --age-recipient age1...",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
	}
	f.addTo(cmd, "all namespaces, as is the default")
	output := addOutputFlag(cmd)
	cmd.Flags().StringSliceVar(&exporter.Recipients, "age-recipient", nil,
		"public keys to encrypt Secrets and credentials for (default: both are left out)")
	cmd.Flags().BoolVar(&exporter.Prune, "prune", false,
		"remove the files of objects that are gone, even if that is more than half of the folder")
	cmd.Flags().StringArrayVar(&keepStatus, "keep-status", nil, "a part of a status to record for a restore, as Kind.group=/status/id")
	cmd.Flags().StringArrayVar(&plaintext, "plaintext", nil, "a value that only looks like a credential, as Kind.group/name=/data/key")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		exporter.ObjectSelector, err = f.selection()
		if err != nil {
			return err
		}
		exporter.KeepStatus, err = parseKeepStatus(keepStatus)
		if err != nil {
			return err
		}
		exporter.Plaintext, err = parsePlaintext(plaintext)
		if err != nil {
			return err
		}
		cluster, err := f.dial(cmd)
		if err != nil {
			return err
		}
		exporter.Progress = stderr(cmd).Progress()
		export, err := exporter.Export(cmd.Context(), cluster, args[0])
		if err != nil {
			return err
		}
		err = printAs(output, cmd.OutOrStdout(), export, func(out terminal.Output) {
			warn(cmd, export.Problems)
			out.Line(terminal.Plain, "Exported %s from %s to %s: %s written, %d removed.",
				phrase.Count(export.Objects, "object"), cluster.Server, args[0], phrase.Count(export.Written, "file"), export.Removed)
			if len(export.LeftOut) > 0 {
				out.Line(terminal.Plain, "Left out: %s. Pass --age-recipient to have them encrypted.", strings.Join(export.LeftOut, ", "))
			}
		})
		if err == nil && len(export.Problems) > 0 {
			return errFindings
		}
		return err
	}
	return cmd
}

// parseKeepStatus reads the values of --keep-status.
func parseKeepStatus(values []string) (kept []v1alpha1.KeptStatus, _ error) {
	for _, value := range values {
		name, pointer, _ := strings.Cut(value, "=")
		kind := schema.ParseGroupKind(name)
		if kind.Kind == "" || !strings.HasPrefix(pointer+"/", "/status/") {
			return nil, fmt.Errorf("--keep-status: %q is not of the form Kind.group=/status/field", value)
		}
		kept = append(kept, v1alpha1.KeptStatus{Group: kind.Group, Kind: kind.Kind, Paths: []string{pointer}})
	}
	return kept, nil
}

// parsePlaintext reads the values of --plaintext. The name may be a glob, or may be left out with its slash.
func parsePlaintext(values []string) (entries []v1alpha1.PlaintextValues, _ error) {
	for _, value := range values {
		object, pointer, _ := strings.Cut(value, "=")
		kindName, name, hasName := strings.Cut(object, "/")
		kind := schema.ParseGroupKind(kindName)
		if _, err := path.Match(name, ""); err != nil || kind.Kind == "" || !strings.HasPrefix(pointer, "/") {
			return nil, fmt.Errorf("--plaintext: %q is not of the form Kind.group/name=/data/key", value)
		}
		entry := v1alpha1.PlaintextValues{Group: kind.Group, Kind: kind.Kind, Paths: []string{pointer}}
		if hasName {
			entry.Names = []string{name}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
