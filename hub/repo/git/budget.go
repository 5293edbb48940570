package git

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// budget is a repository's token bucket: it holds a minute's pushes and starts full.
// Tokens go out in the order they were asked for, which shares them fairly.
type budget struct {
	mu sync.Mutex
	// limits holds the pushes per minute of the lanes that have pushed. One that could not push slows nobody.
	limits  map[*lane]int
	limiter *rate.Limiter
}

func newBudget() *budget { return &budget{limits: map[*lane]int{}} }

// reserve takes the next token and returns when it may be used.
func (b *budget) reserve(l *lane, perMinute int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.limits[l]; ok {
		b.limits[l] = perMinute
	}
	b.adjust(perMinute)
	now := time.Now()
	return now.Add(b.limiter.ReserveN(now, 1).DelayFrom(now))
}

func (b *budget) pushed(l *lane, perMinute int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limits[l] = perMinute
	b.adjust(perMinute)
}

func (b *budget) forget(l *lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.limits, l)
}

func (b *budget) adjust(perMinute int) {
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
