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
	"runtime/debug"
	"runtime/metrics"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// Command is the argument with which the program has to call Serve.
const Command = "evaluate"

// The statuses with which the child ends at a limit.
const (
	exitOutOfMemory = 10 + iota
	exitOutOfTime
)

// Limits bound one evaluation.
type Limits struct {
	Time time.Duration
	// Memory is in bytes.
	Memory int64
}

// DefaultLimits are far more than a module needs.
var DefaultLimits = Limits{Time: time.Minute, Memory: 512 << 20}

// Run evaluates a request in a child process. An error is a *problem.Problem if the module has met a limit.
func (l Limits) Run(ctx context.Context, request EvalRequest) (*EvalResult, error) {
	var input, output bytes.Buffer
	encoder := gob.NewEncoder(&input)
	if err := errors.Join(encoder.Encode(l), encoder.Encode(request)); err != nil {
		return nil, fmt.Errorf("encode the module: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, l.Time)
	defer cancel()
	// Its standard error is dropped, since a crash may print values.
	child := exec.CommandContext(limited, self, Command) //nolint:gosec // It is this very program.
	child.Stdin, child.Stdout, child.Env = &input, &output, []string{"GOMAXPROCS=1"}
	err = child.Run()

	switch exit, ended := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		result := &EvalResult{}
		return result, gob.NewDecoder(&output).Decode(result)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil || ended && exit.ExitCode() == exitOutOfTime:
		return nil, problem.New(v1alpha1.LimitExceededReason, "the module takes more than %s to evaluate: correct it, or have --render-timeout raised", l.Time)
	case ended && exit.ExitCode() == exitOutOfMemory:
		return nil, problem.New(v1alpha1.LimitExceededReason, "the module takes more than %d MiB to evaluate: correct it, or have --render-memory raised", l.Memory>>20)
	case ended:
		return nil, problem.New(v1alpha1.LimitExceededReason, "the evaluation of the module has crashed (%s): check it for endless recursion", exit.ProcessState)
	default:
		return nil, fmt.Errorf("start an evaluation: %w", err)
	}
}

// Serve is the child's side of Run. At a limit, it ends the process.
func Serve(in io.Reader, out io.Writer) error {
	var (
		limits  Limits
		request EvalRequest
	)
	decoder := gob.NewDecoder(in)
	if err := errors.Join(decoder.Decode(&limits), decoder.Decode(&request)); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	// Should the machine run out of memory first, Linux is to pick this process.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	debug.SetMemoryLimit(limits.Memory / 10 * 8)
	go limits.enforce()
	return gob.NewEncoder(out).Encode(evaluate(request))
}

// enforce keeps the time too, because a parent that is killed does not.
func (l Limits) enforce() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for deadline := time.Now().Add(l.Time); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		metrics.Read(samples)
		if float64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) > float64(l.Memory) {
			os.Exit(exitOutOfMemory)
		}
	}
	os.Exit(exitOutOfTime)
}
