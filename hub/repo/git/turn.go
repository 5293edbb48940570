package git

import (
	"context"
	"slices"
	"sync"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// minPatience and maxPatience bound how long a credential group waits for a turn of another group that makes no progress.
	minPatience = time.Second
	maxPatience = 30 * time.Second
)

// turnQueue lets the credential groups of a branch fetch and push one after the other, so that they do not race.
//
// Taking turns only saves work. What keeps the history linear is that the host accepts a push only onto the tip on which
// the push was built. So if a turn lasts too long, the waiting groups go ahead without one: any of them may hang too.
// Only the groups that would fetch the whole branch stay in line, because each of those takes memory and disk space.
type turnQueue struct {
	mu sync.Mutex
	// turns has the running turn, and then the waiting ones.
	turns []*turn
}

// turn is the place of one group in a turnQueue.
type turn struct {
	queue *turnQueue
	// patience is how long the group waits for another turn, and allowance how much longer than usual others wait for this one.
	patience, allowance time.Duration
	// staysInLine is true if the group does not go ahead before its turn is the running one.
	staysInLine bool
	changed     backoff.Nudge
	// progressAt is when the turn started, or last made progress. The queue's mutex guards it.
	progressAt time.Time
}

// take waits until the earlier turns have ended, until one of them has made no progress for as long as patience, or
// until ctx ends. The caller ends the returned turn.
func (q *turnQueue) take(ctx context.Context, patience, allowance time.Duration) *turn {
	return q.await(ctx, &turn{patience: patience, allowance: allowance})
}

// takeInLine is like take, but each turn that makes no progress lets only the next group in line go ahead.
func (q *turnQueue) takeInLine(ctx context.Context, patience time.Duration) *turn {
	return q.await(ctx, &turn{patience: patience, staysInLine: true})
}

func (q *turnQueue) await(ctx context.Context, t *turn) *turn {
	t.queue, t.changed, t.progressAt = q, backoff.NewNudge(), time.Now()
	q.mu.Lock()
	q.turns = append(q.turns, t)
	q.mu.Unlock()
	for wait := t.remainingWait(); wait > 0 && ctx.Err() == nil; wait = t.remainingWait() {
		backoff.Sleep(ctx, wait, t.changed)
	}
	return t
}

// remainingWait returns how much longer to wait for the running turn. If that turn is overdue, it is taken out of
// the queue, and so are all waiting turns that are no more patient than t and need not stay in line.
func (t *turn) remainingWait() time.Duration {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for slices.Index(q.turns, t) > 0 {
		running := q.turns[0]
		if wait := time.Until(running.progressAt.Add(running.allowance + t.patience)); wait > 0 {
			return wait
		}
		q.notifyLocked()
		q.turns = slices.DeleteFunc(q.turns[1:], func(other *turn) bool { return other.patience <= t.patience && !other.staysInLine })
		q.startNextLocked()
	}
	return 0
}

// noteProgress makes the waiting groups start their wait anew.
func (t *turn) noteProgress() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.progressAt = time.Now()
}

// end lets the next group go. Only its first call has an effect.
func (t *turn) end() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.turns, t)
	if i < 0 {
		return
	}
	q.turns = slices.Delete(q.turns, i, i+1)
	if i == 0 {
		q.startNextLocked()
	}
}

func (q *turnQueue) startNextLocked() {
	if len(q.turns) > 0 {
		q.turns[0].progressAt = time.Now()
		q.notifyLocked()
	}
}

func (q *turnQueue) notifyLocked() {
	for _, t := range q.turns {
		t.changed.Send()
	}
}

// nextPatience returns a group's patience after the host has taken some time to answer one of the group's own pushes.
// The patience is twice that time, so that groups do not overtake each other on a host that is slow for all of them.
// It grows only step by step, because a single large push says little about the host.
func nextPatience(patience, took time.Duration) time.Duration {
	return max(minPatience, min(2*took, patience*3/2, maxPatience))
}

// allowanceAfter returns the allowance for the next turn of a group whose push has lost a race, after the host has
// worked on it for the time took. A large push would otherwise lose against small ones for ever. The time has to be
// plausible for the size of the push, so that a provider that hangs before it answers gets no allowance.
func allowanceAfter(took time.Duration, tries int, size pushSize) time.Duration {
	if took > time.Duration(tries)*time.Second+size.longestPush() {
		return 0
	}
	return 2 * took
}

// patienceFor returns a group's patience for one push. A large push waits longer, so that large pushes do not race each other.
func patienceFor(patience time.Duration, size pushSize) time.Duration {
	return min(patience+(size.longestPush()/4).Truncate(time.Second), maxPatience)
}
