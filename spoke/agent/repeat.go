package agent

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// permanentError is a failure that only a person can fix, so that trying again is useless.
type permanentError struct{ error }

// nextRun says what follows a successful run of a task: nothing if done is set, and otherwise another run after a pause.
type nextRun struct {
	done  bool
	after time.Duration
}

// repeat runs a task until the task is done, the task returns a permanentError, or ctx ends. Only a permanentError is
// returned. Any other failure is retried with backoff, and is logged under logMessage unless it repeats the failure before it.
func repeat(ctx context.Context, logMessage string, task func() (nextRun, error)) error {
	failures := 0
	lastCause := ""
	for {
		next, err := task()
		if ctx.Err() != nil {
			return nil
		}
		if _, permanent := errors.AsType[permanentError](err); permanent {
			return err
		}

		pause := next.after
		switch {
		case err != nil:
			failures++
			// The schedule's longest pause has no jitter. Pause for between half and all of the scheduled time, so that
			// the agents of a fleet do not all dial the hub at the same moment.
			pause = wait.Jitter(backoff.After(failures)/2, 1)
			if cause := phrase.Cause(err); cause != lastCause {
				log.FromContext(ctx).Info(logMessage, "cause", cause)
				lastCause = cause
			}
		case next.done:
			return nil
		default:
			failures = 0
			lastCause = ""
		}
		if !backoff.Sleep(ctx, pause, nil) {
			return nil
		}
	}
}
