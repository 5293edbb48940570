package attribution

import (
	"slices"
	"time"

	"tideway.dev/tideway/spoke"
)

const (
	// tolerance is how far the hub's sight of a change may be from the request, through clocks that differ and a watch that lags.
	tolerance = time.Second
	// rivalry is how long a fact that may be a repetition waits for the original, which another API server may still hold in its batch.
	rivalry = 750 * time.Millisecond
)

// observedChange is a change, as a watch has delivered it.
type observedChange struct {
	objectAddress
	operation spoke.Operation
	object    spoke.Object
	seen      time.Time

	// decided is set once for all the targets that have seen the change. maker is nil if it is unresolved.
	decided bool
	maker   *storedWrite
}

// storedWrite is a fact that a route holds.
type storedWrite struct {
	AuditedWrite
	arrived time.Time
	// credited is true once it explains a change.
	credited bool
}

// byVersion finds the maker of a change among the facts that name their result. It reports false while it is too early to tell.
func byVersion(s *observedChange, records []*storedWrite, final bool) (maker *storedWrite, decided bool) {
	var rivals []*storedWrite
	for _, r := range records {
		switch deletes := s.operation == spoke.Delete; {
		case r.uid == "" || r.uid != s.object.UID || deletes != (r.operation == spoke.Delete):
		case !deletes && r.resourceVersion != s.object.ResourceVersion:
		case r.effective && s.object.DeleteAsked.IsZero(), r.effective && !deletes:
			return r, true
		case r.effective, r.began.After(s.seen.Add(tolerance)):
			// It has only finished a delete, or has begun when the change was made already.
		default:
			rivals = append(rivals, r)
		}
	}
	if len(rivals) == 0 {
		return nil, false
	}
	first := slices.MinFunc(rivals, func(a, b *storedWrite) int { return a.began.Compare(b.began) })
	if slices.ContainsFunc(rivals, func(r *storedWrite) bool { return !r.began.After(first.ended) && !r.user.is(first.user) }) {
		return nil, true
	}
	if !final && time.Since(first.arrived) < rivalry {
		return nil, false
	}
	return first, true
}

func (u requestUser) is(other requestUser) bool {
	return u.name == other.name && u.impersonator == other.impersonator
}

// byTime finds the maker of a change among the facts without a body. One has to fit, and to fit nothing else.
// If none fits closely, the watch may have lagged, by up to maxLag.
func byTime(s *observedChange, named, nameless []*storedWrite, others func(objectAddress) []*observedChange, maxLag time.Duration) *storedWrite {
	lag := tolerance
	found := candidates(s, named, nameless, lag)
	if !slices.ContainsFunc(found, func(r *storedWrite) bool { return r.fits(s, lag) }) {
		lag = maxLag
		found = candidates(s, named, nameless, lag)
	}
	if len(found) != 1 || !found[0].fits(s, lag) || found[0].narrowed {
		return nil
	}
	maker := found[0]
	if maker.name == "" && maker.operation == spoke.Delete {
		return maker
	}
	if slices.ContainsFunc(others(maker.objectAddress), func(other *observedChange) bool { return other != s && maker.fits(other, lag) }) {
		return nil
	}
	return maker
}

func candidates(s *observedChange, named, nameless []*storedWrite, lag time.Duration) []*storedWrite {
	unfit := func(r *storedWrite) bool { return !r.fits(s, lag) && !r.explains(s) }
	found := slices.DeleteFunc(slices.Clone(named), unfit)
	// A name is taken once, so a request that has created this one settles it.
	if len(found) == 0 || s.operation == spoke.Delete {
		found = append(found, slices.DeleteFunc(slices.Clone(nameless), unfit)...)
	}
	return found
}

// concerns reports whether a fact without a body is of the sort that makes a change like s.
func (r *storedWrite) concerns(s *observedChange) bool {
	if r.uid != "" || r.operation != s.operation {
		return false
	}
	return r.name != "" || s.operation == spoke.Create && s.object.NameGenerated || s.operation == spoke.Delete && r.selects(s.object.Labels)
}

func (r *storedWrite) fits(s *observedChange, lag time.Duration) bool {
	if asked := s.object.DeleteAsked; s.operation == spoke.Delete && !asked.IsZero() {
		return r.concerns(s) && r.spans(asked)
	}
	return r.concerns(s) && !s.seen.Before(r.began.Add(-tolerance)) && !s.seen.After(r.ended.Add(lag))
}

// explains reports whether the object's own record points to this fact, as it does after a watch has lagged.
func (r *storedWrite) explains(s *observedChange) bool {
	return !r.credited && s.operation != spoke.Delete && r.concerns(s) && r.spans(s.object.Changed)
}

// spans takes a time that the API server has recorded, to the second.
func (r *storedWrite) spans(second time.Time) bool {
	return !second.Before(r.began.Truncate(time.Second)) && !second.After(r.ended)
}
