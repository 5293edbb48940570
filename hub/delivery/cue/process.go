package cue

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// Command is the hidden subcommand with which Run starts the child process. The program has to call Serve for that subcommand.
const Command = "evaluate"

// These are the exit codes with which the child process reports that it has reached a limit.
const (
	exitOutOfMemory = 10 + iota
	exitOutOfTime
)

// Limits bound one evaluation.
type Limits struct {
	Time time.Duration
	// Memory is in bytes.
	Memory int64
	// MemoryIsAtMaximum is true if the hub's container has no room for a higher Memory.
	MemoryIsAtMaximum bool
}

// ErrOutOfMemory matches, with errors.Is, the error of an evaluation that has reached its limit on memory.
var ErrOutOfMemory = errors.New("out of memory")

// memoryError is the problem of an evaluation that has reached its limit on memory.
type memoryError struct{ *problem.Problem }

func (e memoryError) Unwrap() []error { return []error{e.Problem, ErrOutOfMemory} }

func (l Limits) outOfMemory() error {
	setting := "--render-memory"
	if l.MemoryIsAtMaximum {
		setting += " and the hub's memory limit"
	}
	return memoryError{problem.New(v1alpha1.LimitExceededReason,
		"the module takes more than %d MiB of memory to evaluate: correct it, or have %s raised", l.Memory>>20, setting)}
}

// refusedMemory matches what the Go runtime prints when it ends a process because the kernel has refused it memory.
var refusedMemory = regexp.MustCompile(`(?m)^(fatal error|runtime).*(out of memory|cannot allocate memory|pthread_create failed)`)

// crashReport keeps the start of a child's standard error. The text is never shown, because a crash may print secret values.
type crashReport struct{ start []byte }

func (r *crashReport) Write(text []byte) (int, error) {
	const kept = 4096
	r.start = append(r.start, text[:min(len(text), kept-len(r.start))]...)
	return len(text), nil
}

// DefaultLimits are far above what an ordinary module needs.
var DefaultLimits = Limits{Time: time.Minute, Memory: 512 << 20}

// Run evaluates a request in a child process. If the module reaches a limit or crashes the child, the error is a
// *problem.Problem with the reason LimitExceeded. A mistake in the module or the values is no error here: it is the result's
// Problem.
func (l Limits) Run(ctx context.Context, request EvalRequest) (*EvalResult, error) {
	var input, output bytes.Buffer
	encoder := gob.NewEncoder(&input)
	err := errors.Join(encoder.Encode(l), encoder.Encode(request))
	if err != nil {
		return nil, fmt.Errorf("encode the module: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, l.Time)
	defer cancel()
	var crash crashReport
	child := exec.CommandContext(limited, self, Command) //nolint:gosec // The program starts only itself.
	child.Stdin = &input
	child.Stdout = &output
	child.Stderr = &crash
	// The child gets none of the hub's environment. In a build with cgo, the C library would by default reserve a large part of
	// the child's limited address space for each thread.
	child.Env = []string{"GOMAXPROCS=1", "MALLOC_ARENA_MAX=1"}
	err = child.Run()

	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		result := &EvalResult{}
		err := gob.NewDecoder(&output).Decode(result)
		return result, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil || (exited && exit.ExitCode() == exitOutOfTime):
		return nil, problem.New(v1alpha1.LimitExceededReason,
			"the module takes more than %s to evaluate: correct it, or have --render-timeout raised", l.Time)
	case exited && (exit.ExitCode() == exitOutOfMemory || refusedMemory.Match(crash.start)):
		return nil, l.outOfMemory()
	case exited:
		return nil, problem.New(v1alpha1.LimitExceededReason,
			"the evaluation of the module has crashed (%s): check it for endless recursion", exit.ProcessState)
	default:
		return nil, fmt.Errorf("start an evaluation: %w", err)
	}
}

// Serve is the child's side of Run: it reads one request from in, and writes the result to out. If the evaluation reaches a
// limit, Serve ends the process.
func Serve(in io.Reader, out io.Writer) error {
	var (
		limits  Limits
		request EvalRequest
	)
	decoder := gob.NewDecoder(in)
	if err := decoder.Decode(&limits); err != nil {
		return fmt.Errorf("read the limits: %w", err)
	}
	// Where the kernel cannot hold the process to its limit, enforce still does, though only between two allocations.
	_ = limitAddressSpace(limits.Memory)
	// If the container runs out of memory before the limit is reached, Linux should kill this process and not the hub.
	// That has no effect where the kubelet has a container's processes killed together, as it does on cgroup v2.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// The garbage collector works harder from 80% of the limit on, so that garbage alone does not end the evaluation.
	debug.SetMemoryLimit(limits.Memory / 10 * 8)
	go limits.enforce()
	if err := decoder.Decode(&request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	return gob.NewEncoder(out).Encode(evaluate(request))
}

// enforce ends the process when it reaches a limit. The parent enforces the time limit too, but the parent may have been
// killed.
func (l Limits) enforce() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	deadline := time.Now().Add(l.Time)
	for time.Now().Before(deadline) {
		metrics.Read(samples)
		used := samples[0].Value.Uint64() - samples[1].Value.Uint64()
		if float64(used) > float64(l.Memory) {
			os.Exit(exitOutOfMemory)
		}
		time.Sleep(5 * time.Millisecond)
	}
	os.Exit(exitOutOfTime)
}
