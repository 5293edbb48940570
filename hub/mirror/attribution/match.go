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

// sighting is a change, as a watch has delivered it.
type sighting struct {
	place
	operation spoke.Operation
	object    spoke.Object
	seen      time.Time

	// decided is set once for all the targets that have seen the change. maker is nil if it is unresolved.
	decided bool
	maker   *record
}

// record is a fact that a route holds.
type record struct {
	Fact
	arrived time.Time
	// credited is true once it explains a change.
	credited bool
}

// byVersion finds the maker of a change among the facts that name their result. It reports false while it is too early to tell.
func byVersion(s *sighting, records []*record, final bool) (maker *record, decided bool) {
	var rivals []*record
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
	first := slices.MinFunc(rivals, func(a, b *record) int { return a.began.Compare(b.began) })
	if slices.ContainsFunc(rivals, func(r *record) bool { return !r.began.After(first.ended) && !r.user.is(first.user) }) {
		return nil, true
	}
	if !final && time.Since(first.arrived) < rivalry {
		return nil, false
	}
	return first, true
}

func (u user) is(other user) bool {
	return u.name == other.name && u.impersonator == other.impersonator
}

// byTime finds the maker of a change among the facts without a body. One has to fit, and to fit nothing else.
// If none fits closely, the watch may have lagged, by up to maxLag.
func byTime(s *sighting, named, nameless []*record, others func(place) []*sighting, maxLag time.Duration) *record {
	lag := tolerance
	found := candidates(s, named, nameless, lag)
	if !slices.ContainsFunc(found, func(r *record) bool { return r.fits(s, lag) }) {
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
	if slices.ContainsFunc(others(maker.place), func(other *sighting) bool { return other != s && maker.fits(other, lag) }) {
		return nil
	}
	return maker
}

func candidates(s *sighting, named, nameless []*record, lag time.Duration) []*record {
	unfit := func(r *record) bool { return !r.fits(s, lag) && !r.explains(s) }
	found := slices.DeleteFunc(slices.Clone(named), unfit)
	// A name is taken once, so a request that has created this one settles it.
	if len(found) == 0 || s.operation == spoke.Delete {
		found = append(found, slices.DeleteFunc(slices.Clone(nameless), unfit)...)
	}
	return found
}

// concerns reports whether a fact without a body is of the sort that makes a change like s.
func (r *record) concerns(s *sighting) bool {
	if r.uid != "" || r.operation != s.operation {
		return false
	}
	return r.name != "" || s.operation == spoke.Create && s.object.NameGenerated || s.operation == spoke.Delete && r.selects(s.object.Labels)
}

func (r *record) fits(s *sighting, lag time.Duration) bool {
	if asked := s.object.DeleteAsked; s.operation == spoke.Delete && !asked.IsZero() {
		return r.concerns(s) && r.spans(asked)
	}
	return r.concerns(s) && !s.seen.Before(r.began.Add(-tolerance)) && !s.seen.After(r.ended.Add(lag))
}

// explains reports whether the object's own record points to this fact, as it does after a watch has lagged.
func (r *record) explains(s *sighting) bool {
	return !r.credited && s.operation != spoke.Delete && r.concerns(s) && r.spans(s.object.Changed)
}

// spans takes a time that the API server has recorded, to the second.
func (r *record) spans(second time.Time) bool {
	return !second.Before(r.began.Truncate(time.Second)) && !second.After(r.ended)
}
