package mirror

import (
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/moment"
)

// omissions says since when each entry of Config.Omitted has kept a part of the cluster out of sight.
//
// An omission may last for ever, and an open gap would then hide all later gaps. So its gap is reported when it ends.
type omissions map[string]time.Time

// trackGap opens a gap if a part of the cluster that was being watched is not, and closes the gap once all of it is again.
func (s *targetState) trackGap(now time.Time) {
	since := s.watches.unwatchedSince()
	isOpen := !s.config.Gaps.openSince().IsZero()
	switch {
	case since.IsZero():
		closed := s.config.Gaps.close(now)
		if closed {
			s.notify()
		}
	case isOpen:
	case s.config.Cluster == nil:
		s.config.Gaps.Open(since, v1alpha1.GapNotMirroring)
	default:
		s.config.Gaps.Open(s.lastAnswer(since), v1alpha1.GapWatchInterrupted)
	}
}

// lastAnswer returns when the cluster was last known to answer, and at the latest now. A connection that hangs is noticed late,
// so a watch may have been missing events since then.
func (s *targetState) lastAnswer(now time.Time) time.Time {
	if s.config.Cluster == nil {
		return now
	}
	return moment.Earlier(now, s.config.Cluster.LastAnswer())
}

// trackOmissions notes the omissions that begin with a new Config, and opens a gap for the omissions that end.
// It has to run before the watches and the queue follow that Config.
func (s *targetState) trackOmissions(old Config, now time.Time) {
	disconnectedAt := s.watches.disconnectedAt
	for name, since := range s.config.Omitted {
		_, isKnown := s.omissions[name]
		switch {
		case isKnown:
		case !disconnectedAt.IsZero():
			// A hub that has just started cannot tell whether a rule has ever been in effect, and assumes that it has.
			s.omissions[name] = moment.Earlier(since, disconnectedAt)
		case slices.Contains(old.Rules, name):
			// The rule's changes that have not been pushed are about to be dropped.
			s.omissions[name] = moment.Earlier(now, s.oldestPending())
		}
	}
	for name, since := range s.omissions {
		if _, lasts := s.config.Omitted[name]; !lasts {
			delete(s.omissions, name)
			s.config.Gaps.Open(since, v1alpha1.GapNotMirroring)
			s.watches.disconnectedAt = moment.Earlier(s.watches.disconnectedAt, since)
		}
	}
}

// noteCoalesced reports the time of a coalesced window as a gap, because what was changed and undone in it has left no trace.
func (s *targetState) noteCoalesced(window *commitWindow, now time.Time) {
	s.config.Gaps.Open(window.firstSeen, v1alpha1.GapCoalesced)
	s.trackGap(now)
}
