package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

const kubernetesVersion = "v1.36.3"

// goProgram is built from a module under test/tools.
type goProgram struct{ module, pkg string }

var goPrograms = map[string]goProgram{
	"etcd":                    {".", "go.etcd.io/etcd/server/v3"},
	"kube-apiserver":          {".", "k8s.io/kubernetes/cmd/kube-apiserver"},
	"kube-controller-manager": {".", "k8s.io/kubernetes/cmd/kube-controller-manager"},
	"kubectl":                 {".", "k8s.io/kubernetes/cmd/kubectl"},
	"kustomize-controller":    {"kustomize-controller", "github.com/fluxcd/kustomize-controller"},
	"source-controller":       {"source-controller", "github.com/fluxcd/source-controller"},
}

func (p goProgram) dir() string { return filepath.Join(Root(), "test", "tools", p.module) }

// Root returns the root of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func cacheDir() (string, error) {
	if dir := os.Getenv("TIDEWAY_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "tideway"), err
}

// Program returns the path of a server or of kubectl. It takes the program from $KUBEBUILDER_ASSETS
// if it is there, and otherwise builds it once into a cache outside the checkout.
func Program(ctx context.Context, name string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path, nil
		}
	}
	program := goPrograms[name]
	module, err := os.ReadFile(filepath.Join(program.dir(), "go.mod"))
	if err != nil {
		return "", err
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(module)
	path := filepath.Join(cache, fmt.Sprintf("tools-%x", sum[:4]), name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	fmt.Fprintf(os.Stderr, "Building %s into %s. This happens once, and can take several minutes.\n", name, filepath.Dir(path))
	// Without a version the API server calls itself v0.0.0.
	flags := "-s -w -X k8s.io/component-base/version.gitVersion=" + kubernetesVersion
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	defer os.Remove(partial)
	if err := goBuild(ctx, program.dir(), "-ldflags", flags, "-o", partial, program.pkg); err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	return path, os.Rename(partial, path)
}

// Setup builds or installs every program that a test needs.
func Setup(ctx context.Context) error {
	for name := range goPrograms {
		if _, err := Program(ctx, name); err != nil {
			return err
		}
	}
	for name := range packages {
		if _, err := Install(ctx, name); errors.Is(err, errNoWay) && !noSkip() {
			fmt.Fprintf(os.Stderr, "\nWARNING: the tests that need %s will be SKIPPED: %v\n\n", name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// BuildTideway builds the binary into dir, with the race detector if the caller has it.
// If $TIDEWAY_BINARY is set and there are no flags, it returns that path instead.
func BuildTideway(ctx context.Context, dir string, flags ...string) (string, error) {
	if given := os.Getenv("TIDEWAY_BINARY"); given != "" && len(flags) == 0 {
		return given, nil
	}
	path := filepath.Join(dir, "tideway")
	args := slices.Concat(flags, []string{"-o", path, "./cmd/tideway"})
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = slices.Insert(args, 0, "-race")
	}
	if err := goBuild(ctx, Root(), args...); err != nil {
		return "", fmt.Errorf("build tideway: %w", err)
	}
	return path, nil
}

func goBuild(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stderr, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd.Run()
}
