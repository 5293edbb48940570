package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/spoke/manifest"
)

// moduleFlags are shared by the commands that evaluate CUE modules: hub, render and plan.
type moduleFlags struct {
	registry string
	timeout  time.Duration
	memory   resource.QuantityValue
}

func (f *moduleFlags) addTo(cmd *cobra.Command) {
	f.memory.Quantity = *resource.NewQuantity(cue.DefaultLimits.Memory, resource.BinarySI)
	cmd.Flags().StringVar(&f.registry, "cue-registry", os.Getenv("CUE_REGISTRY"),
		"where CUE modules and dependencies come from; $CUE_REGISTRY sets the default (if empty: the central registry)")
	cmd.Flags().DurationVar(&f.timeout, "render-timeout", cue.DefaultLimits.Time, "how long one evaluation of a module may take")
	cmd.Flags().Var(&f.memory, "render-memory", "how much memory one evaluation of a module may use")
}

func (f *moduleFlags) parse() (module.Registries, cue.Limits, error) {
	limits := cue.Limits{Time: f.timeout, Memory: f.memory.Value()}
	registries, err := module.NewRegistries(f.registry)
	switch {
	case err != nil:
		err = fmt.Errorf("--cue-registry: %w", err)
	case limits.Time < time.Second:
		err = errors.New("--render-timeout must be at least 1s")
	case limits.Memory < memory.MinEvaluation:
		err = errors.New("--render-memory must be at least 64Mi")
	}
	return registries, limits, err
}

// builder returns a Builder for the command line, which signs in to registries with the user's own Docker logins.
// hub may be nil if nothing that is built refers to a Secret or a ConfigMap.
func (f *moduleFlags) builder(hub client.Reader) (*release.Builder, error) {
	registries, limits, err := f.parse()
	if err == nil {
		registries, err = registries.WithDockerLogins()
	}
	return release.NewBuilder(hub, registries, limits), err
}

func addAccountFlag(cmd *cobra.Command, account *string) {
	cmd.Flags().StringVar(account, "default-service-account", "", "ServiceAccount to apply a release with if the release names none")
}

// evaluateCommand is the hidden command that Tideway runs in a child process to evaluate CUE within limits of time and memory.
func evaluateCommand() *cobra.Command {
	return &cobra.Command{Use: cue.Command, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return cue.Serve(cmd.InOrStdin(), cmd.OutOrStdout())
	}}
}

type renderFlags struct {
	release.Spec
	modules moduleFlags
	files   []string
	output  *outputFormat
}

func renderCommand() *cobra.Command {
	var f renderFlags
	cmd := &cobra.Command{
		Use:   "render DIR",
		Short: "Print the objects of a CUE module",
		Long: "Render needs no cluster, and a registry only for the dependencies in cue.mod/module.cue.\n" +
			"For a package that declares releases, it prints the releases.",
		Example: "  tideway render ./shop\n  tideway render ./shop -f prod.yaml --name shop --namespace shop",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "values", "f", nil,
		"file of values in YAML, JSON or CUE, which may wrap them in the field values; a later file wins")
	flags.StringVar(&f.Owner.Name, "name", "", "name of the release (default: the folder's name)")
	flags.StringVarP(&f.Owner.Namespace, "namespace", "n", "default", "namespace of the release")
	flags.StringVar(&f.KubeVersion, "kube-version", release.DefaultKubeVersion, "Kubernetes version to render for")
	f.modules.addTo(cmd)
	f.output = addOutputFlag(cmd)
	return cmd
}

func (f *renderFlags) run(cmd *cobra.Command, dir string) error {
	if _, err := utilversion.ParseGeneric(f.KubeVersion); err != nil {
		return fmt.Errorf("--kube-version: %w", err)
	}
	builder, err := f.modules.builder(nil)
	if err != nil {
		return err
	}
	folder, path, err := module.PackModule(dir)
	if err != nil {
		return err
	}
	f.Source = &folder
	f.Path = path
	if f.Owner.Name == "" {
		f.Owner.Name = filepath.Base(filepath.Join(folder.Origin, path))
	}
	for _, file := range f.files {
		layer, err := values.ReadFile(file)
		if err != nil {
			return err
		}
		f.FileValues = values.Merge(f.FileValues, layer)
	}
	build, err := builder.BuildModuleOrDeclarations(cmd.Context(), f.Spec)
	build.Close()
	if err != nil {
		return err
	}
	objects := build.Declared
	for _, step := range build.Steps {
		objects = append(objects, step.Objects...)
	}
	if f.output.name == "json" {
		return printAs(f.output, cmd.OutOrStdout(), renderedList{APIVersion: "v1", Kind: "List", Items: objects}, func(terminal.Output) {})
	}
	for _, object := range objects {
		fields, err := manifest.Decode(object)
		if err != nil {
			return err
		}
		fmt.Fprint(cmd.OutOrStdout(), "---\n", diff.YAML(fields))
	}
	return nil
}

// renderedList is the v1 List in which render --output json wraps the objects, so that kubectl can read them.
type renderedList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}
