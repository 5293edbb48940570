package mirror

import (
	"iter"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// sampleInterval is the least time between two commits of a noisy object's rewrites. An object stops being noisy once
	// nothing has rewritten it for as long.
	sampleInterval = 15 * time.Minute
	// A writer counts as having stopped after quietFactor times its usual pause, and not before minQuiet.
	quietFactor = 4
	minQuiet    = 10 * time.Second
)

// noiseThreshold says how many rewrites within a sampleInterval make an object noisy, and over how long they have to go on.
type noiseThreshold struct {
	rewrites int
	lasting  time.Duration
}

// noiseThresholds has the actors whose rewrites may be sampled. An unknown program may be a person's, so it gets more room.
var noiseThresholds = map[commitmsg.Actor]noiseThreshold{
	commitmsg.ActorController: {rewrites: 4, lasting: 3 * time.Second},
	commitmsg.ActorUnknown:    {rewrites: 10, lasting: 30 * time.Second},
}

// sampler finds the objects that a controller keeps rewriting, and holds their latest states back until a sample is due.
type sampler struct {
	byObject map[manifest.Identity]*rewrites
}

// rewrites is what the sampler knows about the recent rewrites of one object.
type rewrites struct {
	// count is the number of rewrites from firstAt to lastAt.
	count           int
	firstAt, lastAt time.Time
	// sampledAt is when the object became noisy, or had its latest sample. It is zero for an object that is not noisy.
	sampledAt time.Time
	// held stands for the rewrites since sampledAt. It is nil if there has been none.
	held *queuedChange
	// hasPaused is true once a sample was taken early because the controller seemed to have stopped. That happens only
	// once, so that a controller that writes in bursts does not get a commit for each burst.
	hasPaused bool
}

// hold looks at a change, and reports whether the sampler keeps it. Otherwise the caller has to queue the change,
// after whatever take returns for its object.
func (s *sampler) hold(c queuedChange, now time.Time) bool {
	threshold, maySample := noiseThresholds[c.actor]
	if !maySample || c.isAnonymous() || c.Operation != spoke.Update || needsEveryState(c.Type) {
		return false
	}
	r := s.byObject[c.Identity()]
	if r == nil || !r.isNoisy() && now.Sub(r.firstAt) > sampleInterval {
		r = &rewrites{firstAt: now}
		if s.byObject == nil {
			s.byObject = map[manifest.Identity]*rewrites{}
		}
		s.byObject[c.Identity()] = r
	}
	r.count++
	r.lastAt = now
	if !r.isNoisy() {
		if r.count < threshold.rewrites || now.Sub(r.firstAt) < threshold.lasting {
			return false
		}
		r.sampledAt = now
	}
	c.sampled = true
	c.base = nil
	if r.held != nil {
		c.changeOrigin = c.joinedWith(r.held.changeOrigin)
		c = r.held.followedBy(c)
	}
	r.held = &c
	return true
}

func (r *rewrites) isNoisy() bool { return !r.sampledAt.IsZero() }

// dueAt returns when the held state is committed or, if there is none, when the object is forgotten.
func (r *rewrites) dueAt() time.Time {
	if r.held == nil {
		return r.lastAt.Add(sampleInterval)
	}
	nextSample := r.sampledAt.Add(sampleInterval)
	if r.hasPaused && r.held.actor == commitmsg.ActorController {
		return nextSample
	}
	usualPause := r.lastAt.Sub(r.firstAt) / time.Duration(r.count-1)
	return earlier(nextSample, r.lastAt.Add(max(minQuiet, quietFactor*usualPause)))
}

// take removes and returns the held state of an object, if there is one.
func (s *sampler) take(id manifest.Identity, now time.Time) (queuedChange, bool) {
	r := s.byObject[id]
	if r == nil || r.held == nil {
		return queuedChange{}, false
	}
	c := *r.held
	// The wait in the sampler is meant, so it is no delay of the push.
	c.firstSeen = now
	r.held = nil
	r.sampledAt = now
	return c, true
}

// due returns the objects whose held states have to be taken now, and when to ask again, which is zero if the sampler is
// empty. It forgets the objects that are no longer being rewritten.
func (s *sampler) due(now time.Time) (ids []manifest.Identity, next time.Time) {
	for id, r := range s.byObject {
		switch dueAt := r.dueAt(); {
		case now.Before(dueAt):
			next = earlier(next, dueAt)
		case r.held == nil:
			delete(s.byObject, id)
		default:
			r.hasPaused = r.hasPaused || now.Before(r.sampledAt.Add(sampleInterval))
			ids = append(ids, id)
			next = earlier(next, r.lastAt.Add(sampleInterval))
		}
	}
	return ids, next
}

// nextDue returns when due may first have something to do for an object that hold has just been given, or zero.
func (s *sampler) nextDue(id manifest.Identity) time.Time {
	if r := s.byObject[id]; r != nil {
		return r.dueAt()
	}
	return time.Time{}
}

// forget drops all that the sampler has about an object.
func (s *sampler) forget(id manifest.Identity) { delete(s.byObject, id) }

// held yields the states that are held back.
func (s *sampler) held() iter.Seq[queuedChange] {
	return func(yield func(queuedChange) bool) {
		for _, r := range s.byObject {
			if r.held != nil && !yield(*r.held) {
				return
			}
		}
	}
}

// noisy yields the objects that are being sampled.
func (s *sampler) noisy() iter.Seq[manifest.Identity] {
	return func(yield func(manifest.Identity) bool) {
		for id, r := range s.byObject {
			if r.isNoisy() && !yield(id) {
				return
			}
		}
	}
}
