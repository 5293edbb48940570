package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// giteaAdmin is the name of Gitea's admin, whose password is that of the user "bot".
	giteaAdmin = "boss"
	// giteaPageSize is the largest page of a list. It is small, so that a few pull requests fill several pages.
	giteaPageSize = 10
)

// Gitea is a real Gitea with an admin and the user "bot", who owns the private and empty repository "fleet".
type Gitea struct {
	HTTPURL, SSHURL      string
	Password, KnownHosts string
	// Repo reads the repository on Gitea's disk.
	Repo *Repo

	t   *testing.T
	api string
	// repositories is the directory that holds the repositories.
	repositories string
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
[api]
MAX_RESPONSE_ITEMS = %[6]d
[cron.update_checker]
ENABLED = false
`

// NewGitea starts a Gitea for a test.
func NewGitea(t *testing.T) *Gitea {
	t.Helper()
	return startGitea(t, t.TempDir(), func(process *Process) {
		t.Cleanup(func() {
			stopGitea(process)
			if t.Failed() {
				t.Log(process.Log())
			}
		})
	})
}

var sharedGitea struct {
	mu    sync.Mutex
	gitea *Gitea
}

// NewGiteaRepo creates a repository on a Gitea that the tests of a package with Main share. See Gitea.NewRepo.
func NewGiteaRepo(t *testing.T, pairs ...string) *GiteaRepo {
	t.Helper()
	return startSharedGitea(t).NewRepo(t, pairs...)
}

func startSharedGitea(t *testing.T) *Gitea {
	t.Helper()
	sharedGitea.mu.Lock()
	defer sharedGitea.mu.Unlock()
	if sharedGitea.gitea == nil {
		dir := sharedDir()
		require.NoError(t, os.MkdirAll(dir, 0o700))
		sharedGitea.gitea = startGitea(t, dir, func(process *Process) {
			atExit(func() error {
				stopGitea(process)
				return nil
			})
		})
	}
	return sharedGitea.gitea
}

// stopGitea sends SIGTERM, which makes Gitea end its Git processes. They would otherwise go on writing to its directory.
// The exit status is not checked, because Gitea sometimes panics when it shuts down with a connection open.
func stopGitea(process *Process) { _ = process.Stop() }

// startGitea starts a Gitea in dir. It passes the process to started, which has to see to its end.
func startGitea(t *testing.T, dir string, started func(*Process)) *Gitea {
	t.Helper()
	program, hostKey := Require(t, "gitea"), NewSSHKey(t, "ed25519", "")
	hostKeyPath := filepath.Join(dir, "host-key")
	require.NoError(t, os.WriteFile(hostKeyPath, []byte(hostKey.Private), 0o600))
	account, err := user.Current()
	require.NoError(t, err)
	var ports [2]string
	for i := range ports {
		address, err := freeAddress(t.Context())
		require.NoError(t, err)
		_, ports[i], _ = net.SplitHostPort(address)
	}
	config := filepath.Join(dir, "app.ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, account.Username, dir, ports[0], ports[1], hostKeyPath, giteaPageSize), 0o600))
	g := &Gitea{
		t: t, Password: rand.Text(), api: "http://127.0.0.1:" + ports[0] + "/api/v1", repositories: filepath.Join(dir, "repositories"),
		HTTPURL:    "http://127.0.0.1:" + ports[0] + "/bot/fleet.git",
		SSHURL:     "ssh://git@127.0.0.1:" + ports[1] + "/bot/fleet.git",
		KnownHosts: "[127.0.0.1]:" + ports[1] + " " + hostKey.Public,
		Repo:       &Repo{GitServer: &GitServer{Dir: filepath.Join(dir, "repositories", "bot", "fleet.git")}, Branch: "main", t: t},
	}

	home := "HOME=" + dir
	Run(t, "gitea", home, "--config", config, "migrate")
	Run(t, "gitea", home, "--config", config, "admin", "user", "create",
		"--username", "bot", "--password", g.Password, "--email", "bot@example.com", "--must-change-password=false")
	Run(t, "gitea", home, "--config", config, "admin", "user", "create", "--admin",
		"--username", giteaAdmin, "--password", g.Password, "--email", "boss@example.com", "--must-change-password=false")
	process, err := startProcess(filepath.Join(dir, "gitea.log"), []string{home}, program, "--config", config, "web")
	require.NoError(t, err)
	started(process)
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
	answer, err := g.send(g.t.Context(), "bot", method, path, body)
	require.NoError(g.t, err)
	return answer
}

// send sends a request to Gitea's API as a user. Any status from 300 up is an error.
func (g *Gitea) send(ctx context.Context, username, method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, g.api+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(username, g.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}
