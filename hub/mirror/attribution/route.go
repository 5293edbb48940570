package attribution

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
)

// The bounds of what one route remembers.
const (
	maxFacts = 20_000
	// factAge is counted from the end of the grace.
	factAge = time.Minute
	// A finalizer can hold a delete for long.
	maxHeldDeletes, heldDeleteAge = 10_000, 24 * time.Hour
)

// silentAfter changes in a row without any audit event, a route is not waited for.
const silentAfter = 3

// State says whether a route delivers.
type State int

// The states.
const (
	// Awaiting is a route that has not been heard or missed yet.
	Awaiting State = iota
	Receiving
	Silent
	// Closed is every route of a hub without an ingress.
	Closed
)

// Route is what one audit credential has told, and the changes on the clusters that it speaks for.
type Route struct {
	name   string
	routes *Routes

	mu          sync.Mutex
	state       State
	facts, held memory[place, *record]
	// sightings are kept under their own place, and those with a generated name under the nameless one too.
	sightings memory[place, *sighting]
	heard     time.Time
	missed    int
}

// Record takes a batch. One that is delivered twice counts once.
func (r *Route) Record(facts []Fact) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard, r.missed = time.Now(), 0
	r.enter(Receiving)
	for _, fact := range facts {
		store := &r.facts
		if fact.held {
			store = &r.held
		}
		if !slices.ContainsFunc(store.latest(fact.place), func(known *record) bool {
			return known.began.Equal(fact.began) && known.ended.Equal(fact.ended) && known.user.is(fact.user)
		}) {
			store.add(fact.place, &record{Fact: fact, arrived: r.heard})
		}
	}
}

func (r *Route) enter(state State) {
	if r.state != state {
		r.state = state
		r.routes.changed(r.name)
	}
}

// State says whether the route delivers.
func (r *Route) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// Inquiry is the question of who has made one change.
type Inquiry struct {
	route    *Route
	sighting *sighting
	keys     Keys
}

// Ask takes a change that has just been seen.
func (r *Route) Ask(resource schema.GroupResource, operation spoke.Operation, object *spoke.Object, keys Keys) Inquiry {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := place{GroupResource: resource, namespace: object.Namespace, name: object.Name}
	for _, s := range r.sightings.latest(at) {
		if s.object.UID == object.UID && s.object.ResourceVersion == object.ResourceVersion && s.operation == operation {
			return Inquiry{route: r, sighting: s, keys: keys}
		}
	}
	s := &sighting{place: at, operation: operation, object: *object, seen: time.Now()}
	s.object.YAML, s.object.Marked = nil, nil
	r.sightings.add(at, s)
	if operation == spoke.Create && object.NameGenerated {
		r.sightings.add(at.nameless(), s)
	}
	return Inquiry{route: r, sighting: s, keys: keys}
}

func (p place) nameless() place { return place{GroupResource: p.GroupResource, namespace: p.namespace} }

// Answer reports false while it is worth waiting. With now, it never does.
func (i Inquiry) Answer(now bool) (Author, bool) {
	r, s := i.route, i.sighting
	r.mu.Lock()
	defer r.mu.Unlock()
	if !s.decided && !r.decide(s, now) {
		return Author{}, false
	}
	if s.maker == nil {
		return Unresolved, true
	}
	return s.maker.user.author(i.keys), true
}

func (r *Route) decide(s *sighting, now bool) bool {
	at := func(p place) []*record { return slices.Concat(r.facts.latest(p), r.held.latest(p)) }
	overdue := time.Since(s.seen) >= r.routes.grace
	s.maker, s.decided = byVersion(s, at(s.place), overdue)
	switch {
	case s.decided:
	case overdue:
		// Only now can no second fact be on its way.
		s.maker, s.decided = byTime(s, at(s.place), at(s.nameless()), r.sightings.latest, r.routes.grace), true
		if s.maker == nil && s.logged() && r.heard.Before(s.seen.Add(-tolerance)) && r.state != Closed {
			r.missed++
			if r.missed >= silentAfter {
				r.enter(Silent)
			}
		}
	case now || r.state == Silent || r.state == Closed:
		s.maker, _ = byVersion(s, at(s.place), true)
		s.decided = true
	default:
		return false
	}
	result := "unresolved"
	if s.maker != nil {
		s.maker.credited, result = true, "resolved"
	}
	r.routes.changes.WithLabelValues(r.name, result).Inc()
	return true
}

// logged reports whether the audit policy certainly covers a change, so that its event is missed.
func (s *sighting) logged() bool {
	return s.object.Manager != "kubelet" && !slices.Contains([]string{"pods", "events", "endpoints", "endpointslices", "leases"}, s.Resource)
}

func (r *Route) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.facts.expire()
	r.held.expire()
	r.sightings.expire()
}
