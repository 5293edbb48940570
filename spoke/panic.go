package spoke

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// panicReportLifetime is how long a panic stays in the cluster's state. Work that has panicked is retried within
// backoff.Max, so twice that time without another panic shows that the work has recovered.
const panicReportLifetime = 2 * backoff.Max

// ErrPanicked is wrapped by the error that CatchPanic returns for a panic.
var ErrPanicked = errors.New("the hub has panicked")

// CatchPanic runs do and turns a panic into an error, so that a bug that one cluster triggers does not crash the hub.
// It logs the panic with its stack, and reports it in ClusterState.Panicked. work completes the sentence "the hub has
// panicked while ...".
//
// The receiver may be nil, for work on a cluster that is not connected. The panic is then only logged and returned.
func (c *Cluster) CatchPanic(work string, do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err = fmt.Errorf("%w while %s: see its log", ErrPanicked, work)
		logger := log.Log
		if c != nil {
			logger = log.FromContext(c.ctx)
			c.reportPanic(work)
		}
		logger.Error(err, "Recovered from a panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	}()
	return do()
}

// reportPanic shows a panic in the state until no work has panicked for panicReportLifetime.
func (c *Cluster) reportPanic(work string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.panicExpiry != nil {
		c.panicExpiry.Stop()
	}
	c.panicExpiry = time.AfterFunc(panicReportLifetime, c.clearPanic)
	// Keep the name of the work that panicked first. Otherwise two kinds of work that panic in turn would keep
	// rewriting the ClusterProvider's status.
	if c.state.Panicked == "" {
		c.state.Panicked = work
		c.changed()
	}
}

func (c *Cluster) clearPanic() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.panicExpiry.Stop()
	if c.state.Panicked != "" {
		c.state.Panicked = ""
		c.changed()
	}
}
