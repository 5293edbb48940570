package mirror

import (
	"iter"
	"maps"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/moment"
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
	// maxWriters bounds the writers that are counted for one object, since a client may invent a new name for each write.
	maxWriters = 16
)

// noiseThreshold says when a writer's rewrites of an object are sampled: once there have been so many within a period,
// and they have gone on for some time.
type noiseThreshold struct {
	rewrites        int
	within, lasting time.Duration
	// earlySamples is how often a sample is taken early because the writer seems to have stopped. The limit keeps a
	// writer that writes in bursts from getting a commit for each burst.
	earlySamples int
}

// noiseThresholds has the actors whose rewrites may be sampled. An unknown program may be a person's, so it gets more room.
var noiseThresholds = map[commitmsg.Actor]noiseThreshold{
	commitmsg.ActorController: {rewrites: 4, within: sampleInterval, lasting: 3 * time.Second, earlySamples: 1},
	commitmsg.ActorUnknown:    {rewrites: 10, within: time.Hour, lasting: 30 * time.Second, earlySamples: 3},
}

// sampler finds the objects that a controller keeps rewriting, and holds their latest states back until a sample is due.
type sampler struct {
	byObject map[manifest.Identity]*rewrites
}

// rewrites is what the sampler knows about the recent rewrites of one object.
type rewrites struct {
	// byWriter counts each writer by itself, so that one edit of a noisy object by someone else is not taken for noise.
	byWriter map[changeOrigin]writerRun
	// lastAt is the time of the latest rewrite, and usualPause is the mean time between the rewrites of the latest sampled writer.
	lastAt     time.Time
	usualPause time.Duration
	// sampledAt is when the object became noisy, or had its latest sample. It is zero for an object that is not noisy.
	sampledAt time.Time
	// held stands for the rewrites since sampledAt. It is nil if there has been none.
	held *queuedChange
	// earlySamples counts the samples that were taken before their time.
	earlySamples int
}

// writerRun counts the rewrites of one object by one writer.
type writerRun struct {
	count     int
	since     time.Time
	isSampled bool
}

// hold looks at a change, and reports whether the sampler keeps it. Otherwise the caller has to queue the change,
// after whatever take returns for its object.
func (s *sampler) hold(c queuedChange, now time.Time) bool {
	threshold, maySample := noiseThresholds[c.actor]
	if !maySample || c.isAnonymous() || c.Operation != spoke.Update || needsEveryState(c.Type) {
		return false
	}
	r := s.byObject[c.Identity()]
	if r == nil {
		r = &rewrites{byWriter: map[changeOrigin]writerRun{}}
		if s.byObject == nil {
			s.byObject = map[manifest.Identity]*rewrites{}
		}
		s.byObject[c.Identity()] = r
	}
	run, known := r.byWriter[c.changeOrigin]
	if !known && len(r.byWriter) == maxWriters {
		maps.DeleteFunc(r.byWriter, func(_ changeOrigin, other writerRun) bool { return !other.isSampled })
	}
	if !known || !run.isSampled && now.Sub(run.since) > threshold.within {
		run = writerRun{since: now}
	}
	run.count++
	run.isSampled = run.isSampled || run.count >= threshold.rewrites && now.Sub(run.since) >= threshold.lasting
	r.byWriter[c.changeOrigin] = run
	r.lastAt = now
	if !run.isSampled {
		return false
	}

	r.usualPause = now.Sub(run.since) / time.Duration(run.count-1)
	if !r.isNoisy() {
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
	if r.earlySamples >= noiseThresholds[r.held.actor].earlySamples {
		return nextSample
	}
	return moment.Earlier(nextSample, r.lastAt.Add(max(minQuiet, quietFactor*r.usualPause)))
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
			next = moment.Earlier(next, dueAt)
		case r.held == nil:
			delete(s.byObject, id)
		default:
			if now.Before(r.sampledAt.Add(sampleInterval)) {
				r.earlySamples++
			}
			ids = append(ids, id)
			next = moment.Earlier(next, r.lastAt.Add(sampleInterval))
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
