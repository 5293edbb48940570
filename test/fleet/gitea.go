package fleet

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Gitea is a real Gitea with one user, "bot", who owns the private and empty repository "fleet".
type Gitea struct {
	HTTPURL, SSHURL      string
	Password, KnownHosts string
	// Repo reads the repository on Gitea's disk.
	Repo *Repo

	t   *testing.T
	api string
}

const giteaConfig = `
RUN_USER = %[1]s
WORK_PATH = %[2]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[3]s
ROOT_URL = http://127.0.0.1:%[3]s/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[4]s
SSH_SERVER_HOST_KEYS = %[5]s
SSH_ROOT_PATH = %[2]s/ssh
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[repository]
ROOT = %[2]s/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
`

// NewGitea starts a Gitea for a test.
func NewGitea(t *testing.T) *Gitea {
	t.Helper()
	program, dir, hostKey := Require(t, "gitea"), t.TempDir(), NewSSHKey(t, "ed25519", "")
	account, err := user.Current()
	require.NoError(t, err)
	var ports [2]string
	for i := range ports {
		address, err := freeAddress(t.Context())
		require.NoError(t, err)
		_, ports[i], _ = net.SplitHostPort(address)
	}
	config := filepath.Join(dir, "app.ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, account.Username, dir, ports[0], ports[1], hostKey.Path), 0o600))
	g := &Gitea{
		t: t, Password: rand.Text(), api: "http://127.0.0.1:" + ports[0] + "/api/v1",
		HTTPURL:    "http://127.0.0.1:" + ports[0] + "/bot/fleet.git",
		SSHURL:     "ssh://git@127.0.0.1:" + ports[1] + "/bot/fleet.git",
		KnownHosts: "[127.0.0.1]:" + ports[1] + " " + hostKey.Public,
		Repo:       &Repo{GitServer: &GitServer{Dir: filepath.Join(dir, "repositories", "bot", "fleet.git")}, Branch: "main", t: t},
	}

	home := "HOME=" + dir
	Run(t, "gitea", home, "--config", config, "migrate")
	Run(t, "gitea", home, "--config", config, "admin", "user", "create",
		"--username", "bot", "--password", g.Password, "--email", "bot@example.com", "--must-change-password=false")
	process, err := startProcess(filepath.Join(dir, "gitea.log"), []string{home}, program, "--config", config, "web")
	require.NoError(t, err)
	t.Cleanup(func() {
		// SIGTERM makes Gitea end its Git processes, which would otherwise go on writing to dir. The exit status is not checked,
		// because Gitea sometimes panics when it shuts down with a connection open.
		_ = process.Stop()
		if t.Failed() {
			t.Log(process.Log())
		}
	})
	Eventually(t, func() error {
		if _, err := Fetch(t.Context(), g.api+"/version"); err != nil {
			return fmt.Errorf("%w\n%s", err, process.Log())
		}
		return nil
	})
	g.Call(http.MethodPost, "/user/repos", `{"name": "fleet", "private": true, "default_branch": "main"}`)
	return g
}

// Call sends a request to Gitea's API as the user "bot", and returns the response body. Any status from 300 up fails the test.
func (g *Gitea) Call(method, path, body string) string {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.api+path, strings.NewReader(body))
	require.NoError(g.t, err)
	request.SetBasicAuth("bot", g.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(g.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(g.t, err)
	require.Less(g.t, response.StatusCode, http.StatusMultipleChoices, "%s", answer)
	return string(answer)
}
