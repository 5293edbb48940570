package spoke

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// Work that has panicked is tried again within backoff.Max, so twice that without a panic shows that it works.
const calmAfter = 2 * backoff.Max

// ErrPanicked is the error of work that has panicked.
var ErrPanicked = errors.New("the hub has panicked")

// Guard turns a panic in some work for the cluster into an error, logs it with its stack, and shows it in the State.
// For a cluster that is not connected, c is nil.
func (c *Cluster) Guard(work string, do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err = fmt.Errorf("%w while %s: see its log", ErrPanicked, work)
		logger := log.Log
		if c != nil {
			logger = log.FromContext(c.ctx)
			c.setPanicked(work)
		}
		logger.Error(err, "Recovered from a panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	}()
	return do()
}

func (c *Cluster) setPanicked(work string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calm != nil {
		c.calm.Stop()
	}
	if work != "" {
		c.calm = time.AfterFunc(calmAfter, func() { c.setPanicked("") })
	}
	// The first work stays named, so that two that take turns do not keep rewriting the status.
	if (work == "") != (c.state.Panicked == "") {
		c.state.Panicked = work
		c.changed()
	}
}
