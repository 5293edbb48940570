package git

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// pushBudget limits the pushes to one repository, across its branches. It is a token bucket that holds one minute's
// pushes and starts full. Pushes are granted in the order of their reservations, so no credential group starves.
type pushBudget struct {
	mu sync.Mutex
	// limits holds the pushes per minute of each group that has pushed successfully. The lowest limit applies to all.
	// A group that has never pushed is left out, so that a GitProvider without the right to push cannot slow the others.
	limits map[*credentialGroup]int
	// limiter is nil until the first limit is known.
	limiter *rate.Limiter
}

func newPushBudget() *pushBudget { return &pushBudget{limits: map[*credentialGroup]int{}} }

// reserve reserves the next push for a group whose own limit is perMinute, and returns when that push may be made.
func (b *pushBudget) reserve(group *credentialGroup, perMinute int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.limits[group]; ok {
		b.limits[group] = perMinute
	}
	b.setRateLocked(perMinute)
	now := time.Now()
	reservation := b.limiter.ReserveN(now, 1)
	return now.Add(reservation.DelayFrom(now))
}

// recordPush notes that a group has pushed successfully. From then on, the group's limit applies to the repository.
func (b *pushBudget) recordPush(group *credentialGroup, perMinute int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limits[group] = perMinute
	b.setRateLocked(perMinute)
}

// forget drops the limit of a group that has no writers left.
func (b *pushBudget) forget(group *credentialGroup) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.limits, group)
}

// setRateLocked sets the limiter to the lowest of the limits, or to perMinute if no group has pushed yet.
func (b *pushBudget) setRateLocked(perMinute int) {
	if len(b.limits) > 0 {
		perMinute = slices.Min(slices.Collect(maps.Values(b.limits)))
	}
	perSecond := rate.Limit(perMinute) / 60
	if b.limiter == nil {
		b.limiter = rate.NewLimiter(perSecond, perMinute)
	}
	b.limiter.SetLimit(perSecond)
	b.limiter.SetBurst(perMinute)
}
