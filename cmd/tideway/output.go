package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
)

// outputFormat is the value of --output, as a pflag.Value. An empty name means the command's default output for people.
type outputFormat struct {
	name    string
	choices []string
}

// addOutputFlag adds --output to a command. The flag accepts json, yaml, and the command's own formats.
func addOutputFlag(cmd *cobra.Command, own ...string) *outputFormat {
	f := &outputFormat{choices: append(own, "json", "yaml")}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.choices, ", "))
	completeFlag(cmd, "output", func() []string { return f.choices })
	return f
}

func (f *outputFormat) String() string { return f.name }

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.choices, ", "))
	}
	f.name = name
	return nil
}

func (f *outputFormat) machineReadable() bool { return f.name == "json" || f.name == "yaml" }

// printAs writes result as JSON or YAML if --output asks for that. For any other format it calls forPeople.
func printAs[T any](f *outputFormat, w io.Writer, result T, forPeople func(terminal.Output)) error {
	switch f.name {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	case "yaml":
		text, err := yaml.Marshal(result)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	default:
		forPeople(terminal.Of(w))
		return nil
	}
}

func stderr(cmd *cobra.Command) terminal.Output { return terminal.Of(cmd.ErrOrStderr()) }

// warn prints each problem as a warning on standard error.
func warn(cmd *cobra.Command, problems []string) {
	for _, problem := range problems {
		stderr(cmd).Line(terminal.Yellow, "warning: %s", problem)
	}
}
