package apply

import (
	"context"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

// pollPauses start short, because most objects are ready at once.
var pollPauses = backoff.Schedule{First: 100 * time.Millisecond, Max: 2 * time.Second}

// poll calls check until check is done or fails, or until the deadline. Reaching the deadline is not an error: poll then
// returns false, and the caller says what it was waiting for. check is called at least once, and once more at the deadline.
func poll(ctx context.Context, deadline time.Time, check func() (done bool, err error)) (done bool, _ error) {
	for attempts := 1; ; attempts++ {
		done, err := check()
		if done || err != nil || !time.Now().Before(deadline) {
			return done, err
		}
		if !backoff.Sleep(ctx, min(pollPauses.After(attempts), time.Until(deadline)), nil) {
			return false, ctx.Err()
		}
	}
}
