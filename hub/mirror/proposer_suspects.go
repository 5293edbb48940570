package mirror

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/manifest"
)

// suspects keeps one change that the host refuses to take from blocking its author's other changes. The objects of a refused
// push become suspects, and each round lets only some suspects in: half as many after each refusal. The changes of the
// others stay in the queue, because the host may be refusing the branch and not the change.
type suspects struct {
	byObject map[manifest.Identity]suspect
	// refusal is the host's latest answer, and limit is how many suspects a round lets in.
	refusal error
	limit   int
	// admitted are the suspects that the present round has let in.
	admitted sets.Set[manifest.Identity]
	// hasOthers is true if the present round has a change to propose that is not one of a convicted object.
	hasOthers   bool
	now         time.Time
	requestedAt string
}

// suspect is an object whose change was in a refused push.
type suspect struct {
	// convictions counts the refused pushes that had no other object. After one, the change waits until retryAt.
	convictions        int
	refusedAt, retryAt time.Time
}

// beginRound starts a round that is to plan some windows. A new value of requestedAt ends all waiting.
func (s *suspects) beginRound(windows []closedWindow, requestedAt string, now time.Time) {
	s.admitted, s.now = sets.New[manifest.Identity](), now
	if s.requestedAt != requestedAt {
		s.requestedAt, s.byObject = requestedAt, nil
	}
	for _, window := range windows {
		for _, c := range window.changes {
			// A new change may have removed the cause.
			if known, ok := s.byObject[c.Identity()]; ok && c.lastSeen.After(known.refusedAt) {
				known.retryAt = time.Time{}
				s.byObject[c.Identity()] = known
			}
		}
	}
	s.hasOthers = slices.ContainsFunc(windows, func(w closedWindow) bool {
		return slices.ContainsFunc(w.changes, func(c queuedChange) bool { return c.isProposed() && !s.isConvicted(c.Identity()) })
	})
}

func (s *suspects) isConvicted(id manifest.Identity) bool { return s.byObject[id].convictions > 0 }

// admit reports whether the present round may propose an object's changes. A convicted object is only ever tried alone.
func (s *suspects) admit(id manifest.Identity) bool {
	known, isSuspect := s.byObject[id]
	if !isSuspect || s.admitted.Has(id) {
		return true
	}
	hasToWait := known.convictions > 0 && (s.hasOthers || len(s.admitted) > 0 || s.now.Before(known.retryAt))
	if hasToWait || len(s.admitted) >= s.limit {
		return false
	}
	s.admitted.Insert(id)
	return true
}

// refused records that the host has refused a push with the changes of some objects.
func (s *suspects) refused(objects []manifest.Identity, refusal error) {
	if s.byObject == nil {
		s.byObject = map[manifest.Identity]suspect{}
	}
	s.refusal, s.limit = refusal, max(len(objects)/2, 1)
	for _, id := range objects {
		known := s.byObject[id]
		if len(objects) == 1 {
			known.convictions++
			known.refusedAt, known.retryAt = s.now, s.now.Add(retrySchedule.After(known.convictions))
		}
		s.byObject[id] = known
	}
}

// endRound clears the suspects that have no change left in the queue.
func (s *suspects) endRound(isQueued func(manifest.Identity) bool) {
	maps.DeleteFunc(s.byObject, func(id manifest.Identity, _ suspect) bool { return !isQueued(id) })
}

// isSearching reports whether some suspect has yet to be cleared or convicted.
func (s *suspects) isSearching() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.byObject)), func(known suspect) bool { return known.convictions == 0 })
}
