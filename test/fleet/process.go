package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs in the background, with its output in a file.
type Process struct {
	Started time.Time
	cmd     *exec.Cmd
	logPath string
	ended   chan struct{}
	err     error
}

func startProcess(logPath string, env []string, program string, args ...string) (*Process, error) {
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	p := &Process{Started: time.Now(), cmd: exec.CommandContext(context.Background(), program, args...), logPath: logPath, ended: make(chan struct{})}
	// Hiding the *os.File makes exec use a pipe. A test that limits the size of the process's files then does not cut its log.
	piped := &struct{ io.Writer }{log}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env, p.cmd.WaitDelay = piped, piped, append(os.Environ(), env...), time.Second
	// In its own process group, the process does not get Ctrl-C. The parent gets it, and stops all processes in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	go func() {
		defer close(p.ended)
		defer log.Close()
		// A child of the process may keep the pipe open.
		p.err = p.cmd.Wait()
		if errors.Is(p.err, exec.ErrWaitDelay) {
			p.err = nil
		}
	}()
	return p, nil
}

// Stop sends SIGTERM, and returns an error unless the process then ends with status 0.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
		return p.err
	case <-time.After(WaitTimeout):
		p.Kill()
		return errors.New("the process did not end after SIGTERM")
	}
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Usage returns the resources that the process has used. It is nil until the process has ended.
func (p *Process) Usage() *os.ProcessState { return p.cmd.ProcessState }

// Log returns the output of the process, after the output of earlier processes that wrote to the same log file.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath)
	return string(log)
}

// WaitForOutput waits until the process has printed a text.
func (p *Process) WaitForOutput(t *testing.T, text string) {
	t.Helper()
	Eventually(t, p.printed(text))
}

func (p *Process) printed(text string) func() error {
	return func() error {
		if log := p.Log(); !strings.Contains(log, text) {
			return fmt.Errorf("the output lacks %q: %s", text, log)
		}
		return nil
	}
}

// Operator is a running tideway hub.
type Operator struct {
	*Process
	DataDir               string
	HealthURL, MetricsURL string
	// IngressAddress is where the gateway listens, if the chart has turned it on.
	IngressAddress           string
	DashboardURL, ProfileURL string
}

// StartOperator runs tideway hub with the arguments and the ServiceAccount of the chart that the cluster has,
// and waits until it is ready. It listens on loopback, and keeps its files in dir.
func StartOperator(ctx context.Context, binary string, hub *Cluster, dir string, env []string, flags ...string) (*Operator, error) {
	deployment := "tideway-hub"
	if i := slices.IndexFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--shard=") }); i >= 0 {
		deployment, flags = deployment+"-"+strings.TrimPrefix(flags[i], "--shard="), slices.Delete(slices.Clone(flags), i, i+1)
	}
	pod, err := hub.podOf(ctx, deployment, dir)
	if err != nil {
		return nil, err
	}
	o := &Operator{DataDir: filepath.Join(dir, "data")}
	args, addresses := append(pod.args, "--data-dir", o.DataDir), map[string]string{} //nolint:gocritic // pod is not used again.
	for _, listener := range []string{"health-probe", "metrics", "ingress", "webhook", "dashboard", "pprof"} {
		flag := "--" + listener + "-bind-address="
		if !slices.Contains([]string{"health-probe", "metrics", "pprof"}, listener) && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) }) {
			continue
		}
		addresses[listener], err = freeAddress(ctx)
		if err != nil {
			return nil, err
		}
		args = append(args, flag+addresses[listener])
	}
	o.HealthURL, o.MetricsURL = "http://"+addresses["health-probe"], "http://"+addresses["metrics"]+"/metrics"
	o.ProfileURL = "http://" + addresses["pprof"] + "/debug/pprof"
	o.IngressAddress, o.DashboardURL = addresses["ingress"], "http://"+addresses["dashboard"]
	o.Process, err = startProcess(filepath.Join(dir, "tideway.log"), append(pod.env, env...), binary, append(args, flags...)...)
	if err != nil {
		return nil, err
	}
	if err := Poll(ctx, func() error {
		_, err := Fetch(ctx, o.HealthURL+"/readyz")
		return err
	}); err != nil {
		o.Kill()
		return nil, fmt.Errorf("start the hub: %w\n%s", err, o.Log())
	}
	return o, nil
}

// Fetch returns the body of a page, or an error for any status but 200.
func Fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	return send(http.DefaultClient, request)
}

func send(client *http.Client, request *http.Request) (string, error) {
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return string(body), err
}
