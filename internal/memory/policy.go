package memory

import "time"

// Policy says when one kind of work may start.
type Policy struct {
	// Threshold is the use of memory up to which work starts. If it is 0, all work starts at once.
	Threshold int64
	// Cost is the memory that is set aside for work from its admission until it has loaded.
	Cost int64
	// MaxStarting is how much work may start at a time. It is 0 for work that never takes much more than Cost.
	MaxStarting int
}

// ForMirrors returns the Policy for the mirrors of a hub with this limit, which may be 0. The last quarter of the limit is
// left for garbage, for pushes, and for the growth of the clusters that run.
func ForMirrors(limit int64) Policy {
	return Policy{Threshold: limit / 100 * 75, Cost: 8 << 20, MaxStarting: 16}
}

// ForConnections returns the Policy for the connections to clusters. A connection costs little, and is all that deliveries
// and the renewal of credentials need, so connections are declined later than mirrors.
func ForConnections(limit int64) Policy {
	return Policy{Threshold: limit / 100 * 85, Cost: 256 << 10}
}

const (
	// firstStarting is how much work may start at a time before any has shown what it costs.
	firstStarting = 2
	// slowAfter is when work that is still loading stops counting against MaxStarting, so that a slow cluster holds up no other.
	slowAfter = 2 * time.Second
	// stuckAfter is when other work stops waiting to see what the work is going to cost.
	stuckAfter = time.Minute
)

// load is what the admission of more work depends on.
type load struct {
	used int64
	// loaded counts the work whose memory is part of used, and starting the work whose memory has yet to arrive.
	loaded, starting int
	// slow and stuck count the starting work that is older than slowAfter and than stuckAfter.
	slow, stuck int
}

// decide returns the verdict on one more piece of work. Work waits, and is not declined, while the room may only be promised
// to other work that turns out not to need it.
func (p Policy) decide(l load) Verdict {
	room := p.Threshold - l.used
	awaited := l.starting - l.stuck
	switch promised := p.Cost * int64(l.starting+1); {
	case room < p.Cost, room < promised && awaited == 0:
		return Declined
	case room < promised:
		return Waiting
	case p.MaxStarting == 0 || awaited == 0:
		return Admitted
	}
	// A fleet's clusters may be much larger than Cost. So start with a few, and expect the others to cost as much as those.
	measured := l.loaded + l.stuck
	average := l.used / int64(max(measured, 1))
	if l.starting-l.slow >= min(p.MaxStarting, firstStarting+measured) || room < average*int64(awaited+1) {
		return Waiting
	}
	return Admitted
}
