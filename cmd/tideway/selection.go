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
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// selectionFlags are shared by export, diff and restore, which work on a local folder and on a cluster, without a hub.
// They select the cluster, and the objects to work on.
type selectionFlags struct {
	cluster                     kubeconfigFlags
	namespaces, only, sensitive []string
	selector                    string
	all                         bool
	// keyFile and at are set only in the commands that read a folder: see addFolderFlagsTo.
	keyFile, at string
}

// addTo adds the flags to a command. allHelp is the help text of --all-namespaces, whose meaning depends on the command.
func (f *selectionFlags) addTo(cmd *cobra.Command, allHelp string) {
	f.cluster.addTo(cmd, "the cluster")
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.namespaces, "namespace", "n", nil, "only these namespaces, and nothing cluster-scoped")
	flags.BoolVarP(&f.all, "all-namespaces", "A", false, allHelp)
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

// addFolderFlagsTo adds the flags that say which version of a folder to read, and how to decrypt it.
func (f *selectionFlags) addFolderFlagsTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.at, "at", "",
		"read the folder as of a commit, or of a time such as 2h or 2026-03-01T14:30:00Z (default: the files on disk)")
	cmd.Flags().StringVar(&f.keyFile, "age-key-file", "", "age identities that decrypt the Secrets (default: as for sops)")
}

// selection validates the flags, and returns the objects that they select.
func (f *selectionFlags) selection() (s export.ObjectSelector, err error) {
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
		pattern := diff.ParsePattern(strings.TrimSpace(text))
		if pattern.Kind == "" {
			return s, fmt.Errorf("--only: %q is neither TYPE nor TYPE/NAME", text)
		}
		s.Patterns = append(s.Patterns, pattern)
	}
	s.Sensitive, err = parseSensitive(f.sensitive)
	return s, err
}

func (f *selectionFlags) dial(cmd *cobra.Command) (*spoke.DirectClient, error) {
	config, err := f.cluster.load("")
	if err != nil {
		return nil, err
	}
	return spoke.Dial(cmd.Context(), config)
}

func (f *selectionFlags) loader(cmd *cobra.Command, s export.ObjectSelector) (export.FolderLoader, error) {
	opener, err := f.decrypter()
	return export.FolderLoader{Opener: opener, Sensitive: s.Sensitive, Progress: stderr(cmd).Progress(), Appliers: folder.DeclaredAppliers()}, err
}

// loadFolder reads a folder as of the value of --at, and says what is not known about the selected objects at that time.
func loadFolder(cmd *cobra.Command, loader export.FolderLoader, s export.ObjectSelector, dir, at string) (export.ManifestFolder, error) {
	loaded, err := loader.Load(dir, at)
	warn(cmd, loaded.Revision.Warnings(s.Matches))
	if loaded.Revision.Unconfirmed {
		remark(cmd, "The clone has no commit to "+phrase.Line(dir)+" since that time, so it cannot tell whether the hub had recorded everything by then: "+
			"git pull and tideway status can.")
	}
	return loaded, err
}

// remark prints a text on standard error, unless the text is empty.
func remark(cmd *cobra.Command, text string) {
	if text != "" {
		stderr(cmd).Line(terminal.Faint, "%s", text)
	}
}

// loadFolderAndCluster reads a folder as the repository's appliers render it, and connects to the cluster.
func (f *selectionFlags) loadFolderAndCluster(cmd *cobra.Command, s export.ObjectSelector, dir string) (export.ManifestFolder, *spoke.DirectClient, error) {
	loader, err := f.loader(cmd, s)
	if err != nil {
		return export.ManifestFolder{}, nil, err
	}
	loaded, err := loadFolder(cmd, loader, s, dir, f.at)
	if err != nil {
		return loaded, nil, err
	}
	cluster, err := f.dial(cmd)
	if err != nil {
		return loaded, nil, err
	}
	f.resolveNamespaces(loaded, cluster)
	return loaded, cluster, nil
}

// loadFolderAsApplied is loadFolderAndCluster with the cluster's own appliers.
func (f *selectionFlags) loadFolderAsApplied(cmd *cobra.Command, s export.ObjectSelector, dir string) (export.ManifestFolder, *spoke.DirectClient, error) {
	loader, err := f.loader(cmd, s)
	if err != nil {
		return export.ManifestFolder{}, nil, err
	}
	cluster, clusterErr := f.dial(cmd)
	if clusterErr == nil {
		loader.Appliers, clusterErr = export.ListAppliers(cmd.Context(), cluster, append([]string{f.cluster.namespace()}, f.namespaces...)...)
	}
	// A mistake in the folder's name is reported even if the cluster cannot be reached.
	loaded, err := loadFolder(cmd, loader, s, dir, f.at)
	if err := cmp.Or(err, clusterErr); err != nil {
		return loaded, nil, err
	}
	f.resolveNamespaces(loaded, cluster)
	return loaded, cluster, nil
}

// resolveNamespaces works out the namespace that each object of a folder would have on a cluster. A namespaced object
// without a namespace gets the value of --namespace if there is exactly one, or else the context's namespace.
func (f *selectionFlags) resolveNamespaces(loaded export.ManifestFolder, cluster *spoke.DirectClient) {
	fallback := f.cluster.namespace()
	if len(f.namespaces) == 1 {
		fallback = f.namespaces[0]
	}
	loaded.ResolveNamespaces(cluster.Catalog(), fallback)
}

// decrypter loads the age keys from the first of these that is set: --age-key-file, $SOPS_AGE_KEY, $SOPS_AGE_KEY_FILE.
// If none is set, it tries the default key file of sops. Only that file may be missing or unusable, since the user has not named it.
func (f *selectionFlags) decrypter() (sops.Decrypter, error) {
	if f.keyFile != "" {
		return readKeyFile("--age-key-file", f.keyFile)
	}
	if keys := os.Getenv("SOPS_AGE_KEY"); keys != "" {
		return parseKeys("$SOPS_AGE_KEY", []byte(keys))
	}
	if file := os.Getenv("SOPS_AGE_KEY_FILE"); file != "" {
		return readKeyFile("$SOPS_AGE_KEY_FILE", file)
	}
	configDir, _ := os.UserConfigDir()
	file := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), configDir), "sops", "age", "keys.txt")
	keys, _ := os.ReadFile(file) //nolint:gosec // The file is in the user's own configuration directory.
	decrypter, _ := sops.NewDecrypter(keys)
	return decrypter, nil
}

// readKeyFile reads age keys from a file. source is the flag or variable that has named the file, for error messages.
func readKeyFile(source, file string) (sops.Decrypter, error) {
	keys, err := os.ReadFile(file) //nolint:gosec // The user names the file.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// Leave the path out of the error: the user may have passed the secret key itself by mistake.
		return sops.Decrypter{}, fmt.Errorf("%s must name a file: %w", source, failure.Err)
	}
	return parseKeys(source, keys)
}

func parseKeys(source string, keys []byte) (sops.Decrypter, error) {
	opener, err := sops.NewDecrypter(keys)
	if err != nil {
		return opener, fmt.Errorf("%s: %w", source, err)
	}
	return opener, nil
}
