package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/cgi" //nolint:gosec // Httpoxy was fixed in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// GitVariables make git ignore the user's and the system's configuration, and commit as "Another writer".
var GitVariables = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=Another writer", "GIT_AUTHOR_EMAIL=writer@example.com",
	"GIT_COMMITTER_NAME=Another writer", "GIT_COMMITTER_EMAIL=writer@example.com",
}

// GitEnv returns the environment to run git in.
func GitEnv() []string { return append(os.Environ(), GitVariables...) }

// Git runs git in dir and returns its output.
func Git(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, GitEnv()
	return output(cmd)
}

// Interceptor handles a request in place of the server behind a GitServer or a Link, to inject a fault. It may pass the request
// on by calling backend.
type Interceptor func(w http.ResponseWriter, r *http.Request, backend http.Handler)

// GitServer serves one bare repository through git http-backend. It runs fsck on every object that is pushed.
type GitServer struct {
	Dir string
	URL string
	// Password allows fetching and pushing, and ReadOnlyPassword only fetching. A client sends either as a basic-auth password or
	// as a bearer token.
	Password, ReadOnlyPassword string
	// Pushes counts the pushes that reached the repository. BytesSent counts the bytes of git's responses.
	Pushes, BytesSent atomic.Int64

	server  *httptest.Server
	backend http.Handler

	mu          sync.Mutex
	interceptor Interceptor
}

// StartGitServer creates an empty repository under dir, whose default branch is main.
func StartGitServer(ctx context.Context, dir string) (*GitServer, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	s := &GitServer{Dir: filepath.Join(dir, "fleet.git"), Password: rand.Text(), ReadOnlyPassword: rand.Text()}
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch=main", s.Dir},
		{"-C", s.Dir, "config", "receive.fsckObjects", "true"},
		{"-C", s.Dir, "config", "receive.autogc", "false"},
	} {
		if _, err := Git(ctx, "", args...); err != nil {
			return nil, err
		}
	}
	s.backend = &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append([]string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=git"}, GitVariables...),
	}
	s.server = httptest.NewServer(s)
	s.URL = s.server.URL + "/fleet.git"
	return s, nil
}

// Stop stops the server.
func (s *GitServer) Stop() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Intercept replaces the interceptor. Nil removes it.
func (s *GitServer) Intercept(interceptor Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptor = interceptor
}

// IsPush reports whether a request carries a push.
func IsPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/git-receive-pack") }

func (s *GitServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Read the whole body first, because net/http/cgi rejects a chunked request.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil

	s.mu.Lock()
	interceptor := s.interceptor
	s.mu.Unlock()
	if interceptor != nil {
		interceptor(w, r, http.HandlerFunc(s.serve))
	} else {
		s.serve(w, r)
	}
}

// serve checks the request's password, and passes the request to git http-backend.
func (s *GitServer) serve(w http.ResponseWriter, r *http.Request) {
	_, password, ok := r.BasicAuth()
	if !ok {
		password = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	}
	switch {
	case password != s.Password && password != s.ReadOnlyPassword:
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong password", http.StatusUnauthorized)
	case password == s.ReadOnlyPassword && strings.Contains(r.URL.String(), "git-receive-pack"):
		http.Error(w, "this account may not push", http.StatusForbidden)
	default:
		if IsPush(r) {
			s.Pushes.Add(1)
		}
		s.backend.ServeHTTP(countingWriter{ResponseWriter: w, count: &s.BytesSent}, r)
	}
}

// countingWriter adds the size of a response body to count.
type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.count.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}
