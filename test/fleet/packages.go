package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// packageSource lists the packages that provide a program: a Debian package, a conda-forge package or a Go module. The Kubernetes
// and Flux programs are not listed here, because they are built from test/tools.
type packageSource struct {
	debian, conda, module string
	// unpacked is a Debian package that is unpacked into the cache instead of installed, because installing it would start a
	// server.
	unpacked string
}

// packages maps the name of each program that Install knows to the packages that provide it.
var packages = map[string]packageSource{
	"chromium":        {debian: "chromium"},
	"prometheus":      {unpacked: "prometheus"},
	"promtool":        {unpacked: "prometheus"},
	"docker-registry": {unpacked: "docker-registry"},
	"gitea":           {conda: "gitea"},
	"helm":            {conda: "kubernetes-helm", module: "helm.sh/helm/v4/cmd/helm@v4.2.0"},
	"sops":            {conda: "go-sops", module: "github.com/getsops/sops/v3/cmd/sops@v3.13.3"},
	"ssh-keygen":      {debian: "openssh-client", conda: "openssh"},
	// Run as root, sshd needs the account that only the system's package creates.
	"sshd": {debian: "openssh-server", conda: "openssh"},
}

var (
	errNoWay   = errors.New("this system offers no way to install it; install it yourself")
	installing sync.Mutex
)

// noSkip reports whether a missing program must fail a test instead of skipping it.
func noSkip() bool { return os.Getenv("TIDEWAY_NO_SKIP") != "" }

// Require returns the path of a program, and installs the program first if it is missing. If this system has no way to install
// the program, Require skips the test, or fails it if $TIDEWAY_NO_SKIP is set.
func Require(t *testing.T, name string) string {
	t.Helper()
	path, err := Install(t.Context(), name)
	if errors.Is(err, errNoWay) && !noSkip() {
		t.Skipf("SKIPPED: %v", err) //nolint:forbidigo // Only Require may skip a test.
	}
	require.NoError(t, err)
	return path
}

// Install returns the path of a program. It installs a missing program with the first of apt-get, micromamba and go install that
// is available and has a package for it.
func Install(ctx context.Context, name string) (string, error) {
	installing.Lock()
	defer installing.Unlock()
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	from := packages[name]
	prefix := filepath.Join(cache, "conda-"+from.conda)
	if from.unpacked != "" {
		prefix = filepath.Join(cache, "debian-"+from.unpacked, "usr")
	}
	find := func() (string, error) {
		for _, candidate := range []string{name, "/usr/sbin/" + name, filepath.Join(prefix, "bin", name)} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, nil
			}
		}
		return "", fmt.Errorf("%s is missing: %w", name, errNoWay)
	}
	path, missing := find()
	if missing == nil {
		return path, nil
	}

	has := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	var cmd *exec.Cmd
	switch {
	case from.debian != "" && os.Geteuid() == 0 && has("apt-get"):
		cmd = exec.CommandContext(ctx, "sh", "-ec", "apt-get update -qq; apt-get install -qq --no-install-recommends "+from.debian)
	case from.unpacked != "" && has("apt-get"):
		cmd = exec.CommandContext(ctx, "sh", "-ec", `mkdir -p "$1"; cd "$1"; apt-get update -qq || true; apt-get download -qq "$2"; dpkg -x "$2"_*.deb .`,
			"sh", filepath.Dir(prefix), from.unpacked)
	case from.conda != "" && has("micromamba"):
		cmd = exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", from.conda)
	case from.module != "":
		cmd = exec.CommandContext(ctx, "go", "install", from.module)
	default:
		return "", missing
	}
	fmt.Fprintf(os.Stderr, "Installing %s: %s\n", name, cmd)
	// SYSTEMD_OFFLINE keeps a package from starting its service.
	cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"), "DEBIAN_FRONTEND=noninteractive", "SYSTEMD_OFFLINE=1")
	if _, err := output(cmd); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return find()
}

// Run runs a program from Require, and returns its output. Arguments of the form NAME=value go into its environment.
func Run(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Require(t, name))
	cmd.Env = GitEnv()
	for _, arg := range args {
		if envAssignment.MatchString(arg) {
			cmd.Env = append(cmd.Env, arg)
		} else {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	out, err := output(cmd)
	require.NoError(t, err, out)
	return out
}

// This pattern matches the arguments of Run that set an environment variable.
var envAssignment = regexp.MustCompile(`^[A-Z_]+=`)
