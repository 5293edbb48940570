package fleet

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SSHKey is a key pair from ssh-keygen.
type SSHKey struct{ Path, Private, Public string }

// NewSSHKey generates a key of a type such as ed25519.
func NewSSHKey(t *testing.T, keyType, passphrase string) SSHKey {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	Run(t, "ssh-keygen", "-q", "-t", keyType, "-N", passphrase, "-a", "1", "-C", "", "-f", path)
	return SSHKey{Path: path, Private: ReadFile(t, path), Public: strings.TrimSpace(ReadFile(t, path+".pub"))}
}

// ReadFile returns the content of a file that has to exist.
func ReadFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// WriteFile writes a file in a new temporary directory, and returns its path.
func WriteFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// SSHServer is a real OpenSSH server. It lets the current user log in with the keys given to NewSSHServer.
type SSHServer struct {
	// URL is the server's ssh:// URL. Append a repository's absolute path to get a Git URL.
	URL string
	// HostKeys holds the server's host keys by key type: ed25519, ecdsa and rsa.
	HostKeys map[string]SSHKey
	port     string
}

// NewSSHServer starts a server for a test.
func NewSSHServer(t *testing.T, authorized ...SSHKey) *SSHServer {
	t.Helper()
	program := Require(t, "sshd")
	if os.Geteuid() == 0 {
		require.NoError(t, os.MkdirAll("/run/sshd", 0o755)) //nolint:gosec // The mode that sshd's own service gives it.
	}
	account, err := user.Current()
	require.NoError(t, err)
	address, err := freeAddress(t.Context())
	require.NoError(t, err)
	s := &SSHServer{URL: "ssh://" + account.Username + "@" + address, HostKeys: map[string]SSHKey{}}
	_, s.port, _ = net.SplitHostPort(address)

	var keys, config strings.Builder
	for _, key := range authorized {
		keys.WriteString("restrict " + key.Public + "\n")
	}
	fmt.Fprintf(&config, "ListenAddress %s\nAuthorizedKeysFile %s\nPidFile none\nStrictModes no\nAuthenticationMethods publickey\nSetEnv %s\n",
		address, WriteFile(t, keys.String()), GitVariables[0])
	for _, keyType := range []string{"ed25519", "ecdsa", "rsa"} {
		s.HostKeys[keyType] = NewSSHKey(t, keyType, "")
		fmt.Fprintln(&config, "HostKey", s.HostKeys[keyType].Path)
	}
	process, err := startProcess(filepath.Join(t.TempDir(), "sshd.log"), nil, program, "-D", "-e", "-f", WriteFile(t, config.String()))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	Eventually(t, func() error {
		if log := process.Log(); !strings.Contains(log, "Server listening") {
			return fmt.Errorf("sshd is not listening: %s", log)
		}
		return nil
	})
	return s
}

// KnownHosts returns the line of known_hosts that ties a key to this server.
func (s *SSHServer) KnownHosts(key SSHKey) string {
	return "[127.0.0.1]:" + s.port + " " + key.Public + "\n"
}
