package git

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// pushBudget is a repository's token bucket: it holds a minute's pushes and starts full.
// Tokens go out in the order they were asked for, which shares them fairly.
type pushBudget struct {
	mu sync.Mutex
	// limits holds the pushes per minute of the lanes that have pushed. One that could not push slows nobody.
	limits  map[*credentialGroup]int
	limiter *rate.Limiter
}

func newPushBudget() *pushBudget { return &pushBudget{limits: map[*credentialGroup]int{}} }

// reserve takes the next token and returns when it may be used.
func (b *pushBudget) reserve(l *credentialGroup, perMinute int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.limits[l]; ok {
		b.limits[l] = perMinute
	}
	b.adjust(perMinute)
	now := time.Now()
	return now.Add(b.limiter.ReserveN(now, 1).DelayFrom(now))
}

func (b *pushBudget) recordPush(l *credentialGroup, perMinute int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limits[l] = perMinute
	b.adjust(perMinute)
}

func (b *pushBudget) forget(l *credentialGroup) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.limits, l)
}

func (b *pushBudget) adjust(perMinute int) {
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
