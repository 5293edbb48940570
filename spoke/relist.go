package spoke

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// The first list comes this long after a break. The wait doubles while breaks keep coming.
	firstCheck, lastCheck = 45 * time.Second, time.Hour
	// A watch gets this long to bring what it has missed, with each step and its author.
	catchUp = 5 * time.Second
	// A watch that follows another within this time has left no gap in which a cluster could be restored.
	seamless = 5 * time.Second
)

// relistTimer says when a stream has to list again although its watch has resumed. A cluster that is restored from a backup
// uses its resourceVersions a second time, and takes a watch from the lost ones without a word.
type relistTimer struct {
	// ends is when the last list ended, or when the last watch was asked to.
	ends time.Time
	// due is zero if there is no doubt.
	due  time.Time
	last time.Time
	wait time.Duration
}

func (d *relistTimer) listed(now time.Time) { d.ends, d.due = now, time.Time{} }

// broken reports whether a watch that starts now does not simply carry on.
func (d *relistTimer) broken(now time.Time) bool {
	return now.Before(d.ends) || now.After(d.ends.Add(seamless))
}

func (d *relistTimer) isDue(now time.Time) bool { return !d.due.IsZero() && !now.Before(d.due) }

// watching returns the timeout of a watch that starts now, cut so that it ends when a list is due.
func (d *relistTimer) watching(now time.Time, broken bool, timeout time.Duration) time.Duration {
	if broken && d.due.IsZero() {
		d.wait = min(max(2*d.wait, firstCheck), lastCheck)
		if now.Sub(d.last) > lastCheck {
			d.wait = firstCheck
		}
		// A fleet that comes back at once does not list at once.
		d.due = now.Add(wait.Jitter(d.wait, 0.25))
	}
	if !d.due.IsZero() {
		timeout = min(timeout, max(d.due.Sub(now), catchUp).Truncate(time.Second)+time.Second)
		d.last = d.due
	}
	d.ends = now.Add(timeout)
	return timeout
}
