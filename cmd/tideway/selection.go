package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke"
)

// selectionFlags are those of the commands that work on a folder and the cluster at hand.
type selectionFlags struct {
	cluster                     kubeconfigFlags
	namespaces, only, sensitive []string
	selector                    string
	all                         bool
	// keyFile and at are for the commands that read a folder.
	keyFile, at string
}

func (f *selectionFlags) addTo(cmd *cobra.Command, all string) {
	f.cluster.addTo(cmd, "the cluster")
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.namespaces, "namespace", "n", nil, "only these namespaces, and nothing cluster-scoped")
	flags.BoolVarP(&f.all, "all-namespaces", "A", false, all)
	flags.StringVarP(&f.selector, "selector", "l", "", "only the objects with these labels, as app=web")
	flags.StringSliceVar(&f.only, "only", nil, "only these types or objects, as configmaps,deploy/web")
	addSensitiveFlag(cmd, &f.sensitive)
	completeFlag(cmd, "namespace", f.cluster.namespaces)
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}

func addSensitiveFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "additional-sensitive-resources", nil, "types to treat like Secrets, as [group/]resource")
}

func parseSensitive(names []string) (policy.SensitiveTypes, error) {
	types, err := policy.ParseSensitiveTypes(names)
	if err != nil {
		return nil, fmt.Errorf("--additional-sensitive-resources: %w", err)
	}
	return types, nil
}

func (f *selectionFlags) addFolderFlagsTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.at, "at", "", "read the folder as of a commit, or of a time such as 2h or 2026-03-01T14:30:00Z (default: its files as they are)")
	cmd.Flags().StringVar(&f.keyFile, "age-key-file", "", "age identities that decrypt the Secrets (default: as for sops)")
}

func (f *selectionFlags) selection() (s export.Selection, err error) {
	for _, name := range f.namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return s, fmt.Errorf("--namespace: %q is not the name of a namespace", name)
		}
	}
	s.Labels, err = labels.Parse(f.selector)
	if err != nil {
		return s, fmt.Errorf("--selector: %w", err)
	}
	s.Namespaces = f.namespaces
	for _, text := range f.only {
		s.Patterns = append(s.Patterns, diff.ParsePattern(strings.TrimSpace(text)))
		if s.Patterns[len(s.Patterns)-1].Kind == "" {
			return s, fmt.Errorf("--only: %q is neither TYPE nor TYPE/NAME", text)
		}
	}
	s.Sensitive, err = parseSensitive(f.sensitive)
	return s, err
}

func (f *selectionFlags) dial(cmd *cobra.Command) (*spoke.Visit, error) {
	config, err := f.cluster.load("")
	if err != nil {
		return nil, err
	}
	return spoke.Dial(cmd.Context(), config)
}

func (f *selectionFlags) loader(cmd *cobra.Command, s export.Selection) (export.Loader, error) {
	opener, err := f.decrypter()
	return export.Loader{Opener: opener, Sensitive: s.Sensitive, Progress: stderr(cmd).Progress()}, err
}

// loadFolderAndCluster reads a folder as it would land on the cluster.
func (f *selectionFlags) loadFolderAndCluster(cmd *cobra.Command, s export.Selection, dir string) (export.Folder, *spoke.Visit, error) {
	loader, err := f.loader(cmd, s)
	if err != nil {
		return export.Folder{}, nil, err
	}
	folder, err := loader.Load(dir, f.at)
	if err != nil {
		return folder, nil, err
	}
	cluster, err := f.dial(cmd)
	if err != nil {
		return folder, nil, err
	}
	fallback := f.cluster.namespace()
	if len(f.namespaces) == 1 {
		fallback = f.namespaces[0]
	}
	folder.Place(cluster.Catalog(), fallback)
	return folder, cluster, nil
}

// decrypter looks where sops does. Only a key that was asked for has to be there, and to be one that can be used.
func (f *selectionFlags) decrypter() (sops.Opener, error) {
	source, file := "--age-key-file", f.keyFile
	if keys := os.Getenv("SOPS_AGE_KEY"); file == "" && keys != "" {
		return parseKeys("$SOPS_AGE_KEY", []byte(keys))
	} else if file == "" {
		source, file = "$SOPS_AGE_KEY_FILE", os.Getenv("SOPS_AGE_KEY_FILE")
	}
	if file == "" {
		config, _ := os.UserConfigDir()
		keys, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config), "sops", "age", "keys.txt")) //nolint:gosec // The user's own.
		opener, _ := sops.NewOpener(keys)
		return opener, nil
	}
	keys, err := os.ReadFile(file) //nolint:gosec // The user names it.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// What was taken for a path may be the key itself.
		return sops.Opener{}, fmt.Errorf("%s must name a file: %w", source, failure.Err)
	}
	return parseKeys(source, keys)
}

func parseKeys(source string, keys []byte) (sops.Opener, error) {
	opener, err := sops.NewOpener(keys)
	if err != nil {
		return opener, fmt.Errorf("%s: %w", source, err)
	}
	return opener, nil
}
