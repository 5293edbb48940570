package mirror

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/moment"
)

// maxGaps is how many gaps a GapLog keeps.
const maxGaps = 20

// GapLog holds the latest times at which a target's cluster was not seen. It outlives the target's mirror, because a gap
// begins when the mirror stops. It is safe for concurrent use.
type GapLog struct {
	mu sync.Mutex
	// gaps are oldest first, do not overlap, and have whole seconds. Only the last can be open.
	gaps []v1alpha1.Gap
}

// NewGapLog returns a log that goes on from the gaps in a GitTarget's status.
func NewGapLog(stored []v1alpha1.Gap) *GapLog { return &GapLog{gaps: slices.Clone(stored)} }

// Gaps returns the gaps for a GitTarget's status.
func (l *GapLog) Gaps() []v1alpha1.Gap {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.gaps)
}

// Open records that the cluster has not been seen since a time. The gap takes in the earlier gaps that it overlaps.
func (l *GapLog) Open(from time.Time, reason v1alpha1.GapReason) {
	l.mu.Lock()
	defer l.mu.Unlock()
	gap := v1alpha1.Gap{From: metav1.NewTime(from.Truncate(time.Second)), Reason: reason}
	for len(l.gaps) > 0 {
		last := l.gaps[len(l.gaps)-1]
		if last.To != nil && !last.To.After(gap.From.Time) {
			break
		}
		if !last.From.After(gap.From.Time) {
			// The earlier gap has said why its own time was not seen, so this gap can start where that gap ends.
			if last.To != nil {
				gap.From = *last.To
				break
			}
			gap.From, gap.Reason = last.From, last.Reason
		}
		l.gaps = l.gaps[:len(l.gaps)-1]
	}
	l.gaps = append(l.gaps, gap)
	if len(l.gaps) > maxGaps {
		// A gap that no commit names yet must not be lost, so it is joined with the next.
		if l.gaps[0].Commit == "" {
			l.gaps[1].From = l.gaps[0].From
			l.gaps[1].Commit = ""
		}
		l.gaps = slices.Delete(l.gaps, 0, 1)
	}
}

// close ends the open gap, and reports whether there was one.
func (l *GapLog) close(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.gaps) == 0 || l.gaps[len(l.gaps)-1].To != nil {
		return false
	}
	last := &l.gaps[len(l.gaps)-1]
	last.To = new(metav1.NewTime(moment.Later(roundUp(now), last.From.Time)))
	return true
}

// openSince returns when the open gap began, or zero if no gap is open.
func (l *GapLog) openSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.gaps) == 0 || l.gaps[len(l.gaps)-1].To != nil {
		return time.Time{}
	}
	return l.gaps[len(l.gaps)-1].From.Time
}

// uncommitted returns the gaps that the next commit has to name. A gap that is open is named as far as it has come.
func (l *GapLog) uncommitted(now time.Time) (gaps []commitmsg.Gap) {
	for _, gap := range l.Gaps() {
		if gap.Commit != "" {
			continue
		}
		to := moment.Later(now.Truncate(time.Second), gap.From.Time)
		if gap.To != nil {
			to = gap.To.Time
		}
		gaps = append(gaps, commitmsg.Gap{From: gap.From.Time, To: to, Reason: string(gap.Reason)})
	}
	return gaps
}

// markCommitted records that a commit on the remote names some gaps.
func (l *GapLog) markCommitted(named []commitmsg.Gap, commit string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, gap := range l.gaps {
		covers := func(n commitmsg.Gap) bool { return !n.From.After(gap.From.Time) && !n.To.Before(gap.To.Time) }
		if gap.Commit == "" && gap.To != nil && slices.ContainsFunc(named, covers) {
			l.gaps[i].Commit = commit
		}
	}
}

func roundUp(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }
