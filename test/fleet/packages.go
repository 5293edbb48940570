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

// source says where a program that is not a Kubernetes server can be had.
type source struct {
	debian, conda, module string
	// unpacked is a Debian package that is not installed, since that would start a server.
	unpacked string
}

var packages = map[string]source{
	"chromium":        {debian: "chromium"},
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

func noSkip() bool { return os.Getenv("TIDEWAY_NO_SKIP") != "" }

// Require returns the path of a program, which it installs if need be. Where there is no way to, it skips the test,
// unless $TIDEWAY_NO_SKIP is set.
func Require(t *testing.T, name string) string {
	t.Helper()
	path, err := Install(t.Context(), name)
	if errors.Is(err, errNoWay) && !noSkip() {
		t.Skipf("SKIPPED: %v", err) //nolint:forbidigo // This is the one place.
	}
	require.NoError(t, err)
	return path
}

// Install returns the path of a program, which it installs if need be.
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
		if variable.MatchString(arg) {
			cmd.Env = append(cmd.Env, arg)
		} else {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	out, err := output(cmd)
	require.NoError(t, err, out)
	return out
}

var variable = regexp.MustCompile(`^[A-Z_]+=`)
